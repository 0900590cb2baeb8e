//! Finds the devices that the user named. Names mean what they meant on the recorded host.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use iorec_schema::rows::{Device, device_number, parse_device_number, words};

use crate::error::Error;
use crate::model::recording::stack::beneath;
use crate::model::recording::{DiskName, Recording, Segment};
use crate::sql::quote;

/// Where the rows to be filtered come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Level {
    Block,
    /// A device then stands for the volumes and file systems on it too.
    Above,
}

type OnHost<'a> = (&'a Segment, &'a Device);

pub struct DeviceFilter<'a> {
    all: Vec<OnHost<'a>>,
    chosen: Vec<OnHost<'a>>,
}

impl<'a> DeviceFilter<'a> {
    /// With the error for the first name that the recording lacks.
    pub fn new(
        typed: &[String],
        hosts: &BTreeSet<&str>,
        recording: &'a Recording,
        level: Level,
    ) -> (Self, Option<Error>) {
        let mut all = recording.devices();
        all.retain(|(segment, device)| {
            (device.recorded || level == Level::Above) && hosts.contains(segment.host())
        });
        let (mut chosen, mut unknown) = (Vec::new(), None);
        for given in typed {
            let matching = |matches: &dyn Fn(OnHost) -> bool| {
                all.iter().copied().filter(|&found| matches(found)).collect::<Vec<_>>()
            };
            let mut found = matching(&|(_, device)| is_called(device, given.trim()));
            if found.is_empty()
                && let Some((boot_id, number)) = local_device(given)
            {
                found = matching(&|(segment, device)| {
                    device.number == i64::from(number)
                        && segment.files.marker.boot_id.as_deref() == Some(&boot_id)
                });
            }
            if found.is_empty() {
                unknown.get_or_insert_with(|| Error::Unknown {
                    what: "device",
                    given: given.clone(),
                    known: list(&all),
                });
            }
            chosen.extend(found);
        }
        (Self { all, chosen }, unknown)
    }

    /// One for each chosen device.
    pub fn conditions(&self) -> Vec<String> {
        Vec::from_iter(self.chosen.iter().map(condition).collect::<BTreeSet<_>>())
    }

    /// Also for what rests on the chosen devices, and for the flushers that serve their disks.
    pub fn conditions_above(&self) -> Vec<String> {
        let (mut pending, mut conditions) = (self.chosen.clone(), BTreeSet::new());
        while let Some(found @ (segment, device)) = pending.pop() {
            if !conditions.insert(condition(&found)) {
                continue;
            }
            if let Some(disk) = &device.parent {
                let (host, disk) = (quote(segment.host()), quote(disk));
                conditions.insert(format!(
                    "(host = {host} AND device = {disk} AND \"partition\" IS NULL)"
                ));
            }
            pending.extend(self.all.iter().filter(|(other, above)| {
                let mut beneath = words(&above.lower).chain(above.parent.as_deref());
                other.host() == segment.host() && beneath.any(|name| name == device.device)
            }));
        }
        Vec::from_iter(conditions)
    }

    /// The chosen devices, and all that are beneath or above one.
    pub fn stacks(&self) -> BTreeSet<DiskName> {
        let mut disks = BTreeSet::new();
        for (segment, chosen) in &self.chosen {
            let host = segment.host();
            let on_host = self
                .all
                .iter()
                .filter(|(other, _)| other.host() == host)
                .map(|&(_, device)| device);
            let above = on_host.clone().map(|device| device.device.as_str());
            let above = above
                .filter(|name| beneath(name, on_host.clone()).contains(chosen.device.as_str()));
            let names = above.chain(beneath(&chosen.device, on_host.clone()));
            disks.extend(
                names.map(|name| DiskName { host: host.to_owned(), device: name.to_owned() }),
            );
        }
        disks
    }

