//! Makes compact rows of a segment or a piece.

use std::ops::ControlFlow;

use iorec_schema::activity::{Throttle, throttle_kind};
use iorec_schema::errno;
use iorec_schema::operation::flag;
use iorec_schema::thinned::{IoCount, IoTotal, SlowIo};
use iorec_segment::{ReadError, SegmentFiles};
use rustc_hash::FxHashMap;

use super::ios::{Io, Ios, Legend, Row, Sort, State, Window, bucket_of, rounded_up};
use super::store::Kept;
use super::sums::Sums;
use crate::explore::party::shown_owner;
use crate::model::pair::pair_into;
use crate::model::pair::rows::{IoRow, Outcome, Sink, between};
use crate::model::recording::names::Names;
use crate::model::recording::{Recording, Segment, WorkUnit};
use crate::model::stage::Stage;
use crate::time::Period;

/// A context's names, as measured.
const BYTES_PER_CONTEXT: usize = 1000;
/// The usual I/O has Q, G, D and C.
const EVENTS_PER_IO: usize = 4;

impl Kept for Ios {
    fn read(unit: &WorkUnit, recording: &Recording) -> Result<Self, ReadError> {
        let names = Names::read(&unit.segment)?;
        let mut reader = Reader {
            names: &names,
            ios: Ios {
                legend: Vec::new(),
                rows: Vec::new(),
                held_ns: Vec::new(),
                sums: Vec::new(),
                window_sums: Vec::new(),
                window_counts: Vec::new(),
                span: unit.segment.period(),
            },
            numbers: FxHashMap::default(),
            latest: vec![None; names.contexts.len()],
        };
        let Segment { files: SegmentFiles { marker, .. }, id_base, .. } = &*unit.segment;
        let id_limit = match unit.segment.is_thinned() {
            true => reader.add_piece(unit).map(|()| None)?,
            false => {
                reader.add_events(unit, recording.whole_stage())?;
                Some(id_base + marker.first_row + marker.block_rows)
            }
        };
        let Ios { legend: sorts, mut rows, held_ns, sums, window_sums, window_counts, span } =
            reader.ios;
        rows.shrink_to_fit();
        let owners = names.contexts.iter().map(shown_owner).collect();
        let legend = Legend { names, owners, sorts, id_limit }.into();
        Ok(Self { legend, rows, held_ns, sums, window_sums, window_counts, span })
    }

    fn bytes(&self) -> usize {
        self.owners.len() * BYTES_PER_CONTEXT
            + self.sorts.len() * (size_of::<Sort>() + size_of::<Sums>())
            + size_of_val(&*self.rows)
            + size_of_val(&*self.held_ns)
            + size_of_val(&*self.window_sums)
            + size_of_val(&*self.window_counts)
    }
}

struct Reader<'a> {
    names: &'a Names,
    /// Its legend has only the sorts so far.
    ios: Ios<Vec<Sort>>,
    numbers: FxHashMap<Sort, u32>,
    /// By context, which spares most look-ups.
    latest: Vec<Option<(Sort, u32)>>,
}

/// By `io_id`, when it was first held. A hold ends when its I/O is queued, which may be in an earlier segment.
fn holds(unit: &WorkUnit, own: &Names) -> Result<FxHashMap<i64, i64>, ReadError> {
    let mut holds = FxHashMap::default();
    let mut add = |segment: &Segment, names: &Names| {
        let is_hold = |context: i64| names.context(context as u32).row.op == throttle_kind::IO_MAX;
        if (0..names.contexts.len() as i64).any(is_hold) {
            for wait in segment.files.activity::<Throttle>(names.contexts.len())? {
                if let Some(row) =
                    wait.io_row.filter(|_| is_hold(wait.context) && wait.dur_ns > Some(0))
                {
                    let since_ns = holds.entry(names.id_base + row).or_insert(wait.ts_ns);
                    *since_ns = wait.ts_ns.min(*since_ns);
                }
            }
        }
        Ok::<_, ReadError>(())
    };
    add(&unit.segment, own)?;
    if let Some(earlier) = unit.earlier().next() {
        match Names::read(earlier).and_then(|names| add(earlier, &names)) {
            Err(error) if !error.is_not_found() => return Err(error),
            _ => {}
        }
    }
    Ok(holds)
}

/// Takes each I/O as it is paired.
struct Events<'a, 'b> {
    reader: &'a mut Reader<'b>,
    holds: FxHashMap<i64, i64>,
    stage: Stage,
    end_ns: i64,
}

impl Sink for Events<'_, '_> {
    #[inline]
    fn io(&mut self, io: IoRow) {
        // What remains of a split I/O is held after its Q, and so within its latency.
        let before_queue = |since_ns: &i64| (io.ts_ns - since_ns).max(0);
        let held_ns =
            (!self.holds.is_empty()).then(|| self.holds.get(&io.id).map_or(0, before_queue));
        self.reader.add_io(&io, self.stage, held_ns, self.end_ns);
    }
}

