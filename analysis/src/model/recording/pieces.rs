//! Chooses among the pieces of the thinned past, and reads them as a recording of their own.

use std::cmp::Reverse;
use std::sync::Arc;

use iorec_segment::ReadError;

use super::listing::{Listed, Listing};
use super::open::ROW_BITS;
use super::{Recording, Segment};
use crate::error::Error;
use crate::time::Period;
use crate::warning::Warning;

/// A run's finer pieces are read in place of coarser ones only while they are no more than this.
const MOST_FINE_PIECES: usize = 400;
/// What a piece's file comes to at most.
const PIECE_BYTES: u64 = 3 << 20;

/// Those that the period touches, by run and in order, with one for any moment.
pub(super) fn choose(listed: &[Listed], period: Period) -> Vec<Listed> {
    let touches = |one: &&Listed| period.touches(one.name.start_ns, one.name.end_ns);
    let mut all = Vec::from_iter(listed.iter().filter(touches));
    all.sort_by_key(|Listed { name, .. }| {
        (&name.run, name.start_ns, Reverse(name.end_ns), Reverse(name.sequence))
    });
    let runs = all.chunk_by(|one, other| one.name.run == other.name.run);
    let covers = runs.map(|run| {
        let mut cover = outermost(run.iter().copied());
        loop {
            let finer = Vec::from_iter(cover.iter().flat_map(|piece| refined(piece, run, period)));
            let is_same = finer.iter().map(|it| &it.name).eq(cover.iter().map(|it| &it.name));
            if is_same || finer.len() > MOST_FINE_PIECES {
                return cover;
            }
            cover = finer;
        }
    });
    covers.flatten().cloned().collect()
}

/// Of pieces in order, those that no other replaces.
fn outermost<'a>(pieces: impl Iterator<Item = &'a Listed>) -> Vec<&'a Listed> {
    let mut found = Vec::from_iter(pieces);
    found.dedup_by(|later, kept| kept.name.replaces(&later.name));
    found
}

/// The pieces that it was made from, if all that the period needs are still there, or else itself.
fn refined<'a>(piece: &'a Listed, run: &[&'a Listed], period: Period) -> Vec<&'a Listed> {
    let whole = &piece.name;
    let [first, end] = [whole.start_ns, whole.end_ns]
        .map(|ns| run.partition_point(|other| other.name.start_ns < ns));
    let parts = outermost(run[first..end].iter().copied().filter(|it| whole.replaces(&it.name)));
    let needed = Period { start_ns: whole.start_ns, end_ns: whole.end_ns }.within(period);
    let reached_ns = parts.iter().try_fold(needed.start_ns, |until_ns, part| {
        (part.name.start_ns <= until_ns).then_some(part.name.end_ns)
    });
    if !parts.is_empty() && reached_ns >= Some(needed.end_ns) { parts } else { vec![piece] }
}

impl Recording {
    /// The thinned past of its period, with a unit for each piece. It is read when first asked for.
    pub(crate) fn past(&self) -> Result<Arc<Self>, Error> {
        if self.is_thinned {
            return Ok(Arc::new(Self { units: self.units.clone(), ..self.without_content() }));
        }
        if let Some(past) = self.past.get() {
            return Ok(Arc::clone(past));
        }
        let past = Arc::new(self.read_pieces(self.period)?);
        Ok(Arc::clone(self.past.get_or_init(|| past)))
    }

    /// The same for any period. A running recorder may have replaced pieces since they were listed.
    pub(crate) fn read_pieces(&self, period: Period) -> Result<Self, Error> {
        let (past, is_whole) = self.read_chosen(&choose(&self.pieces, period), period)?;
        if is_whole {
            return Ok(past);
        }
        let listed = Listing::read(&self.location)?.pieces;
        Ok(self.read_chosen(&choose(&listed, period), period)?.0)
    }

    /// Says also whether all were still there.
    fn read_chosen(&self, chosen: &[Listed], period: Period) -> Result<(Self, bool), Error> {
        let fits = chosen.len() as u64 * PIECE_BYTES <= self.environment.memory_bytes / 2;
        let runs = (0..).zip(chosen.chunk_by(|one, other| one.name.run == other.name.run));
        let numbered = runs.flat_map(|(ordinal, run)| run.iter().map(move |one| (one, ordinal)));
        let loaded = self.location.in_parallel(&Vec::from_iter(numbered), |&(listed, ordinal)| {
            let mut piece = Segment::load_piece(&self.location, listed, ordinal << ROW_BITS)?;
            if !fits {
                piece.files.release();
            }
            Ok(Arc::new(piece))
        });
        let (mut pieces, mut is_whole) = (Vec::new(), true);
        for piece in loaded {
            match piece {
                Ok(piece) => pieces.push(piece),
                Err(error @ ReadError::Newer { .. }) => return Err(error.into()),
                Err(error) if error.is_not_found() => is_whole = false,
                Err(error) => {
                    let cause = self.environment.scratch.with_given_names(error.to_string());
                    self.environment.warnings.add([Warning::DamagedFile { cause }]);
                }
            }
        }
        let mut past = Self { period, is_thinned: true, ..self.without_content() };
        let follows = |one: &Arc<Segment>, next: &Arc<Segment>| {
            one.id_base == next.id_base
                && one.files.marker.end_ts_ns == next.files.marker.start_ts_ns
        };
        pieces.chunk_by(follows).for_each(|chain| past.add_chain(chain.to_vec()));
        past.units.sort_by_key(|unit| unit.segment.period().start_ns);
        Ok((past, is_whole))
    }

    /// With only that host's units.
    pub(crate) fn of_host(&self, host: &str) -> Self {
        let units = self.units.iter().filter(|unit| unit.segment.host() == host);
        Self { units: units.cloned().collect(), ..self.without_content() }
    }
}

#[cfg(test)]
mod tests {
    use iorec_schema::layout::SegmentName;

    use super::*;

    /// From pieces of one run, each as its start, end and grade.
    fn chosen(pieces: &[(i64, i64, i64)], start_ns: i64, end_ns: i64) -> Vec<(i64, i64, i64)> {
        let listed = Vec::from_iter(pieces.iter().map(|&(start_ns, end_ns, sequence)| Listed {
            name: SegmentName { start_ns, end_ns, run: "a".into(), sequence },
            folders: Vec::new(),
        }));
        let chosen = choose(&listed, Period { start_ns, end_ns }).into_iter();
        chosen.map(|Listed { name, .. }| (name.start_ns, name.end_ns, name.sequence)).collect()
    }

    #[test]
    fn finer_pieces_are_read_where_none_is_missing() {
        let pieces = [(0, 20, 200), (10, 20, 0), (20, 40, 200), (20, 30, 0), (30, 40, 0)];
        assert_eq!(chosen(&pieces, 0, 40), [(0, 20, 200), (20, 30, 0), (30, 40, 0)]);
        assert_eq!(chosen(&pieces, 12, 18), [(10, 20, 0)]);
    }

    #[test]
    fn a_piece_that_has_grown_counts_once() {
        assert_eq!(chosen(&[(0, 10, 0), (0, 20, 0)], 0, 40), [(0, 20, 0)]);
    }

    #[test]
    fn a_long_period_is_read_from_the_coarser_pieces() {
        let fine = (0..1000).map(|start| (start, start + 1, 0));
        let pieces = Vec::from_iter(fine.chain([(0, 1000, 200)]));
        assert_eq!(chosen(&pieces, 0, 1000), [(0, 1000, 200)]);
        assert_eq!(chosen(&pieces, 500, 510).len(), 11);
    }
}
