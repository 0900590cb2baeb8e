//! Thins what was read from the host, and the counts of what was lost.

use std::cmp::Reverse;

use iorec_schema::readings::{Pressure, state};
use rustc_hash::FxHashSet;

use super::sums::add_up;
use crate::piece::{Piece, window_at};

/// What a line of the log or a device's state takes in the file.
const TEXT_BYTES: u64 = 24;

impl Piece {
    /// Moves the start of each reading into the window that holds its middle, which is its window from
    /// then on. The middle itself would not stay, as a reading can be longer than its window.
    pub(crate) fn place_pressure(&mut self) {
        for row in &mut self.pressure {
            let middle = window_at(&self.windows, row.ts_ns + row.dur_ns / 2);
            if let Some(window) = self.windows.get(middle) {
                row.ts_ns = row.ts_ns.min(window.end_ns() - 1).max(window.ts_ns);
            }
        }
    }
}

/// A row for each cgroup in each window, for those that were pressed most or hold most.
pub fn regroup_pressure(piece: &mut Piece, most_cgroups: usize) {
    let Piece { windows, pressure, .. } = piece;
    let window = |row: &Pressure| window_at(windows, row.ts_ns);
    pressure.sort_by_key(|row| row.ts_ns);
    let keyed =
        pressure.drain(..).map(|row| ((window(&row), row.cgroup.clone()), (window(&row), row)));
    let mut rows = add_up(keyed, |sum, later| add(&mut sum.1, &later.1));
    for of_window in rows.chunk_by_mut(|one, other| one.0 == other.0) {
        let weight = |row: &Pressure| {
            let stalls = [row.io_some_ns, row.memory_some_ns, row.cpu_throttled_ns];
            // A byte that it holds counts as a nanosecond that it waited.
            stalls.into_iter().chain([row.anon_bytes]).flatten().sum::<i64>()
        };
        of_window.sort_by_key(|(_, row)| (row.cgroup.is_some(), Reverse(weight(row))));
        let kept = of_window.len().min(most_cgroups);
        of_window[..kept].sort_by(|one, other| one.1.cgroup.cmp(&other.1.cgroup));
        pressure.extend(of_window[..kept].iter_mut().map(|(_, row)| std::mem::take(row)));
    }
}

/// Sizes and limits are the later row's, but what a process held at its most is not lost.
fn add(sum: &mut Pressure, later: &Pressure) {
    let earlier = std::mem::replace(sum, later.clone());
    (sum.ts_ns, sum.dur_ns) = (earlier.ts_ns, earlier.dur_ns + later.dur_ns);
    sum.pids = later.pids.clone().or(earlier.pids);
    sum.anon_bytes = sum.anon_bytes.max(earlier.anon_bytes);
    for (sum, more) in [
        (&mut sum.io_some_ns, earlier.io_some_ns),
        (&mut sum.io_full_ns, earlier.io_full_ns),
        (&mut sum.memory_some_ns, earlier.memory_some_ns),
        (&mut sum.memory_full_ns, earlier.memory_full_ns),
        (&mut sum.cpu_some_ns, earlier.cpu_some_ns),
        (&mut sum.limit_hits, earlier.limit_hits),
        (&mut sum.reclaimed_bytes, earlier.reclaimed_bytes),
        (&mut sum.refaulted_bytes, earlier.refaulted_bytes),
        (&mut sum.swapped_in_bytes, earlier.swapped_in_bytes),
        (&mut sum.swapped_out_bytes, earlier.swapped_out_bytes),
        (&mut sum.oom_kills, earlier.oom_kills),
        (&mut sum.cpu_used_ns, earlier.cpu_used_ns),
        (&mut sum.cpu_throttled_ns, earlier.cpu_throttled_ns),
    ] {
        *sum = sum.iter().copied().chain(more).reduce(i64::saturating_add);
    }
}

/// The log and the states stay whole if each fits in so many bytes.
pub fn shorten(piece: &mut Piece, bytes: u64) {
    let Piece { windows, log, states, losses, .. } = piece;
    let most = (bytes / TEXT_BYTES).max(1) as usize;
    if log.len() > most {
        // A flood is mostly one line, with other numbers.
        let mut seen = FxHashSet::default();
        log.retain(|line| {
            let words = line.message.replace(|letter: char| letter.is_ascii_digit(), "");
            seen.insert((window_at(windows, line.ts_ns), line.device.clone(), words))
        });
        *log = log.iter().step_by(log.len().div_ceil(most)).cloned().collect();
    }
    if states.len() > most {
        states.sort_by_key(|row| {
            let is_routine = row.name.ends_with("_pct") || row.name == state::MOUNT;
            (row.open_ns.is_none(), is_routine, Reverse(row.end_ns() - row.ts_ns))
        });
        states.truncate(most.max(states.partition_point(|row| row.open_ns.is_some())));
        states.sort_by_key(|row| row.ts_ns);
    }
    let keyed = losses.drain(..).map(|loss| {
        ((window_at(windows, loss.start_ts_ns), loss.source.clone(), loss.kind.clone()), loss)
    });
    *losses = add_up(keyed, |sum, more| {
        sum.start_ts_ns = sum.start_ts_ns.min(more.start_ts_ns);
        sum.end_ts_ns = sum.end_ts_ns.max(more.end_ts_ns);
        sum.events += more.events;
    });
}
