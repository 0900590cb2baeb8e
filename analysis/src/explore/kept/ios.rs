//! A segment's I/Os in 24 bytes each, or a piece's sums.

use std::ops::Deref;
use std::sync::Arc;

use iorec_schema::operation;

use super::sums::Sums;
use crate::model::owner::Owner;
use crate::model::recording::Recording;
use crate::model::recording::names::{NamedContext, Names};
use crate::time::Period;

/// Two to each doubling, as in the thinned past, up to 78 hours.
pub const BUCKETS: usize = 96;

/// A bucket holds what is above its edge, up to and including the next one's.
pub fn edge_ns(bucket: usize) -> i64 {
    (2 + bucket as i64 % 2) << (bucket / 2) >> 1
}

/// From the float's exponent and first digit.
#[inline]
pub fn bucket_of(ns: f32) -> usize {
    ((ns.to_bits().saturating_sub(1) >> 22).saturating_sub(254) as usize).min(BUCKETS - 1)
}

/// Rounding up keeps a latency in its bucket, whose edges a float holds exactly.
#[inline]
pub fn rounded_up(ns: i64) -> f32 {
    let nearest = ns as f32;
    if (nearest as i64) < ns { nearest.next_up() } else { nearest }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum State {
    Complete,
    InFlight,
    /// It lacks an event, and yet has the latency that is drawn.
    Timed,
    Untimed,
}

/// What many I/Os have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Sort {
    pub context: u32,
    /// Zero for a piece's sums.
    pub bytes: u32,
    pub errno: i16,
    pub state: State,
    pub is_empty_flush: bool,
    pub is_top_layer: bool,
}

impl Sort {
    #[inline]
    pub fn is_measured(self) -> bool {
        matches!(self.state, State::Complete | State::Timed)
    }
}

#[derive(Clone, Copy)]
pub struct Row {
    pub start_us: i64,
    /// With its hold. So far, if it is in flight, and zero if it is untimed.
    pub felt_ns: f32,
    /// In its own layer: a disk's queue, or what a volume did itself. NaN if that is unknown.
    pub own_ns: f32,
    pub sort: u32,
    /// The low bits of its id.
    pub id: u32,
}

/// One sort's I/Os that ended in a window of the thinned past.
pub struct Window<T> {
    pub period: Period,
    pub sort: u32,
    pub content: T,
}

/// What a segment's rows refer to.
pub struct Legend {
    pub names: Names,
    /// By context.
    pub owners: Vec<Owner>,
    pub sorts: Vec<Sort>,
    /// Above every row's id. `None` for a piece, whose rows have none.
    pub id_limit: Option<i64>,
}

/// A list of I/Os keeps only their legends, so that the rows can go.
pub struct Ios<L = Arc<Legend>> {
    pub legend: L,
    /// Of a piece, only its slowest, which its sums count too.
    pub rows: Vec<Row>,
    /// By row, or empty if `io.max` held none.
    pub held_ns: Vec<f32>,
    /// By sort, for all of a segment's rows.
    pub sums: Vec<Sums>,
    /// With the number that failed.
    pub window_sums: Vec<Window<(Sums, f64)>>,
    /// A bucket, and its count.
    pub window_counts: Vec<Window<(u8, f32)>>,
    /// From the first row's start to the last one's end.
    pub span: Period,
}

impl Deref for Ios {
    type Target = Legend;

    fn deref(&self) -> &Legend {
        &self.legend
    }
}

/// A row, with how long it was held.
#[derive(Clone, Copy)]
pub struct Io<'a> {
    pub row: &'a Row,
    pub held_ns: f32,
}

impl Io<'_> {
    #[inline]
    pub fn latency_ns(self) -> f32 {
        self.row.felt_ns - self.held_ns
    }

    #[inline]
    pub fn add_to(self, sums: &mut Sums, sort: Sort) {
        sums.ios += 1.0;
        sums.bytes += f64::from(sort.bytes);
        if sort.is_measured() {
            sums.measured += 1.0;
            sums.felt_ns += f64::from(self.row.felt_ns);
            sums.held_ns += f64::from(self.held_ns);
            if !self.row.own_ns.is_nan() {
                sums.staged += 1.0;
                sums.own_ns += f64::from(self.row.own_ns);
            }
        }
    }
}

