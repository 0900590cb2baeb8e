//! What the uploader reports while it runs.

use std::path::PathBuf;

use super::error::Refusal;

#[derive(Debug)]
pub enum Notice {
    /// The collector is on another host, and is reached without TLS.
    Unencrypted { host: String },
    /// The set of files that ends with this one has been given up.
    Refused { file: PathBuf, refusal: Refusal },
    /// An outage has begun. The text is safe to show.
    Outage { problem: String },
    /// An outage has ended. The count is of all segments that have been dropped in this run.
    Recovered { dropped: u64 },
}
