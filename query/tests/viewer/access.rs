//! Who gets an answer, what SQL may do, and what becomes of bad requests.

use std::fs;
use std::net::TcpListener;

use crate::server::{Viewer, eventually, in_checkout, ioquery, items};

fn viewer() -> Viewer {
    Viewer::of(&in_checkout("samples/incidents/noisy_neighbour"), &[])
}

#[test]
fn nothing_is_served_without_the_token() {
    let (viewer, other) = (viewer(), viewer());
    assert!(viewer.address.starts_with("127.0.0.1:"));
    assert_eq!(viewer.token.len(), 32);
    let almost = &viewer.token[..31];
    for prefix in ["", "/", &format!("/{}", other.token), &format!("/{almost}")] {
        for route in ["/", "/viewer.js", "/api/recording", "/api/io", "/nothing"] {
            let response = viewer.request(&format!("{prefix}{route}"), &viewer.own_host(), None);
            assert_eq!(response.status, 403, "{prefix}{route}");
            assert!(!String::from_utf8_lossy(&response.body).contains(almost));
        }
    }
    let page = viewer.request(&format!("/{}/", viewer.token), &viewer.own_host(), None);
    assert_eq!(page.status, 200);
    assert!(page.head.contains("content-security-policy: default-src 'none'"));
    assert!(!page.head.contains("access-control") && !page.head.contains("set-cookie"));
}

#[test]
fn a_tunnel_is_answered_and_another_site_is_not() {
    let viewer = viewer();
    let status = |headers: &[&str]| {
        let headers = Vec::from_iter(headers.iter().map(|&header| header.to_owned()));
        viewer.request(&format!("/{}/api/sql", viewer.token), &headers, Some("SELECT 1")).status
    };
    for host in ["localhost:9000", "127.0.0.1:9000", "[::1]:9000", "localhost"] {
        assert_eq!(status(&[&format!("Host: {host}"), &format!("Origin: http://{host}")]), 200);
    }
    for host in ["site.example", "localhost.site.example:80", "127.0.0.1.site.example", ""] {
        assert_eq!(status(&[&format!("Host: {host}"), &format!("Origin: http://{host}")]), 403);
    }
    for origin in ["http://site.example", "http://localhost:9001", "null"] {
        assert_eq!(status(&["Host: localhost:9000", &format!("Origin: {origin}")]), 403);
    }
}

