//! Which devices are recorded, and what was last known of each, which outlives its removal.

use std::time::{Duration, Instant};

use iorec_abi::device_filter;
use iorec_schema::rows::{Device, words};
use iorec_tracker::Lower;
use rustc_hash::FxHashMap;

use super::error::Error;
use super::links::Links;
use super::mount_points::MountPoints;
use super::selection::Selection;
use super::sysfs::Sysfs;
use super::text::{join_words, list_folder};

/// How stale a description may be. Reading sysfs for every segment is dear with many devices.
const REFRESH: Duration = Duration::from_secs(60);

struct Known {
    device: Device,
    /// `None` asks for a fresh look, as udev and upper layers may still be at work.
    read_at: Option<Instant>,
}

pub struct Devices {
    sysfs: Sysfs,
    links: Links,
    known: FxHashMap<u32, Known>,
    pub selection: Selection,
    pub mount_points: MountPoints,
}

impl Devices {
    pub fn new(sysfs: Sysfs, typed: &[String]) -> Result<Self, Error> {
        let selection = Selection::new(sysfs.clone(), typed)?;
        let (links, mount_points) = (Links::default(), MountPoints::new(sysfs.root.join("proc")));
        let mut devices =
            Self { sysfs, links, known: FxHashMap::default(), selection, mount_points };
        devices.refresh_links();
        for number in devices.recorded_numbers() {
            devices.describe(number);
        }
        Ok(devices)
    }

    pub fn refresh_links(&mut self) {
        self.links.refresh(&self.sysfs.root);
    }

    /// Those asked for, and those beneath them.
    pub fn recorded_numbers(&self) -> Vec<u32> {
        let recorded = self.selection.all().filter(|(_, modes)| modes & device_filter::BLOCK != 0);
        recorded.map(|(number, _)| number).collect()
    }

    /// The same or, if everything is recorded, all that the host has.
    pub fn present_numbers(&self) -> Vec<u32> {
        if !self.selection.is_everything() {
            return self.recorded_numbers();
        }
        let names = list_folder(self.sysfs.root.join("sys/class/block"));
        names.iter().filter_map(|name| self.sysfs.number(name)).collect()
    }

    /// The number of the device-mapper volume with that name, if calls on it are recorded.
    pub fn selected_volume(&self, name: &str) -> Option<u32> {
        let number = self.sysfs.number(&self.sysfs.volume_named(name)?)?;
        let modes = self.selection.modes(number) & (device_filter::ALL | device_filter::FILES);
        (self.selection.is_everything() || modes != 0).then_some(number)
    }

    /// Lets a number be described as the device that has it now.
    pub fn forget(&mut self, number: u32) {
        if self.sysfs.name(number).is_some() {
            self.known.remove(&number);
            self.mount_points.forget_unmounted(number);
        }
    }

    /// What a disk that the probes have just met is, and whether its number meant another before.
    pub fn inspect(&self, number: u32, name: &str) -> (Device, bool) {
        let name = name.replace('/', "!");
        let old = self.known.get(&number).map(|known| &known.device);
        let device = self.read(&name, number).unwrap_or(Device {
            device: name,
            recorded: true,
            ..Device::unnamed(number)
        });
        let replaces_another = old.is_some_and(|old| old.identity() != device.identity());
        (device, replaces_another)
    }

    /// Keeps an inspected disk, and reads its partitions and the devices beneath it while they exist.
    pub fn remember(&mut self, disk: Device) {
        let lower = words(&disk.lower).map(str::to_owned);
        for name in self.sysfs.partitions(&disk.device).into_iter().chain(lower) {
            if let Some(number) = self.sysfs.number(&name)
                && let Some(device) = self.read(&name, number)
            {
                self.mount_points.forget_unmounted(number);
                self.known.insert(number, Known { device, read_at: None });
            }
        }
        self.mount_points.forget_unmounted(disk.number as u32);
        self.known.insert(disk.number as u32, Known { device: disk, read_at: None });
    }

