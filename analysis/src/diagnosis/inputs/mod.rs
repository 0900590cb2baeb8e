//! What the pass shows to the causes. Each is worked out once, however many causes look at it.

mod array_syncs;
mod attribution;
mod calls;
mod deleters;
mod discards;
mod disk_waits;
mod holds;
mod queue_freezes;
mod segment;
mod shares_needed;
mod stalls;

pub use self::array_syncs::{Array, arrays};
pub use self::calls::{Call, ReadOrder, each_call};
pub use self::deleters::{Deleters, FREEING_CALLS};
pub use self::discards::{Burst, bursts};
pub use self::disk_waits::{DiskWaits, UncontendedLatency, each_disk_waits};
pub use self::holds::{Hold, each_hold};
pub use self::queue_freezes::QueueFreezes;
pub use self::segment::SegmentData;
#[cfg(test)]
pub use self::shares_needed::Foreseen;
pub use self::shares_needed::shares_matter;
pub use self::stalls::{SHORT_SAMPLE_NS, Stall, stalls};
