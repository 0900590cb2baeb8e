//! What a probe can fail at, apart from finding room for its record.

pub const CGROUP_NAME: usize = 0;
/// A request had more bios than [`crate::records::block::MAX_LINKS`].
pub const BIO_LINK: usize = 1;
pub const FILE_NAME: usize = 2;
pub const PENDING: usize = 3;
pub const SLEEPER: usize = 4;
pub const STACK: usize = 5;

/// As the loss table spells them.
pub const NAMES: [&str; 6] =
    ["cgroup_name", "bio_link", "file_name", "open_call", "sleep", "stack"];