    /// Leaves out I/O that came down from a chosen device, directly or through others.
    pub fn top_layer(&self) -> String {
        if self.chosen.is_empty() {
            return "is_top_layer".to_owned();
        }
        let mut covered = BTreeSet::new();
        let mut pending: Vec<_> = self
            .chosen
            .iter()
            .map(|(segment, device)| (segment.host(), device.device.as_str()))
            .collect();
        while let Some((host, name)) = pending.pop() {
            if covered.insert((host, name)) {
                let same = self
                    .all
                    .iter()
                    .filter(|(segment, device)| segment.host() == host && device.device == name);
                let beneath = same
                    .flat_map(|(_, device)| words(&device.lower).chain(device.parent.as_deref()));
                pending.extend(beneath.map(|name| (host, name)));
            }
        }
        not_from(covered)
    }

    /// Leaves out the clones of requests that are counted on a device above.
    pub fn request_layer(&self) -> String {
        let counted = if self.chosen.is_empty() { &self.all } else { &self.chosen };
        let with_requests = counted
            .iter()
            .filter(|(_, device)| device.nr_requests.is_some() && device.lower.is_some());
        not_from(
            with_requests
                .map(|(segment, device)| (segment.host(), device.device.as_str()))
                .collect(),
        )
    }
}

fn condition((segment, device): &OnHost) -> String {
    let column = if device.parent.is_some() { "\"partition\"" } else { "device" };
    let (host, name) = (quote(segment.host()), quote(&device.device));
    // A number such as dm-3 passes to the next volume as soon as it is free.
    let volume =
        device.mapper_name.as_ref().map(|name| format!(" AND mapper_name = {}", quote(name)));
    format!("(host = {host} AND {column} = {name}{})", volume.unwrap_or_default())
}

fn not_from(devices: BTreeSet<(&str, &str)>) -> String {
    let from = devices.iter().map(|(host, name)| {
        format!(" OR (host = {} AND parent_device = {})", quote(host), quote(name))
    });
    format!("(parent_device IS NULL OR NOT (false{}))", from.collect::<String>())
}

fn is_called(device: &Device, typed: &str) -> bool {
    let bare = typed.strip_prefix("/dev/").unwrap_or(typed);
    // LVM's /dev/VG/LV is the mapper name VG-LV, with hyphens in either part doubled.
    let volume = bare.split_once('/').map(|(group, volume)| {
        format!("{}-{}", group.replace('-', "--"), volume.replace('-', "--"))
    });
    let mapper_names = [bare.strip_prefix("mapper/"), Some(typed), volume.as_deref()];
    device.device == bare.replace('/', "!")
        || parse_device_number(typed).is_some_and(|number| i64::from(number) == device.number)
        || device.mapper_name.as_deref().is_some_and(|name| mapper_names.contains(&Some(name)))
        || words(&device.links).any(|link| link == typed || link.ends_with(&format!("/{typed}")))
        // In a bundle the mapper name has a pseudonym of its own.
        || bare.split_once('/').is_some_and(|(group, volume)| {
            device.volume_group.as_deref() == Some(group)
                && device.logical_volume.as_deref() == Some(volume)
        })
        || device.cloud_volume.as_deref() == Some(typed)
        || device.mounted_on().any(|path| Path::new(&path) == Path::new(typed))
}

/// This boot's id, and the number of the block device at `path` here.
fn local_device(path: &str) -> Option<(String, u32)> {
    let node = fs::metadata(path).ok().filter(|node| node.file_type().is_block_device())?;
    let boot_id = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    let number = node.rdev() as rustix::fs::Dev;
    Some((
        boot_id.trim().to_owned(),
        device_number(rustix::fs::major(number), rustix::fs::minor(number)),
    ))
}

fn list(devices: &[OnHost]) -> String {
    let name = |(_, device): &OnHost| match &device.mapper_name {
        Some(mapper_name) => format!("{} ({mapper_name})", device.device),
        None => device.device.clone(),
    };
    let names = Vec::from_iter(devices.iter().map(name).collect::<BTreeSet<_>>());
    if names.is_empty() { "none with I/O in this period".to_owned() } else { names.join(", ") }
}
