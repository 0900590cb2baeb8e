//! Where the recording is kept, and how much of it.

use std::path::PathBuf;
use std::time::Duration;

pub struct Options {
    pub folder: PathBuf,
    /// The group of the folders that root makes.
    pub group: Option<u32>,
    /// The most that a segment takes. Small limits below make it less.
    pub segment_bytes: u64,
    /// By default 256 MiB, or a quarter of the file system if that is less.
    pub keep_bytes: Option<u64>,
    /// By default segments go only for want of room.
    pub keep_for: Option<Duration>,
    pub keep_summaries_for: Duration,
    /// Out of `keep_bytes`, and by default a quarter of it.
    pub thinned_bytes: Option<u64>,
    pub keep_thinned_for: Duration,
    /// On top of `keep_bytes`, and by default half of it.
    pub snapshot_bytes: Option<u64>,
    pub upload_scope: UploadScope,
}

#[derive(Clone, Copy, PartialEq)]
pub enum UploadScope {
    All,
    /// And snapshots.
    Thinned,
    Snapshots,
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub fn options(folder: &std::path::Path) -> Options {
        Options {
            folder: folder.to_owned(),
            group: None,
            segment_bytes: 4 << 20,
            keep_bytes: Some(64 << 20),
            keep_for: None,
            keep_summaries_for: Duration::MAX,
            snapshot_bytes: None,
            thinned_bytes: None,
            keep_thinned_for: Duration::MAX,
            upload_scope: UploadScope::All,
        }
    }
}
