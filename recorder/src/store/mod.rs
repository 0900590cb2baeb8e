//! What becomes of sealed files: the ring, the thinned past, snapshots and uploads.

mod budget;
mod draft;
mod error;
mod notice;
mod options;
mod ring;
pub mod severity;
pub mod snapshots;
mod snapshotter;
mod thinner;
mod uploads;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use iorec_schema::layout::SegmentName;
use iorec_schema::rows::{Segment, Summary, Trigger};
use iorec_schema::table::Row;
use iorec_schema::thinned::PIECE;
use iorec_segment::{Sealed, WriteError, write_standalone};
use iorec_thin::{Change, Piece, Problem, Sign, WatchLimits};

use self::budget::Budget;
pub use self::error::{Error, SnapshotError};
pub use self::notice::Notice;
#[cfg(test)]
pub(crate) use self::options::tests::options as test_options;
pub use self::options::{Options, UploadScope};
pub use self::ring::Host;
use self::ring::{Entry, Limits, Ring};
use self::snapshots::Snapshot;
pub use self::snapshotter::SnapshotRequest;
use self::snapshotter::Snapshotter;
use self::thinner::{Home, Thinner};
use self::uploads::Uploads;
use crate::folder::{FileSet, LockedFolder};
use crate::host::clock::nanoseconds;
use crate::host::feedback::FeedbackGuard;
use crate::metrics::Board;
use crate::notice::Notifier;
use crate::status::Status;
use crate::upload::{self, Target, UploadState, Uploader};

/// The most that the thinned past grows by between two seals.
const REPLACING_BYTES: u64 = 4 << 20;

pub struct Store {
    folder: LockedFolder,
    group: Option<u32>,
    guard: FeedbackGuard,
    /// Whether the folder has gone, and cannot be had again.
    is_suspended: bool,
    host: Host,
    ring: Ring,
    limits: Limits,
    pub segment_bytes: u64,
    thinner: Thinner,
    /// Its part of the ring's limit.
    thinned_bytes: u64,
    is_losing_pieces: bool,
    snapshotter: Snapshotter,
    uploads: Uploads,
    /// Segments and their bytes, in this run.
    written: (u64, u64),
    /// Summaries and triggers, in this run.
    standalone_files: i64,
    has_deleted: bool,
    notifier: Notifier<Notice>,
}

impl Store {
    /// Takes the folder, and with it what earlier runs on this host have left there.
    pub fn open(
        options: &Options,
        guard: FeedbackGuard,
        target: Option<Target>,
        host: Host,
        now_ns: i64,
        notifier: Notifier<Notice>,
    ) -> Result<Self, Error> {
        let (root, group) = (&options.folder, options.group);
        let folder = LockedFolder::open(root, group)?;
        let budget = Budget::new(options, folder.space().map(|(size, _)| size), &notifier);
        let for_upload = notifier.wrapping(Notice::Upload);
        let uploader = |target| Uploader::new(target, root, &host.name, group, for_upload);
        let uploads =
            Uploads { uploader: target.map(uploader).transpose()?, scope: options.upload_scope };
        let mut ring = Ring::adopt(root, &host, now_ns);
        uploads.send_adopted(root, &ring);
        let thinned_bytes = budget.thinned_bytes(options.thinned_bytes);
        let mut store = Self {
            thinner: Thinner::new(Home {
                root: folder.descriptor_path(),
                // A piece is written before those that it replaces are deleted.
                budget_bytes: thinned_bytes - (thinned_bytes / 4).min(REPLACING_BYTES),
                keep_for_ns: nanoseconds(options.keep_thinned_for),
                adopted: ring.take_pieces(),
            }),
            thinned_bytes,
            is_losing_pieces: false,
            ring,
            limits: Limits {
                bytes: budget.ring,
                segments_ns: nanoseconds(options.keep_for.unwrap_or(Duration::MAX)),
                summaries_ns: nanoseconds(options.keep_summaries_for),
            },
            segment_bytes: budget.segment_bytes(options.segment_bytes),
            snapshotter: Snapshotter::new(root, budget.snapshots, notifier.clone()),
            uploads,
            folder,
            group,
            guard,
            is_suspended: false,
            host,
            written: (0, 0),
            standalone_files: 0,
            has_deleted: false,
            notifier,
        };
        if let bytes @ 1.. = store.ring.foreign_bytes {
            store.notifier.notify(Notice::OtherHosts { folder: root.clone(), bytes });
        }
        store.enforce_limits(now_ns, false);
        Ok(store)
    }

    pub fn path(&self) -> &Path {
        &self.folder.path
    }

