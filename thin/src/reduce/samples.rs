//! Keeps the longest of each sort of call, sleep and I/O in a window, to stand for the others.

use iorec_schema::thinned::Window;
use rustc_hash::FxHashMap;

use super::chains;
use super::labels::Label;
use crate::kept::{Kept, Timed};
use crate::piece::{Piece, each_kept, window_at};

/// Time is out of the ordinary beyond this many times what that sort has on average.
const ORDINARY_FACTOR: f64 = 2.0;
/// Added to the merit, which is in seconds, of a failure and of the longest row of a window.
const MERIT_OF_FAILURE: f64 = 60.0;
const MERIT_OF_LONGEST: f64 = 0.5;

/// The rows of one sort and about one length that ended in one window.
struct Stratum {
    longest: usize,
    window: usize,
    /// The same in every window.
    sort: usize,
    total_ns: f64,
    merit: f64,
}

/// One table's.
pub struct Strata {
    all: Vec<Stratum>,
    of_row: Vec<usize>,
    pub is_kept: Vec<bool>,
}

impl Piece {
    /// Keeps at most so many rows for their own sake. `labels` has one for each context.
    pub fn keep_samples(&mut self, labels: &[Label], most: usize) {
        let mut tables =
            each_kept!(let ref rows = self; => Strata::of(rows, labels, &self.windows));
        let mut ranked = Vec::new();
        for (table, strata) in tables.iter().enumerate() {
            ranked.extend(strata.all.iter().map(|one| (one.merit, table, one.longest)));
        }
        ranked.sort_by(|one, other| other.0.total_cmp(&one.0));
        for &(_, table, row) in ranked.iter().take(most) {
            tables[table].is_kept[row] = true;
        }
        let [_, calls, throttles, _, commits, waits, _] =
            tables.each_mut().map(|it| &mut it.is_kept);
        chains::complete(self, labels, chains::Marks { calls, throttles, commits, waits });
        let mut tables = tables.into_iter();
        each_kept!(let ref mut rows = self; => if let Some(strata) = tables.next() {
            strata.collapse(rows);
        });
    }
}

impl Strata {
    fn of<R: Timed>(rows: &[Kept<R>], labels: &[Label], windows: &[Window]) -> Self {
        let (mut sorts, mut numbers) = (FxHashMap::default(), FxHashMap::default());
        let (mut all, mut of_row) = (Vec::<Stratum>::new(), Vec::with_capacity(rows.len()));
        for (position, Kept { row, sample }) in rows.iter().enumerate() {
            let sort_of = |context: i64| labels[context as usize].sort;
            let length = row.length_ns().max(1).ilog2();
            let key = (sort_of(row.context()), row.other().map(sort_of), row.traits(), length);
            let next = sorts.len();
            let sort = *sorts.entry((key, row.is_open())).or_insert(next);
            let window = window_at(windows, row.end_ns());
            let number = *numbers.entry((sort, window)).or_insert_with(|| {
                all.push(Stratum { longest: position, window, sort, total_ns: 0.0, merit: 0.0 });
                all.len() - 1
            });
            let stratum = &mut all[number];
            stratum.total_ns +=
                row.assumed_ns().map_or(sample.total_ns, |ns| ns * sample.count) as f64;
            if row.length_ns() > rows[stratum.longest].row.length_ns() {
                stratum.longest = position;
            }
            of_row.push(number);
        }

        let (mut by_sort_ns, mut longest_ns) = (vec![0.0; sorts.len()], vec![0; windows.len()]);
        for one in &all {
            by_sort_ns[one.sort] += one.total_ns;
            longest_ns[one.window] = rows[one.longest].row.length_ns().max(longest_ns[one.window]);
        }
        let whole_ns = windows.iter().map(|window| window.dur_ns as f64).sum::<f64>().max(1.0);
        for one in &mut all {
            let (row, window_ns) = (&rows[one.longest].row, windows[one.window].dur_ns as f64);
            let ordinary_ns = ORDINARY_FACTOR * by_sort_ns[one.sort] * window_ns / whole_ns;
            let length_ns = row.assumed_ns().unwrap_or(row.length_ns());
            let seconds = ((one.total_ns - ordinary_ns).max(0.0) + length_ns as f64) / 1e9;
            one.merit = seconds
                + one.total_ns / window_ns.max(1e9)
                + if row.has_failed() { MERIT_OF_FAILURE } else { 0.0 }
                + if row.length_ns() == longest_ns[one.window] { MERIT_OF_LONGEST } else { 0.0 };
        }
        Self { all, of_row, is_kept: vec![false; rows.len()] }
    }

    /// Each row that goes adds to the longest that stays of its stratum, if any does.
    fn collapse<R: Timed>(self, rows: &mut Vec<Kept<R>>) {
        let mut heirs = vec![None::<usize>; self.all.len()];
        for position in (0..rows.len()).filter(|&position| self.is_kept[position]) {
            let heir = &mut heirs[self.of_row[position]];
            let length_ns = |position: usize| rows[position].row.length_ns();
            if heir.is_none_or(|heir| length_ns(heir) < length_ns(position)) {
                *heir = Some(position);
            }
        }
        for position in (0..rows.len()).filter(|&position| !self.is_kept[position]) {
            if let Some(heir) = heirs[self.of_row[position]] {
                let (sample, span) = (rows[position].sample, rows[position].span());
                rows[heir].stand_for(sample, span);
            }
        }
        let mut is_kept = self.is_kept.into_iter();
        rows.retain(|_| is_kept.next() == Some(true));
    }
}
