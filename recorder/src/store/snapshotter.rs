//! Takes snapshots, and keeps one open for the time after its trigger.

use std::path::{Path, PathBuf};

use iorec_schema::layout::{SNAPSHOTS, SegmentName};
use iorec_schema::rows::Trigger;
use iorec_schema::table::Row;
use iorec_segment::write_standalone;

use super::draft::Draft;
use super::error::SnapshotError;
use super::notice::Notice;
use super::ring::Ring;
use super::severity::Memory;
use super::snapshots::{self, MANUAL, Snapshot};
use super::uploads::Uploads;
use crate::error::FileError;
use crate::folder::FileSet;
use crate::notice::Notifier;

/// How far the summaries in a snapshot reach back from its start.
const SUMMARIES_NS: i64 = 3_600_000_000_000;
/// Set aside for the files that say what fired.
const TRIGGER_BYTES: u64 = 32 << 10;

/// What fired, and the time that its snapshot should cover.
pub struct SnapshotRequest {
    pub trigger: Trigger,
    pub since_ns: i64,
    pub until_ns: i64,
}

impl SnapshotRequest {
    fn is_manual(&self) -> bool {
        self.trigger.rule == MANUAL
    }

    fn write_trigger(
        &self,
        folder: &Path,
        file: &SegmentName,
        snapshot: &str,
    ) -> Result<(), SnapshotError> {
        let trigger = Trigger { snapshot: snapshot.to_owned(), ..self.trigger.clone() };
        Ok(write_standalone(folder, file, &[trigger])?)
    }
}

/// A snapshot that still takes each new segment.
struct OpenSnapshot {
    name: String,
    until_ns: i64,
    room: u64,
}

pub struct Snapshotter {
    root: PathBuf,
    /// For all snapshots together.
    pub limit_bytes: u64,
    open: Option<OpenSnapshot>,
    /// The names of those that have become complete.
    completed: Vec<String>,
    memory: Memory,
    notifier: Notifier<Notice>,
}

impl Snapshotter {
    pub fn new(root: &Path, limit_bytes: u64, notifier: Notifier<Notice>) -> Self {
        Draft::clear_away(root);
        let memory = Memory::new(snapshots::list(root).iter().flat_map(Snapshot::triggers));
        Self {
            root: root.to_owned(),
            limit_bytes,
            open: None,
            completed: Vec::new(),
            memory,
            notifier,
        }
    }

    pub fn folder(&self, name: &str) -> PathBuf {
        self.root.join(SNAPSHOTS).join(name)
    }

    fn budget(&self) -> u64 {
        self.limit_bytes.saturating_sub(TRIGGER_BYTES)
    }

    /// Returns the snapshot's folder. A rule that fires while one is open prolongs that one. `file`
    /// names the file that says what fired. If it fails, nothing has changed.
    pub fn take(
        &mut self,
        mut request: SnapshotRequest,
        file: SegmentName,
        ring: &Ring,
        uploads: &Uploads,
    ) -> Result<PathBuf, SnapshotError> {
        let snapshots = self.root.join(SNAPSHOTS);
        let open = (self.open.as_mut())
            .filter(|open| !request.is_manual() && snapshots.join(&open.name).exists());
        let prolonged = open.as_ref().map(|open| open.name.as_str());
        request.trigger.repeats = Some(self.memory.repeats_of(&request.trigger, prolonged));
        let name = match open {
            Some(open) => {
                request.write_trigger(&snapshots.join(&open.name), &file, &open.name)?;
                open.until_ns = request.until_ns.max(open.until_ns);
                open.name.clone()
            }
            None => self.create(&request, &file, ring, uploads)?,
        };
        self.memory.add(&request.trigger, &name);
        let folder = self.folder(&name);
        uploads.added_to_snapshot(&FileSet::new(&folder, file, &[Trigger::TABLE]));
        Ok(folder)
    }

    /// Returns its name.
    fn create(
        &mut self,
        request: &SnapshotRequest,
        file: &SegmentName,
        ring: &Ring,
        uploads: &Uploads,
    ) -> Result<String, SnapshotError> {
        let (chosen, room) = self.choose(request, ring)?;
        let Trigger { rule, end_ts_ns, wall_drift_ns, .. } = &request.trigger;
        let kind = rule.split('=').next().unwrap_or_default();
        let name = snapshots::next_name(&self.root, kind, end_ts_ns + wall_drift_ns);
        let parent = self.root.join(SNAPSHOTS);
        let draft = Draft::new(&self.root).map_err(FileError::at(&parent))?;
        (chosen.iter().try_for_each(|set| snapshots::link(&self.root, set, &draft.folder)))
            .map_err(FileError::at(&parent))?;
        request.write_trigger(&draft.folder, file, &name)?;
        draft.publish(&name).map_err(FileError::at(&parent))?;
        self.account_for(&name, &chosen, uploads);
        match request.is_manual() {
            true => self.completed.push(name.clone()),
            false => {
                self.open =
                    Some(OpenSnapshot { name: name.clone(), until_ns: request.until_ns, room })
            }
        }
        Ok(name)
    }

