//! Other recordings that are made of one's segments, with no need to read those again.

use std::collections::HashMap;
use std::sync::Arc;

use super::listing::{Listed, Listing};
use super::{Recording, Segment, WorkUnit};
use crate::environment::Environment;
use crate::error::Error;
use crate::time::Period;
use crate::warning::Warnings;

impl Recording {
    /// As it is now. `None` if a recorder has neither added nor deleted anything since.
    pub(crate) fn reopened(&self) -> Result<Option<Self>, Error> {
        let Self { location, period, environment, .. } = self;
        let listing = Listing::read(location)?;
        if listing.fingerprint() == self.listed {
            return Ok(None);
        }
        let known = self.units.iter().map(|unit| (&unit.segment.files.name, &unit.segment));
        let known = HashMap::<_, _>::from_iter(known);
        let load = |listed: &Listed, id_base| {
            // A snapshot's copy may have taken the place of the ring's.
            let is_same = |known: &&&Arc<Segment>| {
                known.id_base == id_base && known.files.folder() == listed.folders[0]
            };
            match known.get(&listed.name).filter(is_same) {
                Some(known) => Ok(Arc::clone(known)),
                None => Segment::load(location, listed, id_base).map(Arc::new),
            }
        };
        Self::read_with(location, &listing, *period, environment, |_| true, load).map(Some)
    }

    /// A period of it, with warnings of its own.
    pub(crate) fn part(&self, period: Period) -> Self {
        let period = period.within(self.period);
        let is_needed = |WorkUnit { segment, .. }: &&WorkUnit| {
            period.touches(segment.oldest_open_ns(), segment.period().end_ns)
        };
        Self {
            period,
            units: self.units.iter().filter(is_needed).cloned().collect(),
            environment: Environment { warnings: Warnings::default(), ..self.environment.clone() },
            summaries: self.summaries.clone(),
            triggers: self.triggers.clone(),
            lead: self.lead.clone(),
            past: self.past.clone(),
            directory: Arc::clone(self.directory()).into(),
            filled: self.filled.clone(),
            ..self.without_content()
        }
    }

    pub fn is_remote(&self) -> bool {
        self.location.is_remote()
    }
}
