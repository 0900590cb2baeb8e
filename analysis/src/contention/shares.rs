//! Shares out each I/O's wait among the requests that were in its way.
//!
//! The requests that overlap a wait are those begun by its end, less those ended by its start. So
//! two running totals by party give its shares, however deep the queue: the work is the number of
//! I/Os times the number of parties. It is done only for the victims that need it.

use super::disk::{Disk, Request};
use super::request_kind::Op;
use super::reused::Reused;
use super::running_costs::{Entry, RunningCosts, Term};
use super::time_order::time_order;
use super::usual_times::UsualTimes;
use super::window::{IoWaits, SharedWait, Stage, Window};

/// Victims are taken a few at a time, so that their shares stay in the processor's cache.
const SHARES_AT_ONCE: usize = 48 << 10;

/// A wait adds little to a lower bound unless it is this share of its party's mean latency.
const WORTH_BOUNDING: f64 = 0.125;

/// By [`Stage`], each party's share of a victim's wait. The rest is nobody's.
pub type Shares<'a> = [&'a [f64]; 2];

/// What a party had a disk do.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub requests: f64,
    pub bytes: f64,
    pub cost_ns: f64,
}

impl Usage {
    pub fn add(&mut self, other: Self) {
        self.requests += other.requests;
        self.bytes += other.bytes;
        self.cost_ns += other.cost_ns;
    }
}

/// Says whose requests were in the way in a window.
pub trait Sharing {
    /// What each party had the disk do while the window's I/Os lasted, and the most in the driver.
    fn usage(&mut self, window: &Window) -> (Vec<Usage>, u32);

    /// For each of the window's waits, a sum that its shares reach without those of its kin. `of_kin`
    /// gives, from a cost for each party, one that each party's kin do not exceed together. It need
    /// not go on beyond what is enough.
    fn least_of_strangers(
        &mut self,
        window: &Window,
        _enough_ns: &[f64],
        _of_kin: &dyn Fn(&[f64]) -> Vec<f64>,
    ) -> Vec<f64> {
        vec![0.0; window.waits.len()]
    }

    /// As [`Self::share_out`], but the shares may be those of only the longest waits.
    fn share_out_some(
        &mut self,
        window: &Window,
        are_wanted: &[bool],
        visit: &mut dyn FnMut(&IoWaits, Option<Shares>),
    ) {
        self.share_out(window, are_wanted, visit);
    }

    /// Visits each party's waits in order, with their shares if those are wanted.
    fn share_out(
        &mut self,
        window: &Window,
        are_wanted: &[bool],
        visit: &mut dyn FnMut(&IoWaits, Option<Shares>),
    );
}

/// What makes the shares of the victims that are taken together.
#[derive(Default)]
struct Batch {
    rows: usize,
    begun: Vec<Term>,
    ended: Vec<Term>,
    /// A position among the shares, and what to add to it.
    outright: Vec<(usize, f64)>,
}

pub struct Sharer<'a> {
    disk: &'a Disk,
    begun: RunningCosts,
    ended: RunningCosts,
    /// In the order of `begun`.
    ends_ns: Reused<i64>,
    /// Where the last search of `begun` and `ended` stopped, near a dispatch.
    near: [usize; 2],
    near_completion: usize,
    /// The start and end of a recent request, which on a busy disk overlaps the next waits too.
    met: (i64, i64),
    rows_ns: Vec<f64>,
}

impl<'a> Sharer<'a> {
    pub(super) fn new(disk: &'a Disk, usual: &UsualTimes) -> Self {
        let (requests, parties) = (&disk.requests, disk.parties.all.len());
        let (mut like, mut cost_ns) = (None, 0);
        let begun = requests.iter().map(|&Request { party, bytes, depth, kind, .. }| {
            // Most are like the one before.
            if like != Some((kind, bytes)) {
                (like, cost_ns) = (Some((kind, bytes)), usual.cost_ns(kind, bytes));
            }
            Entry { party, bytes, depth, is_flush: kind.op == Op::Flush, cost_ns }
        });
        let starts_ns = requests.iter().map(|request| request.start_ns).collect();
        let begun = RunningCosts::new(starts_ns, begun.collect(), parties);
        // A request that took no time still ends after it began.
        let ends_ns = Reused::from_iter(requests.iter().map(|it| it.end_ns.max(it.start_ns + 1)));
        let order = time_order(&ends_ns, |&ns| ns);
        let ended = RunningCosts::new(
            order.iter().map(|&at| ends_ns[at as usize]).collect(),
            order.iter().map(|&at| begun.entries[at as usize]).collect(),
            parties,
        );
        Self {
            disk,
            begun,
            ended,
            ends_ns,
            near: [0; 2],
            near_completion: 0,
            met: (0, i64::MIN),
            rows_ns: Vec::new(),
        }
    }

