//! Where the host has mounted each device. A sandbox or a container has other mounts, so this reads
//! those of the host's first process, on a thread of its own.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::facts::sees_host_pids;
use super::mounts::{Mount, Mounts, has_changed};
use super::pool::Pool;
use super::text::join_words;

const PERIOD: Duration = Duration::from_secs(1);
/// For so long a device keeps its mount points, which explain the I/O from before it was unmounted.
const REMEMBERED: Duration = Duration::from_secs(60);
const MAX_PER_DEVICE: usize = 8;
const MAX_LIST_BYTES: u64 = 16 << 20;

/// By device number, as in the column.
type Listed = FxHashMap<u32, String>;

pub struct MountPoints {
    proc: PathBuf,
    /// Only to be polled. `None` if the host's mounts cannot be seen: a container's would pass for them.
    watched: Option<File>,
    reader: Pool<Option<Listed>>,
    checked_at: Option<Instant>,
    mounted: Listed,
    /// With the time at which each was missed.
    unmounted: FxHashMap<u32, (String, Instant)>,
}

impl MountPoints {
    pub fn new(proc: PathBuf) -> Self {
        Self {
            watched: File::open(proc.join("1/mountinfo")).ok().filter(|_| sees_host_pids(&proc)),
            proc,
            reader: Pool::new("iorec-mounts", 1),
            checked_at: None,
            mounted: Listed::default(),
            unmounted: FxHashMap::default(),
        }
    }

    /// Has the mounts read again if they have changed. With a deadline it looks at once, and waits
    /// until then. The first call starts a thread.
    pub fn collect(&mut self, deadline: Option<Instant>) {
        self.take_answer(deadline);
        let is_due = deadline.is_some() || self.checked_at.is_none_or(|at| at.elapsed() >= PERIOD);
        if let Some(watched) = self.watched.as_ref().filter(|_| is_due && self.reader.is_idle())
            && (self.checked_at.replace(Instant::now()).is_none() || has_changed(watched))
        {
            let proc = self.proc.clone();
            self.reader.grow();
            self.reader.ask("mounts", move || read(&proc));
            self.take_answer(deadline);
        }
    }

    fn take_answer(&mut self, deadline: Option<Instant>) {
        for listed in self.reader.answers(deadline).into_iter().filter_map(|(_, listed)| listed) {
            let before = std::mem::replace(&mut self.mounted, listed).into_iter();
            self.unmounted.extend(before.map(|(device, paths)| (device, (paths, Instant::now()))));
            self.unmounted.retain(|device, _| !self.mounted.contains_key(device));
        }
        self.unmounted.retain(|_, (_, since)| since.elapsed() < REMEMBERED);
    }

    pub fn of(&self, device: u32) -> Option<String> {
        self.mounted.get(&device).or_else(|| Some(&self.unmounted.get(&device)?.0)).cloned()
    }

    /// For a number that may be another device's now.
    pub fn forget_unmounted(&mut self, device: u32) {
        self.unmounted.remove(&device);
    }
}

fn read(proc: &Path) -> Option<Listed> {
    fn ids(list: &[u8]) -> impl Iterator<Item = &[u8]> {
        list.split(|&byte| byte == b'\n').filter_map(|line| line.split(|&byte| byte == b' ').next())
    }
    let (first, mut mounts) = (read_list(proc, "1")?, Mounts::default());
    // In the same namespace they differ only by a chroot, and files are named from inside that.
    let is_shared = |own: &Vec<u8>| ids(&first).any(|id| Some(id) == ids(own).next());
    mounts.replace(read_list(proc, "self").filter(is_shared).as_ref().unwrap_or(&first));
    Some(mounts.on_devices().filter_map(|(device, all)| Some((device, column(all)?))).collect())
}

/// Its whole lines, within the limit.
fn read_list(proc: &Path, process: &str) -> Option<Vec<u8>> {
    let (file, mut list) = (File::open(proc.join(process).join("mountinfo")).ok()?, Vec::new());
    file.take(MAX_LIST_BYTES).read_to_end(&mut list).ok()?;
    list.truncate(list.iter().rposition(|&byte| byte == b'\n')?);
    Some(list)
}

/// Leaves out those that only show a folder or a file of another. The outermost come first.
fn column(mounts: &[Mount]) -> Option<String> {
    let mut outermost = Vec::<&Mount>::new();
    for mount in mounts {
        let is_around =
            |other: &&Mount| other.root != mount.root && other.place(&mount.root).is_some();
        if outermost.len() < MAX_PER_DEVICE * MAX_PER_DEVICE && !outermost.iter().any(is_around) {
            outermost.push(mount);
        }
    }
    let paths = outermost.into_iter().map(|mount| match mount.mount_point.as_str() {
        "" => (0, "/".to_owned()),
        path => (path.len(), path.replace(' ', r"\x20")),
    });
    join_words(BTreeSet::from_iter(paths).into_iter().take(MAX_PER_DEVICE).map(|(_, path)| path))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use iorec_schema::rows::device_number;

    use super::*;

    const SYNTHETIC_MOUNTS: &str = "\
        1 0 8:1 / / rw - ext4 /dev/sda1 rw\n\
        2 1 8:1 /var/lib/kubelet/pods/x/etc-hosts /run/x/hosts rw - ext4 /dev/sda1 rw\n\
        3 1 8:16 / /var/lib/kubelet/globalmount rw - xfs /dev/sdb rw\n\
        4 1 8:16 / /my\\040data rw - xfs /dev/sdb rw\n\
        5 1 8:32 /@home /home rw - ext4 /dev/sdc rw\n\
        6 1 8:32 /@ /srv rw - ext4 /dev/sdc rw\n\
        7 1 0:20 / /run rw - tmpfs tmpfs rw\n";

    #[test]
    fn a_device_has_the_mounts_that_show_most_of_it() {
        let proc = tempfile::tempdir().unwrap();
        let in_container = "70 69 8:1 /var/lib/x /etc/hosts rw - ext4 /dev/sda1 rw\n";
        for (process, list) in [("1", SYNTHETIC_MOUNTS), ("self", in_container)] {
            fs::create_dir(proc.path().join(process)).unwrap();
            fs::write(proc.path().join(process).join("mountinfo"), list).unwrap();
        }
        let expected =
            [(1, "/"), (16, r"/my\x20data /var/lib/kubelet/globalmount"), (32, "/srv /home")];
        let expected = expected.map(|(minor, paths)| (device_number(8, minor), paths.to_owned()));
        assert_eq!(read(proc.path()), Some(Listed::from_iter(expected)));
    }
}
