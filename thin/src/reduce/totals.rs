//! Adds up the tables of sums anew, for the piece's windows and a number of owners.

use iorec_schema::activity::{Activity, CallCount};
use iorec_schema::rows::Context;
use iorec_schema::thinned::{IoCount, IoTotal, Window, bucket_around};
use iorec_schema::waits::WaitTotal;
use rustc_hash::FxHashMap;

use super::owners::{Form, Forms};
use super::readings;
use super::sums::add_up;
use crate::piece::{Piece, window_at};

/// What the file takes for the piece's sums and their contexts, by the benchmark and with a margin.
pub fn bytes(piece: &Piece) -> u64 {
    let rows = [
        (piece.io_totals.len(), 36),
        (piece.io_counts.len(), 3),
        (piece.call_counts.len(), 3),
        (piece.wait_totals.len(), 18),
        (piece.pressure.len(), 48),
        (piece.contexts.len(), 12),
        (piece.cgroups.len(), 80),
    ];
    rows.iter().map(|(rows, bytes)| (rows * bytes) as u64).sum()
}

pub fn regroup(piece: &mut Piece, most_owners: usize) {
    let Piece { windows, contexts, io_totals, io_counts, call_counts, wait_totals, .. } = piece;
    let middle = |ts_ns: i64, dur_ns: i64| window_at(windows, ts_ns + dur_ns / 2);

    let weighed = io_totals.iter().map(|row| {
        let sums = [row.count + row.requests, row.bytes, row.blocked_ns];
        (window_at(windows, row.ts_ns), row.context, sums)
    });
    let forms = choose(weighed, windows, contexts, most_owners);
    let place = |ts_ns, context, flags: i64| {
        let window = window_at(windows, ts_ns);
        let form = forms[window].get(&context)?;
        // The highest level that it has been through stands.
        let level = form.flag.max(flags & IoTotal::MERGED);
        Some((windows[window].ts_ns, form.context, flags & !IoTotal::MERGED | level))
    };
    let placed = io_totals.drain(..).filter_map(|row| {
        let key @ (ts_ns, context, flags) = place(row.ts_ns, row.context, row.flags)?;
        Some((key, IoTotal { ts_ns, context, flags, ..row }))
    });
    *io_totals = add_up(placed, IoTotal::add);
    let placed = io_counts.drain(..).filter_map(|row| {
        let key @ (ts_ns, context, flags) = place(row.ts_ns, row.context, row.flags)?;
        Some(((key, row.le_ns), IoCount { ts_ns, context, flags, ..row }))
    });
    *io_counts = add_up(placed, |sum, more| sum.count += more.count);

    let weighed = call_counts.iter().map(|row| {
        let sums = [row.count, row.count.saturating_mul(row.le_ns), 0];
        (middle(row.ts_ns, row.dur_ns), row.context, sums)
    });
    let forms = choose(weighed, windows, contexts, most_owners);
    let placed = call_counts.drain(..).map(|row| {
        let window = middle(row.ts_ns, row.dur_ns);
        let (Window { ts_ns, dur_ns }, (gt_ns, le_ns)) =
            (windows[window].clone(), bucket_around(row.le_ns));
        let context = forms[window][&row.context()].context;
        ((ts_ns, context, le_ns), CallCount { ts_ns, dur_ns, context, gt_ns, le_ns, ..row })
    });
    *call_counts = add_up(placed, |sum, more| sum.count += more.count);

    let weighed = wait_totals.iter().map(|row| {
        (middle(row.ts_ns, row.dur_ns), row.context, [row.short_ns, row.long_ns, row.runqueue_ns])
    });
    let forms = choose(weighed, windows, contexts, most_owners);
    let placed = wait_totals.drain(..).map(|row| {
        let window = middle(row.ts_ns, row.dur_ns);
        let Window { ts_ns, dur_ns } = windows[window];
        let context = forms[window][&row.context].context;
        ((ts_ns, context), WaitTotal { ts_ns, dur_ns, context, ..row })
    });
    *wait_totals = add_up(placed, |sum, more| {
        sum.short_count += more.short_count;
        sum.short_ns += more.short_ns;
        sum.long_count += more.long_count;
        sum.long_ns += more.long_ns;
        sum.runqueue_ns += more.runqueue_ns;
    });

    readings::regroup_pressure(piece, most_owners);
}

/// By window and context, from each row's window, context and sums. An owner weighs its shares of
/// all three, so one that is light and waits much keeps its name.
fn choose(
    rows: impl Iterator<Item = (usize, i64, [i64; 3])> + Clone,
    windows: &[Window],
    contexts: &mut Vec<Context>,
    most_owners: usize,
) -> Vec<FxHashMap<i64, Form>> {
    let mut wholes = vec![[1.0; 3]; windows.len()];
    for (window, _, sums) in rows.clone() {
        wholes[window].iter_mut().zip(sums).for_each(|(whole, sum)| *whole += sum as f64);
    }
    let mut weights = vec![FxHashMap::<i64, f64>::default(); windows.len()];
    for (window, context, sums) in rows {
        let shares = sums.iter().zip(wholes[window]).map(|(&sum, whole)| sum as f64 / whole);
        *weights[window].entry(context).or_default() += shares.sum::<f64>();
    }
    let forms = Forms::new(contexts, weights.iter().flat_map(FxHashMap::keys).copied());
    weights.iter().map(|weights| forms.choose(weights, most_owners)).collect()
}
