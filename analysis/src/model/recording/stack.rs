//! Which disks lie beneath a volume.

use std::collections::{BTreeMap, BTreeSet};

use iorec_schema::rows::{Device, words};

use super::{DiskName, Recording};

/// The device, its disk if it is a partition, and all that those rest on.
pub fn beneath<'a>(
    name: &'a str,
    devices: impl IntoIterator<Item = &'a Device> + Clone,
) -> BTreeSet<&'a str> {
    let (mut found, mut pending) = (BTreeSet::new(), vec![name]);
    while let Some(name) = pending.pop() {
        if found.insert(name) {
            let same = devices.clone().into_iter().filter(|device| device.device == name);
            pending.extend(
                same.flat_map(|device| words(&device.lower).chain(device.parent.as_deref())),
            );
        }
    }
    found
}

/// Every host's devices.
#[derive(Default)]
pub struct Stacks(BTreeMap<String, Vec<Device>>);

impl Stacks {
    pub fn of(recording: &Recording) -> Self {
        let mut hosts = BTreeMap::<_, Vec<_>>::new();
        for (segment, device) in recording.devices() {
            hosts.entry(segment.host().to_owned()).or_default().push(device.clone());
        }
        Self(hosts)
    }

    pub fn device(&self, name: &DiskName) -> Option<&Device> {
        self.on(&name.host).iter().rfind(|device| device.device == name.device)
    }

    pub fn on(&self, host: &str) -> &[Device] {
        self.0.get(host).map_or(&[], Vec::as_slice)
    }

    /// The disk itself too.
    pub fn beneath(&self, name: &DiskName) -> BTreeSet<DiskName> {
        let found = beneath(&name.device, self.on(&name.host)).into_iter();
        found
            .map(|device| DiskName { host: name.host.clone(), device: device.to_owned() })
            .collect()
    }
}
