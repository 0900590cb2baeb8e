//! What a cause says of itself, so that the shared steps can treat it without knowing it.

use super::need::Need;

#[derive(Clone, Copy)]
pub struct Profile {
    /// The `cause` of its findings. Several ways of finding one thing may share a name.
    pub name: &'static str,
    pub class: Class,
    pub blames: Blames,
    pub needs: &'static [Need],
    /// Its harms are waits for I/O, which any root that explains them has counted already.
    /// Otherwise they are added to the root's.
    pub is_wait_for_io: bool,
}

impl Profile {
    /// Whether it blames one owner's load for another's waits at a disk.
    pub fn is_contention(self) -> bool {
        self.class == Class::DiskDelay && self.blames == Blames::Aggressor
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// Something is broken. It is a finding however little time it cost, and comes first.
    Fault,
    /// Something is set up wrongly. It is a finding however little time it cost.
    Misconfiguration,
    /// I/O took long in a disk's queue or driver.
    DiskDelay,
    /// The kernel held a task or its I/O back on purpose.
    Throttle,
    /// A file operation took long.
    CallDelay,
    /// A task waited for a server, or for what another owner held. A slow disk makes the hold longer, and still
    /// would not have touched the victim.
    Held,
    /// A task stalled. It is a finding only if no other cause was at work then.
    Unexplained,
}

impl Class {
    /// Whether it is a finding only if tasks lost enough time.
    pub fn is_judged_by_time(self) -> bool {
        !matches!(self, Self::Fault | Self::Misconfiguration)
    }
}

/// Who or what a finding gives as its culprit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Blames {
    /// The disk, file system, cgroup or host itself.
    Scope,
    Nobody,
    /// The file on which most time was lost.
    File,
    /// The harms' culprit, who took from others.
    Aggressor,
    /// The harms' culprit, who is the heaviest of those that suffer.
    HeaviestUser,
    /// The harms' culprit, which is the victim's own cgroup.
    VictimsCgroup,
}
