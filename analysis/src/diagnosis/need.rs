//! What must have been recorded for a cause to be found.

use iorec_schema::subject;

#[derive(Clone, Copy)]
pub struct Need {
    /// One of [`subject::ALL`].
    pub subject: &'static str,
    pub without: Without,
}

/// What follows if the subject was not recorded. A note joins what all causes say of a subject.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Without {
    /// This "cannot be found".
    NotFound(&'static str),
    /// A clause of its own.
    Effect(&'static str),
}

impl Need {
    pub const BLOCK: Self =
        Self::or_else(subject::BLOCK, "nothing can be said of disks or neighbours");
    pub const OWNERS: Self =
        Self::or_else(subject::OWNERS, "writeback is charged to its cgroup at best");
    pub const LIBAIO: Self = Self::or_else(subject::LIBAIO, "only their I/O is seen");

    pub const fn to_find(subject: &'static str, what: &'static str) -> Self {
        Self { subject, without: Without::NotFound(what) }
    }

    pub const fn or_else(subject: &'static str, effect: &'static str) -> Self {
        Self { subject, without: Without::Effect(effect) }
    }
}
