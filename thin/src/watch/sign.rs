//! Something that should be pinned.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SignKind {
    /// A task waited that long on the way to its data.
    Stall,
    /// A call failed for want of space.
    Full,
    /// A disk or a cgroup left its own normal.
    Departure,
}

#[derive(Debug)]
pub struct Sign {
    pub kind: SignKind,
    pub start_ns: i64,
    /// By the clock, so far.
    pub lost_ns: i64,
    /// The disk or cgroup. A sign with the same kind and subject is a repeat.
    pub subject: String,
    pub detail: String,
}
