//! One segment's I/Os and requests by disk, compact enough to sort. Times are on the wall clock.

use std::ops::ControlFlow;

use iorec_schema::operation::flag;
use iorec_schema::rows::Device;
use iorec_segment::ReadError;
use rustc_hash::FxHashMap;

use super::kind::{self, Kind, Op};
use super::party::{Owner, Parties, Party, Role, is_synchronous};
use super::waiters::Waiters;
use super::{DiskName, Frontier};
use crate::pair::pair_segment;
use crate::pair::rows::{IoRow, Outcome, RequestRow, Sink};
use crate::recording::Unit;
use crate::recording::names::Names;

/// A request in the driver or, on a volume, the part of an I/O's time that it spent in no clone.
#[derive(Clone, Copy)]
pub struct Service {
    pub start_ns: i64,
    /// For one in flight, the end of the recording.
    pub end_ns: i64,
    pub sector: i64,
    pub bytes: u32,
    pub party: u32,
    pub depth: u32,
    pub kind: Kind,
    /// False if it failed, or began before the recording. It still stood in others' way.
    pub is_measured: bool,
}

/// An I/O from its Q or, if that was not seen, from its dispatch.
#[derive(Clone, Copy)]
pub struct Visit {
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
    pub kind: Option<Kind>,
    pub error: u16,
}

impl Visit {
    pub fn latency_ns(&self) -> i64 {
        self.end_ns - self.queue_ns
    }
}

pub struct Disk {
    pub name: DiskName,
    pub device: Device,
    pub parties: Parties,
    /// Both are in order of their start.
    pub services: Vec<Service>,
    pub visits: Vec<Visit>,
}

pub struct Traffic {
    pub names: Names,
    pub disks: Vec<Disk>,
}

#[derive(Default)]
struct Rows {
    /// Each with the number of requests that were reported before it.
    ios: Vec<(IoRow, usize)>,
    requests: Vec<RequestRow>,
    all_requests: usize,
}

impl Sink for Rows {
    fn io(&mut self, row: IoRow) {
        self.ios.push((row, self.all_requests));
    }

    fn request(&mut self, row: RequestRow) {
        self.requests.push(row);
        self.all_requests += 1;
    }
}

impl Traffic {
    /// Without `has_visits` it holds only the services.
    pub fn read(unit: &Unit, has_visits: bool) -> Result<Self, ReadError> {
        let names = Names::read(&unit.segment)?;
        let waiters = has_visits.then(|| Waiters::read(&unit.segment, &names)).transpose()?;
        let mut sorter = Sorter::new(unit, &names, waiters);
        let _whole = pair_segment(unit, |rows: &mut Rows, _| {
            // An I/O is reported before its request, and finds it once the segment is whole.
            rows.requests.iter().for_each(|request| sorter.add_request(request));
            rows.ios.iter().for_each(|(io, next_request)| sorter.add_io(io, *next_request));
            rows.requests.clear();
            rows.ios.clear();
            ControlFlow::Continue(())
        })?;
        let disks = sorter.finish();
        Ok(Self { names, disks })
    }
}

/// What follows from a context, worked out once.
#[derive(Clone, Copy)]
struct Place {
    disk: usize,
    party: u32,
    op: Op,
}

/// A disk, and a position among its services.
type Position = (u32, u32);

#[derive(Clone, Copy)]
enum Carrier {
    None,
    At(Position),
    /// The id of a request that was not reported right after its I/O, as that of a split one.
    Sought(i64),
}

struct Sorter<'a> {
    names: &'a Names,
    waiters: Option<Waiters>,
    /// The segment's, on the steady clock.
    start_ns: i64,
    end_ns: i64,
    disks: Vec<Disk>,
    places: Vec<Option<Place>>,
    /// In the order of their reports, each request's id and service, if it makes one.
    requests: Vec<Option<(i64, Position)>>,
    visits: Vec<Visit>,
    /// For each of those, the disk that it was queued to, and its request.
    routes: Vec<(u32, Carrier)>,
}

impl<'a> Sorter<'a> {
    fn new(unit: &Unit, names: &'a Names, waiters: Option<Waiters>) -> Self {
        let marker = &unit.segment.files.marker;
        Self {
            names,
            waiters,
            start_ns: marker.start_ts_ns,
            end_ns: marker.end_ts_ns,
            disks: Vec::new(),
            places: vec![None; names.contexts.len()],
            requests: Vec::new(),
            visits: Vec::new(),
            routes: Vec::new(),
        }
    }

