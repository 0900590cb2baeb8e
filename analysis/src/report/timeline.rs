//! The queries of a page that reaches into the thinned past. Their columns are those of the others.

use crate::analyses::timeline::{Steps, Timeline, percentile};
use crate::sql::fill;
use crate::time::Bins;

const DEVICES: &str = "\
SELECT host, device, max(mapper_name) AS mapper_name, sum(ios) AS ios, coalesce(sum(total_ns), 0) AS total_ns
FROM (
{ios}) AS rows
GROUP BY 1, 2 HAVING sum(ios) > 0
ORDER BY total_ns DESC, 1, 2";

const SLOWEST: &str = "\
SELECT host, ts, device, op, bytes, {latency} AS q2c_ns, q2d_ns, device_ns, {comm} AS owner, cgroup, file, io_id
FROM io WHERE {latency} IS NOT NULL AND NOT {is_thinned} AND {top_layer}
UNION ALL
SELECT host, ts, device, op, bytes, dur_ns, queue_ns, NULL AS device_ns, {comm} AS owner, cgroup, file, NULL AS io_id
FROM thinned.slow_io WHERE dur_ns IS NOT NULL AND {is_thinned} AND {top_layer}
ORDER BY q2c_ns DESC, ts
LIMIT 15";

const HEAT: &str = "\
SELECT host, device, least(step, {last}) AS bin,
       CASE WHEN in_bucket > 0 THEN CAST(floor(log2(CAST(greatest(coalesce(exact_ns, gt_ns), 1) AS DOUBLE))) AS BIGINT) END AS bucket,
       sum(in_bucket) AS ios, sum(read_bytes) AS read_bytes, sum(write_bytes) AS write_bytes
FROM (
{ios}) AS rows
GROUP BY 1, 2, 3, 4
ORDER BY 1, 2, 3, 4";

const SERIES: &str = "\
SELECT host, device, least(step, {last}) AS bin, sum(measured) AS ios, sum(bytes) AS bytes,
       [1e0 * {p50}, 1e0 * {p99}] AS percentiles, max(max_ns) AS max_ns, sum(request_wait_ns) / sum(measured) AS request_ns,
       (sum(queue_ns) - coalesce(sum(request_wait_ns), 0)) / sum(measured) AS queue_ns,
       (sum(total_ns) - sum(queue_ns)) / sum(measured) AS device_ns, sum(total_ns) / sum(measured) AS mean_ns
FROM (
{ios}) AS rows
GROUP BY 1, 2, 3 HAVING sum(measured) > 0
ORDER BY 1, 2, 3";

pub fn devices(timeline: &Timeline, filter: &str) -> String {
    fill(DEVICES, &[("ios", &timeline.ios(&["host", "device", "mapper_name"], filter, None))])
}

pub fn slowest(timeline: &Timeline, terms: &[(&str, &str)]) -> String {
    fill(SLOWEST, &[terms, &[("is_thinned", &timeline.holds("ts_ns"))]].concat())
}

pub fn heat_and_series(timeline: &Timeline, filter: &str, bins: Bins) -> [String; 2] {
    let ios = timeline.ios(&["host", "device"], filter, Some(Steps::of(bins)));
    let (last, [p50, p99]) = ((bins.count - 1).to_string(), [0.5, 0.99].map(percentile));
    [HEAT, SERIES]
        .map(|sql| fill(sql, &[("ios", &ios), ("last", &last), ("p50", &p50), ("p99", &p99)]))
}

/// The spans of blocked time, from those of the events.
pub fn blocked(timeline: &Timeline, of_events: &str, terms: &[(&str, &str)]) -> String {
    let is_thinned = timeline.holds("ts_ns");
    let filter = terms.iter().find(|(name, _)| *name == "filter").map_or("true", |term| term.1);
    let [events, thinned] = ["NOT ", ""].map(|not| format!("{not}{is_thinned} AND {filter}"));
    let spans = |sql, filter: &str| fill(sql, &[&[("filter", filter)], terms].concat());
    spans(of_events, &events) + &spans(include_str!("thinned_blocked.sql"), &thinned)
}
