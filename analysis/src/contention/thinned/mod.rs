//! A disk as the thinned past has it, with sums in place of I/Os.

mod axis;
mod disks;
mod history;

pub use self::axis::Axis;
pub use self::disks::{is_volume, read_disks};
pub use self::history::Loads;