    /// Whether any request overlaps a period that ends at a dispatch.
    #[inline(always)]
    pub(super) fn is_busy(&mut self, since_ns: i64, until_ns: i64) -> bool {
        let is_met = self.met.0 < until_ns && self.met.1 > since_ns;
        since_ns < until_ns && (is_met || self.search_busy(since_ns, until_ns))
    }

    fn search_busy(&mut self, since_ns: i64, until_ns: i64) -> bool {
        let ([begun, _], cost_ns) = self.overlap(since_ns, until_ns, Stage::Queue);
        if let Some(last) = (begun as usize).checked_sub(1) {
            self.met = (self.begun.times_ns[last], self.ends_ns[last]);
        }
        cost_ns > 0
    }

    /// The positions in `begun` and `ended` that give the period's requests, and the cost of those.
    fn overlap(&mut self, since_ns: i64, until_ns: i64, stage: Stage) -> ([u32; 2], i64) {
        let near = match stage {
            Stage::Queue => &mut self.near[0],
            Stage::Device => &mut self.near_completion,
        };
        let begun = self.begun.count_before(until_ns, near);
        let ended = self.ended.count_before(since_ns + 1, &mut self.near[1]);
        let cost_ns = self.begun.before_ns[begun].wrapping_sub(self.ended.before_ns[ended]);
        ([begun as u32, ended as u32], cost_ns)
    }

    fn add_terms(&mut self, wait: &SharedWait, victim: usize, row: usize, batch: &mut Batch) {
        // A request is not in its own way.
        let own = match wait.stage {
            Stage::Queue => [None; 2],
            Stage::Device if wait.is_for_flushes => self.own_flushes(wait),
            Stage::Device => [self.own_request(victim, wait.since_ns), None],
        };
        let ([begun, ended], cost_ns) = self.overlap(wait.since_ns, wait.until_ns, wait.stage);
        let own_ns: i64 = own.iter().flatten().map(|own| own.cost_ns).sum();
        if cost_ns > own_ns {
            let factor = wait.wait_ns / (cost_ns - own_ns) as f64;
            batch.begun.push(Term { position: begun, row: row as u32, factor });
            batch.ended.push(Term { position: ended, row: row as u32, factor: -factor });
            let first = row * self.disk.parties.all.len();
            let own_cost = |own: Entry| (first + own.party as usize, -factor * own.cost_ns as f64);
            batch.outright.extend(own.into_iter().flatten().map(own_cost));
        }
    }

    /// The first two flushes that ended during the wait, as data may have one on either side.
    fn own_flushes(&mut self, wait: &SharedWait) -> [Option<Entry>; 2] {
        let first = self.ended.count_before(wait.since_ns + 1, &mut self.near[1]);
        let entries = self.ended.entries[first..].iter().zip(&self.ended.times_ns[first..]);
        let then =
            entries.take_while(|&(_, &ts_ns)| ts_ns <= wait.until_ns).map(|(&entry, _)| entry);
        let mut flushes = then.filter(|entry| entry.is_flush);
        [flushes.next(), flushes.next()]
    }

    fn own_request(&mut self, victim: usize, dispatch_ns: i64) -> Option<Entry> {
        let first = self.begun.count_before(dispatch_ns, &mut self.near[0]);
        let entries = self.begun.entries[first..].iter().zip(&self.begun.times_ns[first..]);
        let mut begun_then = entries.take_while(|&(_, &ts_ns)| ts_ns == dispatch_ns);
        let own = begun_then.clone().find(|(entry, _)| entry.party as usize == victim);
        own.or_else(|| begun_then.next()).map(|(&entry, _)| entry)
    }

    fn apply(&mut self, batch: Batch) {
        self.rows_ns.clear();
        self.rows_ns.resize(batch.rows * self.disk.parties.all.len(), 0.0);
        batch.outright.iter().for_each(|&(position, ns)| self.rows_ns[position] += ns);
        self.begun.apply(&batch.begun, &mut self.rows_ns);
        self.ended.apply(&batch.ended, &mut self.rows_ns);
    }

