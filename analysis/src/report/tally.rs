//! Gives what `cells.sql` and `series.sql` do without a row for each I/O, where each I/O's own latency is
//! all that was felt.

use std::collections::hash_map::Entry;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::Int64Type;
use iorec_schema::operation;
use rustc_hash::FxHashMap;

use super::cells::{Cell, OfDisk};
use super::disks::Disks;
use super::felt::bucket_of;
use super::percentiles::Point;
use super::slowest::{Foremost, Ranked, Slowest};
use super::source::Source;
use crate::engine::Histogram;
use crate::engine::tables::ByContext;
use crate::error::Error;
use crate::model::pair::each_io;
use crate::model::pair::rows::{IoRow, between};
use crate::model::recording::names::{NamedContext, Names};
use crate::model::recording::{Recording, WorkUnit};
use crate::model::stage::Stage;
use crate::time::Bins;

/// A longer one may be too deep for a thread's stack.
const MAX_CONDITION_BYTES: usize = 2048;
/// What a point's latencies can take. Unlike a query, this cannot spill them.
const BYTES_PER_POINT: u64 = 32 << 10;

/// By a disk's position among those shown, and the bin.
pub struct Tally {
    cells: FxHashMap<CellKey, CellSums>,
    points: FxHashMap<(u8, u16), PointSums>,
    units: Vec<WorkUnit>,
    foremost: Foremost,
}

/// One word, as it is hashed for every I/O.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct CellKey(u64);

impl CellKey {
    #[inline(always)]
    fn new(disk: u8, bin: u16, bucket: Option<u8>, owner: i16) -> Self {
        let parts = [disk.into(), bin, bucket.map_or(u16::MAX, u16::from), owner as u16];
        Self(parts.into_iter().fold(0, |word, part| word << 16 | u64::from(part)))
    }

    fn parts(self) -> (u8, u16, Option<u8>, i16) {
        let [disk, bin, bucket, owner] = [48, 32, 16, 0].map(|shift| (self.0 >> shift) as u16);
        (disk as u8, bin, bucket.try_into().ok(), owner as i16)
    }
}

struct CellSums {
    ios: i64,
    /// Read, and written.
    bytes: [i64; 2],
    slowest: Ranked,
}

#[derive(Default)]
struct PointSums {
    ios: i64,
    total_ns: i64,
    max_ns: i64,
    latencies_ns: Histogram,
    /// Of the bytes, and of the times for a request, in the queue and in the device.
    sums: [Option<i64>; 4],
}

/// What a context's I/Os count for.
#[derive(Clone, Copy)]
struct Sender {
    disk: u8,
    owner: i16,
    /// Whether their bytes are read, and whether written.
    directions: [bool; 2],
}

pub struct Plan<'a> {
    recording: &'a Recording,
    disks: &'a Disks,
    owners: ByContext,
    bins: Bins,
    /// So many I/Os have taken this long that no quicker one is listed for its latency alone.
    least_ns: AtomicI64,
}

