//! A synthetic block layer. It makes the records that the probes would, and keeps the truth.
//!
//! Like the kernel, it reuses an address as soon as it is free, and repeats sectors.

use fastrand::Rng;
use iorec_abi::records::block::{
    self, BioComplete, BioMerge, Complete, Dispatch, GetRequest, Link, Queue, Remap, RequestStep,
    Split,
};
use iorec_abi::records::task::Task;
use iorec_abi::{Flags, Kind, RecordType, RingSlot, kind};

pub const DISK: u32 = 8 << 20;
/// A linear volume on `DISK`.
pub const VOLUME: u32 = 253 << 20;
const VOLUME_START: u64 = 1 << 20;
const MAX_SECTORS: u64 = 32;

pub const READ: u32 = 0;
pub const WRITE: u32 = 1;
pub const FLUSH: u32 = 2;
pub const PREFLUSH: u32 = 1 << 8;
pub const FUA: u32 = 1 << 9;
const IO_ERROR: u32 = 10;

/// What happened to one queued I/O.
#[derive(Clone, Debug, Default)]
pub struct Truth {
    pub queue_ns: i64,
    pub bytes: u32,
    pub tid: u32,
    pub parent_queue_ns: Option<i64>,
    pub complete_ns: Option<i64>,
    /// Of the piece that finished last.
    pub dispatch_ns: Option<i64>,
    pub flush_ns: Option<i64>,
    pub splits: u32,
    pub failed: bool,
    /// It, or a piece of it, ended before the rest of its request.
    pub ended_early: bool,
}

#[derive(Clone, Copy)]
struct Bio {
    address: u64,
    io: usize,
    sector: u64,
    sectors: u64,
    op_flags: u32,
    /// The address that a piece is chained to, or zero.
    chained_to: u64,
}

impl Bio {
    fn on(self, disk: u32) -> block::Bio {
        let Self { address, sector, op_flags, .. } = self;
        let bytes = self.sectors as u32 * 512;
        block::Bio { address, sector, bytes, op_flags, disk, partition: disk }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Plugged,
    Inserted,
    /// It needs a flush dispatched after this time, and has its data still to write or not.
    AwaitsFlush {
        since_ns: i64,
        has_data: bool,
    },
    Ready,
    /// Back where bios can join it.
    Requeued,
    Dispatched,
}

struct Request {
    address: u64,
    bios: Vec<Bio>,
    stage: Stage,
    has_completed_part: bool,
    dispatch_ns: Option<i64>,
    flush_ns: Option<i64>,
}

impl Request {
    fn sectors(&self) -> u64 {
        self.bios.iter().map(|bio| bio.sectors).sum()
    }

    fn describe(&self) -> block::Request {
        let first = self.bios[0];
        block::Request {
            address: self.address,
            sector: first.sector,
            bytes: self.sectors() as u32 * 512,
            op_flags: first.op_flags & WRITE,
            disk: DISK,
            first_bio: first.address,
            padding: 0,
        }
    }

    fn accepts(&self, op_flags: u32) -> bool {
        matches!(self.stage, Stage::Plugged | Stage::Inserted | Stage::Requeued)
            && self.bios[0].op_flags == op_flags
            && op_flags <= WRITE
    }

    fn end(&self) -> u64 {
        self.bios[0].sector + self.sectors()
    }
}

struct OpenIo {
    address: u64,
    pieces: u32,
    /// The volume's I/O that it serves.
    parent: Option<usize>,
}

pub struct Model {
    random: Rng,
    now_ns: i64,
    pub records: Vec<RingSlot>,
    pub truths: Vec<Truth>,
    open: Vec<OpenIo>,
    free_addresses: [Vec<u64>; 2],
    last_address: u64,
    unmapped: Vec<Bio>,
    unplaced: Vec<Bio>,
    requests: Vec<Request>,
    flush_dispatched_ns: Option<i64>,
}

impl Model {
    /// Queues `ios` I/Os and runs until all have completed.
    pub fn run(seed: u64, ios: usize) -> Self {
        let mut model = Self {
            random: Rng::with_seed(seed),
            now_ns: 1_000_000,
            records: Vec::new(),
            truths: Vec::new(),
            open: Vec::new(),
            free_addresses: Default::default(),
            last_address: 0xffff_8880_0000_0000,
            unmapped: Vec::new(),
            unplaced: Vec::new(),
            requests: Vec::new(),
            flush_dispatched_ns: None,
        };
        let mut left = ios;
        while left > 0 || model.truths.iter().any(|truth| truth.complete_ns.is_none()) {
            match model.random.u32(..16) {
                0..=1 if left > 0 => {
                    model.submit();
                    left -= 1;
                }
                2..=3 => model.map(),
                4..=8 => model.place(),
                9 => model.flush(),
                _ => model.advance_request(),
            }
        }
        model
    }

