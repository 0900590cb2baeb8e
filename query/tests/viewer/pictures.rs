//! The pictures against what was planted, and against their own SQL, which pairs the events anew.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::server::{Viewer, in_checkout, ioquery, items, number};

/// Between them they have volumes, flushes, holds, losses, sleeps, pressure and a stuck I/O.
const RECORDINGS: [&str; 7] = [
    "samples/mixed",
    "samples/throttled",
    "samples/incidents/cgroup_limit",
    "samples/incidents/stuck_io",
    "query/tests/cases/journal_data",
    "query/tests/cases/yesterday",
    "query/tests/recordings/format-2",
];

fn microseconds(time: &Value) -> i64 {
    time.as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_microsecond()
}

fn bin_of(row: &Value, picture: &Value) -> usize {
    let [start_us, bin_us] = ["start_us", "bin_us"].map(|it| picture["bins"][it].as_i64().unwrap());
    ((microseconds(&row["bin"]) - start_us) / bin_us) as usize
}

fn edge_ns(bucket: f64) -> f64 {
    2_f64.powf((bucket / 2.0).floor()) * (1.0 + bucket % 2.0 / 2.0)
}

#[track_caller]
fn assert_close(own: f64, expected: f64, what: &str) {
    assert!((own - expected).abs() <= 2e-3 * expected.max(1.0), "{what}: {own} is not {expected}");
}

/// By bin, the sum of that array of each series.
fn sum_by_bin<'a>(series: impl Iterator<Item = &'a Value>, field: &str) -> BTreeMap<usize, f64> {
    let mut sums = BTreeMap::new();
    for (bin, value) in series.flat_map(|one| items(&one[field]).iter().enumerate()) {
        *sums.entry(bin).or_default() += number(value);
    }
    sums
}

/// All of it, and its middle third for the two busiest owners.
fn scopes(viewer: &Viewer) -> [String; 2] {
    let recording = viewer.get("recording");
    let [since, until] = ["since_us", "until_us"].map(|it| recording[it].as_i64().unwrap());
    let (third, whole) = ((until - since) / 3, viewer.get("io"));
    let keys = items(&whole["owners"]).iter().take(2).map(|it| it["key"].as_str().unwrap());
    let owners = String::from_iter(keys.map(|key| format!("&owner={}", key.replace(' ', "+"))));
    let middle = format!("bins=37&since_us={}&until_us={}{owners}", since + third, until - third);
    ["bins=50".into(), middle]
}

#[test]
fn a_disks_charts_are_what_their_sql_gives() {
    for path in RECORDINGS {
        let (viewer, mut cells_seen) = (Viewer::of(&in_checkout(path), &[]), 0);
        for scope in scopes(&viewer) {
            let picture = viewer.get(&format!("io?{scope}"));
            for disk in items(&picture["disks"]).iter().take(2) {
                let what = format!("{path} {scope} {}", disk["device"]);
                let heat = Vec::from_iter(items(&disk["heat"]).iter().map(number));
                let own = heat.chunks(3).map(|it| (it[0] as usize, edge_ns(it[1] + 1.0), it[2]));
                let rows = viewer.rows_of(&disk["heat_sql"]);
                let cell =
                    |row| (bin_of(row, &picture), number(&row["le_ns"]), number(&row["ios"]));
                assert_eq!(Vec::from_iter(own), Vec::from_iter(rows.iter().map(cell)), "{what}");
                cells_seen += rows.len();

                let rows = viewer.rows_of(&disk["owners_sql"]);
                for field in ["ios", "read_bytes", "write_bytes"] {
                    for (bin, own) in sum_by_bin(items(&disk["owners"]).iter(), field) {
                        let of_bin = rows.iter().filter(|row| bin_of(row, &picture) == bin);
                        let expected: f64 = of_bin.map(|row| number(&row[field])).sum();
                        assert_close(own, expected, &format!("{what} {field} in bin {bin}"));
                    }
                }
            }
            for row in viewer.rows_of(&picture["stack_sql"]) {
                let layer =
                    items(&picture["stack"]).iter().find(|it| it["device"] == row["device"]);
                for field in ["ios", "bytes", "mean_ns", "held_ns"] {
                    let [own, expected] = [layer.unwrap(), &row].map(|it| it[field].as_f64());
                    assert_close(own.unwrap_or(-1.0).abs(), expected.unwrap_or(1.0), field);
                }
            }
        }
        assert!(cells_seen > 10, "{path}");
    }
}

