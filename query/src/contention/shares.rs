//! Shares out each I/O's wait among the requests that were in its way.
//!
//! The requests that overlap a wait are those begun by its end, less those ended by its start. So
//! two running totals by party give its shares, however deep the queue: the work is the number of
//! I/Os times the number of parties. It is done only for the bills that ask for it.

use super::bills::{Bill, Stage, Usage, Window};
use super::ledger::{Charge, Entry, Ledger};
use super::norms::DeviceNorms;
use super::traffic::Disk;

/// Bills are settled a few at a time, so that their shares stay in the processor's cache.
const SHARES_AT_ONCE: usize = 48 << 10;

/// By [`Stage`], each party's share of a bill's wait. The rest is nobody's.
pub type Shares<'a> = [&'a [f64]; 2];

/// A wait that is to be shared among the requests of a period.
pub(super) struct Claim {
    pub bill: usize,
    pub stage: Stage,
    pub wait_ns: f64,
    pub since_ns: i64,
    pub until_ns: i64,
}

/// What makes the shares of the bills that are settled together.
#[derive(Default)]
struct Batch {
    rows: usize,
    begun: Vec<Charge>,
    ended: Vec<Charge>,
    /// A position among the shares, and what to take from it.
    refunds: Vec<(usize, f64)>,
}

pub struct Sharer<'a> {
    disk: &'a Disk,
    begun: Ledger,
    ended: Ledger,
    /// Where the last search of each ledger ended, near a dispatch.
    near: [usize; 2],
    near_completion: usize,
    rows_ns: Vec<f64>,
}

impl<'a> Sharer<'a> {
    pub(super) fn new(disk: &'a Disk, norms: &DeviceNorms) -> Self {
        let entries = disk.services.iter().enumerate().map(|(position, service)| {
            let cost_ns = norms.cost_ns(service.kind, service.bytes);
            let entry = Entry { party: service.party, service: position as u32, cost_ns };
            // A request that took no time still ends after it began.
            ((service.start_ns, entry), (service.end_ns.max(service.start_ns + 1), entry))
        });
        let (begun, ended) = entries.unzip();
        let [begun, ended] = [begun, ended].map(|all| Ledger::new(all, disk.parties.all.len()));
        Self { disk, begun, ended, near: [0; 2], near_completion: 0, rows_ns: Vec::new() }
    }

    /// What each party had the disk do while the window's I/Os lasted, and the most in the driver.
    pub fn usage(&mut self, window: &Window) -> (Vec<Usage>, u32) {
        let (mut usage, mut most_in_driver) =
            (vec![Usage::default(); self.disk.parties.all.len()], 0);
        let until_ns = window.bills.iter().map(|bill| bill.until_ns).max();
        let period = [window.start_ns, until_ns.unwrap_or(window.start_ns) + 1];
        for (ledger, near) in [&self.begun, &self.ended].into_iter().zip(&mut self.near) {
            let [first, last] = period.map(|ns| ledger.count_before(ns, near));
            for entry in &ledger.entries[first..last] {
                let service = &self.disk.services[entry.service as usize];
                let (bytes, cost_ns) = (service.bytes.into(), entry.cost_ns as f64);
                usage[entry.party as usize].add(Usage { requests: 1.0, bytes, cost_ns });
                most_in_driver = most_in_driver.max(service.depth);
            }
        }
        (usage, most_in_driver)
    }

    /// Visits each bill in order, with its shares if they are wanted.
    pub fn settle(
        &mut self,
        window: &Window,
        are_wanted: &[bool],
        mut visit: impl FnMut(&Bill, Option<Shares>),
    ) {
        let (parties, mut batches) = (self.disk.parties.all.len(), Vec::<Batch>::new());
        // A batch, and the first of a bill's two rows in it.
        let mut next_place = || {
            if batches.last().is_none_or(|batch| batch.rows * parties >= SHARES_AT_ONCE) {
                batches.push(Batch::default());
            }
            let last = batches.len() - 1;
            batches[last].rows += 2;
            (last, batches[last].rows - 2)
        };
        let places: Vec<_> = are_wanted.iter().map(|wanted| wanted.then(&mut next_place)).collect();
        for claim in &window.claims {
            if let Some((batch, row)) = places[claim.bill] {
                let victim = window.bills[claim.bill].victim;
                self.charge(claim, victim, row + claim.stage as usize, &mut batches[batch]);
            }
        }
        for (bill, place) in window.bills.iter().zip(places) {
            if let Some((batch, 0)) = place {
                self.apply(std::mem::take(&mut batches[batch]));
            }
            let row_ns = |row: usize| &self.rows_ns[row * parties..][..parties];
            visit(bill, place.map(|(_, row)| [row, row + 1].map(row_ns)));
        }
    }

    /// Whether any request overlaps a period that ends at a dispatch.
    pub(super) fn is_busy(&mut self, since_ns: i64, until_ns: i64) -> bool {
        since_ns < until_ns && self.overlap(since_ns, until_ns, Stage::Queue).1 > 0
    }

    /// The positions in both ledgers that give the period's requests, and the cost of those.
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

    fn charge(&mut self, claim: &Claim, victim: usize, row: usize, batch: &mut Batch) {
        // A request is not in its own way.
        let own = match claim.stage {
            Stage::Queue => None,
            Stage::Device => self.own_request(victim, claim.since_ns),
        };
        let ([begun, ended], cost_ns) = self.overlap(claim.since_ns, claim.until_ns, claim.stage);
        let own_ns = own.map_or(0, |own| own.cost_ns);
        if cost_ns > own_ns {
            let factor = claim.wait_ns / (cost_ns - own_ns) as f64;
            batch.begun.push(Charge { position: begun, row: row as u32, factor });
            batch.ended.push(Charge { position: ended, row: row as u32, factor: -factor });
            let first = row * self.disk.parties.all.len();
            let refund = |own: Entry| (first + own.party as usize, factor * own_ns as f64);
            batch.refunds.extend(own.map(refund));
        }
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
        batch.refunds.iter().for_each(|&(position, ns)| self.rows_ns[position] -= ns);
        self.begun.apply(batch.begun, &mut self.rows_ns);
        self.ended.apply(batch.ended, &mut self.rows_ns);
    }
}