impl Reader<'_> {
    #[inline]
    fn number(&mut self, sort: Sort) -> u32 {
        let Self { ios, numbers, latest, .. } = self;
        match &mut latest[sort.context as usize] {
            Some((known, number)) if *known == sort => *number,
            other => {
                let number = *numbers.entry(sort).or_insert_with(|| {
                    ios.legend.push(sort);
                    ios.sums.push(Sums::default());
                    ios.legend.len() as u32 - 1
                });
                other.insert((sort, number)).1
            }
        }
    }

    /// Zero unless it is a failure.
    #[inline]
    fn errno(&self, context: u32, error: i64) -> i16 {
        let is_readahead = || self.names.context(context).row.flags & flag::READAHEAD != 0;
        if error != 0 && errno::is_failure(error, is_readahead()) { error as i16 } else { 0 }
    }

    fn add_events(&mut self, unit: &WorkUnit, stage: Stage) -> Result<(), ReadError> {
        let (names, marker) = (self.names, &unit.segment.files.marker);
        self.ios.rows.reserve((marker.block_rows as usize / EVENTS_PER_IO).min(1 << 24));
        let events =
            Events { reader: self, holds: holds(unit, names)?, stage, end_ns: marker.end_ts_ns };
        pair_into(unit, names, events, |_, _| ControlFlow::Continue(())).map(drop)
    }

    #[inline]
    fn add_io(&mut self, io: &IoRow, stage: Stage, held_ns: Option<i64>, end_ns: i64) {
        let (names, steps, context) = (self.names, &io.steps, io.extent.context);
        if names.has_own_io && names.context(context).is_of_recorder() {
            return;
        }
        let start_ns = if stage == Stage::Q2c { io.queue_ns } else { steps.dispatch_ns };
        let (state, latency_ns) = match (between(start_ns, steps.complete_ns), io.outcome) {
            (Some(ns), Outcome::Complete) => (State::Complete, ns),
            (Some(ns), _) => (State::Timed, ns),
            (None, Outcome::InFlight | Outcome::InFlightThroughout) => {
                (State::InFlight, (end_ns - io.ts_ns).max(0))
            }
            (None, _) => (State::Untimed, 0),
        };
        let in_volume_ns =
            (steps.in_clones_ns > 0).then(|| (latency_ns - steps.in_clones_ns).max(0));
        let own_ns = between(io.queue_ns, steps.dispatch_ns).or(in_volume_ns);
        let start_ns = io.ts_ns.saturating_add(names.wall_drift_ns);
        let sort = Sort {
            context,
            bytes: io.extent.bytes,
            errno: self.errno(context, io.error.unwrap_or(0)),
            state,
            is_empty_flush: io.is_empty_flush,
            is_top_layer: !names.is_recorded(io.source) && !names.context(context).is_from_above,
        };
        let row = Row {
            start_us: start_ns.div_euclid(1000),
            felt_ns: rounded_up(
                latency_ns + held_ns.filter(|_| state != State::Untimed).unwrap_or(0),
            ),
            own_ns: own_ns.filter(|_| stage == Stage::Q2c).map_or(f32::NAN, |ns| ns as f32),
            sort: self.number(sort),
            id: io.id as u32,
        };
        let held_ns = held_ns.map(|ns| if state == State::Untimed { 0.0 } else { ns as f32 });
        let Ios { rows, sums, span, held_ns: all_held_ns, .. } = &mut self.ios;
        Io { row: &row, held_ns: held_ns.unwrap_or(0.0) }
            .add_to(&mut sums[row.sort as usize], sort);
        span.start_ns = span.start_ns.min(row.start_us * 1000);
        span.end_ns = span.end_ns.max(start_ns.saturating_add(latency_ns) + 1000);
        all_held_ns.extend(held_ns);
        rows.push(row);
    }

    /// `None` for the recorder's own I/O.
    fn thinned_sort(&self, context: i64, flags: i64) -> Option<Sort> {
        let named = self.names.context(context as u32);
        (!named.is_of_recorder()).then_some(Sort {
            context: context as u32,
            bytes: 0,
            errno: 0,
            state: State::Complete,
            is_empty_flush: flags & IoTotal::EMPTY_FLUSH != 0,
            is_top_layer: flags & IoTotal::HAS_PARENT == 0 && !named.is_from_above,
        })
    }

    fn add_piece(&mut self, unit: &WorkUnit) -> Result<(), ReadError> {
        let drift_ns = self.names.wall_drift_ns;
        let window = |ts_ns: i64| -> Period { unit.segment.window_at(ts_ns + drift_ns) };
        for it in unit.activity::<IoTotal>(self.names)? {
            let Some(sort) = self.thinned_sort(it.context, it.flags) else { continue };
            let sums = Sums {
                ios: it.count as f64,
                bytes: it.bytes as f64,
                measured: it.count as f64,
                felt_ns: it.total_ns as f64,
                held_ns: 0.0,
                staged: if it.queue_ns > 0 { it.count as f64 } else { 0.0 },
                own_ns: it.queue_ns as f64,
            };
            let (sort, content) = (self.number(sort), (sums, it.failed as f64));
            self.ios.window_sums.push(Window { period: window(it.ts_ns), sort, content });
        }
        for it in unit.activity::<IoCount>(self.names)? {
            let Some(sort) = self.thinned_sort(it.context, it.flags) else { continue };
            let content = (bucket_of(rounded_up(it.le_ns)) as u8, it.count as f32);
            let sort = self.number(sort);
            self.ios.window_counts.push(Window { period: window(it.ts_ns), sort, content });
        }
        for it in unit.activity::<SlowIo>(self.names)? {
            let Some(sort) = self.thinned_sort(it.context, it.flags) else { continue };
            let state = if it.dur_ns.is_some() { State::Complete } else { State::InFlight };
            let (bytes, errno) = (it.bytes as u32, self.errno(sort.context, it.error));
            let row = Row {
                start_us: (it.ts_ns + drift_ns).div_euclid(1000),
                felt_ns: rounded_up(it.length_ns()),
                own_ns: it.queue_ns.map_or(f32::NAN, |ns| ns as f32),
                sort: self.number(Sort { bytes, errno, state, ..sort }),
                id: 0,
            };
            self.ios.span.start_ns = self.ios.span.start_ns.min(row.start_us * 1000);
            self.ios.rows.push(row);
        }
        Ok(())
    }
}
