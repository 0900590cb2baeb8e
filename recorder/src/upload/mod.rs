//! Sends sealed files to a target, in a thread of its own, so that no outage reaches the drain.
//!
//! Files wait where they are. A file's name says all about it and a target never replaces one, so
//! sending again is always safe.

mod collector;
mod error;
mod folder;
mod notice;
mod options;
mod queue;
mod s3;
mod sender;
mod target;
#[cfg(test)]
mod tests;
mod uploader;

pub use self::error::Error;
pub use self::notice::Notice;
pub use self::options::Options;
pub use self::queue::UploadState;
pub use self::target::Target;
pub use self::uploader::Uploader;
