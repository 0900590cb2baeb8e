//! What can be asked of the probes.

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
