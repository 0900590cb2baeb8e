//! What becomes of sealed files: the ring, snapshots and uploads.

pub mod folder;
mod pin;
mod ring;
pub mod snapshots;
pub mod stored;

use std::io;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use iorec_schema::layout::SegmentName;
use iorec_schema::rows::{Segment, Summary};
use iorec_schema::table::Row;
use iorec_segment::{Sealed, WriteError, write_standalone};

use self::folder::Folder;
use self::pin::OpenSnapshot;
pub use self::pin::{MANUAL, Wish};
use self::ring::{Bounds, Kept, Ring};
use self::stored::Stored;
use crate::cli::RecordOptions;
use crate::cli::values::nanoseconds;
use crate::error::Error;
use crate::host::feedback::Guard;
use crate::status::Status;
use crate::upload::{Target, UploadState, Uploader};

const DEFAULT_KEEP: u64 = 256 << 20;
/// A segment is sealed before it passes this share of `--keep`, so that deletion goes in small steps.
const SEGMENTS_IN_KEEP: u64 = 8;
/// Nor does it pass this share of `--keep-snapshots`, so that several fit before a trigger.
const SEGMENTS_IN_SNAPSHOTS: u64 = 16;
/// A segment's files take this much before it has many rows.
const MIN_SEGMENT_BYTES: u64 = 96 << 10;

pub struct Store {
    folder: Folder,
    guard: Guard,
    /// Why the folder cannot be had again, once it has gone.
    suspension: Option<String>,
    host: String,
    ring: Ring,
    bounds: Bounds,
    pub segment_bytes: u64,
    snapshot_bytes: u64,
    open_snapshot: Option<OpenSnapshot>,
    uploader: Option<Uploader>,
    uploads_only_snapshots: bool,
    /// Segments and their bytes, in this run.
    written: (u64, u64),
    /// Summaries and triggers, in this run.
    standalone_files: i64,
    has_deleted: bool,
}

impl Store {
    pub fn open(
        options: &RecordOptions,
        guard: Guard,
        target: Option<Target>,
        host: &str,
        now_ns: i64,
    ) -> Result<Self, Error> {
        let folder = Folder::open(&options.out)?;
        let keep = options.keep.unwrap_or(default_keep(folder.space().map(|(size, _)| size)));
        if keep < SEGMENTS_IN_KEEP * MIN_SEGMENT_BYTES {
            say!(
                "iorec: warning: --keep is under {}, so it holds few segments and may be passed",
                ByteSize(SEGMENTS_IN_KEEP * MIN_SEGMENT_BYTES)
            );
        }
        let snapshot_bytes = options.keep_snapshots.unwrap_or(keep / 2);
        let for_ever = std::time::Duration::MAX;
        let mut store = Self {
            ring: Ring::adopt(&options.out, host, now_ns),
            bounds: Bounds {
                bytes: keep,
                segments_ns: nanoseconds(options.keep_for.unwrap_or(for_ever)),
                summaries_ns: nanoseconds(options.keep_summaries_for),
            },
            segment_bytes: options
                .rotate_size
                .min(keep / SEGMENTS_IN_KEEP)
                .min(snapshot_bytes / SEGMENTS_IN_SNAPSHOTS)
                .max(MIN_SEGMENT_BYTES),
            snapshot_bytes,
            uploader: target.map(|target| Uploader::new(target, &options.out, host)).transpose()?,
            uploads_only_snapshots: options.upload_only_snapshots,
            folder,
            guard,
            suspension: None,
            host: host.to_owned(),
            open_snapshot: None,
            written: (0, 0),
            standalone_files: 0,
            has_deleted: false,
        };
        store.offer_inherited();
        store.tidy(now_ns, false);
        Ok(store)
    }

    /// An earlier run may not have sent all that it left.
    fn offer_inherited(&self) {
        let Some(uploader) = &self.uploader else { return };
        let pinned = snapshots::list(self.path()).into_iter().flat_map(|snapshot| snapshot.content);
        let kept = self.ring.segments.items.iter().chain(&self.ring.summaries.items);
        let kept = kept.filter(|_| !self.uploads_only_snapshots).map(|kept| kept.stored.clone());
        pinned.chain(kept).for_each(|stored| uploader.send(stored, true));
    }

    pub fn path(&self) -> &Path {
        &self.folder.path
    }

    /// What segments are written through: see [`Folder::anchor`].
    pub fn anchor(&self) -> PathBuf {
        self.folder.anchor()
    }

    /// Names the file as the user knows it.
    pub fn with_own_path(&self, error: WriteError) -> WriteError {
        match error.path.strip_prefix(self.anchor()) {
            Ok(within) => WriteError { path: self.path().join(within), ..error },
            Err(_) => error,
        }
    }

    /// Those that it writes to, with the one in which it may have to make its own again.
    pub fn folders(&self) -> Vec<PathBuf> {
        let own = std::path::absolute(self.path()).unwrap_or(self.path().to_owned());
        Vec::from_iter(own.ancestors().take(2).map(Path::to_owned))
            .into_iter()
            .chain(self.uploader.as_ref().and_then(|uploader| uploader.folder.clone()))
            .collect()
    }

    pub fn holds_folder(&self) -> bool {
        self.folder.is_in_place()
    }

