//! The judgement of real programs on a real disk, against their clients' logs, and that every
//! command gives the same one. cases/README.md describes the recordings.

use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;

struct Planted {
    recording: &'static str,
    /// The names that their processes begin with.
    culprit: &'static str,
    victim: &'static str,
    lost_s: f64,
    /// One of the client's bad seconds, and the next.
    second: [&'static str; 2],
}

const ETCD: Planted = Planted {
    recording: "etcd_copies",
    culprit: "dd (pid",
    victim: "etcd (pid",
    lost_s: 8.20,
    second: ["11:08:08", "11:08:09"],
};
const POSTGRES: Planted = Planted {
    recording: "postgres_backup",
    culprit: "pg_basebackup (pid",
    victim: "postgres (pid",
    lost_s: 9.05,
    second: ["11:09:21", "11:09:22"],
};
const ROCKSDB: Planted = Planted {
    recording: "rocksdb_compaction",
    culprit: "rocksdb:low (pid",
    victim: "db_bench (pid",
    lost_s: 7.93,
    second: ["11:09:48", "11:09:49"],
};
/// The culprit holds the victim up both at the disk and in the journal. Here `second` has no stall.
const POSTGRES_STALLS: [Planted; 2] = [
    Planted {
        recording: "postgres_stall",
        lost_s: 5.14,
        second: ["16:15:59", "16:16:00"],
        ..POSTGRES
    },
    Planted {
        recording: "postgres_long_stall",
        lost_s: 9.11,
        second: ["16:54:02", "16:54:03"],
        ..POSTGRES
    },
];
const ALL: [Planted; 3] = [ETCD, POSTGRES, ROCKSDB];

impl Planted {
    fn run(&self, command: &str, options: &[&str]) -> Output {
        let recording =
            Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases").join(self.recording);
        let mut ioquery = Command::new(env!("CARGO_BIN_EXE_ioquery"));
        ioquery
            .env("TZ", "UTC")
            .arg(command)
            .arg(recording)
            .args(options)
            .args(["--format", "json"]);
        ioquery.output().unwrap()
    }

