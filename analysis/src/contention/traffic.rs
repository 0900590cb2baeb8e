//! Pairs a segment's events, and sorts its I/Os and requests by disk.

use std::ops::ControlFlow;

use iorec_schema::operation::flag;
use iorec_segment::ReadError;
use rustc_hash::FxHashMap;

use super::context_facts::ContextFacts;
use super::disk::{Disk, Io, Request};
use super::party::{Party, Role};
use super::request_kind::{Op, RequestKind};
use super::sync_waiters::{SyncWaiters, is_for_another};
use super::thinned;
use super::thresholds::{LEAST_DELAY_NS, STUCK_WITH_REASON_NS};
use super::time_order::time_order;
use crate::model::owner::Owner;
use crate::model::pair::pair_into;
use crate::model::pair::rows::{IoRow, Outcome, RequestRow, Sink};
use crate::model::recording::WorkUnit;
use crate::model::recording::names::Names;

pub struct Traffic {
    pub names: Names,
    pub disks: Vec<Disk>,
}

impl Sink for &mut TrafficBuilder<'_> {
    #[inline(always)]
    fn io(&mut self, row: IoRow) {
        self.add_io(&row);
    }

    #[inline(always)]
    fn request(&mut self, row: RequestRow) {
        self.add_request(&row);
    }
}

impl Traffic {
    /// Without `has_ios` it holds only the requests.
    pub(super) fn read(unit: &WorkUnit, has_ios: bool) -> Result<Self, ReadError> {
        let names = Names::read(&unit.segment)?;
        if unit.segment.is_thinned() {
            return Ok(Self { disks: thinned::read_disks(unit, &names, has_ios)?, names });
        }
        let waiters = has_ios.then(|| SyncWaiters::read(&unit.segment, &names)).transpose()?;
        let mut builder = TrafficBuilder::new(unit, &names, waiters);
        let _whole = pair_into(unit, &names, &mut builder, |_, _| ControlFlow::Continue(()))?;
        let disks = builder.finish();
        Ok(Self { names, disks })
    }
}

/// A disk, and a position among its requests.
type Position = (u32, u32);

/// Where an I/O went.
#[derive(Clone, Copy)]
struct Route {
    /// The one that it was queued to.
    disk: u32,
    /// How many requests had been reported before it. Its own is mostly the next.
    next_request: u32,
    request_id: Option<i64>,
}

struct TrafficBuilder<'a> {
    names: &'a Names,
    waiters: Option<SyncWaiters>,
    /// The segment's, on the steady clock.
    start_ns: i64,
    end_ns: i64,
    disks: Vec<Disk>,
    facts: Vec<Option<ContextFacts>>,
    /// In the order of their reports, each request's id and position, if its time is known.
    requests: Vec<Option<(i64, Position)>>,
    ios: Vec<Io>,
    /// One for each of those.
    routes: Vec<Route>,
}

impl<'a> TrafficBuilder<'a> {
    fn new(unit: &WorkUnit, names: &'a Names, waiters: Option<SyncWaiters>) -> Self {
        let marker = &unit.segment.files.marker;
        // The usual I/O has four rows or more.
        let room =
            if waiters.is_some() { (marker.block_rows as usize / 4).min(1 << 20) + 64 } else { 0 };
        Self {
            names,
            waiters,
            start_ns: marker.start_ts_ns,
            end_ns: marker.end_ts_ns,
            disks: Vec::new(),
            facts: vec![None; names.contexts.len()],
            requests: Vec::with_capacity(room),
            ios: Vec::with_capacity(room),
            routes: Vec::with_capacity(room),
        }
    }

    #[inline(always)]
    fn facts_of(&mut self, number: u32) -> ContextFacts {
        let find = || ContextFacts::find(number, self.names, &mut self.disks);
        *self.facts[number as usize].get_or_insert_with(find)
    }

    #[inline(always)]
    fn add_request(&mut self, request: &RequestRow) {
        let position = self.add_to_disk(request);
        if self.waiters.is_some() {
            self.requests.push(position.map(|position| (request.id, position)));
        }
    }

    #[inline(always)]
    fn add_to_disk(&mut self, request: &RequestRow) -> Option<Position> {
        let (start_ns, end_ns) = match (request.outcome, request.d2c_ns) {
            (_, Some(d2c_ns)) => (request.ts_ns, request.ts_ns + d2c_ns),
            // It waits in the queue again, and is not the driver's.
            (Outcome::InFlight, _) if request.is_requeued => return None,
            (Outcome::InFlight, _) => (request.ts_ns, self.end_ns.max(request.ts_ns)),
            (Outcome::StartMissing, _) => (self.start_ns.min(request.ts_ns), request.ts_ns),
            _ => return None,
        };
        let ContextFacts { disk, party, op } = self.facts_of(request.extent.context);
        let (requests, drift_ns) = (&mut self.disks[disk].requests, self.names.wall_drift_ns);
        requests.push(Request {
            start_ns: start_ns + drift_ns,
            end_ns: end_ns + drift_ns,
            sector: request.extent.sector,
            bytes: request.extent.bytes,
            party,
            depth: request.depth.unwrap_or(0) as u32,
            kind: RequestKind::new(op, request.extent.bytes),
            is_measured: request.outcome != Outcome::StartMissing
                && request.error.unwrap_or(0) == 0,
        });
        Some((disk as u32, requests.len() as u32 - 1))
    }

