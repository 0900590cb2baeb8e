//! A segment with its neighbours in the run.

use std::sync::Arc;

use iorec_schema::activity::{Activity, Throttle};
use iorec_schema::table::Row;
use iorec_segment::ReadError;

use super::names::Names;
use super::segment::Segment;
use crate::model::sampled::Sampled;

/// A segment to pair, and the next readable one of its run, if that is needed too.
#[derive(Clone, Debug)]
pub struct WorkUnit {
    pub segment: Arc<Segment>,
    pub next: Option<Arc<Segment>>,
    /// The run's segments around this one, and its position among them.
    pub(super) chain: (Arc<[Arc<Segment>]>, usize),
}

impl WorkUnit {
    /// The segments before it that were read, latest first.
    pub fn earlier(&self) -> impl Iterator<Item = &Segment> {
        let (chain, position) = &self.chain;
        chain[..*position].iter().rev().map(|segment| &**segment)
    }

    /// The rows of a table above the block layer that are this segment's to report. What was open
    /// at its end is the next one's.
    pub fn activity<R: Activity>(&self, names: &Names) -> Result<Vec<R>, ReadError> {
        let mut rows = self.segment.files.activity::<R>(names.contexts.len())?;
        if self.hands_over::<R>() {
            rows.retain(|row| !row.is_open());
        }
        Ok(rows)
    }

    /// Not if the recorder then stepped down to a level that lacks the table.
    fn hands_over<R: Activity>(&self) -> bool {
        self.next.as_ref().map(|next| &next.files.marker).is_some_and(|next| {
            next.reduced.is_none() || (R::TABLE == Throttle::TABLE && !next.is_lite())
        })
    }

    /// The same, with what each stands for.
    pub fn sampled<R: Activity>(&self, names: &Names) -> Result<Vec<Sampled<R>>, ReadError> {
        let mut rows = self.segment.sampled::<R>(names.contexts.len())?;
        if self.hands_over::<R>() {
            rows.retain(|row| !row.is_open());
        }
        Ok(rows)
    }
}