    fn json(&self, command: &str, options: &[&str]) -> Value {
        let output = self.run(command, options);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    #[track_caller]
    fn first_finding(&self, options: &[&str]) -> Value {
        let first = self.json("diagnose", options)["findings"][0].take();
        assert!(begins(&first["culprit"], self.culprit), "{first:#}");
        assert!(begins(&first["victim"], self.victim), "{first:#}");
        first
    }
}

fn begins(name: &Value, start: &str) -> bool {
    name.as_str().is_some_and(|name| name.starts_with(start))
}

fn length_ns(finding: &Value) -> i64 {
    let time = |key: &str| finding[key].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    time("until").duration_since(time("since")).as_nanos() as i64
}

#[test]
fn the_planted_load_comes_first_with_about_the_time_that_the_client_lost() {
    for planted in ALL.into_iter().chain(POSTGRES_STALLS) {
        let first = planted.first_finding(&[]);
        let ratio = first["blocked_ns"].as_f64().unwrap() / 1e9 / planted.lost_s;
        assert!((0.5..2.0).contains(&ratio), "{first:#}");
        assert!(first["summary"].as_str().unwrap().contains("fdatasync"), "{first:#}");
    }
}

#[test]
fn successive_copies_are_one_culprit_and_backends_one_victim() {
    let findings = ETCD.json("diagnose", &[])["findings"].take();
    assert_eq!(findings.as_array().unwrap().len(), 1, "{findings:#}");
    assert_eq!(findings[0]["culprit_pids"].as_array().unwrap().len(), 3, "{findings:#}");

    let first = POSTGRES.first_finding(&[]);
    let pids = first["victim_pids"].as_array().unwrap();
    assert!((26260..=26263).all(|backend| pids.contains(&backend.into())), "{first:#}");
}

#[test]
fn one_stall_in_the_journal_does_not_hide_the_long_contention_around_it() {
    for planted in POSTGRES_STALLS {
        let first = planted.first_finding(&["--at", planted.second[0]]);
        assert!(length_ns(&first) > 7_000_000_000, "{first:#}");
        assert!(
            first["symptoms"].as_array().unwrap().contains(&"journal_wait".into()),
            "{first:#}"
        );

        let pairs = planted.json("neighbours", &[]);
        let behind_backup = pairs.as_array().unwrap().iter().filter(|pair| {
            begins(&pair["victim"], planted.victim) && begins(&pair["aggressor"], planted.culprit)
        });
        let blamed = behind_backup.filter(|pair| pair["verdict"] == "culprit");
        assert!(blamed.count() >= 4, "not all four backends: {pairs:#}");
    }
}

#[test]
fn the_stall_alone_is_found_though_nothing_waits_at_the_disk_then() {
    let [_, planted] = POSTGRES_STALLS;
    let first = planted.first_finding(&["--since", "16:53:59.4", "--until", "16:54:00.2"]);
    assert_eq!(first["cause"], "journal_wait", "{first:#}");
}

#[test]
fn one_thread_is_not_blocked_for_longer_than_the_incident() {
    let planted = Planted { recording: "rocksdb_commits", victim: "db_bench", ..ROCKSDB };
    let first = planted.first_finding(&[]);
    assert!(first["symptoms"].as_array().unwrap().contains(&"noisy_neighbour".into()), "{first:#}");
    assert!(first["blocked_ns"].as_i64().unwrap() < length_ns(&first), "{first:#}");
}

#[test]
fn one_bad_second_has_the_finding_of_the_whole() {
    for planted in ALL {
        let [since, until] = planted.second;
        let within = planted.first_finding(&["--since", since, "--until", until]);
        let under_way = planted.first_finding(&["--at", since]);
        assert!(under_way["since"].as_str() <= within["since"].as_str());
        assert!(under_way["blocked_ns"].as_i64() > within["blocked_ns"].as_i64(), "{under_way:#}");
    }
}

#[test]
fn a_good_second_has_none_though_the_incident_is_near() {
    for options in [&["--at", "11:09:10"][..], &["--until", "11:09:12"]] {
        assert_eq!(POSTGRES.json("diagnose", options)["findings"], serde_json::json!([]));
    }
}

#[test]
fn neighbours_and_explain_name_the_same_culprit() {
    for planted in ALL {
        let pairs = planted.json("neighbours", &[]);
        let culprits = pairs.as_array().unwrap().iter().filter(|pair| pair["verdict"] == "culprit");
        assert!(culprits.clone().any(|pair| begins(&pair["victim"], planted.victim)), "{pairs:#}");
        assert!(
            culprits.clone().all(|pair| begins(&pair["aggressor"], planted.culprit)),
            "{pairs:#}"
        );

        let victim = planted.victim.split(' ').next().unwrap();
        let steps = planted.json("explain", &["--at", planted.second[0], "--comm", victim]);
        let last = steps.as_array().unwrap().last().unwrap();
        assert!(last["step"] == "finding" && begins(&last["owner"], planted.culprit), "{steps:#}");
    }
}

#[test]
fn a_filter_changes_no_verdict() {
    // It made one sync, and lost less than an incident must cost. That began in the first period.
    for (since, until, began_before) in
        [("11:09:20.75", "11:09:21", false), ("11:09:21", "11:09:21.3", true)]
    {
        let options = ["--pid", "26261", "--since", since, "--until", until];
        POSTGRES.first_finding(&options);
        let output = POSTGRES.run("neighbours", &options);
        let pairs: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert!(
            begins(&pairs[0]["aggressor"], POSTGRES.culprit) && pairs[0]["verdict"] == "culprit",
            "{pairs:#}"
        );
        let notes = String::from_utf8_lossy(&output.stderr);
        assert_eq!(notes.contains("counts from 2027-01-01 11:09:20.799"), began_before, "{notes}");
    }
}

#[test]
fn explain_finds_a_call_that_began_before_the_moment() {
    let slowest = ETCD.json("explain", &["--comm", "etcd"])[0].take();
    let began: jiff::Timestamp = slowest["ts"].as_str().unwrap().parse().unwrap();
    let half = jiff::SignedDuration::from_nanos(slowest["dur_ns"].as_i64().unwrap() / 2);
    let then = ETCD.json("explain", &["--comm", "etcd", "--at", &(began + half).to_string()]);
    assert_eq!(then[0]["vfs_id"], slowest["vfs_id"]);
}

#[test]
fn a_bad_moment_is_refused_by_name() {
    for (at, cause) in [("teatime", "--at"), ("12:00", "the recording runs from")] {
        let output = ETCD.run("diagnose", &["--at", at]);
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && message.contains(cause), "{message}");
    }
}
