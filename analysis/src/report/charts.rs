//! The data behind one device's charts.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::model::recording::DiskName;
use crate::time::Bins;

/// A row of any of the charts' queries.
#[derive(Deserialize)]
pub struct OfDisk<T> {
    host: String,
    device: String,
    #[serde(flatten)]
    row: T,
}

pub fn of_disk<'a, T>(
    rows: &'a [OfDisk<T>],
    disk: &'a DiskName,
) -> impl Iterator<Item = &'a T> + Clone {
    rows.iter().filter(|of| of.host == disk.host && of.device == disk.device).map(|of| &of.row)
}

#[derive(Deserialize)]
pub struct Heat {
    bin: i64,
    bucket: Option<i64>,
    ios: i64,
    read_bytes: Option<i64>,
    write_bytes: Option<i64>,
}

pub fn heat<'a>(cells: impl Iterator<Item = &'a Heat>) -> Vec<i64> {
    cells.filter_map(|cell| Some([cell.bin, cell.bucket?, cell.ios])).flatten().collect()
}

pub fn throughput<'a>(cells: impl Iterator<Item = &'a Heat>) -> Value {
    let mut bins = BTreeMap::<i64, (i64, i64)>::new();
    for cell in cells {
        let (read, written) = bins.entry(cell.bin).or_default();
        *read += cell.read_bytes.unwrap_or(0);
        *written += cell.write_bytes.unwrap_or(0);
    }
    bins.retain(|_, bytes| *bytes != (0, 0));
    let (bins, (read, written)): (Vec<_>, (Vec<_>, Vec<_>)) = bins.into_iter().unzip();
    json!({ "bin": bins, "read_bytes": read, "write_bytes": written })
}

#[derive(Deserialize)]
pub struct Point {
    bin: i64,
    ios: i64,
    bytes: i64,
    percentiles: [f64; 2],
    max_ns: i64,
    request_ns: Option<i64>,
    queue_ns: Option<i64>,
    device_ns: Option<i64>,
    mean_ns: i64,
}

pub fn series<'a>(points: impl Iterator<Item = &'a Point> + Clone) -> Value {
    let each = |field: fn(&Point) -> Option<i64>| points.clone().map(field).collect::<Vec<_>>();
    json!({
        "bin": each(|point| Some(point.bin)),
        "ios": each(|point| Some(point.ios)),
        "bytes": each(|point| Some(point.bytes)),
        "p50_ns": each(|point| Some(point.percentiles[0] as i64)),
        "p99_ns": each(|point| Some(point.percentiles[1] as i64)),
        "max_ns": each(|point| Some(point.max_ns)),
        "request_ns": each(|point| point.request_ns),
        "queue_ns": each(|point| point.queue_ns),
        "device_ns": each(|point| point.device_ns),
        "other_ns": each(|point| {
            let stages = [point.request_ns, point.queue_ns, point.device_ns];
            // The stages are rounded down one by one.
            Some(point.mean_ns - stages.iter().flatten().sum::<i64>()).filter(|&ns| ns > 3)
        }),
    })
}

#[derive(Deserialize)]
pub struct Waits {
    name: String,
    first: usize,
    last: usize,
    waits: i64,
    first_ns: i64,
    last_ns: i64,
}

pub fn lanes<'a>(all: impl Iterator<Item = &'a Waits>, bins: Bins) -> Vec<Value> {
    let mut lanes = BTreeMap::<_, BTreeMap<usize, i64>>::new();
    for waits in all {
        let lane = lanes.entry((waits.name != "writeback", &waits.name)).or_default();
        for bin in waits.first..=waits.last.min(bins.count - 1) {
            *lane.entry(bin).or_default() += match bin {
                _ if bin == waits.first => waits.first_ns,
                _ if bin == waits.last => waits.last_ns,
                _ => waits.waits * bins.bin_ns,
            };
        }
    }
    let lane = |((_, name), busy): (_, BTreeMap<_, _>)| {
        let (bins, busy_ns): (Vec<usize>, Vec<i64>) = busy.into_iter().unzip();
        json!({ "name": name, "bin": bins, "busy_ns": busy_ns })
    };
    lanes.into_iter().map(|(key, busy): ((bool, &String), _)| lane((key, busy))).collect()
}
