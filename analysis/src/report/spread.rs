//! Shares the time of spans out among the bins that they cover.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::sql::fill;
use crate::time::Bins;

/// The spans that begin in one bin and end in one bin.
#[derive(Deserialize)]
pub struct Spread {
    first: usize,
    last: usize,
    first_ns: f64,
    between_ns: f64,
    last_ns: f64,
}

/// `spans` is a query with the `keys`, `begin_ns`, `length_ns`, and the `weight` of each moment.
pub fn query(spans: &str, keys: &str, bins: Bins) -> String {
    let [start, bin_ns] = [bins.start_ns, bins.bin_ns].map(|ns| ns.to_string());
    let terms =
        [("spans", spans.trim_end()), ("keys", keys), ("start", &start), ("bin_ns", &bin_ns)];
    fill(include_str!("spread.sql"), &terms)
}

/// Each key with an object of its bins, and its time in each.
pub fn lanes<'a, Key: Ord>(
    all: impl Iterator<Item = (Key, &'a Spread)>,
    bins: Bins,
) -> impl Iterator<Item = (Key, Value)> {
    let mut lanes = BTreeMap::<Key, BTreeMap<usize, f64>>::new();
    for (key, spans) in all {
        let lane = lanes.entry(key).or_default();
        for bin in spans.first..=spans.last.min(bins.count - 1) {
            *lane.entry(bin).or_default() += match bin {
                _ if bin == spans.first => spans.first_ns,
                _ if bin == spans.last => spans.last_ns,
                _ => spans.between_ns,
            };
        }
    }
    lanes.into_iter().map(|(key, busy)| {
        let busy_ns = Vec::from_iter(busy.values().map(|ns| ns.round() as i64));
        (key, json!({ "bin": Vec::from_iter(busy.keys()), "busy_ns": busy_ns }))
    })
}
