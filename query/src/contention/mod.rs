//! Who waited for whom at a device. docs/diagnosis.md explains the method.
//!
//! A first pass over the recording learns each device's [`Norms`]. A second shares out each wait,
//! one segment at a time.

mod bills;
mod kind;
mod ledger;
mod load;
mod norms;
mod party;
mod shares;
mod slowdown;
#[cfg(test)]
pub mod tests;
mod traffic;
mod waiters;

pub use self::bills::{Bill, Stage, Usage, each_window};
pub use self::kind::{Kind, Op};
pub use self::norms::{LazyNorms, Norms};
pub use self::party::{Identity, Owner, Party, Relation, Role};
pub use self::shares::Shares;
pub use self::traffic::{Disk, Traffic, Visit};

/// Names a disk within a recording.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct DiskName {
    pub host: String,
    pub device: String,
}

/// For intervals in order of their start, the part of each that no earlier one covers.
#[derive(Clone, Copy)]
pub struct Frontier(i64);

impl Default for Frontier {
    fn default() -> Self {
        Self(i64::MIN)
    }
}

impl Frontier {
    pub fn advance(&mut self, start_ns: i64, end_ns: i64) -> i64 {
        let new_ns = (end_ns - start_ns.max(self.0)).max(0);
        self.0 = self.0.max(end_ns);
        new_ns
    }
}
