//! What a capture's numbers are called in a recording.

use std::collections::BTreeMap;

use iorec_schema::rows::Device;
use iorec_tracker::import;

use crate::survey::Survey;

const ROOT_CGROUP: u32 = 1;

pub struct Names {
    devices: BTreeMap<u32, Device>,
}

impl Names {
    pub fn new(survey: &Survey, given: &BTreeMap<u32, String>) -> Self {
        let named =
            |number: u32| match survey.origin.device_names.get(&number).or(given.get(&number)) {
                Some(name) => Device { device: name.clone(), ..Device::unnamed(number) },
                None => Device::unnamed(number),
            };
        let mut devices: BTreeMap<_, _> =
            given.keys().map(|&number| (number, named(number))).collect();
        for (&traced, seen) in &survey.devices {
            let disk = seen.disk.unwrap_or(traced);
            devices.entry(disk).or_insert_with(|| named(disk)).recorded = true;
            let disk = named(disk).device;
            for &source in seen.sources.keys() {
                let device = devices.entry(source).or_insert_with(|| named(source));
                let start = seen.partition_start(traced, source);
                if source == traced || (start.is_some() && !survey.devices.contains_key(&source)) {
                    if source != traced || seen.disk.is_some() {
                        (device.parent, device.start_sector) = (Some(disk.clone()), start);
                        device.recorded = true;
                    }
                } else {
                    let others = device.lower.take().map_or(String::new(), |lower| lower + " ");
                    device.lower = Some(others + &disk);
                }
            }
        }
        Self { devices }
    }

    pub fn partitions(&self) -> impl Iterator<Item = u32> {
        self.devices.iter().filter(|(_, device)| device.parent.is_some()).map(|(&number, _)| number)
    }

    pub fn name(&self, number: u32) -> String {
        self.devices.get(&number).cloned().unwrap_or_else(|| Device::unnamed(number)).device
    }

    pub fn for_importer(&self) -> import::Names {
        import::Names {
            devices: self.devices.clone(),
            cgroup: Box::new(|id| Some(cgroup_path(id))),
        }
    }
}

/// A capture has no paths, only the inode number of the cgroup's folder.
fn cgroup_path(id: u32) -> String {
    if id == ROOT_CGROUP { "/".to_owned() } else { format!("inode:{id}") }
}
