//! What a probe can fail at, apart from finding room for its record.

pub const CGROUP_NAME: usize = 0;
/// A request had more bios than [`crate::records::block::MAX_LINKS`].
pub const BIO_LINK: usize = 1;
pub const FILE_NAME: usize = 2;
pub const PENDING: usize = 3;

/// As the loss table spells them.
pub const NAMES: [&str; 4] = ["cgroup_name", "bio_link", "file_name", "open_call"];