    #[inline(always)]
    fn add_io(&mut self, io: &IoRow) {
        let start_ns = io.queue_ns.or(io.steps.dispatch_ns);
        let Some(queue_ns) = start_ns.filter(|_| io.outcome != Outcome::EventsMissing) else {
            return;
        };
        let (steps, drift_ns) = (&io.steps, self.names.wall_drift_ns);
        let ContextFacts { disk, party, op } = self.facts_of(io.extent.context);
        let context = self.names.context(io.extent.context);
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
            let op = if context.row.flags & flag::PREFLUSH != 0 { Op::Flush } else { op };
            kind = Some(RequestKind::new(op, if op == Op::Flush { 0 } else { io.extent.bytes }));
            self.disks[disk].requests.extend(kind.map(|kind| Request {
                start_ns: queue_ns + drift_ns,
                end_ns: queue_ns + data_ns + drift_ns,
                sector: io.extent.sector,
                bytes: io.extent.bytes,
                party,
                depth: 0,
                kind,
                is_measured: io.error.unwrap_or(0) == 0,
            }));
        }
        let Some(waiters) = self.waiters.as_ref().filter(|_| !context.is_of_recorder()) else {
            return;
        };
        let waiter = is_for_another(context).then(|| waiters.at(&context.device, end_ns)).flatten();
        let waiter = waiter.map(|number| self.names.context(number));
        let party = waiter.map_or(party, |waiter| {
            self.disks[disk]
                .parties
                .number(Party { owner: Owner::of(waiter), role: Role::SyncOrMetadata })
        });
        self.ios.push(Io {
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
            thread: waiter.unwrap_or(context).row.tid.map_or(!party, |tid| tid as u32),
            kind,
            error: io.error.unwrap_or(0) as u16,
            was_given_up: steps.longest_try_ns >= STUCK_WITH_REASON_NS,
        });
        let (disk, next_request) = (disk as u32, self.requests.len() as u32);
        self.routes.push(Route { disk, next_request, request_id: steps.request_id });
    }

    /// The position of the I/O's request, if that was reported right after it. That of a split one is not.
    fn next_request(requests: &[Option<(i64, Position)>], route: &Route) -> Option<Position> {
        let (id, position) = (*requests.get(route.next_request as usize)?)?;
        (route.request_id == Some(id)).then_some(position)
    }

    fn find_by_id(&self) -> FxHashMap<i64, Option<Position>> {
        let apart =
            self.routes.iter().filter(|it| Self::next_request(&self.requests, it).is_none());
        let mut found: FxHashMap<_, _> =
            apart.filter_map(|it| Some((it.request_id?, None))).collect();
        for (id, position) in self.requests.iter().flatten() {
            if let Some(wanted) = found.get_mut(id) {
                *wanted = Some(*position);
            }
        }
        found
    }

    fn finish(mut self) -> Vec<Disk> {
        self.disks.iter_mut().for_each(Disk::classify);
        let by_id = self.find_by_id();
        let mut counts = vec![0; self.disks.len()];
        for (io, route) in self.ios.iter_mut().zip(&mut self.routes) {
            let (queued_to, mut disk) = (route.disk, route.disk as usize);
            let served =
                Self::next_request(&self.requests, route).or_else(|| by_id[&route.request_id?]);
            if let Some((served_by, position)) = served {
                // With NVMe's multipath, the request is on another disk than its I/O, as
                // `nvme_ns_head_submit_bio` sends the bio on to a path:
                // https://github.com/gregkh/linux/blob/v6.12.122/drivers/nvme/host/multipath.c#L467-L469
                if served_by != queued_to {
                    let party = self.disks[disk].parties.all[io.party as usize].clone();
                    disk = served_by as usize;
                    io.party = self.disks[disk].parties.number(party);
                }
                let request = &self.disks[disk].requests[position as usize];
                io.kind = Some(request.kind);
                io.data_ns = io.data_ns.min(request.end_ns - request.start_ns);
            }
            route.disk = disk as u32;
            counts[disk] += 1;
        }
        self.disks.iter_mut().zip(counts).for_each(|(disk, count)| disk.ios.reserve_exact(count));
        let starts_ns = Vec::from_iter(self.ios.iter().map(|io| io.queue_ns));
        for position in time_order(&starts_ns, |&ns| ns) {
            let (io, route) = (self.ios[position as usize], self.routes[position as usize]);
            self.disks[route.disk as usize].ios.push(io);
        }
        drop((self.ios, self.routes, self.requests));
        self.disks.iter_mut().for_each(Disk::put_in_order);
        self.disks
    }
}
