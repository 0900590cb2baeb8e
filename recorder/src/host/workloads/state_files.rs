//! Reads other programs' files and folders, within limits.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use serde::de::DeserializeOwned;

pub const MAX_FILE_BYTES: u64 = 8 << 20;
const MAX_ENTRIES: usize = 1 << 14;

/// `None` for anything but a regular file that is within the limit.
fn read(path: &Path) -> Option<Vec<u8>> {
    // A pipe must not block, and a new access time would be a write to a recorded disk.
    let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK | OFlags::NOCTTY;
    let open = |flags| rustix::fs::open(path, flags, Mode::empty());
    let file = File::from(open(flags | OFlags::NOATIME).or_else(|_| open(flags)).ok()?);
    file.metadata().ok().filter(|found| found.is_file() && found.len() <= MAX_FILE_BYTES)?;
    let mut content = Vec::new();
    file.take(MAX_FILE_BYTES).read_to_end(&mut content).ok()?;
    Some(content)
}

pub fn json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&read(path)?).ok()
}

pub fn toml<T: DeserializeOwned>(path: &Path) -> Option<T> {
    toml::from_str(str::from_utf8(&read(path)?).ok()?).ok()
}

/// The path and name of each of a folder's entries.
pub fn entries(folder: &Path) -> impl Iterator<Item = (PathBuf, String)> + use<> {
    let all = fs::read_dir(folder).into_iter().flatten().take(MAX_ENTRIES).flatten();
    all.filter_map(|entry| Some((entry.path(), entry.file_name().into_string().ok()?)))
}

/// Where an absolute path of the host's is.
pub fn under(root: &Path, path: &str) -> PathBuf {
    root.join(path.trim_start_matches('/'))
}
