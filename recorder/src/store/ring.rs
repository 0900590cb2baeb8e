//! The segments and summaries in the output folder, which are deleted oldest first.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use iorec_schema::rows::Summary;
use iorec_segment::{Local, SegmentFiles, read_standalone};
use iorec_thin::Stored;

use super::notice::Notice;
use crate::folder::FileSet;
use crate::notice::Notifier;

/// Summaries get at most this share of the ring.
const SUMMARY_DIVISOR: u64 = 8;

/// Times are on the steady clock, so that a step of the wall clock deletes nothing.
pub struct Entry {
    pub set: FileSet,
    pub start_ns: i64,
    pub end_ns: i64,
}

#[derive(Default)]
pub struct Series {
    pub entries: VecDeque<Entry>,
    pub bytes: u64,
}

impl Series {
    pub fn add(&mut self, entry: Entry) {
        self.bytes += entry.set.bytes;
        self.entries.push_back(entry);
    }

    pub fn reach_ns(&self, now_ns: i64) -> i64 {
        self.entries.front().map_or(0, |oldest| now_ns - oldest.start_ns)
    }

    /// The newest always stays. Returns whether any went for want of room.
    fn trim(
        &mut self,
        root: &Path,
        max_bytes: u64,
        oldest_ns: i64,
        notifier: &Notifier<Notice>,
    ) -> bool {
        let was_too_large = self.bytes > max_bytes && self.entries.len() > 1;
        while self.entries.len() > 1
            && let Some(Entry { set, .. }) = self
                .entries
                .pop_front_if(|oldest| self.bytes > max_bytes || oldest.end_ns < oldest_ns)
        {
            self.bytes -= set.bytes;
            if let Err(cause) = set.remove(root) {
                notifier.notify(Notice::CannotDelete { file: root.join(set.last_file()), cause });
            }
        }
        was_too_large
    }
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub bytes: u64,
    pub segments_ns: i64,
    pub summaries_ns: i64,
}

/// Whose a run is.
pub struct Host {
    pub name: String,
    pub boot_id: Option<String>,
}

pub struct Ring {
    root: PathBuf,
    pub segments: Series,
    pub summaries: Series,
    /// Those of the thinned past that earlier runs left, which is not the ring's to delete.
    pub pieces: Vec<FileSet>,
    /// What other hosts had left in the folder.
    pub foreign_bytes: u64,
}

impl Ring {
    /// Takes over what earlier runs on this host left, and clears away what they left half done.
    /// They may have been of any release.
    pub fn adopt(root: &Path, host: &Host, now_ns: i64) -> Self {
        let mut ring = Self {
            root: root.to_owned(),
            segments: Series::default(),
            summaries: Series::default(),
            pieces: Vec::new(),
            foreign_bytes: 0,
        };
        let all = FileSet::all_in(root);
        let foreign = foreign_runs(root, &all, host);
        for set in all {
            if foreign.contains(&set.name.run) {
                ring.foreign_bytes += set.bytes;
                continue;
            }
            let entry = Entry {
                start_ns: set.name.start_ns.min(now_ns),
                end_ns: set.name.end_ns.min(now_ns),
                set,
            };
            if entry.set.is_segment() {
                ring.segments.add(entry);
            } else if entry.set.is_summary() {
                ring.summaries.add(entry);
            } else if entry.set.is_piece() {
                ring.pieces.push(entry.set);
            } else if !entry.set.is_trigger() {
                // Files without their marker are no use to anyone, and are tried again next time.
                let _ = entry.set.remove(root);
            }
        }
        ring
    }

    pub fn take_pieces(&mut self) -> Vec<Stored> {
        self.pieces.drain(..).map(|set| Stored { name: set.name, bytes: set.bytes }).collect()
    }

    pub fn bytes(&self) -> u64 {
        self.segments.bytes + self.summaries.bytes
    }

    /// Returns whether a segment went for want of room.
    pub fn trim(&mut self, limits: Limits, now_ns: i64, notifier: &Notifier<Notice>) -> bool {
        self.summaries.trim(
            &self.root,
            limits.bytes / SUMMARY_DIVISOR,
            now_ns - limits.summaries_ns,
            notifier,
        );
        self.segments.trim(
            &self.root,
            limits.bytes.saturating_sub(self.summaries.bytes),
            now_ns - limits.segments_ns,
            notifier,
        )
    }
}

