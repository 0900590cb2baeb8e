//! The mounted file systems that store data.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use iorec_schema::rows::{Device, major_minor, name_from_bytes, parse_device_number};
use rustc_hash::FxHashMap;

use crate::host::mounts::unescape;
use crate::host::sysfs::Sysfs;

/// Those that store data without a block device's number. FUSE's types are `fuse` and `fuse.NAME`.
const DEVICELESS: &str =
    "nfs nfs4 cifs smb3 ceph 9p fuse virtiofs afs lustre beegfs gpfs zfs btrfs bcachefs";
/// Those that say how full they are from memory. Others, such as vfat, may read the disk for it.
const COUNTED: &str = "ext2 ext3 ext4 xfs btrfs f2fs bcachefs zfs";
/// The others through which a path can be followed without asking a server or a daemon.
const PASSABLE: &str = "rootfs tmpfs ramfs devtmpfs overlay squashfs erofs vfat";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileSystem {
    /// Its device's, or if it has none, its own.
    pub number: u32,
    pub kind: String,
    pub source: String,
    pub mount_point: String,
    pub is_read_only: bool,
    /// `None` if it must not be asked how full it is.
    pub door: Option<Door>,
}

/// A mount whose path leads through local file systems only.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Door {
    pub path: PathBuf,
    pub mount_id: u64,
}

struct Line {
    id: u64,
    parent: u64,
    /// The length of the path, within the file system, of the folder that is mounted.
    depth: usize,
    mounted: FileSystem,
}

/// By the name of their device. Of several mounts of one, that which shows the most of it counts.
pub fn read(sysfs: &Sysfs, backing: &FxHashMap<u32, u32>) -> Option<BTreeMap<String, FileSystem>> {
    let table = std::fs::read(sysfs.root.join("proc/self/mountinfo")).ok()?;
    let mut lines = Vec::from_iter(table.split(|&byte| byte == b'\n').filter_map(parse));
    lines.sort_by_key(|line| line.depth);
    let covered: HashSet<_> =
        lines.iter().map(|it| (it.parent, &*it.mounted.mount_point)).collect();
    let is_on_top = |line: &Line| !covered.contains(&(line.id, &*line.mounted.mount_point));
    let is_local = |kind: &str| is_among(COUNTED, kind) || is_among(PASSABLE, kind);
    let barriers = lines.iter().filter(|line| !is_local(&line.mounted.kind) && is_on_top(line));
    let barriers: HashSet<_> = barriers.map(|line| Path::new(&line.mounted.mount_point)).collect();
    // Every path leads through the root, those to /proc and /sys too.
    let is_barred = |folder: &Path| folder.parent().is_some() && barriers.contains(folder);

    let mut found = BTreeMap::<u32, FileSystem>::new();
    for line @ Line { mounted, .. } in &lines {
        let family = mounted.kind.split('.').next().unwrap_or_default();
        if major_minor(mounted.number).0 == 0 && !is_among(DEVICELESS, family) {
            continue;
        }
        let number = backing.get(&mounted.number).copied().unwrap_or(mounted.number);
        let first = found.entry(number).or_insert_with(|| FileSystem { number, ..mounted.clone() });
        let path = Path::new(&mounted.mount_point);
        if first.door.is_none()
            && is_among(COUNTED, &mounted.kind)
            && is_on_top(line)
            && !path.ancestors().any(is_barred)
        {
            first.door = Some(Door { path: path.to_owned(), mount_id: line.id });
        }
    }
    let name = |number| sysfs.name(number).unwrap_or_else(|| Device::unnamed(number).device);
    Some(found.into_iter().map(|(number, mounted)| (name(number), mounted)).collect())
}

fn parse(line: &[u8]) -> Option<Line> {
    let fields = Vec::from_iter(line.split(|&byte| byte == b' '));
    let [id, parent, number, root, mount_point, .., kind, source, options] = fields[..] else {
        return None;
    };
    let integer = |field| name_from_bytes(field).parse().ok();
    let spelled = |field: &[u8]| {
        let slash = if field.ends_with(b":/") || field == b"/" { "/" } else { "" };
        unescape(field) + slash
    };
    // The file system's own options, as a sandbox makes every mount read-only. After an error,
    // ext4 stays `rw` and adds the second.
    let mut options = options.split(|&byte| byte == b',');
    let mounted = FileSystem {
        number: parse_device_number(&name_from_bytes(number))?,
        kind: unescape(kind),
        source: spelled(source),
        mount_point: spelled(mount_point),
        is_read_only: options.any(|option| option == b"ro" || option == b"emergency_ro"),
        door: None,
    };
    Some(Line { id: integer(id)?, parent: integer(parent)?, depth: root.len(), mounted })
}

fn is_among(kinds: &str, kind: &str) -> bool {
    kinds.split(' ').any(|known| known == kind)
}
