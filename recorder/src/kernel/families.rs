//! What can be asked of the probes.

use iorec_schema::rows::reduced;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Block,
    Writeback,
    Vfs,
    Waits,
}

impl Family {
    pub const ALL: [Self; 4] = [Self::Block, Self::Writeback, Self::Vfs, Self::Waits];
}

/// Each has the hooks of those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    Lite,
    Standard,
    Full,
}

impl Detail {
    /// As a segment's marker spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Lite => "lite",
            Self::Standard => "standard",
            Self::Full => "full",
        }
    }
}

/// How much of what was asked for the budget allows. Each is less than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Asked,
    /// As with only [`Family::Block`].
    Block,
    /// As with [`Detail::Lite`].
    Lite,
}

impl Level {
    /// As a segment's marker spells it.
    pub fn name(self) -> Option<&'static str> {
        match self {
            Self::Asked => None,
            Self::Block => Some(reduced::BLOCK),
            Self::Lite => Some(reduced::LITE),
        }
    }
}