#[test]
fn the_lanes_are_what_their_sql_gives() {
    let mut drawn = BTreeMap::<_, f64>::new();
    for path in ["samples/throttled", "query/tests/cases/journal_data"] {
        let viewer = Viewer::of(&in_checkout(path), &[]);
        for scope in scopes(&viewer) {
            let picture = viewer.get(&format!("above?{scope}"));
            for panel in ["writeback", "throttle", "waits", "pressure"] {
                let mut lanes = items(&picture["hosts"][0][panel]).to_vec();
                let mut rows = viewer.rows_of(&picture[format!("{panel}_sql")]);
                if panel == "pressure" {
                    lanes.retain(|lane| lane["owner"].is_null());
                    rows.retain(|row| row["cgroup"].is_null());
                }
                assert_eq!(lanes.is_empty(), rows.is_empty(), "{path} {scope} {panel}");
                for (bin, own) in sum_by_bin(lanes.iter(), "values") {
                    let of_bin = rows.iter().filter(|row| bin_of(row, &picture) == bin);
                    let expected = of_bin.map(|row| number(&row["under_way"])).sum();
                    assert_close(own, expected, &format!("{path} {scope} {panel} in bin {bin}"));
                    *drawn.entry(panel).or_default() += own;
                }
            }
        }
    }
    assert_eq!(drawn.values().filter(|&&sum| sum > 0.0).count(), 4, "{drawn:?}");
}

#[test]
fn the_flame_graph_has_the_time_that_waits_gives() {
    let recording = in_checkout("query/tests/cases/file_lock");
    let flame = Viewer::of(&recording, &[]).get("flame");
    let folded = ioquery().args(["waits", "--folded"]).arg(&recording).output().unwrap().stdout;
    let folded = String::from_utf8(folded).unwrap();
    let lines = folded.lines().map(|line| line.rsplit_once(' ').unwrap());
    let (frames, us) = lines.max_by_key(|(_, us)| us.parse::<i64>().unwrap()).unwrap();
    let longest = &flame["stacks"][0];
    assert_eq!(longest["frames"], Value::from_iter(frames.split(';')));
    assert_eq!(longest["kind"], "file_lock");
    assert_close(number(&longest["blocked_ns"]) / 1000.0, us.parse().unwrap(), frames);
}

#[test]
fn the_slow_patch_of_a_noisy_neighbour_is_its_large_reads() {
    let viewer = Viewer::of(&in_checkout("samples/incidents/noisy_neighbour"), &[]);
    let finding = &viewer.get("findings")["findings"][0];
    assert_eq!(finding["culprit_key"], "cgroup:/backup.service");
    let (since, until) = (&finding["since_us"], &finding["until_us"]);
    // From 16.8 ms up.
    let asked =
        format!("device=nullb0&patch_since_us={since}&patch_until_us={until}&low=48&high=95");
    let patch = viewer.get(&format!("patch?{asked}"));

    let rows = viewer.rows_of(&patch["sql"]);
    assert_eq!(number(&patch["ios"]), rows.len() as f64);
    let ids = items(&patch["slowest"]).iter().map(|io| io["id"].as_str().unwrap().to_owned());
    assert!(ids.eq(rows.iter().take(100).map(|row| row["io_id"].to_string())));
    let names = items(&patch["senders"]).iter().map(|sender| &sender["owner"]["name"]);
    assert_eq!(Vec::from_iter(names), ["backup.service", "database.service"]);
    assert_eq!(items(&patch["senders"][1]["slowest"]).len(), 5);
    let size = items(&patch["differences"]).iter().find(|it| it["facet"] == "size").unwrap();
    assert_eq!(size["value"], "64.0 KiB");
    assert!(number(&size["share"]) > 0.9 && number(&size["rest_share"]) < 0.5, "{size}");

    let io = &patch["slowest"][0];
    let id = io["id"].as_str().unwrap();
    let chain = viewer.get(&format!("explain?io={id}&ts_us={}", io["ts_us"]));
    assert_eq!(chain["steps"][0]["io_id"], id);
    assert_close(number(&chain["steps"][0]["dur_ns"]), number(&io["felt_ns"]), "its latency");
}

#[test]
fn the_depth_is_the_queue_that_fio_kept() {
    let viewer = Viewer::of(&in_checkout("samples/incidents/own_queue"), &[]);
    let picture = viewer.get("io?bins=60");
    let depths = sum_by_bin(items(&picture["disks"][0]["owners"]).iter(), "depth");
    let deepest = depths.into_values().fold(0.0, f64::max);
    assert!((60.0..=64.0).contains(&deepest), "{deepest}");
}

#[test]
fn large_writes_show_about_the_throughput_that_the_disk_allows() {
    let picture = Viewer::of(&in_checkout("samples/incidents/writeback_burst"), &[]).get("io");
    let written = sum_by_bin(items(&picture["disks"][0]["owners"]).iter(), "write_bytes");
    let bin_s = number(&picture["bins"]["bin_us"]) / 1e6;
    // It takes two requests of 32 KiB at once, for 4 ms each.
    let most = 2.0 * 32768.0 / 0.004;
    let highest = written.values().fold(0.0, |highest, &bytes| f64::max(highest, bytes / bin_s));
    assert!(highest < 1.5 * most, "{highest}");
    assert!(written.values().sum::<f64>() >= 48.0 * 1024.0 * 1024.0 * 0.9999);
}

