//! What a text says of itself, apart from its events.

use std::collections::{BTreeMap, BTreeSet};

use crate::gaps::Gaps;
use crate::tool::Tool;

#[derive(Clone, Debug, Default)]
pub struct Origin {
    pub tool: Tool,
    /// Words of [`iorec_schema::lack`] that its events do not show by themselves.
    pub lacks: BTreeSet<&'static str>,
    pub gaps: Gaps,
    /// By the numbers that were made up for them.
    pub device_names: BTreeMap<u32, String>,
    /// Whole sentences for the user.
    pub remarks: Vec<String>,
}
