//! Snapshots: folders of hard links to the ring's files. All that is known of them is on disk, so
//! they can be deleted at any time.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use iorec_schema::layout::{SNAPSHOTS, TEMPORARY_SUFFIX};
use iorec_schema::rows::Trigger;
use iorec_segment::{Local, read_standalone};
use jiff::Timestamp;

use super::notice::Notice;
use super::severity::{self, CLEARLY_WORSE};
use crate::folder::FileSet;
use crate::folder::create::create_all;
use crate::notice::Notifier;
use crate::status::Status;

/// The rule of a snapshot that someone asked for.
pub const MANUAL: &str = "manual";
/// The recorder looks through them all whenever it adds to one.
const MAX_SNAPSHOTS: usize = 50;

pub struct Snapshot {
    /// `NUMBER-TIME-KIND`. Numbers give the order, whatever the clock does.
    pub name: String,
    pub number: u64,
    pub folder: PathBuf,
    pub content: Vec<FileSet>,
}

/// Oldest first.
pub fn list(root: &Path) -> Vec<Snapshot> {
    let mut all = names(root);
    all.iter_mut().for_each(|snapshot| snapshot.content = FileSet::all_in(&snapshot.folder));
    all
}

/// The same without their content.
fn names(root: &Path) -> Vec<Snapshot> {
    let read = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        let [number, time, _] = name.split('-').collect::<Vec<_>>()[..] else { return None };
        let is_ours = time.ends_with('Z') && entry.file_type().is_ok_and(|kind| kind.is_dir());
        let number = number.parse().ok().filter(|_| is_ours)?;
        Some(Snapshot { number, folder: entry.path(), content: Vec::new(), name })
    };
    let mut all: Vec<_> = fs::read_dir(root.join(SNAPSHOTS))
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(read)
        .collect();
    all.sort_by_key(|snapshot| snapshot.number);
    all
}

/// What several hold counts once.
pub fn bytes(snapshots: &[Snapshot]) -> u64 {
    let all = snapshots.iter().flat_map(|snapshot| &snapshot.content);
    all.map(|set| ((&set.name, set.is_segment()), set.bytes))
        .collect::<BTreeMap<_, _>>()
        .values()
        .sum()
}

/// The record loop leaves this to whoever asks for its status, as it takes a while.
pub fn count_into(status: Status, root: &Path) -> Status {
    let all = list(root);
    Status { snapshots: all.len() as u64, snapshot_bytes: bytes(&all), ..status }
}

/// Each snapshot's worth, and last that of one more with the trigger `new`.
fn worths(all: &[Snapshot], new: Option<&Trigger>) -> Vec<f64> {
    let mut triggers = Vec::from_iter(all.iter().map(Snapshot::triggers));
    triggers.push(new.into_iter().cloned().collect());
    let together = Vec::from_iter(triggers.iter().flatten());
    triggers.iter().map(|own| severity::worth(own, &together)).collect()
}

/// The room that a rule's new snapshot must leave to those that are clearly worth more, and so to
/// those that someone asked for, which go later still.
pub fn bytes_beyond(root: &Path, new: &Trigger) -> u64 {
    let all = list(root);
    let worths = worths(&all, Some(new));
    let least = worths[all.len()] * CLEARLY_WORSE as f64;
    let staying =
        all.into_iter().zip(worths).filter(|(it, worth)| it.is_manual() || *worth > least);
    let staying = Vec::from_iter(staying.map(|(snapshot, _)| snapshot));
    if staying.iter().all(Snapshot::is_manual) { 0 } else { bytes(&staying) }
}

/// Deletes snapshots, but not the one called `spared`, until the rest fit the budget: any that was
/// never finished, then those that rules took from the least worth up, and only then the oldest that
/// someone asked for.
pub fn trim(root: &Path, budget: u64, spared: &str, notifier: &Notifier<Notice>) {
    let all = list(root);
    if all.len() <= MAX_SNAPSHOTS && bytes(&all) <= budget {
        return;
    }
    let mut ranked = Vec::from_iter(worths(&all, None).into_iter().zip(all));
    ranked.sort_by_key(|(worth, snapshot)| {
        std::cmp::Reverse((
            snapshot.name == spared,
            snapshot.content.iter().any(FileSet::is_trigger),
            if snapshot.is_manual() { u64::MAX } else { *worth as u64 },
            snapshot.number,
        ))
    });
    let mut all = Vec::from_iter(ranked.into_iter().map(|(_, snapshot)| snapshot));
    while (all.len() > MAX_SNAPSHOTS || bytes(&all) > budget)
        && let Some(least) = all.pop_if(|snapshot| snapshot.name != spared)
    {
        notifier.notify(match least.remove() {
            Ok(()) => Notice::SnapshotDeleted { name: least.name },
            Err(cause) => Notice::CannotDelete { file: least.folder, cause },
        });
    }
}

