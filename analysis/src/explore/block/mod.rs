//! The pictures of block I/O.

mod charts;
mod contents;
mod differences;
mod drawing;
mod listed;
mod patch;
mod queries;
mod tally;

pub use self::charts::{Picture, hurried_picture, picture};
pub use self::contents::{Contents, contents};
pub use self::patch::Patch;
