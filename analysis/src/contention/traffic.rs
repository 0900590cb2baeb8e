//! Pairs a segment's events, and sorts its I/Os and requests by disk.

use std::ops::ControlFlow;

use iorec_schema::event::Extent;
use iorec_schema::operation::flag;
use iorec_segment::ReadError;
use rustc_hash::FxHashMap;

use super::context_facts::ContextFacts;
use super::disk::{Disk, Io, Request};
use super::kept_ios::KeptIos;
use super::party::{Party, Role};
use super::places::Places;
use super::request_kind::{Classifier, Op, RequestKind};
use super::sync_waiters::SyncWaiters;
use super::thinned;
use super::thresholds::{LEAST_DELAY_NS, STUCK_WITH_REASON_NS};
use crate::model::owner::Owner;
use crate::model::pair::rows::{IoRow, Outcome, RequestRow, Sink};
use crate::model::pair::{is_in_table, pair_into};
use crate::model::recording::WorkUnit;
use crate::model::recording::names::Names;
use crate::time::Period;

pub struct Traffic {
    pub names: Names,
    pub disks: Vec<Disk>,
}

/// It also shows each I/O to a visitor.
struct Gathering<'a, 'n, F>(&'a mut TrafficBuilder<'n>, F);

impl<F: FnMut(&IoRow)> Sink for Gathering<'_, '_, F> {
    fn io(&mut self, row: IoRow) {
        self.1(&row);
        if let Some((disk, io)) = self.0.io_of(&row) {
            let (next_request, request_id) = (self.0.unusual_requests.len(), row.steps.request_id);
            self.0.unusual_ios.push(Unusual { io, disk, next_request, request_id });
        }
    }

    fn request(&mut self, row: RequestRow) {
        let served = self.0.add_request(&row, None);
        if self.0.waiters.is_some() {
            self.0.unusual_requests.push(served.map(|served| (row.id, served)));
        }
    }

    #[inline(always)]
    fn io_begins(&mut self, context: u32, ts_ns: i64) -> Option<u32> {
        let facts = self.0.facts[context as usize].filter(|facts| facts.is_kept)?;
        self.0.lists[facts.disk].ios.keep(ts_ns)
    }

    #[inline(always)]
    fn request_begins(&mut self, context: u32, ts_ns: i64) -> Option<u32> {
        self.0.lists[self.0.facts[context as usize]?.disk].requests.keep(ts_ns)
    }

    #[inline(always)]
    fn usual(&mut self, io: IoRow, request: RequestRow, places: [Option<u32>; 2]) {
        self.1(&io);
        let served = self.0.add_request(&request, places[1]);
        if let Some((disk, io)) = self.0.io_of(&io) {
            self.0.lists[disk].ios.put(places[0], Io { kind: served.map(|it| it.kind), ..io });
        }
    }
}

impl Traffic {
    /// Those on which an I/O took at least that long.
    pub fn disks_with_io_of(&self, least_ns: i64) -> impl Iterator<Item = &Disk> {
        self.disks.iter().filter(move |disk| disk.extremes.longest_ns >= least_ns)
    }

    pub(super) fn read(unit: &WorkUnit, kept: KeptIos) -> Result<Self, ReadError> {
        let names = Names::read(&unit.segment)?;
        let disks = match unit.segment.is_thinned() {
            true => thinned::read_disks(unit, &names, kept != KeptIos::None)?,
            false => gather((unit, &names), kept, |_| {})?,
        };
        Ok(Self { names, disks })
    }

    /// The disks of a segment of events. On the way it visits what the table `io` has of the period.
    pub fn disks_beside(
        segment @ (_, names): (&WorkUnit, &Names),
        kept: KeptIos,
        period: Period,
        mut visit: impl FnMut(&IoRow),
    ) -> Result<Vec<Disk>, ReadError> {
        gather(
            segment,
            kept,
            #[inline(always)]
            |io| {
                if is_in_table(io, names, period) {
                    visit(io);
                }
            },
        )
    }
}

fn gather(
    (unit, names): (&WorkUnit, &Names),
    kept: KeptIos,
    visit: impl FnMut(&IoRow),
) -> Result<Vec<Disk>, ReadError> {
    let waiters = (kept != KeptIos::None).then(|| SyncWaiters::read(&unit.segment, names));
    let mut builder = TrafficBuilder::new(unit, names, waiters.transpose()?, kept.each(names));
    let sink = Gathering(&mut builder, visit);
    let _whole = pair_into(unit, names, sink, |_, _| ControlFlow::Continue(()))?;
    Ok(builder.finish())
}

/// What an I/O takes from its request.
#[derive(Clone, Copy)]
struct Served {
    disk: usize,
    kind: RequestKind,
    length_ns: i64,
}

