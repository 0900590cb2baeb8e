//! What an answer cannot tell because its recording was imported from another tool's trace.

use std::collections::{BTreeMap, BTreeSet};

use iorec_schema::lack;
use iorec_schema::rows::words;

use super::{Recording, Segment};
use crate::error::Error;
use crate::warning::Warning;

impl Recording {
    /// Warns of those of [`lack`]'s words that bear on an analysis, and that some segment has.
    pub(crate) fn warn_of_lacks(&self, bearing: &[&str]) {
        self.environment.warnings.add(self.lacks_among(|word| bearing.contains(&word)));
    }

    /// Of every word, also of those of a newer release.
    pub(crate) fn all_lacks(&self) -> Vec<Warning> {
        self.lacks_among(|_| true)
    }

    /// Refuses to give `what` if every segment lacks that.
    pub(crate) fn require(&self, needed: &'static str, what: &'static str) -> Result<(), Error> {
        let markers = || self.segments().map(|segment| &segment.files.marker);
        match markers().next().filter(|_| markers().all(|marker| marker.is_without(needed))) {
            Some(marker) => Err(Error::CannotTell {
                what,
                tool: marker.imported_from.clone().unwrap_or_default(),
                lack: needed,
                remedy: if needed == lack::TIMES { "; run iosnoop with -s -t" } else { "" },
            }),
            None => Ok(()),
        }
    }

    /// Whether a trace can hide that one party waited for another, so that no finding says little.
    pub fn may_hide_waits(&self) -> bool {
        let hiding = [lack::QUEUE, lack::DISPATCHES, lack::COMPLETIONS, lack::SUBMITTERS];
        self.segments().any(|it| hiding.iter().any(|lack| it.files.marker.is_without(lack)))
    }

    /// The hosts whose trace has cache flushes as requests at most, and not as anybody's I/O.
    pub(crate) fn hiding_flushes(&self) -> BTreeSet<&str> {
        let hiding = self.segments().filter(|it| it.files.marker.is_without(lack::BIOS));
        hiding.map(Segment::host).collect()
    }

    /// Whether it is of a trace in which some causes cannot show.
    pub fn may_hide_causes(&self) -> bool {
        self.may_hide_waits() || !self.hiding_flushes().is_empty()
    }

    /// Whether some segment of the host lacks that.
    pub(crate) fn is_without(&self, host: &str, lack: &str) -> bool {
        self.segments().any(|it| it.host() == host && it.files.marker.is_without(lack))
    }

    fn lacks_among(&self, bears: impl Fn(&str) -> bool) -> Vec<Warning> {
        let mut found = BTreeMap::<_, BTreeSet<_>>::new();
        for segment in self.segments() {
            let marker = &segment.files.marker;
            for word in words(&marker.lacks).filter(|word| bears(word)) {
                let position = lack::ALL.iter().position(|known| known.0 == word);
                let source = (segment.host(), marker.imported_from.as_deref().unwrap_or_default());
                found.entry(source).or_default().insert((position, word));
            }
        }
        let warning = |((host, tool), lacks): ((&str, &str), BTreeSet<(_, &str)>)| Warning::Lacks {
            host: host.to_owned(),
            tool: tool.to_owned(),
            lacks: lacks.into_iter().map(|(_, word)| word.to_owned()).collect(),
        };
        found.into_iter().map(warning).collect()
    }
}
