//! Whose each I/O is, and what the flushers wrote.

use iorec_tests::{
    Check, HOST_AND_GUESTS, LINUX_6_12, Scenario, assert_recorded, assert_within, check,
};

const MIB: i64 = 1 << 20;

pub fn checks() -> Vec<Check> {
    vec![
        check!(buffered_writes_are_charged_to_their_writers, "charges").on(HOST_AND_GUESTS),
        check!(a_recorder_in_a_container_names_what_it_cannot_see, "contained").on(HOST_AND_GUESTS),
        check!(btrfs_is_followed_to_its_device, "btrfs").on(&[LINUX_6_12]),
    ]
}

fn buffered_writes_are_charged_to_their_writers(scenario: &Scenario) {
    let (writes, reads) = (scenario.recording("rec"), scenario.recording("reads"));
    let (devices, folders) = (scenario.fact("devices"), scenario.fact("folders"));
    let mut expected = [Vec::new(), Vec::new()];
    for (device, folder) in devices.split(' ').zip(folders.split(' ')) {
        // Bytes on the devices beneath: a mirror writes twice.
        let copies = match &device[..2] {
            "dm" => 2,
            "md" => 3,
            _ => 1,
        };
        // Linux 5.10 does not say which write one beneath dm-crypt is for.
        let written = if scenario.kernel.is_5_10() && copies == 2 { 1 } else { copies };
        for (name, size) in [("alpha", 8 * MIB), ("beta", 4 * MIB)] {
            let (cgroup, pid) = (scenario.fact(name), scenario.fact(&format!("{name} {folder}")));
            let unit = &cgroup[1..];
            let total = written * size;
            expected[0].push(format!(
                "{folder}/data/{name},{pid},{name},dirtier,{cgroup},{unit},{size},{total}"
            ));
        }
        for (name, content, size) in [("direct", "direct", MIB / 4), ("reader", "cached", MIB)] {
            let copies = if name == "reader" { copies.min(2) } else { written };
            expected[1]
                .push(format!("{folder}/data/old,{name},{content},submitter,{}", copies * size));
        }
    }
    expected.iter_mut().for_each(|rows| rows.sort());
    assert_recorded!(
        writes.rows(
            "SELECT file, owner_pid, owner_comm, owner_source, cgroup, systemd_unit,
                    sum(bytes) FILTER (WHERE is_top_layer) AS top, sum(bytes)
             FROM io WHERE content = 'cached' GROUP BY ALL ORDER BY file"
        ),
        expected[0]
    );
    assert_recorded!(
        reads.rows(
            "SELECT file, owner_comm, content, owner_source, sum(bytes) FROM io
             WHERE file IS NOT NULL AND owner_comm <> 'async' GROUP BY ALL ORDER BY file, owner_comm"
        ),
        expected[1]
    );
    assert_recorded!(
        reads.ios_and_bytes(
            "owner_comm = 'async' AND is_top_layer AND content = 'direct' AND file LIKE '%/old'"
        ),
        scenario.fio(&["async"], "read")
    );

    // All else is the file systems' own, and is nobody's file.
    let rest = "FROM io WHERE is_top_layer AND bytes > 0 AND (content = 'cached') IS NOT TRUE";
    assert_recorded!(
        writes.rows(&format!("SELECT DISTINCT content, file {rest} ORDER BY 1")),
        ["journal,", "metadata,"]
    );
    assert_eq!(writes.count("io WHERE content = 'journal' AND owner_pid IS NOT NULL"), 0);
    let file_systems = folders.split(' ').count() as i64;
    assert_recorded!(writes.numbers("SELECT count(DISTINCT device) FROM journal"), [file_systems]);

    let [pages, flushed] =
        writes.numbers("SELECT sum(pages) AS pages, count(DISTINCT device) FILTER (WHERE pages > 0) FROM writeback");
    assert_within(5, pages, scenario.fact("pages").parse().unwrap(), "pages written back");
    assert_recorded!(flushed, file_systems);
    assert_eq!(writes.count("writeback WHERE reason NOT IN ('sync', 'background', 'periodic')"), 0);
    if scenario.is_in_guest() {
        let [of_alpha] = writes.numbers(&format!(
            "SELECT sum(bytes) FROM writeback WHERE cgroup = '{}'",
            scenario.fact("alpha")
        ));
        assert_recorded!(of_alpha, file_systems * 8 * MIB);
    }
}

fn a_recorder_in_a_container_names_what_it_cannot_see(scenario: &Scenario) {
    let recording = scenario.recording("rec");
    let (folder, pid) = (scenario.fact("folder"), scenario.fact("pid"));
    let name = "a name of more than forty bytes, with \\xff and \x1b[2J in it";
    for (table, process) in [("io", "owner_pid"), ("vfs", "pid")] {
        let sql = format!(
            "SELECT file, container_id, pod_uid, sum(bytes) AS bytes FROM {table}
             WHERE op = 'write' AND {process} = {pid} GROUP BY ALL"
        );
        let expected = serde_json::json!({
            "file": format!("{folder}/upper/{name}"),
            "container_id": format!("{:064}", 42),
            "pod_uid": "6f1c2a9e-07b4-4d35-9a11-3c5e8d2b7f40",
            "bytes": 2 * MIB,
        });
        assert_recorded!(recording.json("sql", &[&sql]), [expected], "{table}");
    }
    let described = format!("SELECT DISTINCT program, parent_pid FROM io WHERE owner_pid = {pid}");
    assert_recorded!(recording.rows(&described), [format!("dd,{}", scenario.fact("parent"))]);
    // In a guest, ext4's module came after the recorder had given up its privileges.
    assert!(recording.count("journal") > 0);
    assert!(!recording.run("vfs", &["--by", "file"]).stdout.contains(&0x1b));
}

fn btrfs_is_followed_to_its_device(scenario: &Scenario) {
    let (recording, expected) = (
        scenario.recording("rec"),
        [format!("{},{},{}", scenario.fact("device"), scenario.fact("file"), 4 * MIB)],
    );
    for rows in [
        "io WHERE owner_comm = 'writer' AND content = 'cached'",
        "vfs WHERE comm = 'writer' AND op = 'write'",
    ] {
        assert_recorded!(
            recording.rows(&format!("SELECT device, file, sum(bytes) FROM {rows} GROUP BY ALL")),
            expected
        );
    }
    assert_recorded!(recording.count("io WHERE file NOT LIKE '/%'"), 0);
    // Its flusher's budget says nothing about the pages. The disk's own flusher may pass by, idle.
    let passes = "SELECT count(*) > 0, count(pages) FROM writeback
                  WHERE (reason = 'periodic' AND pages = 0) IS NOT TRUE";
    assert_recorded!(recording.rows(passes), ["true,0"]);
}
