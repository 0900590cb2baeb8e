//! The metrics against fio and ioquery, and the packaged alerts and dashboard in Debian's Prometheus.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use iorec_tests::{
    Check, HOST, LINUX_6_12, Recording, Scenario, assert_recorded, check, note, output_of,
};
use serde_json::Value;

const PACKAGED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../packaging/prometheus");

pub fn checks() -> Vec<Check> {
    vec![check!(metrics_agree_with_fio_and_ioquery, "metrics").on(&[HOST, LINUX_6_12])]
}

/// Each series, with its labels and without its prefix.
struct Page(BTreeMap<String, f64>);

impl Page {
    fn read(scenario: &Scenario, file: &str) -> Self {
        let text = scenario.read(file);
        let series = text.lines().filter_map(|line| line.strip_prefix("iorec_")?.rsplit_once(' '));
        Self(series.map(|(name, value)| (name.to_owned(), value.parse().unwrap())).collect())
    }

    fn get(&self, series: &str) -> f64 {
        *self.0.get(series).unwrap_or_else(|| panic!("there is no {series}"))
    }

    /// A metric's series that are not zero, as rows of CSV: the labels' values, and then its own.
    fn rows(&self, metric: &str, scale: f64) -> Vec<String> {
        let rows =
            self.0.iter().filter(|(_, value)| **value != 0.0).filter_map(|(series, value)| {
                let labels = series.strip_prefix(metric)?.strip_prefix('{')?;
                let labels = Vec::from_iter(labels.split('"').skip(1).step_by(2));
                Some(format!(
                    "{},{}",
                    labels.join(",").replace("+Inf", "Inf"),
                    (value * scale).round()
                ))
            });
        sorted(rows.collect())
    }
}

fn sorted(mut rows: Vec<String>) -> Vec<String> {
    rows.sort();
    rows
}