    fn share<'w>(
        &mut self,
        window: &Window,
        shared_waits: impl Iterator<Item = &'w SharedWait>,
        are_wanted: &[bool],
        visit: &mut dyn FnMut(&IoWaits, Option<Shares>),
    ) {
        let (parties, mut batches) = (self.disk.parties.all.len(), Vec::<Batch>::new());
        // A batch, and the first of a victim's two rows in it.
        let mut next_place = || {
            if batches.last().is_none_or(|batch| batch.rows * parties >= SHARES_AT_ONCE) {
                batches.push(Batch::default());
            }
            let last = batches.len() - 1;
            batches[last].rows += 2;
            (last, batches[last].rows - 2)
        };
        let places: Vec<_> = are_wanted.iter().map(|wanted| wanted.then(&mut next_place)).collect();
        for wait in shared_waits {
            if let Some((batch, row)) = places[wait.position] {
                let victim = window.waits[wait.position].victim;
                self.add_terms(wait, victim, row + wait.stage as usize, &mut batches[batch]);
            }
        }
        for (waits, &place) in window.waits.iter().zip(&places) {
            let Some((batch, row)) = place else { continue };
            for (stage, ns) in waits.to_burst_ns.into_iter().enumerate() {
                let of_writer = |&(party, share)| ((row + stage) * parties + party, share * ns);
                batches[batch].outright.extend(waits.writers.iter().map(of_writer));
            }
        }
        for (waits, place) in window.waits.iter().zip(places) {
            if let Some((batch, 0)) = place {
                self.apply(std::mem::take(&mut batches[batch]));
            }
            let row_ns = |row: usize| &self.rows_ns[row * parties..][..parties];
            visit(waits, place.map(|(_, row)| [row, row + 1].map(row_ns)));
        }
    }
}

impl Sharing for Sharer<'_> {
    fn usage(&mut self, window: &Window) -> (Vec<Usage>, u32) {
        let (mut usage, mut most_in_driver) =
            (vec![Usage::default(); self.disk.parties.all.len()], 0);
        let until_ns = window.waits.iter().map(|waits| waits.until_ns).max();
        let period = [window.start_ns, until_ns.unwrap_or(window.start_ns) + 1];
        for (costs, near) in [&self.begun, &self.ended].into_iter().zip(&mut self.near) {
            let [first, last] = period.map(|ns| costs.count_before(ns, near));
            for entry in &costs.entries[first..last] {
                let (bytes, cost_ns) = (entry.bytes.into(), entry.cost_ns as f64);
                usage[entry.party as usize].add(Usage { requests: 1.0, bytes, cost_ns });
                most_in_driver = most_in_driver.max(entry.depth);
            }
        }
        (usage, most_in_driver)
    }

    fn least_of_strangers(
        &mut self,
        window: &Window,
        enough_ns: &[f64],
        of_kin: &dyn Fn(&[f64]) -> Vec<f64>,
    ) -> Vec<f64> {
        // An I/O's own flushes, or a request that stands in for its own, may be a stranger's.
        let all = window.waits_beyond(WORTH_BOUNDING).filter(|wait| !wait.is_for_flushes);
        let all = Vec::from_iter(all);
        let since_ns = all.iter().map(|wait| wait.since_ns).min().unwrap_or(window.start_ns);
        let until_ns = all.iter().map(|wait| wait.until_ns).max().unwrap_or(window.start_ns);
        let ([begun, ended], _) = self.overlap(since_ns, until_ns, Stage::Device);
        let term = |position, factor| vec![Term { position, row: 0, factor }];
        let (begun, ended) = (term(begun, 1.0), term(ended, -1.0));
        self.apply(Batch { rows: 1, begun, ended, outright: Vec::new() });
        let (kin_ns, mut least_ns) = (of_kin(&self.rows_ns), vec![0.0; window.waits.len()]);
        for wait in all {
            if least_ns[wait.position] >= enough_ns[wait.position] {
                continue;
            }
            let victim = window.waits[wait.position].victim;
            let own =
                (wait.stage == Stage::Device).then(|| self.own_request(victim, wait.since_ns));
            let own_ns = own.flatten().map_or(0, |own| own.cost_ns);
            let cost_ns = self.overlap(wait.since_ns, wait.until_ns, wait.stage).1 - own_ns;
            let strangers_ns = (cost_ns as f64 - kin_ns[victim]).max(0.0);
            least_ns[wait.position] += wait.wait_ns * strangers_ns / cost_ns.max(1) as f64;
        }
        least_ns
    }

    fn share_out_some(
        &mut self,
        window: &Window,
        are_wanted: &[bool],
        visit: &mut dyn FnMut(&IoWaits, Option<Shares>),
    ) {
        self.share(window, window.waits_beyond(1.0), are_wanted, visit);
    }

    fn share_out(
        &mut self,
        window: &Window,
        are_wanted: &[bool],
        visit: &mut dyn FnMut(&IoWaits, Option<Shares>),
    ) {
        self.share(window, window.shared_waits.iter(), are_wanted, visit);
    }
}