    fn place(&mut self, number: u32) -> Place {
        if let Some(place) = self.places[number as usize] {
            return place;
        }
        let context = self.names.context(number);
        let known = self.disks.iter().position(|disk| disk.name.device == context.device);
        let disk = known.unwrap_or_else(|| {
            self.disks.push(Disk {
                name: DiskName { host: self.names.host.clone(), device: context.device.clone() },
                device: self.names.device(context.row.disk as u32).cloned().unwrap_or_default(),
                parties: Parties::default(),
                services: Vec::new(),
                visits: Vec::new(),
            });
            self.disks.len() - 1
        });
        let owner = Owner::of(context);
        let party = Party { role: Role::of(context, &owner), owner };
        let party = self.disks[disk].parties.number(party);
        *self.places[number as usize].insert(Place { disk, party, op: Op::of(&context.row, false) })
    }

    fn add_request(&mut self, request: &RequestRow) {
        let position = self.add_service(request);
        if self.waiters.is_some() {
            self.requests.push(position.map(|position| (request.id, position)));
        }
    }

    fn add_service(&mut self, request: &RequestRow) -> Option<Position> {
        let (start_ns, end_ns) = match (request.outcome, request.d2c_ns) {
            (_, Some(d2c_ns)) => (request.ts_ns, request.ts_ns + d2c_ns),
            (Outcome::InFlight, _) => (request.ts_ns, self.end_ns.max(request.ts_ns)),
            (Outcome::StartMissing, _) => (self.start_ns.min(request.ts_ns), request.ts_ns),
            _ => return None,
        };
        let Place { disk, party, op } = self.place(request.extent.context);
        let (services, drift_ns) = (&mut self.disks[disk].services, self.names.wall_drift_ns);
        services.push(Service {
            start_ns: start_ns + drift_ns,
            end_ns: end_ns + drift_ns,
            sector: request.extent.sector,
            bytes: request.extent.bytes,
            party,
            depth: request.depth.unwrap_or(0) as u32,
            kind: Kind::new(op, request.extent.bytes),
            is_measured: request.outcome != Outcome::StartMissing
                && request.error.unwrap_or(0) == 0,
        });
        Some((disk as u32, services.len() as u32 - 1))
    }