    /// What a new snapshot holds, and the room that it then has left.
    ///
    /// What does not fit is cut from the start. A snapshot gets half of the budget, so that it leaves
    /// the one before it, and none that those clearly worse have. A rule's keeps half of that for the time after its trigger, if it can.
    fn choose(
        &self,
        request: &SnapshotRequest,
        ring: &Ring,
    ) -> Result<(Vec<FileSet>, u64), SnapshotError> {
        let (budget, is_manual) = (self.budget(), request.is_manual());
        let taken =
            if is_manual { 0 } else { snapshots::bytes_beyond(&self.root, &request.trigger) };
        let (whole, budget) =
            ((budget / 2).min(budget.saturating_sub(taken)), budget.saturating_sub(taken));
        let before = if is_manual { whole } else { whole / 2 };
        let (mut chosen, mut bytes) = (Vec::new(), 0);
        for (series, since_ns) in
            [(&ring.segments, request.since_ns), (&ring.summaries, request.since_ns - SUMMARIES_NS)]
        {
            for entry in series.entries.iter().rev().take_while(|entry| entry.end_ns > since_ns) {
                let room = match entry.end_ns >= request.trigger.start_ts_ns {
                    _ if chosen.is_empty() => budget,
                    true => whole,
                    false => before,
                };
                if bytes + entry.set.bytes > room {
                    break;
                }
                if self.root.join(entry.set.last_file()).exists() {
                    bytes += entry.set.bytes;
                    chosen.push(entry.set.clone());
                }
            }
            if chosen.is_empty() {
                return Err(if taken > 0 {
                    SnapshotError::WorseAreKept
                } else {
                    SnapshotError::NoSegments
                });
            }
        }
        chosen.reverse();
        Ok((chosen, whole.saturating_sub(bytes)))
    }

    /// Older snapshots go only once what takes their room is safe.
    fn account_for(&self, name: &str, added: &[FileSet], uploads: &Uploads) {
        snapshots::trim(&self.root, self.budget(), name, &self.notifier);
        added.iter().for_each(|set| uploads.added_to_snapshot(set));
    }

    /// Adds a new segment to the open snapshot, if there is one.
    pub fn extend(&mut self, segment: &FileSet, end_ns: i64, uploads: &Uploads) {
        // Someone may have deleted it, or something else pushed it out.
        let Some(mut open) = self.open.take().filter(|open| self.folder(&open.name).exists())
        else {
            return;
        };
        match self.add_to(&mut open, segment, uploads) {
            Ok(()) if end_ns < open.until_ns => return self.open = Some(open),
            Ok(()) => {}
            Err(notice) => self.notifier.notify(notice),
        }
        self.completed.push(open.name);
    }

    fn add_to(
        &self,
        open: &mut OpenSnapshot,
        segment: &FileSet,
        uploads: &Uploads,
    ) -> Result<(), Notice> {
        let (name, folder) = (&open.name, self.folder(&open.name));
        let room = open.room.checked_sub(segment.bytes);
        open.room = room.ok_or_else(|| Notice::SnapshotFull { name: name.clone() })?;
        snapshots::link(&self.root, segment, &folder).map_err(|error| {
            Notice::SnapshotCutShort {
                name: name.clone(),
                cause: FileError::at(&folder)(error).into(),
            }
        })?;
        self.account_for(name, std::slice::from_ref(segment), uploads);
        Ok(())
    }

    /// Those that have become complete since the last call. The end of the run completes them all.
    pub fn take_completed(&mut self, is_last: bool) -> Vec<Snapshot> {
        self.completed.extend(self.open.take_if(|_| is_last).map(|open| open.name));
        let names = std::mem::take(&mut self.completed);
        let mut all = if names.is_empty() { Vec::new() } else { snapshots::list(&self.root) };
        all.retain(|snapshot| names.contains(&snapshot.name));
        all
    }

    /// Whether a snapshot lacks only the segment that is open.
    pub fn awaits_segment_by(&mut self, now_ns: i64) -> bool {
        // A segment that cannot be written must not make it ask again and again.
        let due = self.open.as_mut().filter(|open| (1..=now_ns).contains(&open.until_ns));
        due.map(|open| open.until_ns = 0).is_some()
    }
}

#[cfg(test)]
mod tests;