    pub fn is_suspended(&self) -> bool {
        self.suspension.is_some()
    }

    /// Fails if the folder has gone since the last call, or cannot be had again.
    pub fn check_folder(&mut self) -> Result<(), WriteError> {
        if self.folder.is_in_place() {
            self.suspension = None;
            return Ok(());
        }
        // With a tmpfs unmounted, its path may now lead to a recorded disk.
        let path = self.folder.path.clone();
        match self.guard.check(&path).and_then(|_| Folder::open(&path)) {
            Ok(folder) => {
                let now_ns =
                    self.ring.segments.items.back().map_or(i64::MAX, |newest| newest.end_ns);
                (self.folder, self.ring) = (folder, Ring::adopt(&path, &self.host, now_ns));
                self.suspension = None;
            }
            Err(error) => {
                let problem = error.to_string().lines().next().unwrap_or_default().to_owned();
                if self.suspension.replace(problem.clone()).is_none() {
                    say!("iorec: warning: {problem}");
                }
            }
        }
        Err(WriteError { path, cause: io::Error::other("the folder has been removed or replaced") })
    }

    pub fn add_segment(&mut self, sealed: &Sealed) {
        let stored = Stored::new(self.path(), sealed.name.clone(), &sealed.tables);
        let Segment { start_ts_ns: start_ns, end_ts_ns: end_ns, .. } = sealed.marker;
        self.written = (self.written.0 + 1, self.written.1 + stored.bytes);
        self.extend_snapshot(&stored, end_ns);
        if !self.uploads_only_snapshots {
            self.upload(&stored, false);
        }
        self.ring.segments.add(Kept { stored, start_ns, end_ns });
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
        if let Err(error) = write_standalone(&self.anchor(), &name, rows) {
            let error = self.with_own_path(error);
            return say!("iorec: warning: a summary is lost: {error}");
        }
        let stored = Stored::new(self.path(), name, &[Summary::TABLE]);
        if !self.uploads_only_snapshots {
            self.upload(&stored, false);
        }
        self.ring.summaries.add(Kept { stored, start_ns, end_ns });
    }

    fn next_number(&mut self) -> i64 {
        self.standalone_files += 1;
        self.standalone_files - 1
    }

    /// Deletes what is too old, and makes room for the next segment unless there is none.
    pub fn tidy(&mut self, now_ns: i64, is_last: bool) {
        if self.is_suspended() {
            return;
        }
        // A summary may come with it.
        let reserve = if is_last { 0 } else { self.segment_bytes + self.segment_bytes / 4 };
        let mut bytes = self.bounds.bytes;
        // The ring gives way to whatever else fills its file system, but not all the way: that
        // may be the incident.
        if let Some((size, free)) = self.folder.space() {
            bytes = bytes.min((self.ring.bytes() + free).max(bytes.min(size) / 2));
        }
        let bounds = Bounds { bytes: bytes.saturating_sub(reserve.min(bytes / 2)), ..self.bounds };
        if self.ring.trim(bounds, now_ns) && !std::mem::replace(&mut self.has_deleted, true) {
            say!(
                "iorec: {} has reached --keep, so its oldest segments are being deleted",
                self.path().display()
            );
        }
    }

    /// Whether a snapshot lacks only the segment that is open.
    pub fn awaits_segment_by(&mut self, now_ns: i64) -> bool {
        // A segment that cannot be written must not make it ask again and again.
        let due = self.open_snapshot.as_mut().filter(|open| (1..=now_ns).contains(&open.until_ns));
        due.map(|open| open.until_ns = 0).is_some()
    }

    fn upload(&self, stored: &Stored, may_be_there: bool) {
        if let Some(uploader) = &self.uploader {
            uploader.send(stored.clone(), may_be_there);
        }
    }

    pub fn start_uploads(&mut self, priority: i32) -> Result<(), Error> {
        self.uploader.as_mut().map_or(Ok(()), |uploader| uploader.start(priority))
    }

    pub fn finish_uploads(&self) {
        self.uploader.iter().for_each(Uploader::finish);
    }

    pub fn upload_state(&self) -> Option<UploadState> {
        self.uploader.as_ref().map(Uploader::state)
    }

    pub fn status(&self, now_ns: i64) -> Status {
        Status {
            segments: self.written.0,
            written_bytes: self.written.1,
            ring_bytes: self.ring.bytes(),
            ring_limit_bytes: self.bounds.bytes,
            ring_reach_seconds: self.ring.segments.reach_ns(now_ns) as f64 / 1e9,
            summaries_reach_seconds: self.ring.summaries.reach_ns(now_ns) as f64 / 1e9,
            snapshot_limit_bytes: self.snapshot_bytes,
            upload: self.upload_state(),
            ..Status::default()
        }
    }
}

/// /run is small on a small host, and much else breaks when it is full.
fn default_keep(file_system_bytes: Option<u64>) -> u64 {
    file_system_bytes.map_or(DEFAULT_KEEP, |bytes| DEFAULT_KEEP.min(bytes / 4))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_default_leaves_room_on_a_small_file_system() {
        assert_eq!(
            [None, Some(100 << 20), Some(1 << 40)].map(super::default_keep),
            [256 << 20, 25 << 20, 256 << 20]
        );
    }
}
