//! The part of a timeline that the thinned past fills in.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::segment::Segment;
use crate::time::Period;

#[derive(Clone, Default)]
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

    /// Whether it stands for any of the period, on that host or else on any.
    pub fn touches(&self, host: Option<&str>, period: Period) -> bool {
        let own = self.spans.iter().filter(|(own, _)| host.is_none_or(|host| host == *own));
        own.flat_map(|(_, spans)| spans).any(|span| span.within(period).length_ns() > 0)
    }

    pub fn covers(&self, host: &str, period: Period) -> bool {
        self.spans.get(host).into_iter().flatten().any(|span| span.within(period) == period)
    }
}
