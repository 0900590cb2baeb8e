//! A segment whose files have been checked.

use iorec_schema::rows::{Device, Loss};
use iorec_segment::{ReadError, SegmentFiles};

use super::listing::Listed;
use super::location::Location;
use crate::time::Period;

#[derive(Debug)]
pub struct Segment {
    pub files: SegmentFiles,
    /// Added to a row's position to make an id that is unique in the recording.
    pub id_base: i64,
    pub devices: Vec<Device>,
    pub losses: Vec<Loss>,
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
            Ok(Self { devices: files.rows()?, losses: files.rows()?, files, id_base })
        })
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
