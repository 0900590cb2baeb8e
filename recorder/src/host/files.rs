//! Files' paths, put together from the components that the probes send.

use iorec_abi::notes::{FileName, MAPPER_FOLDER, MAX_PATH_DEPTH, MountNote};
use iorec_schema::rows::name_from_bytes;

use super::generations::Generations;
use super::mounts::{Mount, Mounts};

/// Entries in one generation. Each fills a table whose size is a power of two.
const MAX_COMPONENTS: usize = 7 << 11;
const MAX_PATHS: usize = 7 << 12;
const MAX_MOUNTS: usize = 7 << 7;
/// Mounts of one file system that are remembered.
const MAX_VIEWS: usize = 16;
/// Rounds for which a name waits for the rest of its components, which a probe may still be sending.
const MAX_RETRIES: u8 = 3;
const MAPPER: &str = "/dev/mapper/";

pub struct PathComponent {
    key: u64,
    parent: u64,
    device: u32,
    is_used: bool,
    name: Box<str>,
}

impl<const ROOM: usize> From<&FileName<ROOM>> for PathComponent {
    fn from(note: &FileName<ROOM>) -> Self {
        let FileName { key, parent, device, is_used, .. } = *note;
        Self {
            key,
            parent,
            device,
            is_used: is_used != 0,
            name: name_from_bytes(&note.name).into(),
        }
    }
}

#[derive(Default)]
pub struct FileNames {
    components: Generations<u64, PathComponent, MAX_COMPONENTS>,
    paths: Generations<u64, Box<str>, MAX_PATHS>,
    mounts: Generations<u64, MountNote, MAX_MOUNTS>,
    /// By device, where processes have reached its files, latest first.
    views: Generations<u32, Vec<Mount>, MAX_MOUNTS>,
    /// What has come since the last round, with the rounds left for each.
    new_names: Vec<(u64, u8)>,
    new_mounts: Vec<(u64, u8)>,
}

impl FileNames {
    pub fn add_component(&mut self, component: PathComponent) {
        if component.parent == MAPPER_FOLDER {
            return self.paths.insert(component.key, format!("{MAPPER}{}", component.name).into());
        }
        if component.is_used {
            self.new_names.push((component.key, MAX_RETRIES));
        }
        self.components.insert(component.key, component);
    }

    pub fn add_mount(&mut self, note: MountNote) {
        self.new_mounts.push((note.id, MAX_RETRIES));
        self.mounts.insert(note.id, note);
    }

    pub fn path(&self, key: u64) -> Option<&str> {
        self.paths.get(&key).map(AsRef::as_ref)
    }

    /// The name of the device-mapper volume that the key stands for.
    pub fn volume(&self, key: u64) -> Option<&str> {
        self.path(key)?.strip_prefix(MAPPER)
    }

    /// Gives the new names their paths, while the mounts are as they were. Returns whether old
    /// entries have begun to go, so that the probes must announce afresh.
    pub fn resolve_paths(
        &mut self,
        mounts: &Mounts,
        mut device_name: impl FnMut(u32) -> String,
    ) -> bool {
        for (id, rounds) in std::mem::take(&mut self.new_mounts) {
            match self.view(id, MAX_PATH_DEPTH) {
                Some((device, mount)) => {
                    let others = self
                        .views
                        .get(&device)
                        .into_iter()
                        .flatten()
                        .filter(|old| old.root != mount.root);
                    let views = [mount.clone()].into_iter().chain(others.cloned()).take(MAX_VIEWS);
                    self.views.insert(device, views.collect());
                }
                None => self.new_mounts.extend(rounds.checked_sub(1).map(|left| (id, left))),
            }
        }
        for (key, rounds) in std::mem::take(&mut self.new_names) {
            let Some((device, path)) = self.within_file_system(key) else {
                self.new_names.extend(rounds.checked_sub(1).map(|left| (key, left)));
                continue;
            };
            let views = self.views.get(&device).into_iter().flatten();
            let mut all =
                mounts.current(device).iter().chain(views).chain(mounts.unmounted(device));
            let full = all.find_map(|mount| mount.place(&path));
            let full = full.unwrap_or_else(|| format!("[{}]{path}", device_name(device)));
            self.paths.insert(key, if full.is_empty() { "/".into() } else { full.into() });
        }
        self.components.take_has_aged() | self.paths.take_has_aged() | self.mounts.take_has_aged()
    }

