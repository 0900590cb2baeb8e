//! The question that a root is asked about another cause's harm.

use std::any::{Any, TypeId};

use super::profile::Class;
use crate::model::owner::Owner;

/// Harm that may be a symptom of a root. That it is within the root's reach, and at the same time,
/// is checked elsewhere.
pub struct Symptom<'a> {
    pub cause: TypeId,
    pub class: Class,
    /// It is on a volume or file system above the root's disk.
    pub is_above: bool,
    /// Both have a device, so it is the root's or one above that.
    pub is_on_roots_device: bool,
    /// Its culprit is among the root's victims.
    pub is_by_roots_victim: bool,
    pub culprit: Option<&'a Owner>,
    pub roots_culprit: Option<&'a Owner>,
}

impl Symptom<'_> {
    pub fn is<C: Any>(&self) -> bool {
        self.cause == TypeId::of::<C>()
    }

    /// Whatever delays a disk's I/O also delays the calls that wait for it, and makes a volume
    /// above it look slow.
    pub fn follows_from_slow_io(&self) -> bool {
        self.class == Class::CallDelay || (self.class == Class::DiskDelay && self.is_above)
    }
}
