//! A segment, or a piece of the thinned past, whose files have been checked.

use iorec_schema::activity::Activity;
use iorec_schema::rows::{Device, Loss};
use iorec_schema::thinned::Window;
use iorec_segment::{ReadError, SegmentFiles};

use super::listing::Listed;
use super::location::Location;
use crate::model::sampled::Sampled;
use crate::time::Period;

#[derive(Debug)]
pub struct Segment {
    pub files: SegmentFiles,
    /// Added to a row's position to make an id that is unique in the recording.
    pub id_base: i64,
    pub devices: Vec<Device>,
    pub losses: Vec<Loss>,
    /// A piece's, in order and on the wall clock.
    pub windows: Vec<Period>,
}

impl Segment {
    pub(super) fn load(
        location: &Location,
        listed: &Listed,
        id_base: i64,
    ) -> Result<Self, ReadError> {
        listed.read(|folder| {
            let files = SegmentFiles::open(location.source(), folder, &listed.name)?;
            // From afar, a file is fetched only if a query reads it, and is checked then.
            if !location.is_remote() {
                files.verify()?;
            }
            let (devices, losses) = (files.rows()?, files.rows()?);
            Ok(Self { devices, losses, files, id_base, windows: Vec::new() })
        })
    }

    /// Whether it was made of another tool's trace.
    pub(crate) fn is_imported(&self) -> bool {
        !self.files.marker.recorder.starts_with("iorec ")
    }

    pub(super) fn load_piece(
        location: &Location,
        listed: &Listed,
        id_base: i64,
    ) -> Result<Self, ReadError> {
        listed.read(|folder| {
            let files = SegmentFiles::open_piece(location.source(), folder, &listed.name)?;
            let wall = |ns: i64| ns.saturating_add(files.marker.wall_drift_ns);
            let period =
                |it: &Window| Period { start_ns: wall(it.ts_ns), end_ns: wall(it.end_ns()) };
            let windows = files.rows()?.iter().map(period).collect();
            Ok(Self { devices: files.rows()?, losses: files.rows()?, files, id_base, windows })
        })
    }

    pub fn is_thinned(&self) -> bool {
        self.files.is_thinned()
    }

    /// A piece's window that holds the moment, or else the nearest.
    pub fn window_at(&self, wall_ns: i64) -> Period {
        let begun = self.windows.partition_point(|window| window.start_ns <= wall_ns);
        self.windows.get(begun.saturating_sub(1)).copied().unwrap_or(self.period())
    }

    /// A table's rows, each with what it stands for. `contexts` is the number of those.
    pub fn sampled<R: Activity>(&self, contexts: usize) -> Result<Vec<Sampled<R>>, ReadError> {
        let mut samples = self.files.samples::<R>()?.into_iter().map(Box::new);
        let rows = self.files.activity::<R>(contexts)?.into_iter();
        Ok(rows.map(|row| Sampled { row, sample: samples.next() }).collect())
    }

    /// On the wall clock.
    pub fn period(&self) -> Period {
        let marker = &self.files.marker;
        Period {
            start_ns: marker.start_ts_ns + marker.wall_drift_ns,
            end_ns: marker.end_ts_ns + marker.wall_drift_ns,
        }
    }

    /// When the oldest of what it reports can have begun, on the wall clock.
    pub fn oldest_open_ns(&self) -> i64 {
        let marker = &self.files.marker;
        let ts_ns = marker.oldest_open_ts_ns.unwrap_or(i64::MAX).min(marker.start_ts_ns);
        ts_ns.saturating_add(marker.wall_drift_ns)
    }

    pub fn host(&self) -> &str {
        &self.files.marker.host
    }
}
