//! What a run's segments add up to.

use iorec_schema::rows::Segment;
use iorec_schema::subject;
use iorec_schema::waits::Wait;
use iorec_thin::Piece;

use super::disks::Disks;
use super::page::{Page, seconds};
use super::sleeps::Sleeps;

#[derive(Clone)]
pub struct Sums {
    /// That of the last segment, or one that ends as the run begins.
    marker: Segment,
    disks: Disks,
    sleeps: Sleeps,
}

impl Sums {
    /// `first` is the marker of the run's first segment, which is still open.
    pub fn new(first: &Segment) -> Self {
        let marker = Segment { end_ts_ns: first.start_ts_ns, ..first.clone() };
        Self { marker, disks: Disks::default(), sleeps: Sleeps::default() }
    }

    /// `waits` are the segment's own, if it could be read. A busy segment's piece has only some.
    pub fn add(&mut self, piece: &Piece, waits: Option<&[Wait]>) {
        self.marker.clone_from(&piece.marker);
        self.disks.add(piece);
        match waits {
            Some(all) => self.sleeps.add(piece, all.iter().map(|row| (row, row.blocked_ns()))),
            None => {
                let samples = piece.waits.iter().map(|kept| (&kept.row, kept.sample.total_ns));
                self.sleeps.add(piece, samples);
            }
        }
    }

    /// What is not recorded has no series, as zeros would say that all is well.
    pub fn write(&self, page: &mut Page) {
        let Self { marker, disks, sleeps } = self;
        let until_ns = marker.end_ts_ns.saturating_add(marker.wall_drift_ns);
        let help = "End of the last segment that is counted, in Unix time";
        page.single("metrics_timestamp_seconds", help, seconds(until_ns));
        page.begin("subject_recorded", "Whether this host gives a subject that --probes asks for");
        for (subjects, value) in [(&marker.recorded, 1), (&marker.not_recorded, 0)] {
            for subject in subjects.iter().flat_map(|words| words.split_ascii_whitespace()) {
                page.add(&[("subject", subject)], value);
            }
        }
        if marker.has_recorded(subject::BLOCK) {
            disks.write(page);
        }
        if marker.has_recorded(subject::WAITS) {
            sleeps.write(page);
        }
    }
}
