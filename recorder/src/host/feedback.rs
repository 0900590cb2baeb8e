//! Finds out whether writing to a folder would cause I/O on a recorded device.

use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use iorec_schema::rows::{device_number, name_from_bytes};
use rustix::fs::{AtFlags, CWD, StatxFlags, major, minor, statx};

use super::devices::Devices;
use super::error::Error;
use super::mounts::{block_device, unescape};
use super::sysfs::Sysfs;
use super::text::{list_folder, read_text};

/// Bounds the way down through loop devices and overlays.
const MAX_DEPTH: usize = 16;

#[derive(Clone)]
pub struct FeedbackGuard {
    /// Kernel names of the devices asked for. Empty for all.
    pub asked: Vec<String>,
    /// `--allow-feedback`.
    pub allows_feedback: bool,
}

impl FeedbackGuard {
    /// Returns whether there is a loop, if that is allowed. The folder need not exist yet.
    pub fn check(&self, folder: &Path) -> Result<bool, Error> {
        match self.search().and_then(|search| search.from_path(folder, MAX_DEPTH)) {
            Some(chain) if !self.allows_feedback => {
                Err(Error::Feedback { path: folder.to_owned(), chain })
            }
            found => Ok(found.is_some()),
        }
    }

    /// If the folder is on a tmpfs that can swap to a recorded device, the way there.
    ///
    /// One that is mounted with `noswap` cannot (`shmem_writepage`):
    /// <https://github.com/gregkh/linux/blob/v6.12.122/mm/shmem.c#L1545>
    pub fn swap_chain(&self, folder: &Path) -> Option<String> {
        let can_swap = MountEntry::of(&nearest_existing(folder)).is_some_and(|mount| {
            mount.kind == "tmpfs" && mount.options.iter().all(|option| option != "noswap")
        });
        let search = self.search().filter(|_| can_swap)?;
        let swaps = fs::read("/proc/swaps").unwrap_or_default();
        let mut areas = swaps
            .split(|&byte| byte == b'\n')
            .skip(1)
            .filter_map(|line| line.split(u8::is_ascii_whitespace).next());
        areas.find_map(|area| {
            let area = PathBuf::from(unescape(area));
            let node = fs::metadata(&area).ok()?;
            match node.file_type().is_block_device() {
                true => search.from_number(node.rdev(), MAX_DEPTH),
                false => search.from_path(&area, MAX_DEPTH),
            }
        })
    }

    /// `None` if all that was asked for has been removed.
    fn search(&self) -> Option<Search> {
        let sysfs = Sysfs::of_this_host();
        let present: Vec<_> =
            self.asked.iter().filter(|name| sysfs.number(name).is_some()).cloned().collect();
        let devices = Devices::new(sysfs.clone(), &present).ok()?;
        (present.is_empty() == self.asked.is_empty()).then_some(Search { sysfs, devices })
    }
}

/// Each step gives the way to a recorded device, for people, if there is one.
struct Search {
    sysfs: Sysfs,
    devices: Devices,
}

#[expect(clippy::wrong_self_convention, reason = "a search starts from somewhere")]
impl Search {
    fn from_path(&self, path: &Path, depth: usize) -> Option<String> {
        let (path, depth) = (nearest_existing(path), depth.checked_sub(1)?);
        let number = fs::metadata(&path).ok()?.dev();
        if major(number) != 0 {
            return self.from_number(number, depth);
        }
        let mount = MountEntry::of(&path)?;
        let hidden = || {
            (self.devices.selection.is_everything())
                .then(|| format!("{} over a disk that cannot be seen from here", mount.kind))
        };
        match mount.kind.as_str() {
            "overlay" => {
                let upper =
                    mount.options.iter().find_map(|option| option.strip_prefix("upperdir="))?;
                // In a container, it is a path on the host.
                match Path::new(upper).is_absolute() && Path::new(upper).exists() {
                    true => {
                        Some(format!("an overlay over {}", self.from_path(upper.as_ref(), depth)?))
                    }
                    false => hidden(),
                }
            }
            "zfs" => hidden(),
            _ => match block_device(&mount.source).and_then(|number| self.sysfs.name(number)) {
                Some(name) => {
                    btrfs_members(name).iter().find_map(|name| self.from_device(name, depth))
                }
                None if mount.source.starts_with("/dev/") => hidden(),
                None => None,
            },
        }
    }

    fn from_number(&self, number: u64, depth: usize) -> Option<String> {
        self.from_device(&self.sysfs.name(device_number(major(number), minor(number)))?, depth)
    }

    fn from_device(&self, name: &str, depth: usize) -> Option<String> {
        if self.devices.records_all_of(name) {
            return Some(name.to_owned());
        }
        let (disk, depth) =
            (self.sysfs.parent(name).unwrap_or(name.to_owned()), depth.checked_sub(1)?);
        let beneath = match read_text(self.sysfs.folder(&disk).join("loop/backing_file"))
            .map(PathBuf::from)
        {
            Some(file) => match fs::metadata(&file) {
                Ok(node) if node.file_type().is_block_device() => {
                    self.from_number(node.rdev(), depth)
                }
                _ => self.from_path(&file, depth),
            },
            None => self.sysfs.lower(&disk).iter().find_map(|lower| self.from_device(lower, depth)),
        };
        Some(format!("{name} over {}", beneath?))
    }
}

/// The device with those that share a btrfs with it.
fn btrfs_members(device: String) -> Vec<String> {
    let pools = list_folder("/sys/fs/btrfs").into_iter();
    let mut members = pools.map(|pool| list_folder(format!("/sys/fs/btrfs/{pool}/devices")));
    members.find(|members| members.contains(&device)).unwrap_or(vec![device])
}

fn nearest_existing(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or(path.to_owned());
    path.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(&path).to_owned()
}

struct MountEntry {
    kind: String,
    source: String,
    options: Vec<String>,
}

impl MountEntry {
    fn of(path: &Path) -> Option<Self> {
        let id =
            statx(CWD, path, AtFlags::empty(), StatxFlags::MNT_ID).ok()?.stx_mnt_id.to_string();
        let mountinfo = fs::read("/proc/self/mountinfo").ok()?;
        mountinfo.split(|&byte| byte == b'\n').find_map(|line| {
            let fields: Vec<_> = line.split(|&byte| byte == b' ').collect();
            let [found, .., kind, source, options] = fields[..] else { return None };
            (found == id.as_bytes()).then(|| Self {
                kind: name_from_bytes(kind),
                source: unescape(source),
                options: options.split(|&byte| byte == b',').map(unescape).collect(),
            })
        })
    }
}
