//! The host's block devices, and the other names by which the kernel speaks of each.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::DirEntryExt;

use iorec_schema::rows::major_minor;

use crate::host::selection::Selection;
use crate::host::sysfs::Sysfs;

/// Devices that are remembered after they have gone.
const MAX_GONE: usize = 256;

#[derive(Clone)]
pub struct Entry {
    pub name: String,
    pub number: u32,
    pub is_partition: bool,
    /// Its number as `8:16`, and for a disk what it hangs from in sysfs, such as `0:0:0:0`, `host0`,
    /// `ata1` or `nvme0`.
    aliases: Vec<String>,
    inode: u64,
}

impl Entry {
    pub fn is_in(&self, selection: &Selection) -> bool {
        selection.is_everything() || selection.modes(self.number) != 0
    }
}

pub struct Inventory {
    sysfs: Sysfs,
    present: BTreeMap<String, Entry>,
    /// The log tells of a disk's end after sysfs has dropped it. The latest is last.
    gone: Vec<Entry>,
    changes: Option<String>,
}

impl Inventory {
    pub fn new(sysfs: Sysfs) -> Self {
        Self { sysfs, present: BTreeMap::new(), gone: Vec::new(), changes: None }
    }

    /// Reads nothing that a driver answers.
    pub fn refresh(&mut self) {
        let changes = self.sysfs.changes();
        if changes.is_some() && changes == self.changes {
            return;
        }
        self.changes = changes;
        let mut old = std::mem::take(&mut self.present);
        for link in fs::read_dir(self.sysfs.folder("")).into_iter().flatten().flatten() {
            let Ok(name) = link.file_name().into_string() else { continue };
            let known = old.remove(&name).filter(|entry| entry.inode == link.ino());
            if let Some(entry) = known.or_else(|| self.read(&name, link.ino())) {
                self.present.insert(name, entry);
            }
        }
        self.gone.extend(old.into_values());
        self.gone.drain(..self.gone.len().saturating_sub(MAX_GONE));
    }

    fn read(&self, name: &str, inode: u64) -> Option<Entry> {
        let (folder, number) = (self.sysfs.folder(name), self.sysfs.number(name)?);
        let (is_partition, (major, minor)) =
            (folder.join("partition").exists(), major_minor(number));
        let mut aliases = vec![format!("{major}:{minor}")];
        if !is_partition {
            let path = fs::read_link(&folder).unwrap_or_default();
            let parts = path.iter().filter_map(|part| part.to_str());
            let is_numbered = |part: &&str| part.ends_with(|last: char| last.is_ascii_digit());
            aliases.extend(parts.filter(is_numbered).map(str::to_owned));
        }
        Some(Entry { name: name.to_owned(), number, is_partition, aliases, inode })
    }

    pub fn get(&self, name: &str) -> Option<&Entry> {
        self.present.get(name)
    }

    pub fn all(&self) -> impl Iterator<Item = &Entry> {
        self.present.values()
    }

    /// The devices that a word can mean. A controller may have several.
    pub fn meant_by(&self, word: &str) -> Vec<&Entry> {
        if let Some(entry) = self.get(word) {
            return vec![entry];
        }
        let has_alias = |entry: &&Entry| entry.aliases.iter().any(|alias| alias == word);
        let mut meant = Vec::new();
        if word.ends_with(|last: char| last.is_ascii_digit()) {
            meant.extend(self.all().filter(has_alias));
        }
        if meant.is_empty() {
            meant.extend(self.gone.iter().rfind(|entry| entry.name == word || has_alias(entry)));
        }
        meant
    }
}
