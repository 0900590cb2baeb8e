//! A disk's percentiles and stages in each bin.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::felt::edge;

#[derive(Clone, Debug, Deserialize)]
pub struct Point {
    pub bin: i64,
    pub ios: i64,
    pub bytes: Option<i64>,
    pub percentiles: [f64; 2],
    pub max_ns: i64,
    pub held_ns: Option<i64>,
    pub request_ns: Option<i64>,
    pub queue_ns: Option<i64>,
    pub device_ns: Option<i64>,
    pub mean_ns: i64,
}

impl Point {
    /// For a bin in which the events meet the thinned past. `counts` are its buckets' I/Os.
    fn joined(&self, other: &Self, mut counts: Vec<(i64, i64)>) -> Self {
        let (ios, max_ns) = (self.ios + other.ios, self.max_ns.max(other.max_ns));
        let mean = |field: fn(&Self) -> Option<i64>| {
            let parts =
                [self, other].map(|it| Some(field(it)? as f64 * it.ios as f64 / ios as f64));
            parts.into_iter().flatten().reduce(|a, b| a + b).map(|ns| ns as i64)
        };
        counts.sort_unstable();
        let percentile = |share: f64| {
            let mut left = share * counts.iter().map(|&(_, ios)| ios as f64).sum::<f64>();
            let reached = counts.iter().find(|&&(_, ios)| {
                left -= ios as f64;
                left <= 0.0
            });
            let middle = reached.map(|&(bucket, _)| (edge(bucket) + edge(bucket + 1)) / 2.0);
            middle.unwrap_or(f64::MAX).min(max_ns as f64)
        };
        Self {
            bin: self.bin,
            ios,
            bytes: self.bytes.zip(other.bytes).map(|(own, more)| own + more),
            percentiles: [0.5, 0.99].map(percentile),
            max_ns,
            held_ns: mean(|it| it.held_ns),
            request_ns: mean(|it| it.request_ns),
            queue_ns: mean(|it| it.queue_ns),
            device_ns: mean(|it| it.device_ns),
            mean_ns: mean(|it| Some(it.mean_ns)).unwrap_or(0),
        }
    }
}

pub fn series<'a>(
    points: impl Iterator<Item = &'a Point>,
    counts_in: impl Fn(i64) -> Vec<(i64, i64)>,
) -> Value {
    let mut bins = BTreeMap::<i64, Point>::new();
    for point in points {
        let joined = bins.get(&point.bin).map(|other| other.joined(point, counts_in(point.bin)));
        bins.insert(point.bin, joined.unwrap_or_else(|| point.clone()));
    }
    let each = |field: fn(&Point) -> Option<i64>| Vec::from_iter(bins.values().map(field));
    json!({
        "bin": each(|point| Some(point.bin)),
        "ios": each(|point| Some(point.ios)),
        "bytes": each(|point| point.bytes),
        "p50_ns": each(|point| Some(point.percentiles[0] as i64)),
        "p99_ns": each(|point| Some(point.percentiles[1] as i64)),
        "max_ns": each(|point| Some(point.max_ns)),
        "held_ns": each(|point| point.held_ns),
        "request_ns": each(|point| point.request_ns),
        "queue_ns": each(|point| point.queue_ns),
        "device_ns": each(|point| point.device_ns),
        "other_ns": each(|point| {
            let stages = [point.held_ns, point.request_ns, point.queue_ns, point.device_ns];
            // The stages are rounded down one by one.
            Some(point.mean_ns - stages.iter().flatten().sum::<i64>()).filter(|&ns| ns > 8)
        }),
    })
}