    /// What the ring and the snapshots may come to, if they are kept in memory.
    pub fn memory_bytes(&self) -> Option<u64> {
        let budget = Budget { ring: self.limits.bytes, snapshots: self.snapshotter.limit_bytes };
        self.folder.is_in_memory().then_some(budget.total())
    }

    /// What segments are written through: see [`LockedFolder::descriptor_path`].
    pub fn descriptor_path(&self) -> PathBuf {
        self.folder.descriptor_path()
    }

    /// Names the file as the user knows it.
    pub fn with_own_path(&self, error: WriteError) -> WriteError {
        match error.path.strip_prefix(self.descriptor_path()) {
            Ok(within) => WriteError { path: self.path().join(within), ..error },
            Err(_) => error,
        }
    }

    /// Those that it writes to, with the one in which it may have to make its own again.
    pub fn folders(&self) -> Vec<PathBuf> {
        let own = std::path::absolute(self.path()).unwrap_or(self.path().to_owned());
        Vec::from_iter(own.ancestors().take(2).map(Path::to_owned))
            .into_iter()
            .chain(self.uploads.uploader.as_ref().and_then(|uploader| uploader.folder.clone()))
            .collect()
    }

    pub fn holds_folder(&self) -> bool {
        self.folder.is_in_place()
    }

    pub fn is_suspended(&self) -> bool {
        self.is_suspended
    }

    /// Fails if the folder has gone since the last call, or cannot be had again.
    pub fn check_folder(&mut self) -> Result<(), WriteError> {
        if self.folder.is_in_place() {
            self.is_suspended = false;
            return Ok(());
        }
        let path = self.folder.path.clone();
        match self.reopen_folder() {
            Ok(folder) => {
                let now_ns =
                    self.ring.segments.entries.back().map_or(i64::MAX, |newest| newest.end_ns);
                (self.folder, self.ring) = (folder, Ring::adopt(&path, &self.host, now_ns));
                self.thinner.move_to(&self.folder.descriptor_path(), self.ring.take_pieces());
                self.is_suspended = false;
            }
            Err(error) => {
                if !std::mem::replace(&mut self.is_suspended, true) {
                    self.notifier.notify(Notice::Suspended(error));
                }
            }
        }
        Err(WriteError { path, cause: io::Error::other("the folder has been removed or replaced") })
    }

    fn reopen_folder(&self) -> Result<LockedFolder, Error> {
        // With a tmpfs unmounted, its path may lead to a recorded disk.
        self.guard.check(self.path())?;
        Ok(LockedFolder::open(self.path(), self.group)?)
    }

    pub fn add_segment(&mut self, sealed: &Sealed) {
        let set = FileSet::new(self.path(), sealed.name.clone(), &sealed.tables);
        let Segment { start_ts_ns: start_ns, end_ts_ns: end_ns, .. } = sealed.marker;
        self.written = (self.written.0 + 1, self.written.1 + set.bytes);
        self.snapshotter.extend(&set, end_ns, &self.uploads);
        self.uploads.added_to_ring(&set);
        self.ring.segments.add(Entry { set, start_ns, end_ns });
    }

    pub fn add_summary(&mut self, rows: &[Summary], marker: &Segment) {
        let Some(&Summary { start_ts_ns: start_ns, end_ts_ns: end_ns, wall_drift_ns, .. }) =
            rows.first()
        else {
            return;
        };
        let name = SegmentName::new(
            start_ns + wall_drift_ns,
            end_ns + wall_drift_ns,
            &marker.run,
            self.next_number(),
        );
        if let Err(error) = write_standalone(&self.descriptor_path(), &name, rows) {
            return self.notifier.notify(Notice::SummaryLost(self.with_own_path(error)));
        }
        let set = FileSet::new(self.path(), name, &[Summary::TABLE]);
        self.uploads.added_to_ring(&set);
        self.ring.summaries.add(Entry { set, start_ns, end_ns });
    }

    /// `segment` is the one that it comes from, if that was written.
    pub fn add_piece(&mut self, piece: Piece, segment: Option<SegmentName>) {
        // Its path leads through a descriptor, to a folder that has gone.
        if self.is_suspended {
            self.thinner.only_count(piece);
        } else if !self.thinner.add(piece, segment) {
            self.note_lost_piece(None);
        }
    }

    fn note_lost_piece(&mut self, error: Option<WriteError>) {
        if !std::mem::replace(&mut self.is_losing_pieces, true) {
            self.notifier.notify(Notice::PieceLost(error.map(|error| self.with_own_path(error))));
        }
    }