impl<'a> Plan<'a> {
    /// `owner` is SQL for the number of an I/O's owner. `None` if it takes the queries.
    pub fn new(
        source: &'a Source,
        (disks, owner): (&'a Disks, &str),
        bins: Bins,
    ) -> Result<Option<Self>, Error> {
        let (recording, filter) = (&*source.engine.recording, source.filter.every_layer());
        let most_bytes = (disks.shown.len() * bins.count) as u64 * BYTES_PER_POINT;
        if source.timeline.is_some()
            || source.felt.has_holds
            || filter.len() > MAX_CONDITION_BYTES
            || most_bytes > recording.environment.memory_bytes / 2
        {
            return Ok(None);
        }
        let owners = format!("CASE WHEN {filter} THEN CAST({owner} AS BIGINT) END");
        let owners = source.engine.by_context(&owners)?;
        Ok(Some(Self { recording, disks, owners, bins, least_ns: AtomicI64::new(0) }))
    }

    pub fn nothing(&self) -> Tally {
        let foremost = Foremost::new(self.least_ns.load(Relaxed));
        Tally { cells: Default::default(), points: Default::default(), units: Vec::new(), foremost }
    }

    pub fn counter(&self, unit: &WorkUnit, names: &Names) -> Result<Counter, Error> {
        let owners = self.owners.values(names)?;
        let senders = names.contexts.iter().zip(owners.as_primitive::<Int64Type>());
        Ok(Counter {
            senders: senders.map(|(it, owner)| Sender::of(it, owner?, names, self.disks)).collect(),
            bins: self.bins,
            last_bin: 0,
            drift_ns: names.wall_drift_ns,
            stage: self.recording.whole_stage(),
            has_bytes: names.shows.extents,
            tally: Tally { units: vec![unit.clone()], ..self.nothing() },
        })
    }

    /// `next` is that of one segment. The first error stays.
    pub fn fold(&self, all: &mut Result<Tally, Error>, next: Result<Tally, Error>) {
        match (&mut *all, next) {
            (Ok(all), Ok(next)) => {
                all.merge(next);
                self.least_ns.store(all.foremost.least_ns, Relaxed);
            }
            (Ok(_), failed) => *all = failed,
            (Err(_), _) => {}
        }
    }

    /// In a pass of its own.
    pub fn read(&self) -> Result<Tally, Error> {
        let (recording, mut all) = (self.recording, Ok(self.nothing()));
        let of_unit = |unit: &WorkUnit| {
            let names = Names::read(&unit.segment)?;
            let mut counter = self.counter(unit, &names);
            if let Ok(counter) = &mut counter {
                each_io(unit, &names, recording.period, |io| counter.add(io))?;
            }
            Ok(counter.map(Counter::finish))
        };
        recording.each_unit(&recording.units, of_unit, |next| self.fold(&mut all, next))?;
        all
    }
}

/// Makes the tally of one segment.
pub struct Counter {
    /// By context.
    senders: Vec<Option<Sender>>,
    bins: Bins,
    /// It spares most I/Os a division.
    last_bin: i64,
    drift_ns: i64,
    stage: Stage,
    has_bytes: bool,
    tally: Tally,
}

impl Counter {
    #[inline(always)]
    pub fn add(&mut self, io: &IoRow) {
        if let Some(sender) = self.senders[io.extent.context as usize] {
            let (ts_ns, bins) = ((io.ts_ns + self.drift_ns).div_euclid(1000) * 1000, self.bins);
            let into_ns = ts_ns - bins.start_ns;
            if !(0..bins.bin_ns).contains(&(into_ns - self.last_bin * bins.bin_ns)) {
                self.last_bin = (into_ns / bins.bin_ns).min(bins.count as i64 - 1).max(0);
            }
            self.tally.add(io, (sender, self.last_bin as u16), self.stage, self.has_bytes);
        }
    }

    pub fn finish(self) -> Tally {
        self.tally
    }
}

impl Tally {
    #[inline(always)]
    fn add(&mut self, io: &IoRow, (sender, bin): (Sender, u16), stage: Stage, has_bytes: bool) {
        let (latency_ns, bytes) = (io.time_in(stage), i64::from(io.extent.bytes));
        let (rank, moved) =
            ((latency_ns, -io.id), sender.directions.map(|it| bytes * i64::from(it)));
        let Sender { disk, owner, .. } = sender;
        let key = CellKey::new(disk, bin, latency_ns.map(bucket_of), owner);
        match self.cells.get_mut(&key) {
            Some(cell) => {
                cell.count(1, moved);
                if rank > cell.slowest.rank {
                    (cell.slowest.rank, *cell.slowest.io) = (rank, *io);
                }
            }
            None => {
                let slowest = Ranked { rank, unit: 0, io: Box::new(*io) };
                self.cells.insert(key, CellSums { ios: 1, bytes: moved, slowest });
            }
        }

        let Some(latency_ns) = latency_ns else { return };
        if latency_ns >= self.foremost.least_ns {
            self.foremost.add(Ranked { rank, unit: 0, io: Box::new(*io) });
        }
        let (q2g_ns, q2d_ns) =
            (between(io.queue_ns, io.steps.get_request_ns), io.time_in(Stage::Q2d));
        let device_ns = io.steps.device_ns.or(io.time_in(Stage::D2c));
        let parts = [
            has_bytes.then_some(bytes),
            q2g_ns,
            q2d_ns.map(|ns| ns - q2g_ns.unwrap_or(0)),
            device_ns.map(|ns| ns.min(latency_ns - q2d_ns.unwrap_or(0))),
        ];
        let point = match self.points.get_mut(&(disk, bin)) {
            Some(known) => known,
            None => self.points.entry((disk, bin)).or_default(),
        };
        point.add(1, [latency_ns; 2], parts);
        point.latencies_ns.add(latency_ns as f64);
    }

