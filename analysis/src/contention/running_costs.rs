//! Requests in order of their start or end, with the running cost of each party's.

use super::reused::Reused;
use super::time_order::time_order;

#[derive(Clone, Copy)]
pub struct Entry {
    pub party: u32,
    pub bytes: u32,
    pub depth: u32,
    pub is_flush: bool,
    pub cost_ns: i64,
}

/// Adds a multiple of the running costs at a position to a row of shares.
pub struct Term {
    pub position: u32,
    pub row: u32,
    pub factor: f64,
}

pub struct RunningCosts {
    pub times_ns: Reused<i64>,
    pub entries: Reused<Entry>,
    /// The cost of all before each position.
    pub before_ns: Reused<i64>,
    position: usize,
    by_party_ns: Vec<f64>,
}

impl RunningCosts {
    /// The times must be in order, with an entry for each.
    pub fn new(times_ns: Reused<i64>, entries: Reused<Entry>, parties: usize) -> Self {
        let mut total_ns = 0i64;
        let totals_ns = entries.iter().map(|entry| {
            total_ns = total_ns.wrapping_add(entry.cost_ns);
            total_ns
        });
        let before_ns = [0].into_iter().chain(totals_ns).collect();
        Self { times_ns, entries, before_ns, position: 0, by_party_ns: vec![0.0; parties] }
    }

    /// Searches outwards from the last answer, which is nearly always close.
    #[inline(always)]
    pub fn count_before(&self, ts_ns: i64, near: &mut usize) -> usize {
        // Most are the same or just after it, and are then found with no branch to mispredict.
        if let Some([before, next @ .., after]) =
            self.times_ns.get(near.wrapping_sub(1)..).and_then(<[i64]>::first_chunk::<5>)
            && *before < ts_ns
            && *after >= ts_ns
        {
            *near += next.iter().filter(|&&ns| ns < ts_ns).count();
            return *near;
        }
        self.search(ts_ns, near)
    }

    fn search(&self, ts_ns: i64, near: &mut usize) -> usize {
        let (times, mut reach) = (self.times_ns.as_slice(), 32);
        loop {
            let (low, high) = (near.saturating_sub(reach), (*near + reach).min(times.len()));
            if (low == 0 || times[low - 1] < ts_ns) && times.get(high).is_none_or(|&ns| ns >= ts_ns)
            {
                *near = low + times[low..high].partition_point(|&ns| ns < ts_ns);
                return *near;
            }
            reach *= 8;
        }
    }

    /// Each of the rows has a share for each party.
    pub fn apply(&mut self, terms: &[Term], rows_ns: &mut [f64]) {
        let costs_ns = self.by_party_ns.as_mut_slice();
        for &at in time_order(terms, |term| term.position.into()).iter() {
            let Term { position, row, factor } = terms[at as usize];
            let position = position as usize;
            let (passed, sign) = match position >= self.position {
                true => (self.position..position, 1),
                false => (position..self.position, -1),
            };
            for entry in &self.entries[passed] {
                costs_ns[entry.party as usize] += (sign * entry.cost_ns) as f64;
            }
            self.position = position;
            add_multiple(&mut rows_ns[row as usize * costs_ns.len()..], factor, costs_ns);
        }
    }
}

fn add_multiple(sums: &mut [f64], factor: f64, terms: &[f64]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
}