#[test]
fn sql_reads_only_the_recording_and_writes_nothing() {
    let (viewer, folder) = (viewer(), tempfile::tempdir().unwrap());
    let [private, out] = ["private.csv", "out.csv"].map(|name| folder.path().join(name));
    fs::write(&private, "word\nhidden\n").unwrap();
    let (private, out) = (private.display(), out.display());
    let external = format!("CREATE EXTERNAL TABLE t STORED AS CSV LOCATION '{private}'");
    let statements = [
        format!("COPY (SELECT 1) TO '{out}'"),
        format!("EXPLAIN ANALYZE COPY (SELECT 1) TO '{out}'"),
        format!("COPY io TO '{out}'; SELECT 1"),
        format!("{external}; SELECT * FROM t"),
        format!("EXPLAIN ANALYZE {external}"),
        format!("SELECT * FROM '{private}'"),
        format!("SET datafusion.runtime.temp_directory = '{out}'; SELECT 1"),
        "INSERT INTO loss SELECT * FROM loss".into(),
        "DELETE FROM devices".into(),
    ];
    for sql in &statements {
        for route in ["sql", "download?format=csv"] {
            let response = viewer.api(route, Some(sql));
            let error = response.json()["error"].to_string();
            assert_eq!(response.status, 422, "{sql}");
            assert!(error.contains("is refused") || error.contains("not found"), "{sql}: {error}");
        }
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn what_one_query_makes_or_drops_is_its_own() {
    let viewer = viewer();
    let cell = |sql| viewer.api("sql", Some(sql)).json()["cells"][0][0].clone();
    let count = cell("SELECT count(*) FROM io");
    assert_eq!(cell("CREATE VIEW io AS SELECT 1 AS a; SELECT count(*) FROM io"), "1");
    assert_eq!(cell("DROP TABLE io; SELECT 2"), "2");
    assert_eq!(cell("SELECT count(*) FROM io"), count);
}

#[test]
fn a_page_has_the_first_rows_and_a_download_is_what_the_command_writes() {
    let viewer = viewer();
    let sql = "SELECT io_id, '=1+' || comm AS name, q2c_ns FROM io ORDER BY io_id";
    let shown = viewer.api("sql", Some(sql)).json();
    assert_eq!((items(&shown["cells"]).len(), &shown["is_cut"]), (1000, &true.into()));
    for format in ["csv", "parquet"] {
        let recording = in_checkout("samples/incidents/noisy_neighbour");
        let written = ioquery().args(["sql", "--format", format]).arg(recording).arg(sql).output();
        let download = viewer.api(&format!("download?format={format}"), Some(sql));
        assert!(download.body == written.unwrap().stdout, "{format}");
    }
    // It fails only after its first batches.
    let late = "SELECT 1 / (value - 50000) FROM generate_series(1, 60000)";
    assert_eq!(viewer.api("download?format=csv", Some(late)).status, 422);
}

#[test]
fn a_query_that_is_left_stops() {
    let viewer = viewer();
    let is_running = || {
        let tasks = fs::read_dir(format!("/proc/{}/task", viewer.child.id())).unwrap().flatten();
        let mut names = tasks.filter_map(|task| fs::read_to_string(task.path().join("comm")).ok());
        names.any(|name| name == "iorec-query\n")
    };
    let ticks = || {
        let stat = fs::read_to_string(format!("/proc/{}/stat", viewer.child.id())).unwrap();
        stat.split(' ').nth(13).unwrap().parse::<u64>().unwrap()
    };
    let endless = "SELECT max(value % 7) FROM generate_series(1, 1000000000000000)";
    let pairs = "SELECT max(a.value + b.value) FROM range(3000000) a JOIN range(3000000) b";
    let joins = ["true", "a.value + b.value < 0", "a.value % 2 = b.value % 2"];
    let joins = joins.map(|on| format!("{pairs} ON {on}"));
    let fruitless = format!("{} AND a.value + b.value < 0", joins[2]);
    let of_joins = joins.iter().chain([&fruitless]).map(|sql| ("sql", &**sql));
    for (route, sql) in
        [("sql", endless), ("download?format=parquet", endless)].into_iter().chain(of_joins)
    {
        let path = format!("/{}/api/{route}", viewer.token);
        let (before, connection) = (ticks(), viewer.send(&path, &viewer.own_host(), Some(sql)));
        eventually("the query is at work", || is_running() && ticks() > before + 200);
        drop(connection);
        eventually(&format!("{sql} stopped"), || !is_running());
    }
}

#[test]
fn a_bad_request_is_told_why_and_an_extreme_one_is_answered() {
    let viewer = viewer();
    for (route, says) in [
        ("io?since_us=noon", "since_us=\"noon\""),
        ("io?owner=backup", "expected cgroup:PATH"),
        ("patch?low=3", "high is missing"),
        ("patch?low=9&high=3", "low is beyond high"),
        ("explain?io=99999999&ts_us=1", "no I/O with the io_id 99999999"),
    ] {
        let error = viewer.api(route, None).json()["error"].as_str().unwrap().to_owned();
        assert!(error.contains(says), "{route}: {error}");
    }
    let (least, most) = (i64::MIN, i64::MAX);
    for scope in [
        format!("since_us={least}&until_us={most}&bins=0&low=0&high={most}"),
        format!("since_us={most}&until_us={least}&bins=99999999"),
        "host=%27&device=%7Bbin%7D&op=%00&owner=comm:%27--&owner=unknown&by=process".into(),
    ] {
        for route in ["io", "patch", "above", "flame", "blame"] {
            viewer.get(&format!("{route}?{scope}"));
        }
    }
}

#[test]
fn an_address_that_cannot_be_had_is_named() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    for address in [&*taken.local_addr().unwrap().to_string(), "127.0.0.1"] {
        let mut command = ioquery();
        command.args(["view", "--listen", address]).arg(in_checkout("samples/mixed"));
        let output = command.output().unwrap();
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && output.stdout.is_empty());
        assert!(error.contains(&format!("cannot listen on {address}")), "{error}");
    }
}
