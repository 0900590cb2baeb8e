//! The part of a timeline that the thinned past fills in.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::segment::Segment;
use crate::time::Period;

#[derive(Default)]
pub struct Filled {
    pub pieces: Vec<Arc<Segment>>,
    /// By host and in order, the windows that events do not cover whole, with neighbours joined.
    pub spans: BTreeMap<String, Vec<Period>>,
    /// The same on the steady clock.
    pub steady_spans: BTreeMap<String, Vec<Period>>,
}

impl Filled {
    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    pub fn covers(&self, host: &str, period: Period) -> bool {
        self.spans.get(host).into_iter().flatten().any(|span| span.within(period) == period)
    }
}
