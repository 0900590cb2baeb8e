//! Reads block devices from /sys and /proc under a root folder.

use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use iorec_schema::rows::{
    Device, device_number, major_minor, name_from_bytes, parse_device_number,
};
use rustix::fs::{major, minor};

use super::error::Error;
use super::text::{join_words, list_folder, read_text};
use super::{cloud, lvm};

/// Device names that an error message lists.
const MAX_LISTED: usize = 40;

/// Tells a device from any other that has had its name or number.
#[derive(PartialEq, Eq)]
pub struct Identity {
    /// That of its folder, which is made anew for each device.
    inode: u64,
    /// It changes with the medium, such as a loop device's file.
    disk_sequence: Option<String>,
}

#[derive(Clone)]
pub struct Sysfs {
    pub root: PathBuf,
}

impl Sysfs {
    pub fn of_this_host() -> Self {
        Self { root: "/".into() }
    }

    /// Names are as sysfs spells them, with `!` for a slash.
    pub fn folder(&self, name: &str) -> PathBuf {
        self.root.join("sys/class/block").join(name)
    }

    pub fn number(&self, name: &str) -> Option<u32> {
        match read_text(self.folder(name).join("dev")) {
            Some(number) => parse_device_number(&number),
            // NVMe hides a multipath device's paths, and only diskstats gives their numbers
            // (`GENHD_FL_HIDDEN`):
            // https://github.com/gregkh/linux/blob/v6.12.122/drivers/nvme/host/core.c#L3955-L3957
            None => fs::read_to_string(self.root.join("proc/diskstats")).ok()?.lines().find_map(
                |line| {
                    let mut words = line.split_whitespace();
                    let number =
                        device_number(words.next()?.parse().ok()?, words.next()?.parse().ok()?);
                    // Linux 5.10 does not, and shows zero.
                    (words.next()? == name && number != 0).then_some(number)
                },
            ),
        }
    }

    pub fn name(&self, number: u32) -> Option<String> {
        let (major, minor) = major_minor(number);
        last_part(&fs::read_link(self.root.join(format!("sys/dev/block/{major}:{minor}"))).ok()?)
    }

    /// `None` if the device is gone.
    pub fn identity(&self, name: &str) -> Option<Identity> {
        let folder = self.folder(name);
        let inode = fs::metadata(&folder).ok()?.ino();
        Some(Identity { inode, disk_sequence: read_text(folder.join("diskseq")) })
    }

    /// How many changes to devices of any kind the kernel has announced.
    pub fn changes(&self) -> Option<String> {
        read_text(self.root.join("sys/kernel/uevent_seqnum"))
    }

    /// The kernel name of what the user typed.
    pub fn resolve(&self, given: &str) -> Result<String, Error> {
        let all = list_folder(self.folder(""));
        let typed = given.trim();
        let by_node = || {
            let node = fs::metadata(self.root.join("dev").join(typed))
                .or_else(|_| fs::metadata(typed))
                .ok()?;
            node.file_type()
                .is_block_device()
                .then(|| device_number(major(node.rdev()), minor(node.rdev())))
        };
        let kernel_name = typed.strip_prefix("/dev/").unwrap_or(typed).replace('/', "!");
        let mapper_name = typed.strip_prefix("/dev/mapper/").unwrap_or(typed);
        let is_named = |name: &&String| {
            **name == kernel_name
                || read_text(self.folder(name).join("dm/name")).as_deref() == Some(mapper_name)
        };
        parse_device_number(typed)
            .or_else(by_node)
            .and_then(|number| self.name(number))
            .or_else(|| all.iter().find(is_named).cloned())
            .ok_or_else(|| {
                let more = if all.len() > MAX_LISTED { ", ..." } else { "" };
                let known = all[..all.len().min(MAX_LISTED)].join(", ") + more;
                Error::UnknownDevice { name: given.to_owned(), known }
            })
    }

    /// The kernel name of a device-mapper volume. It opens no path that the name leads to.
    pub fn volume_named(&self, mapper_name: &str) -> Option<String> {
        list_folder(self.folder("")).into_iter().find(|name| {
            read_text(self.folder(name).join("dm/name")).as_deref() == Some(mapper_name)
        })
    }