pub fn next_name(root: &Path, kind: &str, wall_ns: i64) -> String {
    let number = names(root).last().map_or(1, |last| last.number.saturating_add(1));
    let time =
        Timestamp::from_nanosecond(wall_ns.into()).unwrap_or_default().strftime("%Y%m%dT%H%M%SZ");
    format!("{number:04}-{time}-{kind}")
}

/// Puts a ring's files in a snapshot, the marker last: all of them, or none.
pub fn link(root: &Path, set: &FileSet, snapshot: &Path) -> io::Result<()> {
    link_each(root, set, snapshot).inspect_err(|_| drop(set.remove(snapshot)))
}

fn link_each(root: &Path, set: &FileSet, snapshot: &Path) -> io::Result<()> {
    for file in set.files() {
        let (source, target) = (root.join(&file), snapshot.join(&file));
        target.parent().map_or(Ok(()), create_all)?;
        match fs::hard_link(&source, &target) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => {
                let beside = snapshot.join(TEMPORARY_SUFFIX);
                let copied = fs::copy(&source, &beside).and_then(|_| fs::rename(&beside, &target));
                copied.inspect_err(|_| drop(fs::remove_file(&beside)))?;
            }
            _ => {}
        }
    }
    Ok(())
}

impl Snapshot {
    fn is_manual(&self) -> bool {
        self.name.ends_with(MANUAL)
    }

    pub fn triggers(&self) -> Vec<Trigger> {
        let files = self.content.iter().filter(|set| set.is_trigger());
        files
            .filter_map(|set| read_standalone(&Local, &self.folder.join(set.last_file())).ok())
            .flatten()
            .collect()
    }

    /// A file that someone else put there stays, and so does its folder.
    pub fn remove(&self) -> io::Result<()> {
        self.content.iter().try_for_each(|set| set.remove(&self.folder))?;
        // A recorder that was killed in the middle of a copy leaves this.
        let _ = fs::remove_file(self.folder.join(TEMPORARY_SUFFIX));
        match fs::remove_dir(&self.folder) {
            Err(error)
                if !matches!(
                    error.kind(),
                    io::ErrorKind::DirectoryNotEmpty | io::ErrorKind::NotFound
                ) =>
            {
                Err(error)
            }
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::ring::tests::write_segment;

    #[test]
    fn those_that_rules_took_go_first_and_shared_segments_count_once() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        (0..3).for_each(|sequence| drop(write_segment(root, sequence)));
        let ring = FileSet::all_in(root);
        for (kind, segments) in [(MANUAL, 0..1), ("error", 1..2), ("stuck", 2..3), (MANUAL, 2..3)] {
            let snapshot = root.join(SNAPSHOTS).join(next_name(root, kind, 0));
            ring[segments].iter().for_each(|set| link(root, set, &snapshot).unwrap());
        }
        let left_within = |segments: u64| {
            trim(root, segments * (64 << 10), "", &Notifier::new(drop));
            list(root).iter().map(|snapshot| snapshot.number).collect::<Vec<_>>()
        };
        assert_eq!(left_within(3), [1, 2, 3, 4]);
        assert_eq!(left_within(2), [1, 3, 4]);
        assert_eq!(left_within(1), [4]);
    }

    #[test]
    fn the_empty_folders_of_failed_snapshots_go_before_a_good_one() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        let create = || {
            let snapshot = root.join(SNAPSHOTS).join(next_name(root, MANUAL, 0));
            create_all(&snapshot).map(|()| snapshot).unwrap()
        };
        let name = iorec_schema::layout::SegmentName::new(0, 0, "run", 0);
        iorec_segment::write_standalone(&create(), &name, &[Trigger::default()]).unwrap();
        (0..MAX_SNAPSHOTS).for_each(|_| drop(create()));
        trim(root, u64::MAX, "", &Notifier::new(drop));
        let left = list(root);
        assert_eq!((left.len(), left[0].triggers().len()), (MAX_SNAPSHOTS, 1));
    }
}