    fn merge(&mut self, next: Self) {
        let unit = self.units.len();
        self.units.extend(next.units);
        self.foremost.merge(next.foremost, unit);
        for (key, mut more) in next.cells {
            more.slowest.unit = unit;
            match self.cells.entry(key) {
                Entry::Vacant(new) => _ = new.insert(more),
                Entry::Occupied(known) => {
                    let cell = known.into_mut();
                    cell.count(more.ios, more.bytes);
                    if more.slowest.rank > cell.slowest.rank {
                        cell.slowest = more.slowest;
                    }
                }
            }
        }
        for (key, more) in next.points {
            match self.points.entry(key) {
                Entry::Vacant(new) => _ = new.insert(more),
                Entry::Occupied(known) => {
                    let point = known.into_mut();
                    point.add(more.ios, [more.total_ns, more.max_ns], more.sums);
                    point.latencies_ns.merge_words(&more.latencies_ns.to_words());
                }
            }
        }
    }

    pub fn into_rows(self, disks: &Disks) -> (Vec<OfDisk<Cell>>, Vec<OfDisk<Point>>, Slowest) {
        let name = |disk: u8| &disks.shown[usize::from(disk)].name;
        let cells = self.cells.into_iter().map(|(key, sums)| (key.parts(), sums));
        let (mut cells, mut points) = (Vec::from_iter(cells), Vec::from_iter(self.points));
        cells.sort_unstable_by_key(|&((disk, bin, bucket, owner), _)| {
            (name(disk), bin, bucket.unwrap_or(u8::MAX), owner)
        });
        points.sort_by_key(|&((disk, bin), _)| (name(disk), bin));
        let rows = cells.iter().map(|&((disk, bin, bucket, owner), ref sums)| {
            let cell = Cell {
                bin: bin.into(),
                bucket: bucket.map(i64::from),
                owner: owner.into(),
                ios: sums.ios,
                read_bytes: Some(sums.bytes[0]),
                write_bytes: Some(sums.bytes[1]),
                max_ns: sums.slowest.rank.0,
                slowest_id: Some(sums.slowest.io.id),
            };
            OfDisk::new(name(disk), cell)
        });
        let points =
            points.into_iter().map(|((disk, bin), sums)| OfDisk::new(name(disk), sums.point(bin)));
        let (rows, of_cells) = (rows.collect(), cells.into_iter().map(|it| it.1.slowest).collect());
        (rows, points.collect(), Slowest { units: self.units, of_cells, of_all: self.foremost })
    }
}

impl Sender {
    fn of(context: &NamedContext, owner: i64, names: &Names, disks: &Disks) -> Option<Self> {
        let mut shown = disks.shown.iter().map(|disk| &disk.name);
        let disk = shown.position(|it| it.host == names.host && it.device == context.device)?;
        let op = names.shows.extents.then_some(context.row.op.as_str());
        let is_write = matches!(op, Some(operation::WRITE | "zone_append"));
        let directions = [op == Some(operation::READ), is_write];
        Some(Self { disk: disk as u8, owner: owner as i16, directions })
    }
}

impl CellSums {
    #[inline(always)]
    fn count(&mut self, ios: i64, [read, written]: [i64; 2]) {
        self.ios += ios;
        self.bytes = [self.bytes[0] + read, self.bytes[1] + written];
    }
}

impl PointSums {
    #[inline(always)]
    fn add(&mut self, ios: i64, [total_ns, max_ns]: [i64; 2], sums: [Option<i64>; 4]) {
        self.ios += ios;
        (self.total_ns, self.max_ns) =
            (self.total_ns.wrapping_add(total_ns), self.max_ns.max(max_ns));
        for (sum, more) in self.sums.iter_mut().zip(sums) {
            *sum = more.map(|more| sum.unwrap_or(0).wrapping_add(more)).or(*sum);
        }
    }

    fn point(mut self, bin: u16) -> Point {
        let [bytes, stages_ns @ ..] = self.sums;
        let [request_ns, queue_ns, device_ns] = stages_ns.map(|ns| Some(ns? / self.ios));
        Point {
            bin: bin.into(),
            ios: self.ios,
            bytes,
            percentiles: [0.5, 0.99].map(|it| self.latencies_ns.percentile(it).unwrap_or_default()),
            max_ns: self.max_ns,
            held_ns: None,
            request_ns,
            queue_ns,
            device_ns,
            mean_ns: self.total_ns / self.ios,
        }
    }
}