    fn allocate(&mut self, pool: usize) -> u64 {
        self.free_addresses[pool].pop().unwrap_or_else(|| {
            self.last_address += 256;
            self.last_address
        })
    }

    fn emit<R: RecordType>(&mut self, kind: Kind<R>, flags: Flags<R>, record: R) {
        self.now_ns += self.random.i64(1..5000);
        let mut slot = RingSlot::new(kind, flags, self.random.u32(..4) as u16, record);
        slot.ts_ns = self.now_ns as u64;
        self.records.push(slot);
    }

    fn emit_step(&mut self, kind: Kind<RequestStep>, request: block::Request) {
        self.emit(kind, Flags::NONE, RequestStep { request, ..RequestStep::default() });
    }

    fn emit_completion(&mut self, flags: Flags<Complete>, request: block::Request, failed: bool) {
        let status = if failed { IO_ERROR } else { 0 };
        self.emit(kind::COMPLETE, flags, Complete { request, status, ..Complete::default() });
    }

    fn queue(&mut self, bio: Bio, disk: u32, parent: Option<usize>) -> Bio {
        let tid = self.random.u32(100..104);
        let task = Task { tid, pid: 100, ..Task::default() };
        self.emit(
            kind::QUEUE,
            Flags::NONE,
            Queue { bio: bio.on(disk), cgroup: 1, task, ..Queue::default() },
        );
        let parent_queue_ns = parent.map(|parent| self.truths[parent].queue_ns);
        let bytes = bio.sectors as u32 * 512;
        self.truths.push(Truth {
            queue_ns: self.now_ns,
            bytes,
            tid,
            parent_queue_ns,
            ..Truth::default()
        });
        self.open.push(OpenIo { address: bio.address, pieces: 1, parent });
        Bio { io: self.truths.len() - 1, ..bio }
    }

    fn submit(&mut self) {
        let (op_flags, sectors) = match self.random.u32(..20) {
            0 => (WRITE | PREFLUSH, 0),
            1 => (WRITE | PREFLUSH | FUA, 8),
            2 => (WRITE | FUA, 8),
            3 => (WRITE | PREFLUSH, 8),
            4..=6 => (self.random.u32(READ..=WRITE), 8 * self.random.u64(5..14)),
            _ => (self.random.u32(READ..=WRITE), 8),
        };
        let sector = if sectors == 0 { 0 } else { 8 * self.random.u64(..8) };
        let bio =
            Bio { address: self.allocate(0), io: 0, sector, sectors, op_flags, chained_to: 0 };
        if op_flags <= WRITE && self.random.u32(..4) == 0 {
            // Only the sector ties a clone to its parent, so the volume's are all different.
            let bio =
                self.queue(Bio { sector: 128 * self.truths.len() as u64, ..bio }, VOLUME, None);
            self.unmapped.push(bio);
        } else {
            let bio = self.queue(bio, DISK, None);
            self.unplaced.push(bio);
        }
    }

    fn map(&mut self) {
        let Some(index) = self.random.choice(0..self.unmapped.len()) else { return };
        let parent = self.unmapped.swap_remove(index);
        let clone =
            Bio { address: self.allocate(0), sector: parent.sector + VOLUME_START, ..parent };
        let (bio, source_sector) = (clone.on(DISK), parent.sector);
        let remap = Remap { bio, source_device: VOLUME, source_sector, ..Remap::default() };
        self.emit(kind::REMAP, Flags::NONE, remap);
        let clone = self.queue(clone, DISK, Some(parent.io));
        self.unplaced.push(clone);
    }