    /// What the pieces have shown since the last call. With `waits`, that is all of them.
    pub fn take_signs(&mut self, waits: bool) -> Vec<Sign> {
        for change in self.thinner.collect(waits) {
            match change {
                Change::Coarsened(piece) if !piece.is_for_long() => {}
                Change::Closed(piece) | Change::Coarsened(piece) => {
                    self.is_losing_pieces = false;
                    self.uploads.added_to_past(&FileSet::new(self.path(), piece.name, &[PIECE]));
                }
                Change::Failed(Problem::Write(error)) => self.note_lost_piece(Some(error)),
                Change::Failed(Problem::Delete { file, cause }) => {
                    let WriteError { path: file, cause } =
                        self.with_own_path(WriteError { path: file, cause });
                    self.notifier.notify(Notice::CannotDelete { file, cause });
                }
            }
        }
        std::mem::take(&mut self.thinner.signs)
    }

    pub fn awaits_signs(&self) -> bool {
        self.thinner.is_at_work()
    }

    pub fn take_completed_snapshots(&mut self, is_last: bool) -> Vec<Snapshot> {
        self.snapshotter.take_completed(is_last)
    }

    /// Call it right after a seal. Returns the snapshot's folder.
    pub fn take_snapshot(
        &mut self,
        request: SnapshotRequest,
        marker: &Segment,
    ) -> Result<PathBuf, SnapshotError> {
        if self.is_suspended {
            return Err(SnapshotError::FolderGone(self.path().to_owned()));
        }
        let drift_ns = marker.wall_drift_ns;
        let trigger =
            Trigger { host: marker.host.clone(), wall_drift_ns: drift_ns, ..request.trigger };
        let file = SegmentName::new(
            trigger.start_ts_ns + drift_ns,
            trigger.end_ts_ns + drift_ns,
            &marker.run,
            self.next_number(),
        );
        let request = SnapshotRequest { trigger, ..request };
        self.snapshotter.take(request, file, &self.ring, &self.uploads)
    }

    fn next_number(&mut self) -> i64 {
        self.standalone_files += 1;
        self.standalone_files - 1
    }

    /// Deletes what is too old, and makes room for the next segment unless there is none.
    pub fn enforce_limits(&mut self, now_ns: i64, is_last: bool) {
        if self.is_suspended() {
            return;
        }
        // A summary may come with it.
        let reserve = if is_last { 0 } else { self.segment_bytes + self.segment_bytes / 4 };
        let growth = (self.thinned_bytes / 2).min(REPLACING_BYTES);
        let thinned = (self.thinner.held.bytes + growth).min(self.thinned_bytes);
        let mut bytes = self.limits.bytes - thinned;
        // The ring gives way to whatever else fills its file system, but not all the way: that
        // may be the incident.
        if let Some((size, free)) = self.folder.space() {
            bytes = bytes.min((self.ring.bytes() + free).max(bytes.min(size) / 2));
        }
        let limits = Limits { bytes: bytes.saturating_sub(reserve.min(bytes / 2)), ..self.limits };
        if self.ring.trim(limits, now_ns, &self.notifier)
            && !std::mem::replace(&mut self.has_deleted, true)
        {
            self.notifier.notify(Notice::RingFull { folder: self.path().to_owned() });
        }
    }

    /// Whether a snapshot lacks only the segment that is open.
    pub fn awaits_segment_by(&mut self, now_ns: i64) -> bool {
        self.snapshotter.awaits_segment_by(now_ns)
    }

    pub fn start_uploads(&mut self, priority: i32) -> Result<(), upload::Error> {
        self.uploads.uploader.as_mut().map_or(Ok(()), |uploader| uploader.start(priority))
    }

    pub fn start_thinning(
        &mut self,
        limits: WatchLimits,
        board: Option<Arc<Board>>,
        priority: i32,
    ) -> io::Result<()> {
        self.thinner.start(limits, board, priority)
    }

    pub fn finish_uploads(&self) {
        self.uploads.uploader.iter().for_each(Uploader::finish);
    }

    pub fn upload_state(&self) -> Option<UploadState> {
        self.uploads.uploader.as_ref().map(Uploader::state)
    }

    pub fn status(&self, now_ns: i64) -> Status {
        Status {
            segments: self.written.0,
            written_bytes: self.written.1,
            ring_bytes: self.ring.bytes(),
            ring_limit_bytes: self.limits.bytes,
            ring_reach_seconds: self.ring.segments.reach_ns(now_ns) as f64 / 1e9,
            summaries_reach_seconds: self.ring.summaries.reach_ns(now_ns) as f64 / 1e9,
            thinned_bytes: self.thinner.held.bytes,
            thinned_limit_bytes: self.thinned_bytes,
            thinned_reach_seconds: self.thinner.held.since_ns.map_or(0, |ns| (now_ns - ns).max(0))
                as f64
                / 1e9,
            snapshot_limit_bytes: self.snapshotter.limit_bytes,
            upload: self.upload_state(),
            ..Status::default()
        }
    }
}
