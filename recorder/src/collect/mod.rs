//! The collector: receives the files of many hosts over HTTP or HTTPS.
//!
//! It knows a file by its name and never looks at its columns, so it takes the uploads of older
//! and newer recorders alike.

mod error;
mod requests;
mod retention;
mod server;
mod storage;

pub use self::error::Error;
pub use self::server::{Collector, Options};
pub use self::storage::Notice;