#[test]
fn a_hurried_picture_says_what_it_lacks() {
    let viewer = Viewer::of(&in_checkout("query/tests/cases/yesterday"), &[]);
    let recorded = viewer.get("recording")["hosts"][0]["recorded"].clone();
    let hurried = viewer.get("io?wait_ms=0");
    assert!(items(&hurried["disks"]).is_empty());
    assert_eq!(hurried["unread"], recorded);
    let whole = viewer.get("io");
    assert!(items(&whole["unread"]).is_empty() && !items(&whole["disks"]).is_empty());
    assert_eq!(viewer.get("io?wait_ms=0")["disks"][0]["heat"], whole["disks"][0]["heat"]);
}

#[test]
fn an_imported_trace_shows_no_more_than_it_knows() {
    let viewer = Viewer::of(&in_checkout("tests/captures/5.10/bpftrace.txt.zst"), &[]);
    assert!(viewer.get("recording")["warnings"].to_string().contains("sector and size"));
    let io = &viewer.get("patch")["slowest"][0];
    assert!(io["bytes"].is_null() && io["op"] == "unknown" && number(&io["felt_ns"]) > 0.0, "{io}");
    assert!(viewer.get("io")["stack"][0]["bytes"].is_null());
    let checks = &viewer.get("findings")["health"]["checks"];
    assert!(items(checks).iter().all(|check| check["state"] != "checked"), "{checks}");
}

#[test]
fn a_stuck_write_and_failed_reads_are_shown() {
    let viewer = Viewer::of(&in_checkout("samples/incidents/stuck_io"), &[]);
    let until_us = viewer.get("recording")["until_us"].as_i64().unwrap();
    // It began long before that.
    for scope in [String::new(), format!("since_us={}&op=write", until_us - 1000)] {
        let picture = viewer.get(&format!("io?{scope}"));
        let [stuck] = items(&picture["disks"][0]["open"]) else { panic!("{picture}") };
        assert_eq!([&stuck["op"], &stuck["owner"]["name"]], ["write", "logger.service"]);
        assert!(number(&stuck["felt_ns"]) > 4e9);
    }
    let picture = Viewer::of(&in_checkout("samples/incidents/io_errors"), &[]).get("io");
    let failed = items(&picture["disks"][0]["errors"]).chunks(2).map(|pair| number(&pair[1]));
    assert_eq!(failed.sum::<f64>(), 32.0 / 8.0);
}

#[test]
fn a_zoom_ends_at_single_ios_and_blame_follows_it() {
    let viewer = Viewer::of(&in_checkout("samples/incidents/noisy_neighbour"), &[]);
    assert!(viewer.get("io")["disks"][0]["points"].is_null());
    let finding = &viewer.get("findings")["findings"][0];
    let middle_us = (number(&finding["since_us"]) + number(&finding["until_us"])) as i64 / 2;
    let moment = viewer.get(&format!("io?since_us={middle_us}&until_us={}", middle_us + 10));
    let points = items(&moment["disks"][0]["points"]);
    let depth = sum_by_bin(items(&moment["disks"][0]["owners"]).iter(), "depth")[&0];
    assert!(points.len() > 2 && points.len() as f64 == depth, "{} at {depth}", points.len());

    let harm = |scope: String| {
        let blame = viewer.get(&format!("blame?{scope}"));
        let is_harm = |row: &&Value| row["aggressor"] == "backup.service";
        items(&blame["rows"])
            .iter()
            .filter(is_harm)
            .map(|row| number(&row["blocked_ns"]))
            .sum::<f64>()
    };
    let whole = harm(String::new());
    assert_close(whole, number(&finding["blocked_ns"]), "all of the harm");
    assert_eq!(harm(format!("until_us={}", middle_us - 3_000_000)), 0.0);
    assert!((0.3..0.7).contains(&(harm(format!("since_us={middle_us}")) / whole)));
}

#[test]
fn what_does_not_fit_in_memory_is_read_again() {
    let recording = in_checkout("query/tests/cases/yesterday");
    let [roomy, cramped] =
        ["2GiB", "40KiB"].map(|size| Viewer::of(&recording, &["--memory", size]));
    for scope in scopes(&roomy).iter().cycle().take(4) {
        let heat = |viewer: &Viewer| viewer.get(&format!("io?{scope}"))["disks"][0]["heat"].clone();
        assert_eq!(heat(&cramped), heat(&roomy));
    }
}

#[test]
fn the_evidences_sql_gives_its_table_though_the_view_is_of_a_period() {
    let recording = in_checkout("samples/incidents/noisy_neighbour");
    let viewer = Viewer::of(&recording, &["--since", "15:14:34", "--until", "15:14:36"]);
    let evidence = &viewer.get("findings")["findings"][0]["evidence"][0];
    let shown = viewer.api("sql", evidence["sql"].as_str()).json();
    let counts = |table: &Value| {
        let column = items(&table["columns"]).iter().position(|name| name == "ios").unwrap();
        Vec::from_iter(items(&table["cells"]).iter().map(|row| row[column].clone()))
    };
    assert_eq!(counts(&shown), counts(evidence));
    let all = viewer.api("sql", Some("SELECT CAST(count(*) AS TEXT) FROM io")).json();
    assert_eq!(all["cells"][0][0], "1828");
}
