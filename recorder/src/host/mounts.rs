//! Where the recorder sees each file system.

use std::fs::{self, File};
use std::io::{Read, Seek};
use std::os::unix::fs::{FileTypeExt, MetadataExt};

use iorec_schema::rows::{device_number, major_minor, name_from_bytes, parse_device_number};
use rustc_hash::FxHashMap;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{major, minor};

/// File systems that are remembered after they have been unmounted.
const MAX_UNMOUNTED: usize = 1 << 10;

/// Paths have no slash at the end, so a root is empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mount {
    /// The folder of the file system that is mounted.
    pub root: String,
    pub mount_point: String,
}

impl Mount {
    /// Where a path within the file system appears, if it does.
    pub fn place(&self, path: &str) -> Option<String> {
        let rest = path
            .strip_prefix(&self.root)
            .filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
        Some(format!("{}{rest}", self.mount_point))
    }
}

#[derive(Default)]
pub struct Mounts {
    file: Option<File>,
    /// By device number, those that show the most of the file system first.
    current: FxHashMap<u32, Vec<Mount>>,
    unmounted: FxHashMap<u32, Vec<Mount>>,
    /// For the file systems that have a number of their own, the device that they were mounted from.
    pub backing_devices: FxHashMap<u32, u32>,
}

impl Mounts {
    /// Polling it for `PRI` reports each change once (`mounts_poll`):
    /// <https://github.com/gregkh/linux/blob/v6.12.122/fs/proc_namespace.c#L34>
    pub fn open_list() -> Option<File> {
        File::open("/proc/self/mountinfo").ok()
    }

    pub fn of_this_process() -> Self {
        let mut mounts = Self { file: Self::open_list(), ..Self::default() };
        mounts.read();
        mounts
    }

    /// Reads the mounts again if they have changed, and returns whether they had.
    pub fn refresh(&mut self) -> bool {
        let has_changed = self.file.as_ref().is_some_and(has_changed);
        if has_changed {
            self.read();
        }
        has_changed
    }

    fn read(&mut self) {
        let mut content = Vec::new();
        if let Some(file) = &mut self.file
            && file.rewind().and_then(|()| file.read_to_end(&mut content)).is_ok()
        {
            self.replace(&content);
        }
    }

    pub(super) fn replace(&mut self, mountinfo: &[u8]) {
        let before = std::mem::take(&mut self.current);
        for line in mountinfo.split(|&byte| byte == b'\n') {
            let fields: Vec<_> = line.split(|&byte| byte == b' ').collect();
            let [_, _, number, root, mount_point, .., source, _] = fields[..] else { continue };
            let Some(number) = parse_device_number(&name_from_bytes(number)) else { continue };
            let mounts = self.current.entry(number).or_default();
            if mounts.is_empty() && major_minor(number).0 == 0 {
                match block_device(&unescape(source)) {
                    Some(device) => self.backing_devices.insert(number, device),
                    None => self.backing_devices.remove(&number),
                };
            }
            mounts.push(Mount { root: unescape(root), mount_point: unescape(mount_point) });
        }
        self.current.values_mut().for_each(|mounts| mounts.sort_by_key(|mount| mount.root.len()));
        if self.unmounted.len() >= MAX_UNMOUNTED {
            self.unmounted.clear();
        }
        self.unmounted
            .extend(before.into_iter().filter(|(number, _)| !self.current.contains_key(number)));
    }

    pub fn current(&self, device: u32) -> &[Mount] {
        self.current.get(&device).map_or(&[], Vec::as_slice)
    }

    /// Each file system's block device, with its mounts.
    pub(super) fn on_devices(&self) -> impl Iterator<Item = (u32, &[Mount])> {
        let all = self.current.iter().map(|(number, mounts)| {
            (*self.backing_devices.get(number).unwrap_or(number), mounts.as_slice())
        });
        all.filter(|&(device, _)| major_minor(device).0 != 0)
    }

    /// Where most is shown of the file system that has this number, or was mounted from it.
    pub fn mount_point(&self, device: u32) -> Option<&str> {
        let above = self.backing_devices.iter().filter(|&(_, &backing)| backing == device);
        let mut numbers = [device].into_iter().chain(above.map(|(&number, _)| number));
        let mount = numbers.find_map(|number| self.current(number).first())?;
        Some(if mount.mount_point.is_empty() { "/" } else { &mount.mount_point })
    }

    /// Unmounting writes back what is dirty, after the mount has gone (`generic_shutdown_super`):
    /// <https://github.com/gregkh/linux/blob/v6.12.122/fs/super.c#L612-L618>
    pub fn unmounted(&self, device: u32) -> &[Mount] {
        self.unmounted.get(&device).map_or(&[], Vec::as_slice)
    }
}

/// Since that list of mounts was last polled.
pub(super) fn has_changed(list: &File) -> bool {
    poll(&mut [PollFd::new(list, PollFlags::PRI)], Some(&Timespec::default())) == Ok(1)
}

pub(super) fn block_device(path: &str) -> Option<u32> {
    // Any other path might lie on a file system that hangs.
    let node = path.starts_with("/dev/").then(|| fs::metadata(path).ok())??;
    node.file_type()
        .is_block_device()
        .then(|| device_number(major(node.rdev()), minor(node.rdev())))
}

/// The kernel spells a space, a tab, a line break and a backslash in octal (`show_mountinfo`):
/// <https://github.com/gregkh/linux/blob/v6.12.122/fs/proc_namespace.c#L151>
pub fn unescape(mut field: &[u8]) -> String {
    let mut path = Vec::new();
    while let [first, rest @ ..] = field {
        let digits = rest.get(..3).filter(|_| *first == b'\\');
        match digits.and_then(|digits| u8::from_str_radix(str::from_utf8(digits).ok()?, 8).ok()) {
            Some(byte) => (path.push(byte), field = &rest[3..]),
            None => (path.push(*first), field = rest),
        };
    }
    name_from_bytes(&path).trim_end_matches('/').to_owned()
}
