//! Gives what `cells.sql` and `series.sql` do in a third of the time, where each I/O's own latency is all
//! that was felt.

use std::collections::hash_map::Entry;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::Int64Type;
use iorec_schema::operation;
use iorec_segment::ReadError;
use rustc_hash::FxHashMap;

use super::cells::{Cell, OfDisk};
use super::disks::Disks;
use super::felt::bucket_of;
use super::percentiles::Point;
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
#[derive(Default)]
struct Tally {
    /// And by the bucket and the owner.
    cells: FxHashMap<(u8, u16, Option<u8>, i16), CellSums>,
    points: FxHashMap<(u8, u16), PointSums>,
}

#[derive(Clone, Copy)]
struct CellSums {
    ios: i64,
    /// Read, and written.
    bytes: [i64; 2],
    /// The latency, and the id with its sign turned, so that the first of equals is the largest.
    slowest: (Option<i64>, i64),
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

type Rows = (Vec<OfDisk<Cell>>, Vec<OfDisk<Point>>);

/// `owner` is SQL for the number of an I/O's owner. `None` if it takes the queries.
pub fn read(
    source: &Source,
    disks: &Disks,
    owner: &str,
    bins: Bins,
) -> Result<Option<Rows>, Error> {
    let (recording, filter) = (&*source.engine.recording, source.filter.every_layer());
    let most_bytes = (disks.shown.len() * bins.count) as u64 * BYTES_PER_POINT;
    if source.timeline.is_some()
        || source.felt.has_holds
        || filter.len() > MAX_CONDITION_BYTES
        || most_bytes > recording.environment.memory_bytes / 2
    {
        return Ok(None);
    }
    let owners = source
        .engine
        .by_context(&format!("CASE WHEN {filter} THEN CAST({owner} AS BIGINT) END"))?;
    let mut all = Ok(Tally::default());
    let of_unit = |unit: &WorkUnit| Tally::of(unit, recording, disks, &owners, bins);
    recording.each_unit(&recording.units, of_unit, |next| match (&mut all, next) {
        (Ok(all), Ok(next)) => all.merge(next),
        (Ok(_), failed) => all = failed,
        (Err(_), _) => {}
    })?;
    Ok(Some(all?.into_rows(disks)))
}

impl Tally {
    fn of(
        unit: &WorkUnit,
        recording: &Recording,
        disks: &Disks,
        owners: &ByContext,
        bins: Bins,
    ) -> Result<Result<Self, Error>, ReadError> {
        let names = Names::read(&unit.segment)?;
        let owners = match owners.values(&names) {
            Ok(owners) => owners,
            Err(error) => return Ok(Err(error.into())),
        };
        let senders = names.contexts.iter().zip(owners.as_primitive::<Int64Type>());
        let senders = senders.map(|(context, owner)| Sender::of(context, owner?, &names, disks));
        let (senders, mut tally) = (Vec::from_iter(senders), Self::default());
        let stage = recording.whole_stage();
        each_io(unit, &names, recording.period, |io| {
            if let Some(sender) = senders[io.extent.context as usize] {
                let ts_ns = (io.ts_ns + names.wall_drift_ns).div_euclid(1000) * 1000;
                let bin = ((ts_ns - bins.start_ns) / bins.bin_ns).min(bins.count as i64 - 1).max(0);
                tally.add(io, (sender, bin as u16), stage, names.shows.extents);
            }
        })?;
        Ok(Ok(tally))
    }

    #[inline(always)]
    fn add(&mut self, io: &IoRow, (sender, bin): (Sender, u16), stage: Stage, has_bytes: bool) {
        let (latency_ns, bytes) = (io.time_in(stage), i64::from(io.extent.bytes));
        let own = CellSums {
            ios: 1,
            bytes: sender.directions.map(|is_so| if is_so { bytes } else { 0 }),
            slowest: (latency_ns, -io.id),
        };
        let key = (sender.disk, bin, latency_ns.map(bucket_of), sender.owner);
        self.cells.entry(key).and_modify(|cell| cell.add(own)).or_insert(own);

        let Some(latency_ns) = latency_ns else { return };
        let (q2g_ns, q2d_ns) =
            (between(io.queue_ns, io.steps.get_request_ns), io.time_in(Stage::Q2d));
        let device_ns = io.steps.device_ns.or(io.time_in(Stage::D2c));
        let parts = [
            has_bytes.then_some(bytes),
            q2g_ns,
            q2d_ns.map(|ns| ns - q2g_ns.unwrap_or(0)),
            device_ns.map(|ns| ns.min(latency_ns - q2d_ns.unwrap_or(0))),
        ];
        let point = self.points.entry((sender.disk, bin)).or_default();
        point.add(1, [latency_ns; 2], parts);
        point.latencies_ns.add(latency_ns as f64);
    }

    fn merge(&mut self, next: Self) {
        for (key, more) in next.cells {
            self.cells.entry(key).and_modify(|cell| cell.add(more)).or_insert(more);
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

    fn into_rows(self, disks: &Disks) -> Rows {
        let name = |disk: u8| &disks.shown[usize::from(disk)].name;
        let (mut cells, mut points) = (Vec::from_iter(self.cells), Vec::from_iter(self.points));
        cells.sort_by_key(|&((disk, bin, bucket, owner), _)| {
            (name(disk), bin, bucket.unwrap_or(u8::MAX), owner)
        });
        points.sort_by_key(|&((disk, bin), _)| (name(disk), bin));
        let cells = cells.into_iter().map(|((disk, bin, bucket, owner), sums)| {
            let cell = Cell {
                bin: bin.into(),
                bucket: bucket.map(i64::from),
                owner: owner.into(),
                ios: sums.ios,
                read_bytes: Some(sums.bytes[0]),
                write_bytes: Some(sums.bytes[1]),
                max_ns: sums.slowest.0,
                slowest_id: Some(-sums.slowest.1),
            };
            OfDisk::new(name(disk), cell)
        });
        let points =
            points.into_iter().map(|((disk, bin), sums)| OfDisk::new(name(disk), sums.point(bin)));
        (cells.collect(), points.collect())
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
    fn add(&mut self, more: Self) {
        self.ios += more.ios;
        self.bytes = [self.bytes[0] + more.bytes[0], self.bytes[1] + more.bytes[1]];
        self.slowest = self.slowest.max(more.slowest);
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
