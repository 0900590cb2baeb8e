//! The same judgement of a disk from the thinned past, which has sums in place of I/Os.

mod axis;
mod disks;
mod history;
mod sharing;
mod windows;

pub use self::axis::Axis;
pub use self::disks::read_disks;
pub use self::history::Loads;
pub use self::windows::each_window;
