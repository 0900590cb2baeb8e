//! Where the recorder's threads leave their figures, and a scrape finds them.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use iorec_schema::layout::SegmentName;
use iorec_schema::rows::Segment;
use iorec_schema::table::Row;
use iorec_schema::waits::Wait;
use iorec_segment::{Local, SegmentFiles};
use iorec_thin::Piece;
use jiff::Timestamp;

use super::health::write_health;
use super::page::Page;
use super::sums::Sums;
use crate::status::Status;

/// The record loop leaves a status each second or so. After this long it is taken to hang.
pub const STATUS_LIFETIME: Duration = Duration::from_secs(10);

pub struct Board {
    status: Mutex<Option<(Instant, Status)>>,
    sums: Mutex<Sums>,
    missed_segments: AtomicU64,
}

impl Board {
    /// `first` is the marker of the run's first segment.
    pub fn new(first: &Segment) -> Self {
        Self { status: Mutex::default(), sums: Sums::new(first).into(), missed_segments: 0.into() }
    }

    /// It never waits: if a scrape is copying the last status, that one stays.
    pub fn post_status(&self, status: &Status) {
        if let Ok(mut posted) = self.status.try_lock() {
            *posted = Some((Instant::now(), status.clone()));
        }
    }

    /// Nor does this.
    pub fn miss_segment(&self) {
        self.missed_segments.fetch_add(1, Relaxed);
    }

    /// `segment` is the recording's folder and the name there, if it was written. This reads files.
    pub fn add_segment(&self, piece: &Piece, segment: Option<(&Path, &SegmentName)>) {
        let waits = segment.and_then(|(root, name)| {
            let marker = root.join(name.path(Segment::TABLE));
            let files = SegmentFiles::open(Arc::new(Local), marker.parent()?, name).ok()?;
            files.activity::<Wait>(piece.contexts.len()).ok()
        });
        lock(&self.sums).add(piece, waits.as_deref());
    }

    /// `complete` adds to a status what the record loop has no time for.
    pub fn page(&self, now: Instant, complete: impl FnOnce(Status) -> Status) -> String {
        let posted = lock(&self.status).clone();
        let fresh = posted.filter(|(time, _)| now.duration_since(*time) < STATUS_LIFETIME);
        let mut page = Page::default();
        write_health(&mut page, fresh.map(|(_, it)| complete(it)).as_ref(), Timestamp::now());
        let help = "Segments that are in no sum, as the thread that counts them fell behind";
        page.single("metrics_missed_segments_total", help, self.missed_segments.load(Relaxed));
        let sums = lock(&self.sums).clone();
        sums.write(&mut page);
        page.text
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