    fn add_io(&mut self, io: &IoRow, next_request: usize) {
        let start_ns = io.queue_ns.or(io.steps.dispatch_ns);
        let Some(queue_ns) = start_ns.filter(|_| io.outcome != Outcome::EventsMissing) else {
            return;
        };
        let (steps, drift_ns) = (&io.steps, self.names.wall_drift_ns);
        let Place { disk, party, op } = self.place(io.extent.context);
        let context = self.names.context(io.extent.context);
        let end_ns = steps.complete_ns.unwrap_or(self.end_ns).max(queue_ns);
        let got_request_ns = steps.get_request_ns.or(steps.merge_ns);
        let is_on_volume = got_request_ns.or(steps.dispatch_ns).is_none()
            && self.disks[disk].device.nr_requests.is_none();
        let dispatch_ns = if is_on_volume { queue_ns } else { steps.dispatch_ns.unwrap_or(end_ns) };
        let dispatch_ns = dispatch_ns.clamp(queue_ns, end_ns);
        let mut data_ns = if steps.request_id.is_some() { end_ns - dispatch_ns } else { 0 };
        let mut kind = None;
        if is_on_volume {
            data_ns = (end_ns - queue_ns - steps.in_clones_ns).max(0);
            let op = if context.row.flags & flag::PREFLUSH != 0 { Op::Flush } else { op };
            kind = Some(Kind::new(op, if op == Op::Flush { 0 } else { io.extent.bytes }));
            self.disks[disk].services.extend(kind.map(|kind| Service {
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
        let is_for_another = context.row.by_kernel
            && op != Op::Read
            && is_synchronous(context)
            && context.row.content.as_deref() != Some("direct");
        let waiter = is_for_another.then(|| waiters.at(&context.device, end_ns)).flatten();
        let waiter = waiter.map(|number| self.names.context(number));
        let party = waiter.map_or(party, |waiter| {
            self.disks[disk].parties.number(Party { owner: Owner::of(waiter), role: Role::Upkeep })
        });
        let visit = Visit {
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
        };
        let carrier = match (steps.request_id, self.requests.get(next_request)) {
            (None, _) => Carrier::None,
            (Some(id), Some(&Some((next_id, position)))) if id == next_id => Carrier::At(position),
            (Some(id), _) => Carrier::Sought(id),
        };
        self.visits.push(visit);
        self.routes.push((disk as u32, carrier));
    }

    fn find_sought(&self) -> FxHashMap<i64, Option<Position>> {
        let ids = self.routes.iter().filter_map(|route| match route.1 {
            Carrier::Sought(id) => Some((id, None)),
            Carrier::None | Carrier::At(_) => None,
        });
        let mut found: FxHashMap<_, _> = ids.collect();
        for (id, position) in self.requests.iter().flatten() {
            if let Some(sought) = found.get_mut(id) {
                *sought = Some(*position);
            }
        }
        found
    }

    fn finish(mut self) -> Vec<Disk> {
        self.disks.iter_mut().for_each(Disk::classify);
        let sought = self.find_sought();
        // By disk, each visit's start and position. They are sorted before they are moved.
        let mut orders = vec![Vec::new(); self.disks.len()];
        for (number, (visit, &(queued_to, carrier))) in
            self.visits.iter_mut().zip(&self.routes).enumerate()
        {
            let mut disk = queued_to as usize;
            let served = match carrier {
                Carrier::None => None,
                Carrier::At(position) => Some(position),
                Carrier::Sought(id) => sought[&id],
            };
            if let Some((served_by, position)) = served {
                // With NVMe's multipath, the request is on another disk than its I/O.
                if served_by != queued_to {
                    let party = self.disks[disk].parties.all[visit.party as usize].clone();
                    disk = served_by as usize;
                    visit.party = self.disks[disk].parties.number(party);
                }
                let service = &self.disks[disk].services[position as usize];
                visit.kind = Some(service.kind);
                visit.data_ns = visit.data_ns.min(service.end_ns - service.start_ns);
            }
            orders[disk].push((visit.queue_ns, number));
        }
        for (disk, order) in self.disks.iter_mut().zip(orders) {
            disk.visits = in_order(&self.visits, order);
        }
        self.disks.iter_mut().for_each(Disk::put_in_order);
        self.disks
    }
}

/// The items at those positions, by their times.
fn in_order<T: Copy>(items: &[T], mut order: Vec<(i64, usize)>) -> Vec<T> {
    order.sort_by_key(|&(ts_ns, _)| ts_ns);
    order.into_iter().map(|(_, position)| items[position]).collect()
}

impl Disk {
    /// That of one of its I/Os, which names the disk in `blame`.
    pub fn any_context(&self) -> Option<u32> {
        self.visits.first().map(|visit| visit.context)
    }

    fn classify(&mut self) {
        // A volume's own sectors say nothing about where its disks' blocks begin.
        if self.device.lower.is_none() {
            for Service { kind, sector, bytes, .. } in &mut self.services {
                kind.is_misaligned = kind::is_misaligned(&self.device, kind.op, *sector, *bytes);
            }
        }
        if kind::seeks(&self.device) {
            let mut head = None;
            for Service { kind, sector, bytes, .. } in &mut self.services {
                kind.is_sequential =
                    head.replace(sector.saturating_add(i64::from(*bytes >> 9))) == Some(*sector);
            }
        }
    }

    /// The visits must be in order already.
    pub(super) fn put_in_order(&mut self) {
        let starts = self.services.iter().enumerate().map(|(at, service)| (service.start_ns, at));
        self.services = in_order(&self.services, starts.collect());
        let mut threads = FxHashMap::<u32, Frontier>::default();
        for visit in &mut self.visits {
            if self.parties.all[visit.party as usize].role.is_awaited() {
                let thread = threads.entry(visit.thread).or_default();
                visit.blocked_ns = thread.advance(visit.queue_ns, visit.end_ns);
            }
        }
        if self.parties.are_too_many() {
            let mut requests = vec![0; self.parties.all.len()];
            self.services.iter().for_each(|service| requests[service.party as usize] += 1);
            let numbers = self.parties.reduce(&requests);
            let services = self.services.iter_mut().map(|service| &mut service.party);
            let all = services.chain(self.visits.iter_mut().map(|visit| &mut visit.party));
            all.for_each(|party| *party = numbers[*party as usize]);
        }
    }
}
