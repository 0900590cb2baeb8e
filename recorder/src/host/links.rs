//! The links that udev and LVM make under /dev, so that a recording can be queried by them.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustc_hash::FxHashMap;

use super::sysfs::last_part;
use super::text::list_folder;

#[derive(Default)]
pub struct Links {
    by_device: FxHashMap<String, Vec<String>>,
    scanned: Vec<(PathBuf, Option<SystemTime>)>,
}

impl Links {
    /// Scans again only if a folder has changed.
    pub fn refresh(&mut self, root: &Path) {
        let by_kind =
            list_folder(root.join("dev/disk")).into_iter().map(|kind| format!("dev/disk/{kind}"));
        let folders = by_kind.chain(["dev/md".to_owned()]).map(PathBuf::from);
        let modified = |folder: &Path| fs::metadata(root.join(folder)).ok()?.modified().ok();
        let folders: Vec<_> = folders.map(|folder| (folder.clone(), modified(&folder))).collect();
        if folders == self.scanned {
            return;
        }
        self.by_device.clear();
        for (folder, _) in &folders {
            for name in list_folder(root.join(folder)) {
                let link = folder.join(name);
                if let Some(device) =
                    fs::read_link(root.join(&link)).ok().as_deref().and_then(last_part)
                {
                    // udev's own spelling of a space, which here separates links.
                    let link = format!("/{}", link.display()).replace(' ', r"\x20");
                    self.by_device.entry(device).or_default().push(link);
                }
            }
        }
        self.scanned = folders;
    }

    pub fn to(&self, device: &str) -> &[String] {
        self.by_device.get(device).map_or(&[], Vec::as_slice)
    }
}