    /// The device, and the path from the root of its file system.
    fn within_file_system(&self, mut key: u64) -> Option<(u32, String)> {
        let mut names = Vec::new();
        for _ in 0..=MAX_PATH_DEPTH {
            let component = self.components.get(&key)?;
            if component.parent == 0 {
                return Some((
                    component.device,
                    names.into_iter().rev().flat_map(|name| ["/", name]).collect(),
                ));
            }
            names.push(&*component.name);
            key = component.parent;
        }
        None
    }

    fn view(&self, id: u64, depth_left: u32) -> Option<(u32, Mount)> {
        let note = self.mounts.get(&id)?;
        let (device, root) = self.within_file_system(note.root)?;
        if note.parent == 0 {
            return Some((device, Mount { root, mount_point: String::new() }));
        }
        let (_, parent) = self.view(note.parent, depth_left.checked_sub(1)?)?;
        let mount_point = parent.place(&self.within_file_system(note.mount_point)?.1)?;
        Some((device, Mount { root, mount_point }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DISK: u32 = 8 << 20;

    /// Synthetic: /db/table and /dbx on the disk, and /mnt on another.
    fn names() -> FileNames {
        let mut names = FileNames::default();
        let components = [
            (3, 2, "table"),
            (2, 1, "db"),
            (1, 0, "/"),
            (4, 1, "dbx"),
            (11, 10, "mnt"),
            (10, 0, "/"),
        ];
        for (key, parent, name) in components {
            let device = if key < 10 { DISK } else { 1 };
            names.add_component(PathComponent {
                key,
                parent,
                device,
                is_used: true,
                name: name.into(),
            });
        }
        names
    }

    fn paths(mut names: FileNames, mountinfo: &[&str]) -> [String; 3] {
        let mut mounts = Mounts::default();
        mountinfo.iter().for_each(|content| mounts.replace(content.as_bytes()));
        names.resolve_paths(&mounts, |_| "sda".into());
        [3, 4, 1].map(|key| names.path(key).unwrap().to_owned())
    }

    #[test]
    fn the_mount_that_shows_most_gives_the_path() {
        let bound = "30 1 8:0 /db /srv/my\\040data rw shared:1 - ext4 /dev/none rw\n";
        assert_eq!(paths(names(), &[bound]), ["/srv/my data/table", "[sda]/dbx", "[sda]"]);
        let both = format!("{bound}31 1 8:0 / / rw - ext4 /dev/none rw\n");
        assert_eq!(paths(names(), &[&both]), ["/db/table", "/dbx", "/"]);
        assert_eq!(paths(names(), &[&both, ""]), ["/db/table", "/dbx", "/"]);
    }

    #[test]
    fn a_mount_that_only_the_process_sees_serves_too() {
        let mut names = names();
        names.add_mount(MountNote { id: 21, parent: 20, root: 1, mount_point: 11 });
        names.add_mount(MountNote { id: 20, parent: 0, root: 10, mount_point: 0 });
        assert_eq!(paths(names, &[]), ["/mnt/db/table", "/mnt/dbx", "/mnt"]);
    }

    #[test]
    fn old_paths_go_and_the_probes_are_told() {
        let mut names = names();
        let mut was_told = names.resolve_paths(&Mounts::default(), |_| String::new());
        for key in 100..100 + 2 * MAX_PATHS as u64 {
            names.add_component(PathComponent {
                key,
                parent: 0,
                device: DISK,
                is_used: true,
                name: "".into(),
            });
            was_told |= names.resolve_paths(&Mounts::default(), |_| String::new());
        }
        assert!(was_told && names.path(3).is_none());
    }
}
