//! Who the pictures tell apart, and what choosing one of them selects.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::server::{Viewer, in_checkout, ioquery, items, number};

#[test]
fn each_choice_of_owner_counts_what_it_selects() {
    for (path, scope) in [
        ("query/tests/cases/rocksdb_compaction", "by=process&keep=comm:db_bench"),
        ("query/tests/recordings/format-2", "by=cgroup"),
    ] {
        let viewer = Viewer::of(&in_checkout(path), &[]);
        let picture = viewer.get(&format!("io?{scope}"));
        assert!(items(&picture["owners"]).len() > 1, "{path}");
        for choice in items(&picture["owners"]) {
            let key = choice["key"].as_str().unwrap().bytes().map(|byte| format!("%{byte:02x}"));
            let chosen = viewer.get(&format!("patch?{scope}&owner={}", String::from_iter(key)));
            assert_eq!(chosen["ios"], choice["ios"], "{path} {choice}");
        }
    }
}

#[test]
fn a_process_that_stands_apart_does_so_in_the_sql_too() {
    let viewer = Viewer::of(&in_checkout("samples/incidents/noisy_neighbour"), &[]);
    let disk = &viewer.get("io?keep=comm:backup")["disks"][0];
    let mut by_sql = BTreeMap::<_, f64>::new();
    for row in viewer.rows_of(&disk["owners_sql"]) {
        *by_sql.entry(row["owner"].as_str().unwrap().to_owned()).or_default() +=
            number(&row["ios"]);
    }
    assert_eq!(Vec::from_iter(by_sql.keys()), ["/database.service", "backup"]);
    let drawn = items(&disk["owners"]).iter().find(|it| it["owner"]["name"] == "backup").unwrap();
    assert_eq!(items(&drawn["ios"]).iter().map(number).sum::<f64>(), by_sql["backup"]);
}

#[test]
fn one_pid_on_two_hosts_is_two_senders() {
    let (fleet, traces) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    // They are synthetic.
    for (host, comm, reads) in [("db1", "postgres", 3), ("db2", "rsync", 1)] {
        let header = "TIME(s)     COMM           PID     DISK      T SECTOR     BYTES  LAT(ms)\n";
        let read = |n| {
            format!("{n}.000000    {comm:14} 287     sda       R {n}00        4096      0.50\n")
        };
        let trace = traces.path().join(host);
        std::fs::write(&trace, header.to_owned() + &String::from_iter((1..=reads).map(read)))
            .unwrap();
        let mut import = ioquery();
        import.arg("import").arg(trace).args(["--host", host, "--out"]);
        assert!(import.arg(fleet.path().join(host)).output().unwrap().status.success());
    }
    let viewer = Viewer::of(fleet.path(), &[]);
    assert_eq!(viewer.get("recording")["has_cgroups"], false);
    let sender = |it: &Value| format!("{} {} {}", it["host"], it["owner"]["name"], it["ios"]);
    assert_eq!(
        Vec::from_iter(items(&viewer.get("patch?by=process")["senders"]).iter().map(sender)),
        [r#""db1" "postgres (pid 287)" 3.0"#, r#""db2" "rsync (pid 287)" 1.0"#]
    );
    assert_eq!(viewer.get("io?by=process")["owners"][0]["name"], "pid 287, on several hosts");
}
