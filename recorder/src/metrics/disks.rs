//! Each device's I/O, by operation and latency.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use iorec_schema::operation::{DISCARD, FLUSH, READ, WRITE};
use iorec_schema::rows::Device;
use iorec_schema::thinned::IoTotal;
use iorec_thin::Piece;
use rustc_hash::FxHashMap;

use super::page::{Page, seconds};

/// Those that a run tells apart.
pub const MAX_DEVICES: usize = 128;
/// The label of all further devices, and of all further operations.
const OTHER: &str = "other";
const OPERATIONS: [&str; 4] = [READ, WRITE, FLUSH, DISCARD];
/// Each bucket ends at twice the one before. The tracker's end there too, so none of them is split.
const FIRST_BUCKET_NS: i64 = 1 << 14;
const BUCKETS: usize = 22;

#[derive(Clone, Default)]
pub struct Disks {
    by_label: BTreeMap<String, Disk>,
    /// Those of the last segment that had I/O, and no label of their own.
    unlabelled: usize,
}

#[derive(Clone, Default)]
struct Disk {
    mapper_name: Option<String>,
    path_of: Option<String>,
    by_operation: BTreeMap<&'static str, Ios>,
    /// At the end of the last segment.
    oldest_open_ns: i64,
}

#[derive(Clone, Default)]
struct Ios {
    /// The last has no end.
    buckets: [u64; BUCKETS + 1],
    /// A thousand I/Os that are always under way would fill 64 bits within a year.
    total_ns: i128,
    bytes: u64,
    failed: u64,
}

impl Disks {
    pub fn add(&mut self, piece: &Piece) {
        let labels = self.label_devices(piece);
        let place = |context: i64, flags: i64| {
            let context = piece.contexts.get(context as usize).filter(|it| !it.is_of_recorder())?;
            let op = if flags & IoTotal::EMPTY_FLUSH != 0 { FLUSH } else { &context.op };
            let op = OPERATIONS.into_iter().find(|known| *known == op).unwrap_or(OTHER);
            Some((labels.get(&context.disk)?.as_str(), op))
        };
        for row in piece.io_totals.iter().filter(|row| row.count > 0) {
            if let Some(ios) = place(row.context, row.flags).and_then(|place| self.ios(place)) {
                ios.total_ns += i128::from(row.total_ns);
                ios.bytes += row.bytes as u64;
                ios.failed += row.failed as u64;
            }
        }
        for row in &piece.io_counts {
            if let Some(ios) = place(row.context, row.flags).and_then(|place| self.ios(place)) {
                let bucket = bucket_ends_ns().take_while(|&end_ns| end_ns < row.le_ns).count();
                ios.buckets[bucket] += row.count as u64;
            }
        }
        self.by_label.values_mut().for_each(|disk| disk.oldest_open_ns = 0);
        for row in piece.slow_ios.iter().map(|kept| &kept.row) {
            if let Some((open_ns, (label, _))) = row.open_ns.zip(place(row.context, row.flags))
                && let Some(disk) = self.by_label.get_mut(label)
            {
                disk.oldest_open_ns = disk.oldest_open_ns.max(open_ns);
            }
        }
    }

    fn ios(&mut self, (label, op): (&str, &'static str)) -> Option<&mut Ios> {
        Some(self.by_label.get_mut(label)?.by_operation.entry(op).or_default())
    }

    /// Gives the label of each device that has I/O, by its number. The busiest get those that are left.
    fn label_devices(&mut self, piece: &Piece) -> FxHashMap<i64, String> {
        let ended = piece.io_totals.iter().map(|row| (row.context, row.count));
        let slow = piece.slow_ios.iter().map(|kept| (kept.row.context, 0));
        let mut counts = BTreeMap::<i64, i64>::new();
        for (context, count) in ended.chain(slow) {
            let context = piece.contexts.get(context as usize);
            if let Some(context) = context.filter(|it| !it.is_of_recorder()) {
                *counts.entry(context.disk).or_default() += count;
            }
        }
        let mut ranked = Vec::from_iter(counts);
        ranked.sort_by_key(|&(_, count)| Reverse(count));

        let devices = FxHashMap::from_iter(piece.devices.iter().map(|it| (it.number, it)));
        self.unlabelled = 0;
        let label = |(number, _): (i64, i64)| {
            let unnamed = Device::unnamed(number as u32);
            let device = devices.get(&number).copied().unwrap_or(&unnamed);
            let has_room =
                self.by_label.len() < MAX_DEVICES || self.by_label.contains_key(&device.device);
            let label = if has_room { &device.device } else { OTHER };
            let disk = self.by_label.entry(label.to_owned()).or_default();
            disk.mapper_name = device.mapper_name.clone().filter(|_| has_room);
            disk.path_of = device.path_of().filter(|_| has_room);
            self.unlabelled += usize::from(!has_room);
            (number, label.to_owned())
        };
        ranked.into_iter().map(label).collect()
    }

    pub fn write(&self, page: &mut Page) {
        let all = self.by_label.iter().flat_map(|(device, disk)| {
            let labelled = |(&op, ios)| ([("device", device.as_str()), ("op", op)], ios);
            disk.by_operation.iter().map(labelled)
        });
        let ends = bucket_ends_ns().map(|end_ns| seconds(end_ns).to_string());
        let ends = Vec::from_iter(ends.chain(["+Inf".into()]));
        page.begin_histogram("io_latency_seconds", "Time from an I/O's queueing to its completion");
        for (labels @ [device, op], ios) in all.clone() {
            let mut count = 0;
            for (end, more) in ends.iter().zip(ios.buckets) {
                count += more;
                page.add_part("_bucket", &[device, op, ("le", end)], count);
            }
            page.add_part("_sum", &labels, seconds(ios.total_ns));
            page.add_part("_count", &labels, count);
        }
        page.begin("io_bytes_total", "Size of the I/Os that have ended");
        all.clone().for_each(|(labels, ios)| page.add(&labels, ios.bytes));
        page.begin("io_errors_total", "I/Os that failed");
        all.for_each(|(labels, ios)| page.add(&labels, ios.failed));

        page.begin(
            "io_oldest_open_seconds",
            "Age of the oldest I/O that has not ended, from 0.9 s",
        );
        for (device, disk) in &self.by_label {
            page.add(&[("device", device)], seconds(disk.oldest_open_ns));
        }
        page.begin(
            "device_info",
            "A device's name in device-mapper, or the NVMe namespace that it is a path of",
        );
        for (device, disk) in &self.by_label {
            if let Some(name) = &disk.mapper_name {
                page.add(&[("device", device), ("mapper_name", name)], 1);
            } else if let Some(namespace) = &disk.path_of {
                page.add(&[("device", device), ("path_of", namespace)], 1);
            }
        }
        let help = "Devices whose I/O in the last segment was counted as that of the device other";
        page.single("metrics_unlabelled_devices", help, self.unlabelled);
    }
}

fn bucket_ends_ns() -> impl Iterator<Item = i64> {
    (0..BUCKETS).map(|doublings| FIRST_BUCKET_NS << doublings)
}
