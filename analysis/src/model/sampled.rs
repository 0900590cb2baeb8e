//! A row that, in the thinned past, stands for others like it.

use std::ops::Deref;

use iorec_schema::thinned::Sample;

use crate::time::Period;

pub struct Sampled<R> {
    pub row: R,
    /// `None` in a segment, whose many rows it must hardly enlarge.
    pub sample: Option<Box<Sample>>,
}

impl<R> Deref for Sampled<R> {
    type Target = R;

    fn deref(&self) -> &R {
        &self.row
    }
}

/// The time of all that a row which began at `since_ns` stands for.
pub fn span(sample: &Sample, since_ns: i64) -> Period {
    let start_ns = since_ns.saturating_sub(sample.lead_ns);
    Period { start_ns, end_ns: start_ns.saturating_add(sample.span_ns) }
}