impl Legend {
    pub fn is_thinned(&self) -> bool {
        self.id_limit.is_none()
    }

    pub fn context(&self, sort: Sort) -> &NamedContext {
        self.names.context(sort.context)
    }

    pub fn op(&self, sort: Sort) -> &str {
        if self.names.shows.extents {
            self.context(sort).op(sort.is_empty_flush)
        } else {
            "unknown"
        }
    }

    /// Whether its bytes are read, written or neither, as with a discard.
    pub fn direction(&self, sort: Sort) -> Option<usize> {
        match self.op(sort) {
            operation::READ => Some(0),
            operation::WRITE | "zone_append" => Some(1),
            _ => None,
        }
    }

    pub fn id(&self, row: &Row) -> Option<i64> {
        self.id_limit.map(|limit| limit - i64::from((limit as u32).wrapping_sub(row.id)))
    }
}

impl Ios {
    /// The times in its span for which the thinned past stands.
    fn thinned(&self, recording: &Recording) -> Vec<Period> {
        let all = recording.filled.spans.get(&self.names.host).into_iter().flatten().copied();
        all.filter(|it| it.touches(self.span.start_ns, self.span.end_ns)).collect()
    }

    /// Whether [`Self::sums`] are those of the period.
    pub fn is_within(&self, period: Period, recording: &Recording) -> bool {
        !self.is_thinned()
            && self.span.within(period.within(recording.period)) == self.span
            && self.thinned(recording).is_empty()
    }

    /// The rows that count, in no order. They are those of events, but where the thinned past stands
    /// for the time in which they ended.
    #[inline]
    pub fn each<'a>(
        &'a self,
        recording: &Recording,
        period: Period,
        mut visit: impl FnMut(Io<'a>),
    ) {
        if !period.touches(self.span.start_ns, self.span.end_ns) {
            return;
        }
        let (thinned, asked) = (self.thinned(recording), recording.period);
        let is_whole =
            thinned.is_empty() && !self.is_thinned() && self.span.within(asked) == self.span;
        let counts = |io: Io| {
            let end_ns = io.row.start_us * 1000 + io.latency_ns() as i64;
            asked.contains(io.row.start_us * 1000)
                && thinned.iter().any(|span| span.contains(end_ns)) == self.is_thinned()
        };
        for (position, row) in self.rows.iter().enumerate() {
            let io = Io { row, held_ns: self.held_ns.get(position).copied().unwrap_or(0.0) };
            if is_whole || counts(io) {
                visit(io);
            }
        }
    }

    /// The windows that count and touch the period.
    pub fn windows<'a, T>(
        &self,
        all: &'a [Window<T>],
        recording: &Recording,
        period: Period,
    ) -> impl Iterator<Item = &'a Window<T>> + use<'a, T> {
        let thinned = self.thinned(recording);
        all.iter().filter(move |Window { period: own, .. }| {
            own.within(period).length_ns() > 0 && thinned.iter().any(|it| it.contains(own.start_ns))
        })
    }
}

impl<T> Window<T> {
    pub fn share_in(&self, period: Period) -> f64 {
        self.period.within(period).length_ns() as f64 / self.period.length_ns().max(1) as f64
    }
}

#[cfg(test)]
mod tests {
    use iorec_schema::thinned::bucket_around;

    use super::*;

    #[test]
    fn a_latency_has_the_bucket_that_the_thinned_past_gives_it() {
        for edge in (5..BUCKETS).map(edge_ns) {
            for ns in [edge - 1, edge, edge + 1] {
                let bucket = bucket_of(rounded_up(ns));
                assert_eq!((edge_ns(bucket), edge_ns(bucket + 1)), bucket_around(ns), "{ns}");
            }
        }
    }
}
