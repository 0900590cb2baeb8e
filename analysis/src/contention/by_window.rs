//! A value for each window of time, for many moments in a row that mostly share one.

use std::collections::BTreeMap;
use std::ops::Range;

pub struct ByWindow<T> {
    window_ns: i64,
    values: Vec<T>,
    positions: BTreeMap<i64, usize>,
    /// The last that was asked for.
    recent: (Range<i64>, usize),
}

impl<T> ByWindow<T> {
    pub fn new(window_ns: i64) -> Self {
        Self { window_ns, values: Vec::new(), positions: BTreeMap::new(), recent: (0..0, 0) }
    }

    /// `first` makes the value of a new window from its number.
    #[inline(always)]
    pub fn at(&mut self, ns: i64, first: impl FnOnce(i64) -> T) -> &mut T {
        if !self.recent.0.contains(&ns) {
            self.move_to(ns, first);
        }
        &mut self.values[self.recent.1]
    }

    #[cold]
    fn move_to(&mut self, ns: i64, first: impl FnOnce(i64) -> T) {
        let (window, into_ns) = (ns.div_euclid(self.window_ns), ns.rem_euclid(self.window_ns));
        let position = *self.positions.entry(window).or_insert_with(|| {
            self.values.push(first(window));
            self.values.len() - 1
        });
        let span = ns.saturating_sub(into_ns)..ns.saturating_add(self.window_ns - into_ns);
        self.recent = (span, position);
    }

    pub fn into_map(self) -> BTreeMap<i64, T> {
        let mut windows = Vec::from_iter(self.positions);
        windows.sort_by_key(|&(_, position)| position);
        windows.into_iter().map(|(window, _)| window).zip(self.values).collect()
    }
}
