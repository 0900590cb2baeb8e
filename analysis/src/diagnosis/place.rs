//! A finding's scope, as people know it.

use std::collections::BTreeSet;

use iorec_schema::rows::Device;

use super::scope::Scope;
use crate::model::recording::Directory;
use crate::model::recording::stack::beneath;

/// More mount points, or longer ones such as kubelet's, would bury the sentence.
const MOST_MOUNTS: usize = 2;
const LONGEST_MOUNT: usize = 48;

pub struct Place {
    /// The scope's, but a cgroup's workload, and for a hidden NVMe path its namespace.
    name: String,
    /// Which path that is.
    path: Option<String>,
    volumes: Vec<String>,
    /// Of the device and of all that rests on it.
    mount_points: Vec<String>,
}

impl Place {
    /// `all` are the host's devices.
    pub(crate) fn of(
        scope: &Scope,
        device: &Device,
        all: &[Device],
        directory: &Directory,
    ) -> Self {
        let name = match scope {
            Scope::Cgroup { path, .. } => directory.name(path),
            _ => device.path_of().unwrap_or_else(|| scope.to_string()),
        };
        let of_lvm = device.volume_group.as_ref().zip(device.logical_volume.as_ref());
        let volume = of_lvm.map(|(group, volume)| format!("{group}/{volume}"));
        let volumes = volume.or(device.mapper_name.clone()).into_iter();
        Self {
            name,
            path: device.path_of().map(|_| format!("path {}", device.device)),
            volumes: volumes.chain(device.cloud_volume.clone()).collect(),
            mount_points: mount_points(device, all),
        }
    }

    /// For a heading.
    pub fn brief(&self) -> String {
        self.with(&[])
    }

    /// For a sentence that names a mount point by itself.
    pub fn without_mounts(&self) -> String {
        self.with(&self.volumes)
    }

    pub fn in_full(&self) -> String {
        self.with(&[&self.volumes[..], &self.mount_points].concat())
    }

    /// For a label beside the kernel's name of a device.
    pub(crate) fn other_names(&self) -> Option<String> {
        let namespace = self.path.as_ref().map(|_| format!("a path of {}", self.name));
        let all = [namespace.as_slice(), &self.volumes, &self.mount_points].concat();
        (!all.is_empty()).then(|| all.join(", "))
    }

    fn with(&self, others: &[String]) -> String {
        match Vec::from_iter(self.path.iter().chain(others).map(String::as_str)).join(", ") {
            others if others.is_empty() => self.name.clone(),
            others => format!("{} ({others})", self.name),
        }
    }
}

/// None if they are too many to name, as some alone would mislead.
fn mount_points(device: &Device, all: &[Device]) -> Vec<String> {
    // A name such as dm-3 can have passed from one volume to another.
    let is_sure =
        |other: &&Device| all.iter().filter(|same| same.device == other.device).count() == 1;
    let mounted = all.iter().filter(|other| other.mount_points.is_some()).filter(is_sure);
    let above = mounted.filter(|other| beneath(&other.device, all).contains(&*device.device));
    let paths = BTreeSet::from_iter(above.filter_map(|other| other.mounted_on().next()));
    let are_few =
        paths.len() <= MOST_MOUNTS && paths.iter().all(|path| path.len() <= LONGEST_MOUNT);
    paths.into_iter().filter(|_| are_few).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::recording::DiskName;

    #[test]
    fn a_disk_is_known_by_its_volume_and_by_what_is_mounted_from_above_it() {
        let device = |name: &str, lower: &str, mounts: Option<&str>| Device {
            device: name.into(),
            lower: Some(lower.into()),
            mount_points: mounts.map(Into::into),
            ..Device::default()
        };
        let all = vec![
            device("nvme0c2n1", "", None),
            Device { cloud_volume: Some("vol-0a".into()), ..device("nvme0n1", "nvme0c2n1", None) },
            Device {
                mapper_name: Some("my--vg-db".into()),
                volume_group: Some("my-vg".into()),
                logical_volume: Some("db".into()),
                ..device("dm-0", "nvme0n1", Some(r"/my\x20db /srv/the/same"))
            },
            device("sda", "", None),
            device("dm-1", "sda", Some("/a")),
            device("dm-2", "sda", Some("/b")),
            device("dm-3", "sda", Some("/c")),
        ];
        let places = all[..4].iter().map(|device| {
            let scope =
                Scope::Disk(DiskName { host: "synthetic".into(), device: device.device.clone() });
            Place::of(&scope, device, &all, &Directory::default()).in_full()
        });
        let expected = [
            "nvme0n1 (path nvme0c2n1, /my db)",
            "nvme0n1 (vol-0a, /my db)",
            "dm-0 (my-vg/db, /my db)",
            "sda",
        ];
        assert_eq!(Vec::from_iter(places), expected);
    }
}