/// An I/O whose request is yet to be found.
struct Unusual {
    io: Io,
    /// The one that it was queued to.
    disk: usize,
    /// How many requests had been reported before it. Its own is mostly the next.
    next_request: usize,
    request_id: Option<i64>,
}

/// What is gathered for one disk.
struct Lists {
    ios: Places<Io>,
    requests: Places<Request>,
    classifier: Classifier,
}

struct TrafficBuilder<'a> {
    names: &'a Names,
    waiters: Option<SyncWaiters>,
    /// The segment's, on the steady clock.
    start_ns: i64,
    end_ns: i64,
    disks: Vec<Disk>,
    lists: Vec<Lists>,
    facts: Vec<Option<ContextFacts>>,
    are_kept: Vec<bool>,
    /// In the order of their reports, with their ids, if their times are known.
    unusual_requests: Vec<Option<(i64, Served)>>,
    unusual_ios: Vec<Unusual>,
}

impl<'a> TrafficBuilder<'a> {
    fn new(
        unit: &WorkUnit,
        names: &'a Names,
        waiters: Option<SyncWaiters>,
        are_kept: Vec<bool>,
    ) -> Self {
        let marker = &unit.segment.files.marker;
        Self {
            names,
            waiters,
            start_ns: marker.start_ts_ns,
            end_ns: marker.end_ts_ns,
            disks: Vec::new(),
            lists: Vec::new(),
            facts: vec![None; names.contexts.len()],
            are_kept,
            unusual_requests: Vec::new(),
            unusual_ios: Vec::new(),
        }
    }

    #[inline(always)]
    fn facts_of(&mut self, number: u32) -> ContextFacts {
        self.facts[number as usize].unwrap_or_else(|| self.find_facts(number))
    }

    #[cold]
    fn find_facts(&mut self, number: u32) -> ContextFacts {
        let facts =
            ContextFacts::find(number, self.names, self.are_kept[number as usize], &mut self.disks);
        self.lists.extend(self.disks.get(self.lists.len()).map(|new| Lists {
            ios: Places::new(),
            requests: Places::new(),
            classifier: Classifier::new(&new.device),
        }));
        *self.facts[number as usize].insert(facts)
    }

    #[inline(always)]
    fn add_request(&mut self, request: &RequestRow, place: Option<u32>) -> Option<Served> {
        let (start_ns, end_ns) = match (request.outcome, request.d2c_ns) {
            (_, Some(d2c_ns)) => (request.ts_ns, request.ts_ns + d2c_ns),
            // It waits in the queue again, and is not the driver's.
            (Outcome::InFlight, _) if request.is_requeued => return None,
            (Outcome::InFlight, _) => (request.ts_ns, self.end_ns.max(request.ts_ns)),
            (Outcome::StartMissing, _) => (self.start_ns.min(request.ts_ns), request.ts_ns),
            _ => return None,
        };
        let ContextFacts { disk, party, op, .. } = self.facts_of(request.extent.context);
        let (Extent { sector, bytes, .. }, drift_ns) = (request.extent, self.names.wall_drift_ns);
        let Lists { requests, classifier, .. } = &mut self.lists[disk];
        let kind = classifier.kind(&self.disks[disk].device, op, sector, bytes);
        let request = Request {
            start_ns: start_ns + drift_ns,
            end_ns: end_ns + drift_ns,
            sector,
            bytes,
            party,
            depth: request.depth.unwrap_or(0) as u32,
            kind,
            is_measured: request.outcome != Outcome::StartMissing
                && request.error.unwrap_or(0) == 0,
        };
        requests.put(place, request);
        Some(Served { disk, kind, length_ns: end_ns - start_ns })
    }