/// A name that was in use since the host last started is one of its own: it has been renamed.
fn foreign_runs(root: &Path, all: &[FileSet], own: &Host) -> BTreeSet<String> {
    let mut hosts = BTreeMap::new();
    // A summary does not tell its boot.
    for set in all.iter().filter(|set| !set.is_summary()).chain(all) {
        if !hosts.contains_key(&set.name.run)
            && let Some(host) = host_of(root, set)
        {
            hosts.insert(&set.name.run, host);
        }
    }
    let of_this_boot =
        hosts.values().filter(|host| host.boot_id.is_some() && host.boot_id == own.boot_id);
    let names: BTreeSet<_> = of_this_boot.chain([own]).map(|host| &host.name).collect();
    let foreign = hosts.iter().filter(|(_, host)| !names.contains(&host.name));
    foreign.map(|(&run, _)| run.clone()).collect()
}

fn host_of(root: &Path, set: &FileSet) -> Option<Host> {
    if set.is_summary() {
        let row = read_standalone::<Summary>(&Local, &root.join(set.last_file())).ok()?.pop()?;
        return Some(Host { name: row.host, boot_id: None });
    }
    let open = if set.is_piece() { SegmentFiles::open_piece } else { SegmentFiles::open };
    let marker =
        open(Arc::new(Local), root.join(set.last_file()).parent()?, &set.name).ok()?.marker;
    Some(Host { name: marker.host, boot_id: marker.boot_id })
}

#[cfg(test)]
pub(super) mod tests {
    use std::fs;

    use iorec_schema::layout::SegmentName;

    use super::*;

    pub const SECOND: i64 = 1_000_000_000;
    const UNBOUNDED: Limits =
        Limits { bytes: u64::MAX, segments_ns: i64::MAX, summaries_ns: i64::MAX };

    fn host(name: &str) -> Host {
        Host { name: name.into(), boot_id: Some("a later boot".into()) }
    }

    /// Synthetic: 64 KiB that cover the second `sequence`. Returns the marker.
    pub fn write_segment(root: &Path, sequence: i64) -> PathBuf {
        let name = SegmentName::new(sequence * SECOND, (sequence + 1) * SECOND, "run", sequence);
        fs::create_dir_all(root.join(name.folder())).unwrap();
        fs::write(root.join(name.path("block")), vec![1; 60 << 10]).unwrap();
        fs::write(root.join(name.path("segment")), vec![1; 4 << 10]).unwrap();
        root.join(name.path("segment"))
    }

    #[test]
    fn only_the_oldest_segments_are_deleted_and_nothing_else() {
        let root = tempfile::tempdir().unwrap();
        let markers: Vec<_> = (0..4).map(|sequence| write_segment(root.path(), sequence)).collect();
        let saved = write_segment(&root.path().join("saved"), 0);
        let notes = markers[0].with_file_name("notes.parquet");
        fs::write(&notes, "mine").unwrap();
        let left = || markers.iter().map(|marker| marker.exists()).collect::<Vec<_>>();

        let notifier = Notifier::new(|notice| panic!("{notice:?}"));
        let mut ring = Ring::adopt(root.path(), &host("host"), 4 * SECOND);
        ring.trim(Limits { segments_ns: 5 * SECOND / 2, ..UNBOUNDED }, 4 * SECOND, &notifier);
        assert_eq!(left(), [false, true, true, true]);
        ring.trim(Limits { bytes: 150 << 10, ..UNBOUNDED }, 4 * SECOND, &notifier);
        assert_eq!(left(), [false, false, true, true]);
        assert!(saved.exists() && notes.exists());
    }

    #[test]
    fn another_host_s_recording_is_left_alone_and_a_renamed_host_s_is_not() {
        let root = tempfile::tempdir().unwrap();
        let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("../samples/mixed");
        for file in FileSet::all_in(&sample).iter().flat_map(FileSet::files) {
            fs::create_dir_all(root.path().join(&file).parent().unwrap()).unwrap();
            fs::copy(sample.join(&file), root.path().join(&file)).unwrap();
        }
        let own = Ring::adopt(root.path(), &host("guest"), 0);
        assert!(own.segments.entries.len() > 1);
        let other = Ring::adopt(root.path(), &host("another"), 0);
        assert_eq!((other.bytes(), other.foreign_bytes), (0, own.bytes()));
        let boot_id = host_of(root.path(), &own.segments.entries[0].set).unwrap().boot_id;
        let renamed = Ring::adopt(root.path(), &Host { boot_id, ..host("another") }, 0);
        assert_eq!((renamed.bytes(), renamed.foreign_bytes), (own.bytes(), 0));
    }

    #[test]
    fn a_segment_without_its_marker_is_cleared_away() {
        let root = tempfile::tempdir().unwrap();
        fs::remove_file(write_segment(root.path(), 0)).unwrap();
        Ring::adopt(root.path(), &host("host"), 0);
        assert_eq!(fs::read_dir(root.path()).unwrap().count(), 0);
    }
}