    fn place(&mut self) {
        let Some(index) = self.random.choice(0..self.unplaced.len()) else { return };
        let mut bio = self.unplaced.swap_remove(index);
        if bio.sectors > MAX_SECTORS {
            self.unplaced.push(Bio {
                sector: bio.sector + MAX_SECTORS,
                sectors: bio.sectors - MAX_SECTORS,
                ..bio
            });
            bio = Bio {
                address: self.allocate(0),
                sectors: MAX_SECTORS,
                chained_to: bio.address,
                ..bio
            };
            let split = Split { bio: bio.on(DISK), parent: bio.chained_to, ..Split::default() };
            self.emit(kind::SPLIT, Flags::NONE, split);
            self.open[bio.io].pieces += 1;
            self.truths[bio.io].splits += 1;
        }
        let mut open = self.requests.iter_mut().filter(|request| request.accepts(bio.op_flags));
        let merge = match open.find(|request| {
            request.end() == bio.sector || request.bios[0].sector == bio.sector + bio.sectors
        }) {
            Some(request) if request.end() == bio.sector => {
                request.bios.push(bio);
                Some(kind::BACK_MERGE)
            }
            Some(request) => {
                request.bios.insert(0, bio);
                Some(kind::FRONT_MERGE)
            }
            None => None,
        };
        if let Some(kind) = merge {
            self.emit(kind, Flags::NONE, BioMerge { bio: bio.on(DISK), ..BioMerge::default() });
        } else {
            let record = GetRequest { bio: bio.on(DISK), ..GetRequest::default() };
            self.emit(kind::GET_REQUEST, Flags::NONE, record);
            let stage = match bio.op_flags {
                flags if flags & PREFLUSH != 0 => {
                    Stage::AwaitsFlush { since_ns: self.now_ns, has_data: bio.sectors > 0 }
                }
                flags if flags & FUA != 0 => Stage::Ready,
                _ => Stage::Plugged,
            };
            let address = self.allocate(1);
            self.requests.push(Request {
                address,
                bios: vec![bio],
                stage,
                has_completed_part: false,
                dispatch_ns: None,
                flush_ns: None,
            });
        }
    }

    /// Dispatches the disk's one flush request, or completes it and moves its waiters on.
    fn flush(&mut self) {
        let flush = block::Request {
            address: 0xffff_f105,
            op_flags: FLUSH | PREFLUSH,
            disk: DISK,
            ..block::Request::default()
        };
        let Some(dispatched_ns) = self.flush_dispatched_ns.take() else {
            if self
                .requests
                .iter()
                .any(|request| matches!(request.stage, Stage::AwaitsFlush { .. }))
            {
                self.emit(
                    kind::DISPATCH,
                    Flags::NONE,
                    Dispatch { request: flush, ..Dispatch::default() },
                );
                self.flush_dispatched_ns = Some(self.now_ns);
            }
            return;
        };
        self.emit_completion(Complete::FLUSH_SEQUENCE, flush, false);
        let took_ns = self.now_ns - dispatched_ns;
        for mut request in std::mem::take(&mut self.requests) {
            let Stage::AwaitsFlush { since_ns, has_data } = request.stage else {
                self.requests.push(request);
                continue;
            };
            if since_ns > dispatched_ns {
                self.requests.push(request);
                continue;
            }
            request.flush_ns = Some(request.flush_ns.unwrap_or(0) + took_ns);
            if has_data {
                self.dispatch(request);
            } else {
                let empty = block::Request { bytes: 0, ..request.describe() };
                self.emit_completion(Complete::UNSENT, empty, false);
                request.dispatch_ns = request.dispatch_ns.or(Some(self.now_ns - took_ns));
                self.end_request(request, false);
            }
        }
    }

    /// Returns whether there were any to link.
    fn link_bios(&mut self, request: &Request) -> bool {
        for &bio in &request.bios[1..] {
            let link = Link { bio: bio.on(DISK), request: request.address, ..Link::default() };
            self.emit(kind::LINK, Flags::NONE, link);
        }
        request.bios.len() > 1
    }

    fn dispatch(&mut self, request: Request) {
        let links = Dispatch::HAS_LINKS.when(self.link_bios(&request));
        self.emit(
            kind::DISPATCH,
            links,
            Dispatch { request: request.describe(), ..Dispatch::default() },
        );
        self.requests.push(Request {
            stage: Stage::Dispatched,
            dispatch_ns: Some(self.now_ns),
            ..request
        });
    }