    /// With its disk. It also notes what the I/O says of that disk's requests.
    #[inline(always)]
    fn io_of(&mut self, io: &IoRow) -> Option<(usize, Io)> {
        let start_ns = io.queue_ns.or(io.steps.dispatch_ns);
        let queue_ns = start_ns.filter(|_| io.outcome != Outcome::EventsMissing)?;
        let (steps, drift_ns) = (&io.steps, self.names.wall_drift_ns);
        let facts @ ContextFacts { disk, party, op, .. } = self.facts_of(io.extent.context);
        let context = || self.names.context(io.extent.context);
        let end_ns = steps.complete_ns.unwrap_or(self.end_ns).max(queue_ns);
        let got_request_ns = steps.get_request_ns.or(steps.merge_ns);
        let is_on_volume = got_request_ns.or(steps.dispatch_ns).is_none()
            && self.disks[disk].device.nr_requests.is_none();
        // What stands for a whole request has had it from the start.
        let got_request_ns = if self.names.shows.bios { got_request_ns } else { Some(queue_ns) };
        let dispatch_ns = if is_on_volume { queue_ns } else { steps.dispatch_ns.unwrap_or(end_ns) };
        let dispatch_ns = dispatch_ns.clamp(queue_ns, end_ns);
        let ready_ns = if self.names.shows.bios { steps.get_request_ns } else { got_request_ns };
        let ready_ns = ready_ns.filter(|_| steps.flush_ns.is_none());
        if let Some(ready_ns) = ready_ns.filter(|ns| (dispatch_ns - ns) as f64 >= LEAST_DELAY_NS) {
            self.disks[disk].ready.push((ready_ns + drift_ns, dispatch_ns + drift_ns));
        }
        let mut data_ns = if steps.request_id.is_some() { end_ns - dispatch_ns } else { 0 };
        let mut kind = None;
        if is_on_volume {
            data_ns = (end_ns - queue_ns - steps.in_clones_ns).max(0);
            let op = if context().row.flags & flag::PREFLUSH != 0 { Op::Flush } else { op };
            let Extent { sector, bytes, .. } = io.extent;
            let own = *kind.insert(RequestKind::new(op, if op == Op::Flush { 0 } else { bytes }));
            let Lists { requests, classifier, .. } = &mut self.lists[disk];
            let marked = classifier.kind(&self.disks[disk].device, op, sector, bytes);
            let request = Request {
                start_ns: queue_ns + drift_ns,
                end_ns: queue_ns + data_ns + drift_ns,
                sector,
                bytes,
                party,
                depth: 0,
                kind: RequestKind { size: own.size, ..marked },
                is_measured: io.error.unwrap_or(0) == 0,
            };
            requests.put(None, request);
        }
        let waiters = self.waiters.as_ref().filter(|_| facts.is_kept)?;
        let waiter = facts.is_for_another.then(|| waiters.at(&context().device, end_ns)).flatten();
        let waiter = waiter.map(|number| self.names.context(number));
        let party = waiter.map_or(party, |waiter| {
            self.disks[disk]
                .parties
                .number(Party { owner: Owner::of(waiter), role: Role::SyncOrMetadata })
        });
        let thread = waiter.map_or(facts.thread, |waiter| waiter.row.tid.map(|tid| tid as u32));
        let io = Io {
            id: io.id,
            queue_ns: queue_ns + drift_ns,
            dispatch_ns: dispatch_ns + drift_ns,
            end_ns: end_ns + drift_ns,
            request_wait_ns: got_request_ns.unwrap_or(dispatch_ns) - queue_ns,
            flush_ns: steps.flush_ns.unwrap_or(0),
            data_ns,
            blocked_ns: 0,
            sector: io.extent.sector,
            bytes: io.extent.bytes,
            context: io.extent.context,
            party,
            thread: thread.unwrap_or(!party),
            kind,
            error: io.error.unwrap_or(0) as u16,
            was_given_up: steps.longest_try_ns >= STUCK_WITH_REASON_NS,
        };
        Some((disk, io))
    }

    /// The I/O's request, if that was reported right after it. That of a split one is not.
    fn next_request(&self, io: &Unusual) -> Option<Served> {
        let (id, served) = (*self.unusual_requests.get(io.next_request)?)?;
        (io.request_id == Some(id)).then_some(served)
    }

    fn find_by_id(&self) -> FxHashMap<i64, Option<Served>> {
        let apart = self.unusual_ios.iter().filter(|io| self.next_request(io).is_none());
        let mut found: FxHashMap<_, _> =
            apart.filter_map(|io| Some((io.request_id?, None))).collect();
        for (id, served) in self.unusual_requests.iter().flatten() {
            if let Some(wanted) = found.get_mut(id) {
                *wanted = Some(*served);
            }
        }
        found
    }

    fn finish(mut self) -> Vec<Disk> {
        let by_id = self.find_by_id();
        for unusual in std::mem::take(&mut self.unusual_ios) {
            let Unusual { mut io, mut disk, request_id, .. } = unusual;
            if let Some(served) = self.next_request(&unusual).or_else(|| by_id[&request_id?]) {
                // With NVMe's multipath, the request is on another disk than its I/O, as
                // `nvme_ns_head_submit_bio` sends the bio on to a path:
                // https://github.com/gregkh/linux/blob/v6.12.122/drivers/nvme/host/multipath.c#L467-L469
                if served.disk != disk {
                    let party = self.disks[disk].parties.all[io.party as usize].clone();
                    disk = served.disk;
                    io.party = self.disks[disk].parties.number(party);
                }
                (io.kind, io.data_ns) = (Some(served.kind), io.data_ns.min(served.length_ns));
            }
            self.lists[disk].ios.put(None, io);
        }
        drop(self.unusual_requests);
        for (disk, Lists { ios, requests, .. }) in self.disks.iter_mut().zip(self.lists) {
            disk.ios = ios.into_order(|io| io.queue_ns);
            disk.requests = requests.into_order(|request| request.start_ns);
            disk.finish();
        }
        self.disks
    }
}