fn metrics_agree_with_fio_and_ioquery(scenario: &Scenario) {
    let (page, recording) = (Page::read(scenario, "last.prom"), scenario.recording("rec"));
    for (file, run, op) in [("after_reads.prom", "reads", "read"), ("last.prom", "writes", "write")]
    {
        let (page, device) = (Page::read(scenario, file), scenario.fact("raw"));
        let found = ["io_latency_seconds_count", "io_bytes_total"]
            .map(|metric| page.get(&format!(r#"{metric}{{device="{device}",op="{op}"}}"#)) as i64);
        assert_recorded!(found, scenario.fio(&[run], op), "{op}s and their bytes");
    }
    ios_are_the_recordings(&page, &recording);
    sleeps_are_the_recordings(&page, &recording);

    let status = Page::read(scenario, "status.txt");
    assert!(status.0.keys().all(|series| page.0.contains_key(series)), "{:?}", status.0);
    assert_eq!([page.get("up"), page.get("metrics_missed_segments_total")], [1.0, 0.0]);
    assert!(page.get("snapshots") >= 1.0 && page.get("rules_fired_total") >= 1.0);
    let mut lint = Command::new("promtool");
    output_of(
        lint.args(["check", "metrics"]).stdin(File::open(scenario.path("last.prom")).unwrap()),
    );

    if scenario.is_in_guest() {
        let volume = scenario.fact("volume");
        assert_recorded!(page.rows("io_errors_total", 1.0), [format!("{volume},read,3")]);
        assert_eq!(page.rows("device_info", 1.0), [format!("{volume},half-bad,1")]);
        assert_recorded!(page.rows("io_oldest_open_seconds", 1.0).len(), 1);
        assert!(page.get(&format!(r#"io_oldest_open_seconds{{device="{volume}"}}"#)) >= 1.0);
    } else {
        scenario.assert_outcome("taken", 1, "for --metrics: Address already in use");
        scenario.assert_outcome("no_host", 2, "an address and a port, such as 127.0.0.1:7448");
        scenario.assert_outcome("off", 0, "listeners: 0, inherited: 0");
        scenario.assert_outcome("on", 0, "listeners: 1, inherited: 0");
        let prometheus = Prometheus::with_scrapes_of(scenario);
        prometheus_has_all_and_no_counter_fell(&prometheus, &page);
        the_alerts_hold(&page);
        every_panel_has_data(&prometheus);
    }
}

fn ios_are_the_recordings(page: &Page, recording: &Recording) {
    let ended = "io WHERE q2c_ns IS NOT NULL";
    for (metric, scale, sum) in [
        ("io_latency_seconds_count", 1.0, "count(*)"),
        ("io_latency_seconds_sum", 1e9, "sum(q2c_ns)"),
        ("io_bytes_total", 1.0, "sum(bytes)"),
    ] {
        let sql = format!("SELECT device, op, {sum} FROM {ended} GROUP BY ALL HAVING {sum} > 0");
        assert_recorded!(page.rows(metric, scale), sorted(recording.rows(&sql)), "{metric}");
    }
    let ends = (14..=35).map(|power| format!("('{}', {})", 2f64.powi(power) / 1e9, 1i64 << power));
    let buckets = recording.rows(&format!(
        "SELECT device, op, le, count(*) FROM (VALUES {}, ('Inf', {})) AS ends (le, le_ns), {ended}
         AND q2c_ns <= le_ns GROUP BY ALL",
        Vec::from_iter(ends).join(", "),
        i64::MAX
    ));
    assert_recorded!(page.rows("io_latency_seconds_bucket", 1.0), sorted(buckets));
}

fn sleeps_are_the_recordings(page: &Page, recording: &Recording) {
    let by_kind = |sum: &str, condition: &str| {
        sorted(recording.rows(&format!(
            "SELECT coalesce(kind, 'unknown'), CASE WHEN is_kernel_thread THEN 'kernel' ELSE 'process' END, {sum}
             FROM (SELECT * FROM waits UNION ALL SELECT * FROM short_waits) WHERE {condition} GROUP BY 1, 2"
        )))
    };
    let blocked = page.rows("blocked_seconds_total", 1e9);
    note(&format!("blocked: {}", blocked.join(" ")));
    // The recorder, and kernel threads that once served the disks, go on sleeping after the scrape.
    let counted_ns = (page.get("metrics_timestamp_seconds") * 1e9) as i64;
    let has_ended = format!("1000 * CAST(ts AS BIGINT) + dur_ns <= {counted_ns}");
    assert_recorded!(blocked, by_kind("sum(blocked_ns)", &has_ended));
    // The scenario's own pauses.
    let frozen =
        |metric| page.get(&format!(r#"{metric}{{kind="frozen_filesystem",task="process"}}"#));
    assert_recorded!(frozen("blocked_tasks"), 1.0);
    assert_recorded!(
        [frozen("blocked_seconds_total") >= 0.3, frozen("blocked_oldest_open_seconds") >= 1.0],
        [true; 2]
    );
}

fn prometheus_has_all_and_no_counter_fell(prometheus: &Prometheus, page: &Page) {
    let mut metrics = Vec::from_iter(page.0.keys().map(|series| series.split('{').next().unwrap()));
    metrics.dedup();
    let is_counter =
        |metric: &&str| metric.ends_with("_total") || metric.starts_with("io_latency_seconds");
    let resets =
        metrics.into_iter().filter(is_counter).map(|it| format!("sum(resets(iorec_{it}[1h]))"));
    assert_eq!(prometheus.values(&Vec::from_iter(resets).join(" + ")), [0.0]);
    let ios = page.0.iter().filter(|(series, _)| series.starts_with("io_latency_seconds_count"));
    let ios = ios.map(|(_, count)| count).sum::<f64>();
    assert_eq!(prometheus.values("sum(iorec_io_latency_seconds_count)"), [ios]);
}

fn the_alerts_hold(page: &Page) {
    for arguments in [["check", "rules", "alerts.yml"], ["test", "rules", "alerts.test.yml"]] {
        output_of(Command::new("promtool").args(arguments).current_dir(PACKAGED));
    }
    // Their own tests would pass as well with a name that the recorder does not give.
    let rules = fs::read_to_string(format!("{PACKAGED}/alerts.yml")).unwrap();
    let words = rules.split(|letter: char| !letter.is_ascii_lowercase() && letter != '_');
    for metric in words.filter_map(|word| word.strip_prefix("iorec_")) {
        assert!(page.0.keys().any(|series| series.split('{').next() == Some(metric)), "{metric}");
    }
}

fn every_panel_has_data(prometheus: &Prometheus) {
    let dashboard = fs::read(format!("{PACKAGED}/dashboard.json")).unwrap();
    let dashboard: Value = serde_json::from_slice(&dashboard).unwrap();
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let targets = list(&dashboard["panels"]).into_iter().flat_map(|panel| list(&panel["targets"]));
    let mut queries = Vec::from_iter(targets.map(|it| it["expr"].as_str().unwrap().to_owned()));
    queries.extend(list(&dashboard["templating"]["list"]).iter().filter_map(|variable| {
        let arguments = variable["query"].as_str()?.strip_prefix("label_values(")?;
        let (series, label) = arguments.strip_suffix(')')?.rsplit_once(", ")?;
        // A series that lacks the label matches the bare number.
        Some(format!("count by ({label}) ({series}) unless on ({label}) vector(0)"))
    }));
    assert!(queries.len() > 20, "{queries:?}");
    let instance = prometheus.query("iorec_up")[0]["metric"]["instance"].take();
    for query in &queries {
        let query = (query.replace("$instance", instance.as_str().unwrap()))
            .replace("$device", ".*")
            .replace("$__rate_interval", "5m");
        // Some panels hide what is zero, and whether a kernel thread was blocked meanwhile is chance.
        let query = if query.contains("kernel") { query.trim_end_matches(" > 0") } else { &query };
        assert!(prometheus.values(query).iter().any(|value| value.is_finite()), "{query}");
    }
    note(&format!("{} of the dashboard's queries have data", queries.len()));
}

/// It scrapes nothing, and answers as at the end of the scenario.
struct Prometheus {
    process: Child,
    address: String,
    time: String,
}

impl Prometheus {
    fn with_scrapes_of(scenario: &Scenario) -> Self {
        let mut command = Command::new("setpriv");
        command.args(["--pdeathsig", "KILL", "prometheus", "--config.file=/dev/null"]);
        command.args(["--web.listen-address=127.0.0.1:0", "--storage.tsdb.path"]);
        let process = command.arg(scenario.path("tsdb")).stderr(Stdio::piped()).spawn().unwrap();
        let mut server =
            Self { process, address: String::new(), time: scenario.fact("scraped_until") };
        let (mut log, mut is_ready) = (String::new(), false);
        for line in BufReader::new(server.process.stderr.as_mut().unwrap()).lines() {
            let line = line.unwrap();
            if let Some((_, address)) = line.split_once(r#"msg="Listening on" address="#) {
                server.address = format!("http://{address}");
            }
            is_ready |= line.contains("Server is ready");
            if is_ready && !server.address.is_empty() {
                return server;
            }
            log += &(line + "\n");
        }
        panic!("Prometheus did not start:\n{log}");
    }

    fn query(&self, query: &str) -> Vec<Value> {
        let mut promtool = Command::new("promtool");
        promtool.args([
            "query",
            "--format=json",
            "instant",
            "--time",
            &self.time,
            &self.address,
            query,
        ]);
        serde_json::from_str(&output_of(&mut promtool)).unwrap()
    }

    fn values(&self, query: &str) -> Vec<f64> {
        let value = |series: &Value| series["value"][1].as_str().unwrap().parse().unwrap();
        self.query(query).iter().map(value).collect()
    }
}

impl Drop for Prometheus {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