    pub fn describe(&mut self, number: u32) -> Device {
        let old = self.known.remove(&number);
        let mut known = match old {
            Some(known) if known.read_at.is_some_and(|read_at| read_at.elapsed() < REFRESH) => {
                known
            }
            old => {
                let old = old.map(|known| known.device);
                let name = self.sysfs.name(number).or_else(|| Some(old.as_ref()?.device.clone()));
                let device = match (old, name.and_then(|name| self.read(&name, number))) {
                    (Some(old), Some(new)) if old.identity() == new.identity() => {
                        // What was on top earlier in the segment still explains its I/O.
                        Device { upper: new.upper.or(old.upper), links: old.links, ..new }
                    }
                    (Some(old), _) => old,
                    (None, new) => new.unwrap_or_else(|| Device {
                        recorded: self.selection.is_everything(),
                        ..Device::unnamed(number)
                    }),
                };
                Known { device, read_at: Some(Instant::now()) }
            }
        };
        if let Some(links) = join_words(self.links.to(&known.device.device)) {
            known.device.links = Some(links);
        }
        known.device.mount_points = self.mount_points.of(number);
        self.known.entry(number).insert_entry(known).get().device.clone()
    }

    /// The device and the recorded volumes on it, each with what lies directly beneath it now.
    pub fn stacks_around(&self, number: u32) -> Vec<(u32, Vec<Lower>)> {
        let sysfs = &self.sysfs;
        let own = Vec::from_iter(sysfs.name(number));
        let parts = own.iter().flat_map(|disk| sysfs.partitions(disk)).chain(own.clone());
        let above = Vec::from_iter(parts.flat_map(|name| sysfs.upper(&name)));
        let lower = |name: &String| {
            let partition = sysfs.number(name)?;
            let disk = sysfs.parent(name).map_or(Some(partition), |disk| sysfs.number(&disk))?;
            Some(Lower { partition, disk })
        };
        let stack = |name: &String| {
            Some((sysfs.number(name)?, sysfs.lower(name).iter().filter_map(lower).collect()))
        };
        own.iter().chain(&above).filter(|name| self.records(name)).filter_map(stack).collect()
    }

    fn read(&self, name: &str, number: u32) -> Option<Device> {
        let upper = self.sysfs.upper(name).into_iter().filter(|upper| self.records(upper));
        let device = self.sysfs.describe(name, number)?;
        Some(Device { recorded: self.records(name), upper: join_words(upper), ..device })
    }

    /// Whether all that is written to the device is recorded.
    pub fn records_all_of(&self, name: &str) -> bool {
        let is_whole = |name: &str| self.has_mode(name, device_filter::ALL);
        self.selection.is_everything()
            || is_whole(name)
            || self.sysfs.parent(name).is_some_and(|disk| is_whole(&disk))
    }

    fn records(&self, name: &str) -> bool {
        self.records_all_of(name) || self.has_mode(name, device_filter::SOME_PARTITIONS)
    }

