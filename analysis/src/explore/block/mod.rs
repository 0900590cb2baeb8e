//! The pictures of block I/O.

mod charts;
mod differences;
mod drawing;
mod ios;
mod listed;
mod patch;
mod queries;
mod read;
mod sums;
mod tally;

pub use self::charts::{Picture, hurried_picture, picture};
pub(super) use self::ios::Ios;
pub use self::patch::{Contents, Patch, contents};
