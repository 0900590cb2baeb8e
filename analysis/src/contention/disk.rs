//! One disk's I/Os and requests in a segment, compact enough to sort. Times are on the wall clock.

use iorec_schema::rows::Device;
use iorec_schema::thinned::IoTotal;
use rustc_hash::FxHashMap;

use super::interval_union::IntervalUnion;
use super::party::{Parties, Party};
use super::request_kind::RequestKind;
use super::reused::Reused;
use super::thresholds::WORKING_BYTES_PER_S;
use super::time_order::in_time_order;
use crate::model::recording::DiskName;
use crate::time::Period;

/// A request in the driver or, on a volume, the part of an I/O's time that it spent in no clone.
#[derive(Clone, Copy, Default)]
pub struct Request {
    pub start_ns: i64,
    /// For one in flight, the end of the recording.
    pub end_ns: i64,
    pub sector: i64,
    pub bytes: u32,
    pub party: u32,
    pub depth: u32,
    pub kind: RequestKind,
    /// False if it failed, or began before the recording. It still stood in others' way.
    pub is_measured: bool,
}

impl Request {
    /// Whether it was at work all the while, however long it took.
    pub fn moved_much(&self) -> bool {
        f64::from(self.bytes) * 1e9 >= WORKING_BYTES_PER_S * (self.end_ns - self.start_ns) as f64
    }
}

/// An I/O from its Q or, if that was not seen, from its dispatch.
#[derive(Clone, Copy, Default)]
pub struct Io {
    pub id: i64,
    pub queue_ns: i64,
    /// Its end, if it was never dispatched.
    pub dispatch_ns: i64,
    pub end_ns: i64,
    /// How long it waited for a free request.
    pub request_wait_ns: i64,
    pub flush_ns: i64,
    /// Of its time in the driver, what was for its data.
    pub data_ns: i64,
    /// The part of its life for which its thread waited for no earlier I/O on this disk.
    pub blocked_ns: i64,
    pub sector: i64,
    pub bytes: u32,
    pub context: u32,
    /// Whoever waits for it.
    pub party: u32,
    pub thread: u32,
    /// That of the request that carried it.
    pub kind: Option<RequestKind>,
    pub error: u16,
    /// The driver held it for as long as a timeout, and then handed it back.
    pub was_given_up: bool,
}

impl Io {
    pub fn latency_ns(&self) -> i64 {
        self.end_ns - self.queue_ns
    }
}

/// In the thinned past, the I/Os and requests of one context that ended in one window.
#[derive(Clone)]
pub struct Sum {
    pub window: Period,
    /// Its `blocked_ns` is 0 if nobody waits for them.
    pub total: IoTotal,
    /// Whoever sent them, and whoever waits for them.
    pub party: u32,
    pub waiter: u32,
    /// That of a request of their mean size.
    pub kind: RequestKind,
}

/// What one I/O, or all those of a [`Sum`], moved.
#[derive(Clone, Copy)]
pub struct Amount {
    pub since_ns: i64,
    pub until_ns: i64,
    pub context: u32,
    pub party: u32,
    pub bytes: i64,
    /// The sum of their latencies.
    pub total_ns: i64,
}

/// What any of a disk's `ios` shows. It spares most causes a look at each.
#[derive(Default)]
pub struct Extremes {
    /// Of the latencies, and of the times in the driver.
    pub longest_ns: i64,
    pub has_errors: bool,
    pub has_misaligned: bool,
}

pub struct Disk {
    pub name: DiskName,
    pub device: Device,
    pub parties: Parties,
    /// Both are in order of their start.
    pub requests: Reused<Request>,
    pub ios: Reused<Io>,
    /// For each I/O that had a request long before its dispatch, those two times.
    pub ready: Reused<(i64, i64)>,
    /// In order of time. Where there are any, `ios` has only the slowest and those that failed.
    pub sums: Vec<Sum>,
    pub extremes: Extremes,
}

impl Disk {
    pub(super) fn new(name: DiskName, device: Device) -> Self {
        Self {
            name,
            device,
            parties: Parties::default(),
            requests: Reused::EMPTY,
            ios: Reused::EMPTY,
            ready: Reused::spare(),
            sums: Vec::new(),
            extremes: Extremes::default(),
        }
    }

    pub fn is_idle(&self) -> bool {
        self.ios.is_empty() && self.sums.is_empty()
    }

    /// All of its I/O, as exactly as that is known, in order of time.
    pub fn amounts(&self) -> impl Iterator<Item = Amount> {
        let ios = if self.sums.is_empty() { &self.ios[..] } else { &[] };
        let ios = ios.iter().map(|io| Amount {
            since_ns: io.queue_ns,
            until_ns: io.end_ns,
            context: io.context,
            party: io.party,
            bytes: io.bytes.into(),
            total_ns: io.latency_ns(),
        });
        ios.chain(self.sums.iter().filter(|sum| sum.total.count > 0).map(|sum| Amount {
            since_ns: sum.window.start_ns,
            until_ns: sum.window.end_ns,
            context: sum.total.context as u32,
            party: sum.waiter,
            bytes: sum.total.bytes,
            total_ns: sum.total.total_ns,
        }))
    }

    /// That of one of its I/Os, which names the disk in `blame`.
    pub fn any_context(&self) -> Option<u32> {
        self.ios.first().map(|io| io.context)
    }

    /// The party that waits for the I/O.
    pub fn party_of(&self, io: &Io) -> &Party {
        &self.parties.all[io.party as usize]
    }

    /// The I/Os must be in order already.
    pub(super) fn put_in_order(&mut self) {
        self.requests = in_time_order(&self.requests, |request| request.start_ns);
        self.finish();
    }

    /// The same if the requests are too.
    pub(super) fn finish(&mut self) {
        let mut threads = FxHashMap::<u32, IntervalUnion>::default();
        let Extremes { longest_ns, has_errors, has_misaligned } = &mut self.extremes;
        for io in self.ios.iter_mut() {
            *longest_ns = io.latency_ns().max(io.data_ns).max(*longest_ns);
            *has_errors |= io.error != 0;
            *has_misaligned |= io.kind.is_some_and(|kind| kind.is_misaligned);
            if self.parties.all[io.party as usize].role.is_awaited() {
                let thread = match threads.get_mut(&io.thread) {
                    Some(known) => known,
                    None => threads.entry(io.thread).or_default(),
                };
                io.blocked_ns = thread.add(io.queue_ns, io.end_ns);
            }
        }
        // The thinned past has merged its own.
        if self.parties.are_too_many() && self.sums.is_empty() {
            let mut counts = vec![0; self.parties.all.len()];
            self.requests.iter().for_each(|request| counts[request.party as usize] += 1);
            let numbers = self.parties.reduce(&counts);
            let requests = self.requests.iter_mut().map(|request| &mut request.party);
            let all = requests.chain(self.ios.iter_mut().map(|io| &mut io.party));
            all.for_each(|party| *party = numbers[*party as usize]);
        }
    }
}
