//! Gathers the open segment's piece of the thinned past.

use iorec_abi::calls::bucket_end_ns;
use iorec_schema::rows::{Segment, loss_source};
use iorec_schema::thinned::{IoCount, IoTotal, Window};
use iorec_segment::Description;
use iorec_thin::{Kept, Label, Piece, Timed};
use rustc_hash::FxHashMap;

use crate::contexts::{ContextKey, Contexts, Namer};
use crate::state::activities::ActivityRows;
use crate::state::totals::{CLONED, Totals, TotalsKey};
use crate::tracker::Tracker;

/// Beyond the first number of rows that are kept whole, about the second are left.
const KEPT_ROWS: (usize, usize) = (16 << 10, 2 << 10);
/// A segment with more rows of sums should be sealed.
const MAX_SUMS: usize = 1 << 17;

#[derive(Default)]
pub struct Gatherer {
    piece: Piece,
    window_start_ns: i64,
}

impl Gatherer {
    pub fn new(start_ns: i64) -> Self {
        Self { window_start_ns: start_ns, ..Self::default() }
    }

    pub fn is_full(&self) -> bool {
        let Piece { io_totals, call_counts, wait_totals, .. } = &self.piece;
        io_totals.len() + call_counts.len() / 4 + wait_totals.len() >= MAX_SUMS
    }

    /// Ends the open window at the tracker's time. `cells` are what it counted by latency.
    pub fn end_window<N: Namer>(
        &mut self,
        tracker: &mut Tracker<N>,
        cells: &FxHashMap<TotalsKey, Totals>,
    ) {
        let piece = &mut self.piece;
        let ts_ns = std::mem::replace(&mut self.window_start_ns, tracker.now_ns);
        let dur_ns = tracker.now_ns - ts_ns;
        // What ends in no time belongs to the window before.
        if dur_ns > 0 || piece.windows.is_empty() {
            piece.windows.push(Window { ts_ns, dur_ns });
        }
        let ts_ns = piece.windows.last().map_or(ts_ns, |window| window.ts_ns);
        for (key, totals) in cells {
            let (flags, count) = (key.flags() & !CLONED, totals.count as i64);
            let sums = tracker.sums.of(key.context(), flags);
            sums.count += count;
            sums.bytes += totals.bytes as i64;
            sums.total_ns += totals.total_ns as i64;
            let (context, le_ns) =
                (key.context().into(), bucket_end_ns(key.bucket()).max(4) as i64);
            piece.io_counts.push(IoCount { ts_ns, context, flags, le_ns, count });
        }
        piece.io_totals.extend(tracker.sums.take().map(|sums| {
            let blocked_ns = sums.blocked_ns.min(dur_ns.max(sums.max_ns));
            IoTotal { ts_ns, blocked_ns, ..sums }
        }));
        piece.slow_ios.extend(tracker.slowest.take().into_iter().map(Kept::new));
        tracker.disks.iter_mut().for_each(|disk| disk.notable_ns = 0);
    }

    pub fn add(&mut self, rows: ActivityRows, contexts: &Contexts, now_ns: i64) {
        fn keep<R: Timed>(kept: &mut Vec<Kept<R>>, rows: Vec<R>) {
            kept.extend(rows.into_iter().map(Kept::new));
        }
        let piece = &mut self.piece;
        piece.call_counts.extend(rows.counts);
        piece.wait_totals.extend(rows.wait_totals);
        keep(&mut piece.calls, rows.calls);
        keep(&mut piece.throttles, rows.throttles);
        keep(&mut piece.passes, rows.passes);
        keep(&mut piece.commits, rows.commits);
        keep(&mut piece.waits, rows.waits);
        keep(&mut piece.cpu_waits, rows.cpu_waits);
        if piece.kept_rows() > KEPT_ROWS.0 {
            let ts_ns = self.window_start_ns;
            piece.windows.push(Window { ts_ns, dur_ns: now_ns - ts_ns });
            piece.keep_samples(&labels(contexts), KEPT_ROWS.1);
            piece.windows.pop();
        }
    }

    /// The piece does not depend on its segment's having been written.
    pub fn finish<N: Namer>(&mut self, tracker: &Tracker<N>, description: &Description) -> Piece {
        let mut piece = std::mem::take(&mut self.piece);
        piece.slow_ios.extend(tracker.long_open_ios().into_iter().map(Kept::new));
        let Description {
            contexts,
            devices,
            cgroups,
            stacks,
            pressure,
            states,
            log,
            mut losses,
            marker,
        } = description.clone();
        losses.retain(|loss| loss.source != loss_source::WRITE_FAILURE);
        let lost_events = losses.iter().map(|loss| loss.events).sum();
        let marker = Segment { lost_events, block_rows: 0, ..marker };
        Piece { marker, contexts, devices, cgroups, stacks, pressure, states, log, losses, ..piece }
    }
}

fn labels(contexts: &Contexts) -> Vec<Label> {
    let mut sorts = FxHashMap::default();
    let labels = (0..contexts.len() as u32).map(|context| {
        let (key, next) = (contexts.get(context).key, sorts.len() as u32);
        let sort = *sorts.entry(ContextKey { tid: 0, pid: 0, file: 0, ..key }).or_insert(next);
        Label { sort, thread: key.tid.into(), disk: key.disk.into() }
    });
    labels.collect()
}