    fn has_mode(&self, name: &str, mode: u64) -> bool {
        self.sysfs.number(name).is_some_and(|number| self.selection.modes(number) & mode != 0)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;
    use std::path::Path;

    use iorec_schema::rows::device_number;

    use super::*;

    /// A synthetic /sys: volume vg-data (dm-0) on partition sda2.
    fn synthetic_host(root: &Path) -> Sysfs {
        let write = |path: String, content: &str| {
            fs::create_dir_all(root.join(&path).parent().unwrap()).unwrap();
            fs::write(root.join(path), content).unwrap();
        };
        for folder in ["sys/class/block", "sys/dev/block", "dev/disk/by-id"] {
            fs::create_dir_all(root.join(folder)).unwrap();
        }
        for (path, number) in
            [("sda", "8:0"), ("sda/sda1", "8:1"), ("sda/sda2", "8:2"), ("dm-0", "253:0")]
        {
            write(format!("sys/devices/{path}/dev"), number);
            write(format!("sys/devices/{path}/size"), "2048\n");
            let (target, name) =
                (root.join("sys/devices").join(path), path.rsplit('/').next().unwrap());
            symlink(&target, root.join("sys/class/block").join(name)).unwrap();
            symlink(&target, root.join("sys/dev/block").join(number)).unwrap();
        }
        for (file, content) in [
            ("sda/queue/scheduler", "none [mq-deadline] bfq\n"),
            ("sda/device/vpd_pg80", "\0\x01\0\x06  S123"),
            ("sda/sda1/partition", "1"),
            ("sda/sda2/partition", "2"),
            ("sda/sda2/start", "4096"),
            ("sda/sda2/holders/dm-0", ""),
            ("dm-0/slaves/sda2", ""),
            ("dm-0/dm/name", "vg-data\n"),
        ] {
            write(format!("sys/devices/{file}"), content);
        }
        symlink("../../sda", root.join("dev/disk/by-id/wwn-0x5")).unwrap();
        Sysfs { root: root.to_owned() }
    }

    #[test]
    fn a_volume_selects_the_partition_beneath_it_and_no_other() {
        let root = tempfile::tempdir().unwrap();
        let sysfs = synthetic_host(root.path());
        for typed in ["dm-0", "/dev/dm-0", "253:0", "253,0", "vg-data", "/dev/mapper/vg-data"] {
            let devices = Devices::new(sysfs.clone(), &[typed.into()]).unwrap();
            let expected = [
                (device_number(8, 0), device_filter::SOME_PARTITIONS),
                (device_number(8, 2), device_filter::ALL),
                (device_number(253, 0), device_filter::ALL | device_filter::FILES),
            ];
            assert_eq!(Vec::from_iter(devices.selection.all()), expected, "{typed}");
        }
        let holding_files = |name: &str| {
            let selection = Selection::new(sysfs.clone(), &[name.into()]).unwrap();
            let all = selection.all().filter(|(_, modes)| modes & device_filter::FILES != 0);
            Vec::from_iter(all.map(|(number, _)| number))
        };
        assert_eq!(holding_files("sda").len(), 4);
        assert_eq!(holding_files("sda1"), [device_number(8, 1)]);
        assert_eq!(holding_files("sda2"), [device_number(8, 2), device_number(253, 0)]);
        let error = Devices::new(sysfs, &["sdb".into()]).err().unwrap();
        assert_eq!(
            error.to_string(),
            r#"there is no block device "sdb"; this host has: dm-0, sda, sda1, sda2"#
        );
    }

    #[test]
    fn a_list_may_have_commas_and_so_may_a_number() {
        let root = tempfile::tempdir().unwrap();
        let sysfs = synthetic_host(root.path());
        let names = |typed: &str| {
            let selection = Selection::new(sysfs.clone(), &[typed.into()]);
            selection.map(|selection| join_words(selection.names()).unwrap()).ok()
        };
        for typed in ["sda1,dm-0", "/dev/sda1, vg-data", "8:1 , 253:0"] {
            assert_eq!(names(typed).as_deref(), Some("dm-0 sda1"), "{typed}");
        }
        for typed in ["8,1", "8, 1"] {
            assert_eq!(names(typed).as_deref(), Some("sda1"), "{typed}");
        }
        assert_eq!([names("8,1,8,2"), names("sda1, sdb"), names(",")], [None, None, None]);
    }

    #[test]
    fn a_number_is_selected_until_another_device_takes_it() {
        let root = tempfile::tempdir().unwrap();
        let (volume, disk) = (device_number(253, 0), root.path().join("sys/devices/dm-0"));
        let mut selection =
            Selection::new(synthetic_host(root.path()), &["vg-data".into()]).unwrap();
        let mut refreshed = || (selection.refresh(), selection.modes(volume) != 0);
        let replace = |name: &str| {
            fs::rename(&disk, root.path().join(format!("before {name}"))).unwrap();
            fs::create_dir_all(disk.join("dm")).unwrap();
            fs::write(disk.join("dev"), "253:0").unwrap();
            fs::write(disk.join("dm/name"), name).unwrap();
        };
        fs::write(disk.join("dm/name"), "renamed").unwrap();
        assert_eq!(refreshed(), (vec![], true));
        // Its last I/Os may end after it has left sysfs.
        fs::rename(&disk, root.path().join("pulled")).unwrap();
        assert_eq!(refreshed(), (vec![], true));
        fs::create_dir(&disk).unwrap();
        replace("unrelated");
        assert_eq!(refreshed(), (vec![volume], false));
        replace("vg-data");
        assert_eq!(refreshed(), (vec![], true));
    }

    #[test]
    fn a_description_outlives_its_device() {
        let root = tempfile::tempdir().unwrap();
        let mut devices = Devices::new(synthetic_host(root.path()), &[]).unwrap();
        let (disk, replaces_another) = devices.inspect(device_number(8, 0), "sda");
        assert!(!replaces_another);
        devices.remember(disk);
        fs::remove_dir_all(root.path().join("sys")).unwrap();

        let disk = devices.describe(device_number(8, 0));
        assert_eq!(disk.scheduler.as_deref(), Some("mq-deadline"));
        assert_eq!(disk.serial.as_deref(), Some("S123"));
        assert_eq!(disk.links.as_deref(), Some("/dev/disk/by-id/wwn-0x5"));
        let partition = devices.describe(device_number(8, 2));
        assert_eq!(
            (partition.parent.as_deref(), partition.start_sector),
            (Some("sda"), Some(4096))
        );
        assert_eq!(partition.upper.as_deref(), Some("dm-0"));
        assert!(devices.inspect(device_number(8, 0), "sdz").1);
    }
}