    /// For a partition, its disk.
    pub fn parent(&self, name: &str) -> Option<String> {
        let folder = self.folder(name);
        folder
            .join("partition")
            .exists()
            .then(|| last_part(folder.canonicalize().ok()?.parent()?))?
    }

    pub fn partitions(&self, disk: &str) -> Vec<String> {
        let mut names = list_folder(self.folder(disk));
        names.retain(|name| name.starts_with(disk));
        names
    }

    pub fn lower(&self, name: &str) -> Vec<String> {
        let mut lower = list_folder(self.folder(name).join("slaves"));
        // The paths of nvme0n1 are nvme0c0n1, nvme0c1n1 and so on (`nvme_alloc_ns`):
        // https://github.com/gregkh/linux/blob/v6.12.122/drivers/nvme/host/core.c#L3955
        if let Some((subsystem, namespace)) =
            name.strip_prefix("nvme").and_then(|rest| rest.split_once('n'))
        {
            let (prefix, suffix) = (format!("nvme{subsystem}c"), format!("n{namespace}"));
            let all = list_folder(self.root.join("sys/block")).into_iter();
            lower.extend(all.filter(|path| path.starts_with(&prefix) && path.ends_with(&suffix)));
        }
        lower
    }

    pub fn upper(&self, name: &str) -> Vec<String> {
        list_folder(self.folder(name).join("holders"))
    }

    /// Everything but `recorded`, `upper` and `links`. `None` if the device is gone.
    pub fn describe(&self, name: &str, number: u32) -> Option<Device> {
        let folder = self.folder(name);
        let integer = |path: PathBuf| read_text(path)?.parse::<i64>().ok();
        let sectors = integer(folder.join("size"))?;
        let parent = self.parent(name);
        let disk = parent.as_deref().map_or_else(|| folder.clone(), |parent| self.folder(parent));
        let first_of = |files: &[&str]| files.iter().find_map(|file| read_text(disk.join(file)));
        let queue = |file: &str| integer(disk.join("queue").join(file));
        let device = Device {
            device: name.to_owned(),
            number: number.into(),
            lower: join_words(self.lower(name)),
            mapper_name: read_text(folder.join("dm/name")),
            vendor: first_of(&["device/vendor"]),
            model: first_of(&["device/model"]),
            firmware: first_of(&["device/firmware_rev", "device/rev"]),
            serial: first_of(&["device/serial", "serial"]).or_else(|| scsi_serial(&disk)),
            wwid: first_of(&["wwid", "device/wwid", "dm/uuid", "md/uuid"]),
            scheduler: first_of(&["queue/scheduler"]).map(|choices| chosen(&choices)),
            nr_requests: queue("nr_requests").filter(|_| disk.join("mq").exists()),
            rotational: queue("rotational").map(|rotational| rotational != 0),
            write_cache: first_of(&["queue/write_cache"]).map(|mode| mode == "write back"),
            logical_block_size: queue("logical_block_size"),
            physical_block_size: queue("physical_block_size"),
            max_request_bytes: queue("max_sectors_kb").map(|kib| kib * 1024),
            size_bytes: Some(sectors * 512),
            start_sector: integer(folder.join("start")),
            alignment_offset_bytes: integer(folder.join("alignment_offset"))
                .filter(|_| parent.is_none()),
            max_segments: queue("max_segments"),
            chunk_bytes: queue("chunk_sectors").map(|sectors| sectors * 512),
            parent,
            ..Device::default()
        };
        let (volume_group, logical_volume) = lvm::names(&device).unzip();
        let cloud_volume = cloud::volume(&device, &folder);
        Some(Device { volume_group, logical_volume, cloud_volume, ..device })
    }
}

pub fn last_part(path: &Path) -> Option<String> {
    Some(path.file_name()?.to_str()?.to_owned())
}

/// The unit serial number page, after its four-byte header.
fn scsi_serial(disk: &Path) -> Option<String> {
    let serial = name_from_bytes(fs::read(disk.join("device/vpd_pg80")).ok()?.get(4..)?);
    Some(serial.trim().to_owned()).filter(|serial| !serial.is_empty())
}

/// `b` from `a [b] c`.
fn chosen(choices: &str) -> String {
    let bracketed = choices.split_once('[').and_then(|(_, rest)| rest.split_once(']'));
    bracketed.map_or(choices, |(choice, _)| choice).to_owned()
}
