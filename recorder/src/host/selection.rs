//! Which device numbers `--device` stands for, as devices come and go.

use std::collections::{BTreeMap, BTreeSet};

use iorec_abi::device_filter::{ALL, FILES, SOME_PARTITIONS};

use super::error::Error;
use super::sysfs::{Identity, Sysfs};

/// A device that was asked for.
struct Asked {
    typed: String,
    /// What that meant when it last meant anything.
    name: String,
    identity: Option<Identity>,
}

struct Selected {
    name: String,
    identity: Option<Identity>,
    modes: u64,
}

/// A number stays selected until another device takes it. A disk that is pulled, or a path that is
/// dropped from its stack, still has I/O to end.
pub struct Selection {
    sysfs: Sysfs,
    asked: Vec<Asked>,
    selected: BTreeMap<u32, Selected>,
    /// The kernel's count of changes to devices at the last refresh.
    changes: Option<String>,
    is_any_absent: bool,
}

impl Selection {
    pub fn new(sysfs: Sysfs, typed: &[String]) -> Result<Self, Error> {
        let mut asked = Vec::new();
        for typed in typed.iter().flat_map(|typed| split_list(&sysfs, typed)) {
            let name = sysfs.resolve(typed)?;
            asked.push(Asked { typed: typed.to_owned(), identity: sysfs.identity(&name), name });
        }
        let mut selection =
            Self { sysfs, asked, selected: BTreeMap::new(), changes: None, is_any_absent: false };
        selection.refresh();
        Ok(selection)
    }

    pub fn is_everything(&self) -> bool {
        self.asked.is_empty()
    }

    /// Kernel names of the devices asked for.
    pub fn names(&self) -> BTreeSet<String> {
        self.asked.iter().map(|asked| asked.name.clone()).collect()
    }

    /// Each selected number, with its modes in [`iorec_abi::device_filter`].
    pub fn all(&self) -> impl Iterator<Item = (u32, u64)> {
        self.selected.iter().map(|(&number, selected)| (number, selected.modes))
    }

    pub fn modes(&self, number: u32) -> u64 {
        self.selected.get(&number).map_or(0, |selected| selected.modes)
    }

    /// Whether a device has come, gone or changed since the last refresh.
    pub fn is_stale(&self) -> bool {
        !self.is_everything() && self.sysfs.changes() != self.changes
    }

    /// Such a device may get its name from a link, which udev makes after the change was counted.
    pub fn is_any_absent(&self) -> bool {
        self.is_any_absent
    }

    /// Returns the selected numbers that other devices have taken. Those may be selected too.
    pub fn refresh(&mut self) -> Vec<u32> {
        let sysfs = &self.sysfs;
        self.changes = sysfs.changes();
        let has_successor = |&number: &u32, old: &mut Selected| {
            let hidden =
                || Some(old.name.clone()).filter(|name| sysfs.number(name) == Some(number));
            let now = sysfs.name(number).or_else(hidden).and_then(|name| sysfs.identity(&name));
            now.is_some() && now != old.identity
        };
        let taken = self.selected.extract_if(.., has_successor).map(|(number, _)| number).collect();
        let present = Vec::from_iter(self.asked.iter_mut().filter_map(|asked| asked.find(sysfs)));
        self.is_any_absent = present.len() < self.asked.len();
        self.select_beneath(present.clone());
        self.select_files_above(present);
        taken
    }

    fn select_beneath(&mut self, mut pending: Vec<String>) {
        let mut visited = BTreeSet::new();
        while let Some(name) = pending.pop() {
            if visited.insert(name.clone()) {
                self.select(&name, ALL);
                let disk = self.sysfs.parent(&name);
                disk.iter().for_each(|disk| self.select(disk, SOME_PARTITIONS));
                pending.extend(self.sysfs.lower(disk.as_deref().unwrap_or(&name)));
            }
        }
    }

    fn select_files_above(&mut self, mut pending: Vec<String>) {
        let mut visited = BTreeSet::new();
        while let Some(name) = pending.pop() {
            if visited.insert(name.clone()) {
                self.select(&name, FILES);
                pending.extend(self.sysfs.partitions(&name));
                pending.extend(self.sysfs.upper(&name));
            }
        }
    }

    fn select(&mut self, name: &str, mode: u64) {
        let Some(number) = self.sysfs.number(name) else { return };
        let new = || Selected { name: name.into(), identity: self.sysfs.identity(name), modes: 0 };
        self.selected.entry(number).or_insert_with(new).modes |= mode;
    }
}

impl Asked {
    /// Its kernel name, if it is there. Once it has gone, it is whatever the typed name next means.
    fn find(&mut self, sysfs: &Sysfs) -> Option<String> {
        if self.identity.is_none() || sysfs.identity(&self.name) != self.identity {
            self.name = sysfs.resolve(&self.typed).ok()?;
            self.identity = sysfs.identity(&self.name);
        }
        Some(self.name.clone())
    }
}

/// `sda, sdb` is two devices, but `8,0` is one.
fn split_list<'a>(sysfs: &Sysfs, typed: &'a str) -> Vec<&'a str> {
    let parts: Vec<_> = typed.split(',').map(str::trim).collect();
    let is_name = |part: &&str| !part.bytes().all(|byte| byte.is_ascii_digit());
    if parts.iter().all(is_name) && sysfs.resolve(typed).is_err() { parts } else { vec![typed] }
}
