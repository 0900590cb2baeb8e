//! The pictures of what is above the block layer: writeback, throttling, sleeps and pressure.

mod flame;
mod lanes;
mod notices;
mod queries;

pub use self::flame::{Flame, flame};
pub use self::lanes::{Picture, picture};
