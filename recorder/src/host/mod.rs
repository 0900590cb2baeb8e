//! What the host's /proc, /sys and clocks say.

pub mod cgroups;
pub mod clock;
pub mod devices;
pub mod facts;
pub mod feedback;
pub mod files;
mod generations;
mod links;
pub mod mounts;
pub mod pressure;
pub mod sysfs;

use std::path::Path;

use iorec_schema::rows::{Device, name_from_bytes};
use iorec_segment::Namer;

use self::cgroups::CgroupNames;
use self::devices::Devices;
use self::files::FileNames;
use self::mounts::Mounts;
use crate::kernel::fit::Operations;

pub struct HostNames {
    pub operations: Operations,
    pub cgroups: CgroupNames,
    pub devices: Devices,
    pub files: FileNames,
    pub mounts: Mounts,
}

impl Namer for HostNames {
    fn operation(&self, op_flags: u32) -> (String, i64) {
        self.operations.describe(op_flags)
    }

    fn cgroup(&self, id: u32) -> Option<String> {
        self.cgroups.path(id)
    }

    fn device(&mut self, number: u32) -> Device {
        self.devices.describe(number)
    }

    fn file(&self, key: u64) -> Option<String> {
        self.files.path(key).map(str::to_owned)
    }

    fn writeback_reason(&self, code: u8) -> String {
        self.operations.writeback_reason(code)
    }

    fn backing_device(&self, number: u32) -> u32 {
        self.mounts.backing_devices.get(&number).copied().unwrap_or(number)
    }
}

/// A one-line file's content, trimmed. `None` if it is absent or empty.
pub fn read_text(path: impl AsRef<Path>) -> Option<String> {
    let text = name_from_bytes(&std::fs::read(path).ok()?);
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

/// The names in a folder, sorted. None if it is absent.
pub fn list_folder(path: impl AsRef<Path>) -> Vec<String> {
    let entries = std::fs::read_dir(path).into_iter().flatten().flatten();
    let mut names: Vec<_> =
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}

/// A space-separated column. `None` if there are no words.
pub fn join_words<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> Option<String> {
    let words: Vec<_> = words.into_iter().map(|word| word.as_ref().to_owned()).collect();
    (!words.is_empty()).then(|| words.join(" "))
}
