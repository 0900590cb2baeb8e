//! A piece on disk.

use std::path::Path;
use std::sync::Arc;

use iorec_schema::layout::{SegmentName, THINNED};
use iorec_schema::rows::Context;
use iorec_schema::table::Row;
use iorec_schema::thinned::{PIECE, samples_of};
use iorec_segment::{Local, PieceTable, ReadError, SegmentFiles, WriteError, write_piece};

use crate::kept::{Kept, Timed};
use crate::piece::{Piece, each_kept};

impl Piece {
    /// `grade` takes the place of a segment's sequence.
    pub fn name(&self, grade: i64) -> SegmentName {
        let marker = &self.marker;
        let [start_ns, end_ns] =
            [marker.start_ts_ns, marker.end_ts_ns].map(|ts_ns| ts_ns + marker.wall_drift_ns);
        SegmentName::new(start_ns, end_ns, &marker.run, grade)
    }

    pub fn write(&self, root: &Path, name: &SegmentName) -> Result<(), WriteError> {
        fn table<R: Row>(rows: &[R]) -> Option<PieceTable<'_>> {
            PieceTable::new(R::TABLE, rows.iter())
        }
        fn sampled<R: Timed>(rows: &[Kept<R>]) -> [Option<PieceTable<'_>>; 2] {
            [
                PieceTable::new(R::TABLE, rows.iter().map(|kept| &kept.row)),
                PieceTable::new(&samples_of::<R>(), rows.iter().map(|kept| &kept.sample)),
            ]
        }
        let whole = [
            table(std::slice::from_ref(&self.marker)),
            table(&self.windows),
            table(&self.contexts),
            table(&self.devices),
            table(&self.cgroups),
            table(&self.stacks),
            table(&self.losses),
            table(&self.states),
            table(&self.log),
            table(&self.io_totals),
            table(&self.io_counts),
            table(&self.call_counts),
            table(&self.wait_totals),
            table(&self.pressure),
        ];
        let kept = each_kept!(let ref rows = self; => sampled(rows)).into_iter().flatten();
        write_piece(root, name, whole.into_iter().chain(kept).flatten().collect())
    }

    pub fn read(root: &Path, name: &SegmentName) -> Result<Self, ReadError> {
        fn sampled<R: Timed>(
            files: &SegmentFiles,
            contexts: usize,
        ) -> Result<Vec<Kept<R>>, ReadError> {
            let rows = files.activity(contexts)?.into_iter().zip(files.samples::<R>()?);
            Ok(rows.map(|(row, sample)| Kept { row, sample }).collect())
        }
        let files = &SegmentFiles::open_piece(Arc::new(Local), &root.join(THINNED), name)?;
        let contexts: Vec<Context> = files.rows()?;
        let count = contexts.len();
        let mut piece = Self {
            marker: files.marker.clone(),
            windows: files.rows()?,
            contexts,
            devices: files.rows()?,
            cgroups: files.rows()?,
            stacks: files.rows()?,
            losses: files.rows()?,
            states: files.rows()?,
            log: files.rows()?,
            io_totals: files.rows()?,
            io_counts: files.rows()?,
            call_counts: files.rows()?,
            wait_totals: files.rows()?,
            pressure: files.rows()?,
            ..Self::default()
        };
        each_kept!(let ref mut rows = piece; => *rows = sampled(files, count)?);
        if !piece.is_whole() {
            let reason = "a row refers to what it lacks".into();
            return Err(ReadError::Damaged { path: root.join(name.path(PIECE)), reason });
        }
        Ok(piece)
    }
}

#[cfg(test)]
mod tests {
    use iorec_schema::activity::{Commit, Pass, Throttle};
    use iorec_schema::readings::{DeviceState, LogLine};
    use iorec_schema::rows::{Loss, NamedCgroup};
    use iorec_schema::waits::CpuWait;

    use super::*;
    use crate::synthetic::Plan;

    fn with_every_table() -> Piece {
        let plan = Plan { seconds: 0..2, slow_disk: 1..2, cgroups: 8, ..Plan::default() };
        Piece {
            cgroups: vec![NamedCgroup { pod_name: Some("api".into()), ..NamedCgroup::default() }],
            losses: vec![Loss { source: "ring_overflow".into(), events: 3, ..Loss::default() }],
            states: vec![DeviceState { open_ns: Some(0), ..DeviceState::default() }],
            log: vec![LogLine { message: "I/O error, naïve".into(), ..LogLine::default() }],
            throttles: vec![Kept::new(Throttle { planned_ns: Some(7), ..Throttle::default() })],
            passes: vec![Kept::new(Pass { open_ns: Some(8), ..Pass::default() })],
            commits: vec![Kept::new(Commit { dur_ns: 9, id: i64::MIN, ..Commit::default() })],
            cpu_waits: vec![Kept::new(CpuWait { rival: Some(1), ..CpuWait::default() })],
            ..plan.pieces().next().unwrap()
        }
    }

    fn written_and_read(piece: &Piece) -> Result<Piece, ReadError> {
        let folder = tempfile::tempdir().unwrap();
        piece.write(folder.path(), &piece.name(0)).unwrap();
        Piece::read(folder.path(), &piece.name(0))
    }

    #[test]
    fn a_piece_is_read_as_it_was_written() {
        let full = with_every_table();
        let (marker, windows) = (full.marker.clone(), full.windows.clone());
        for piece in [full, Piece { marker, windows, ..Piece::default() }] {
            assert!(written_and_read(&piece).unwrap() == piece);
        }
    }

    #[test]
    fn a_row_that_refers_to_a_missing_stack_or_context_is_damage() {
        for piece in [
            Piece { stacks: Vec::new(), ..with_every_table() },
            Piece { contexts: Vec::new(), ..with_every_table() },
        ] {
            assert!(written_and_read(&piece).is_err());
        }
    }
}