    fn advance_request(&mut self) {
        let Some(index) = self.random.choice(0..self.requests.len()) else { return };
        let mut request = self.requests.swap_remove(index);
        let (record, first, chance) = (request.describe(), request.bios[0], self.random.u32(..20));
        let is_mergeable = request.accepts(first.op_flags) && request.stage != Stage::Requeued;
        let before = self.requests.iter().position(|other| {
            is_mergeable && other.accepts(first.op_flags) && other.end() == first.sector
        });
        match (request.stage, before) {
            (Stage::AwaitsFlush { .. }, _) => {}
            (_, Some(before)) => {
                self.emit_step(kind::REQUEST_MERGE, record);
                self.requests[before].bios.append(&mut request.bios);
                return self.free_addresses[1].push(request.address);
            }
            (Stage::Plugged, _) if chance < 14 => {
                self.emit_step(kind::INSERT, record);
                request.stage = Stage::Inserted;
            }
            (Stage::Inserted | Stage::Ready, _) if chance == 0 && first.op_flags <= WRITE => {
                request.dispatch_ns = None;
                let links = Complete::HAS_LINKS.when(self.link_bios(&request));
                self.emit_completion(Complete::UNSENT | links, record, true);
                return self.end_request(request, true);
            }
            (Stage::Inserted | Stage::Requeued, _) if chance < 12 => {}
            (Stage::Plugged | Stage::Inserted | Stage::Ready | Stage::Requeued, _) => {
                return self.dispatch(request);
            }
            (Stage::Dispatched, _) if chance < 2 => {
                self.emit_step(kind::REQUEUE, record);
                let may_merge =
                    chance == 0 && first.op_flags <= WRITE && !request.has_completed_part;
                request.stage = if may_merge { Stage::Requeued } else { Stage::Ready };
            }
            (Stage::Dispatched, _) if first.op_flags & FUA != 0 => {
                self.emit_completion(Complete::FLUSH_SEQUENCE, record, false);
                request.stage = Stage::AwaitsFlush { since_ns: self.now_ns, has_data: false };
            }
            (Stage::Dispatched, _) if first.op_flags & PREFLUSH != 0 => {
                self.emit_completion(Complete::FLUSH_SEQUENCE, record, false);
                self.emit_completion(Flags::NONE, block::Request { bytes: 0, ..record }, false);
                return self.end_request(request, false);
            }
            (Stage::Dispatched, _)
                if chance < 8 && request.bios.len() > 1 && self.is_direct(first) =>
            {
                let front = block::Request { bytes: first.sectors as u32 * 512, ..record };
                self.emit_completion(Complete::PARTIAL, front, false);
                request.bios.remove(0);
                request.has_completed_part = true;
                self.truths[first.io].ended_early = true;
                self.end_bio(first, &request, false);
            }
            (Stage::Dispatched, _) => {
                let failed = chance == 19;
                self.emit_completion(Flags::NONE, record, failed);
                return self.end_request(request, failed);
            }
        }
        self.requests.push(request);
    }

    /// Whether it serves no I/O of the volume.
    fn is_direct(&self, bio: Bio) -> bool {
        self.open[bio.io].parent.is_none()
    }

    fn end_request(&mut self, request: Request, failed: bool) {
        let parents: Vec<_> =
            request.bios.iter().filter_map(|&bio| self.end_bio(bio, &request, failed)).collect();
        self.free_addresses[1].push(request.address);
        for (parent, failed) in parents {
            let address = self.open[parent].address;
            let bio =
                block::Bio { address, disk: VOLUME, partition: VOLUME, ..block::Bio::default() };
            let status = if failed { IO_ERROR } else { 0 };
            self.emit(
                kind::BIO_COMPLETE,
                Flags::NONE,
                BioComplete { bio, status, ..BioComplete::default() },
            );
            self.free_addresses[0].push(address);
            (self.truths[parent].complete_ns, self.truths[parent].failed) =
                (Some(self.now_ns), failed);
        }
    }

    /// Returns the volume's I/O that this ends, if any, and whether it failed.
    fn end_bio(&mut self, bio: Bio, request: &Request, failed: bool) -> Option<(usize, bool)> {
        if bio.chained_to != 0 {
            self.free_addresses[0].push(bio.address);
        }
        let (open, truth) = (&mut self.open[bio.io], &mut self.truths[bio.io]);
        open.pieces -= 1;
        truth.failed |= failed;
        if open.pieces > 0 {
            return None;
        }
        (truth.complete_ns, truth.dispatch_ns, truth.flush_ns) =
            (Some(self.now_ns), request.dispatch_ns, request.flush_ns);
        self.free_addresses[0].push(open.address);
        open.parent.map(|parent| (parent, truth.failed))
    }
}
