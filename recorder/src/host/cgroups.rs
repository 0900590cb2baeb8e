//! Cgroup paths: from the names that the probes send, and from `--cgroup`.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use iorec_abi::notes::{CgroupName, MAX_CGROUP_DEPTH};
use iorec_schema::rows::name_from_bytes;

use super::error::{CgroupProblem, Error};
use super::generations::Generations;
use super::workloads::Workloads;

/// Names in one generation.
const MAX_NAMES: usize = 1 << 14;

#[derive(Default)]
pub struct CgroupNames {
    /// Each cgroup's parent and name.
    by_id: Generations<u32, (u32, String), MAX_NAMES>,
    /// Those that have been added since [`Self::take_new_paths`].
    new: Vec<u32>,
    pub workloads: Workloads,
}

impl CgroupNames {
    pub fn add(&mut self, note: &CgroupName) {
        self.by_id.insert(note.id, (note.parent, name_from_bytes(&note.name)));
        self.new.push(note.id);
    }

    pub fn take_new_paths(&mut self) -> Vec<String> {
        std::mem::take(&mut self.new).into_iter().filter_map(|id| self.path(id)).collect()
    }

    /// Whether old names have begun to go since the last call. The probes must then announce afresh.
    pub fn age(&mut self) -> bool {
        self.by_id.take_has_aged()
    }

    pub fn path(&self, mut id: u32) -> Option<String> {
        let mut path = String::new();
        for _ in 0..MAX_CGROUP_DEPTH {
            let (parent, name) = self.by_id.get(&id)?;
            if *parent == 0 {
                return Some(if path.is_empty() { "/".to_owned() } else { path });
            }
            (path, id) = (format!("/{name}{path}"), *parent);
        }
        None
    }
}

/// Where the hierarchy that holds the I/O controller is mounted.
#[derive(Debug, PartialEq, Eq)]
pub struct IoHierarchy {
    pub mount: PathBuf,
    pub is_v2: bool,
}

impl IoHierarchy {
    pub fn find() -> Option<Self> {
        Self::in_mounts(&String::from_utf8_lossy(&fs::read("/proc/self/mounts").ok()?))
    }

    fn in_mounts(mounts: &str) -> Option<Self> {
        let candidates =
            mounts.lines().filter_map(|line| match line.split(' ').collect::<Vec<_>>()[..] {
                [_, mount, "cgroup", options, ..]
                    if options.split(',').any(|name| name == "blkio") =>
                {
                    Some(Self { mount: mount.into(), is_v2: false })
                }
                [_, mount, "cgroup2", ..] => Some(Self { mount: mount.into(), is_v2: true }),
                _ => None,
            });
        // A controller that is on a v1 hierarchy cannot be on v2 as well.
        candidates.min_by_key(|hierarchy| hierarchy.is_v2)
    }

    /// Whether I/O can be charged to any cgroup but the root.
    pub fn charges_below_root(&self) -> bool {
        let enabled =
            fs::read_to_string(self.mount.join("cgroup.subtree_control")).unwrap_or_default();
        !self.is_v2 || enabled.split_whitespace().any(|controller| controller == "io")
    }
}

/// The id and path of the cgroup that the user named, by its path or by its folder.
///
/// A cgroup's id is the inode number of its folder (`cgroup_id` and `kernfs_id_ino`):
/// <https://github.com/gregkh/linux/blob/v6.12.122/include/linux/cgroup.h#L324-L327>
/// <https://github.com/gregkh/linux/blob/v6.12.122/include/linux/kernfs.h#L343-L350>
pub fn resolve(given: &str) -> Result<(u32, String), Error> {
    let failed = |problem| Error::Cgroup { path: given.to_owned(), problem };
    let hierarchy = IoHierarchy::find().ok_or_else(|| failed(CgroupProblem::NotMounted))?;
    let relative = Path::new(given)
        .strip_prefix(&hierarchy.mount)
        .unwrap_or(Path::new(given.trim_start_matches('/')));
    let folder = hierarchy.mount.join(relative).canonicalize().ok();
    let found = folder.filter(|folder| folder.is_dir()).and_then(|folder| {
        let path = Path::new("/").join(folder.strip_prefix(&hierarchy.mount).ok()?);
        Some((folder.metadata().ok()?.ino() as u32, path, folder))
    });
    let Some((id, path, folder)) = found else {
        return Err(failed(CgroupProblem::NotFound { mount: hierarchy.mount }));
    };
    if hierarchy.is_v2 && !folder.join("io.stat").exists() {
        return Err(failed(CgroupProblem::NoIoController));
    }
    Ok((id, path.to_string_lossy().into_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn note(id: u32, parent: u32, name: &str) -> CgroupName {
        let mut note = CgroupName { id, parent, name: [0; 256] };
        note.name[..name.len()].copy_from_slice(name.as_bytes());
        note
    }

    #[test]
    fn paths_are_spelled_as_in_proc() {
        let mut names = CgroupNames::default();
        for note in [
            note(9, 5, r"a\x2db.service"),
            note(5, 1, "system.slice"),
            note(1, 0, ""),
            note(7, 6, "orphan"),
        ] {
            names.add(&note);
        }
        assert_eq!(names.path(1).unwrap(), "/");
        assert_eq!(names.path(9).unwrap(), r"/system.slice/a\x2db.service");
        assert_eq!(names.path(7), None);
    }

    #[test]
    fn names_outlive_one_generation_and_not_two() {
        let mut names = CgroupNames::default();
        names.add(&note(1, 0, ""));
        for (generation, survives) in [(1, true), (2, false)] {
            (0..MAX_NAMES as u32).for_each(|id| names.add(&note(generation << 20 | id, 1, "job")));
            assert!(names.age());
            assert_eq!(names.path(1).is_some(), survives);
        }
    }

    #[test]
    fn a_hybrid_host_uses_the_v1_hierarchy() {
        let v2 = "cgroup2 /sys/fs/cgroup/unified cgroup2 rw 0 0\n";
        let hybrid = format!("{v2}cgroup /sys/fs/cgroup/blkio cgroup rw,blkio 0 0\n");
        assert_eq!(
            IoHierarchy::in_mounts(&hybrid).unwrap().mount,
            Path::new("/sys/fs/cgroup/blkio")
        );
        assert!(IoHierarchy::in_mounts(v2).unwrap().is_v2);
    }
}
