//! File operations: that each hook fires, and what each call is said to have waited for.

use iorec_tests::{
    Check, HOST_AND_GUESTS, Recording, Scenario, assert_on_time, assert_recorded, check, note,
};

/// The latency that guests' disks are given.
const DISK_NS: i64 = 5_000_000;

pub fn checks() -> Vec<Check> {
    vec![check!(every_call_is_seen_and_explained, "calls").on(HOST_AND_GUESTS)]
}

fn every_call_is_seen_and_explained(scenario: &Scenario) {
    let recording = scenario.recording("all");
    let [lacks_fentry] =
        recording.numbers("SELECT count(*) FROM segments WHERE not_recorded LIKE '%libaio%'");
    let lacks = scenario.kernel.lacks();
    assert!((lacks_fentry != 0) == lacks.contains(&"libaio") || !scenario.is_in_guest());
    for file_system in ["ext4", "xfs"] {
        half_cached(scenario, file_system);
        let folder = scenario.fact(file_system);
        each_hook_fires(&recording, &folder, lacks_fentry == 0, !lacks.contains(&"io_uring"));
        if scenario.is_in_guest() {
            calls_are_linked(&recording, &folder, lacks);
        }
    }

    let device = scenario.fact("xfs device");
    assert_recorded!(
        recording.rows(
            "SELECT DISTINCT file, device, bytes FROM vfs WHERE comm = 'raw' AND op = 'read'"
        ),
        [format!("/dev/{device},{device},8192")]
    );
    assert_eq!(recording.count("vfs WHERE comm = 'other'"), 0);
    for (reader, extra) in [("few", None), ("many", Some(200))] {
        let files = format!(
            "SELECT split_part(file, '/numbered/', 2) FROM vfs
             WHERE comm = '{reader}' AND op = 'read' ORDER BY ts_ns"
        );
        let descriptors = (3..64).chain(extra).map(|descriptor| descriptor.to_string());
        assert_recorded!(recording.rows(&files), descriptors.collect::<Vec<_>>());
    }
    if scenario.is_in_guest() {
        let cold =
            format!("vfs WHERE comm = 'cold' AND op = 'open' AND io_wait_ns > {DISK_NS} / 2");
        assert_recorded!(recording.count(&cold), 1);
    }
    // Both outlast several segments, and are one row each.
    assert_recorded!(
        recording.rows(
            "SELECT comm, dur_ns > 1e9, open_ns > 1e9, waited_for, result, file LIKE '%/log' FROM vfs
             WHERE comm IN ('frozen', 'stuck') AND op = 'write' ORDER BY ts"
        ),
        ["frozen,true,,neither,4096,true", "stuck,,true,,,true"]
    );
    assert_eq!(recording.numbers("SELECT count(*) - count(DISTINCT vfs_id) FROM vfs"), [0]);
    let counted =
        "SELECT op, device, sum(count) FROM vfs_histogram GROUP BY ALL ORDER BY op, device";
    let kept = "SELECT op, device, count(dur_ns) FROM vfs
                WHERE op IN (SELECT op AS counted FROM vfs_histogram) GROUP BY ALL ORDER BY op, device";
    assert_recorded!(recording.rows(counted), recording.rows(kept));
    for (thread, op) in [("syncer", "stat"), ("frozen", "close")] {
        let files = format!("vfs WHERE comm = '{thread}' AND op = '{op}' AND device = '{device}'");
        assert!(recording.count(&files) > 0, "{op}");
    }
}

fn half_cached(scenario: &Scenario, file_system: &str) {
    let (recording, device) =
        (scenario.recording("half"), scenario.fact(&format!("{file_system} device")));
    let reads = format!("WHERE op = 'read' AND device = '{device}'");
    let [calls, slow] = recording.numbers(&format!(
        "SELECT sum(count) AS calls, coalesce(sum(count) FILTER (WHERE le_ns > {DISK_NS}), 0) FROM vfs_histogram {reads}"
    ));
    assert_recorded!(calls, scenario.fio(&["half"], "read")[0]);
    assert_recorded!(recording.count(&format!("io {reads} AND file LIKE '%/half'")), calls / 2);
    if scenario.is_in_guest() {
        // Emulation now and then holds up a hit as long as a miss.
        assert!(slow >= calls / 2, "{slow} of {calls}");
        let too_many = slow - (calls * 6 / 10 - 1);
        assert_on_time(too_many * DISK_NS, &format!("{slow} of {calls} reads were slow"));
        // And a reader, so that its page is there before it would have slept.
        let waited = recording.count(&format!("vfs {reads} AND io_wait_ns > 0"));
        note(&format!("of {calls} half-cached reads, {slow} were slow and {waited} slept"));
        assert!(waited <= calls / 2, "{waited} of {calls}");
        let too_few = calls * 45 / 100 - waited;
        assert_on_time(too_few * DISK_NS, &format!("{waited} of {calls} reads slept"));
    }
}

fn each_hook_fires(recording: &Recording, folder: &str, has_fentry: bool, has_io_uring: bool) {
    let mut expected = vec![
        "copy,copy,copy_file_range,1,8192".to_owned(),
        "copy,copy,sendfile,1,4096".to_owned(),
        "log,fdatasync,syscall,1,0".to_owned(),
        "log,fsync,syscall,1,0".to_owned(),
        "log,read,syscall,1,-22".to_owned(),
        "log,sync_file_range,syscall,1,0".to_owned(),
        "log,syncfs,syscall,1,0".to_owned(),
        "log,write,syscall,3,12288".to_owned(),
    ];
    let by_syscall = ["sync", "psync", "vsync", "pvsync", "pvsync2"].map(|file| (file, "syscall"));
    let others = [("io_uring", "io_uring"), ("registered", "io_uring"), ("splice", "splice")];
    let others = others.into_iter().filter(|&(_, via)| has_io_uring || via != "io_uring");
    for (file, via) in
        by_syscall.into_iter().chain(others).chain(has_fentry.then_some(("libaio", "libaio")))
    {
        expected.extend(["read", "write"].map(|op| format!("{file},{op},{via},10,40960")));
    }
    expected.extend(has_fentry.then(|| "mapped,fault,mmap,4,0".to_owned()));
    expected.sort();
    let in_folder = format!(
        "starts_with(file, '{folder}/') AND file NOT LIKE '%/numbered/%'
           AND comm NOT IN ('frozen', 'stuck', 'cold')"
    );
    assert_recorded!(
        recording.rows(&format!(
            "SELECT replace(file, '{folder}/', '') AS name, op, via, count(*), sum(result) FROM vfs
             WHERE {in_folder} AND op NOT IN ('open', 'close', 'stat', 'mkdir', 'setattr') GROUP BY ALL ORDER BY name, op, via"
        )),
        expected
    );
    assert_recorded!(
        recording.count(&format!("vfs WHERE {in_folder} AND op = 'open' AND comm = 'syncer'")),
        1
    );
}

fn calls_are_linked(recording: &Recording, folder: &str, lacks: &[&str]) {
    // Each of these made one I/O, so none can be quicker than the disk, however it was submitted.
    let one_io = format!(
        "starts_with(vfs.file, '{folder}/') AND result >= 0 AND (op = 'fault' OR (is_direct AND op = 'read'))"
    );
    let calls = recording.count(&format!("vfs WHERE {one_io}"));
    let optional = [("io_uring", 20), ("libaio", 10), ("faults", 4)];
    let given = optional.iter().filter(|(subject, _)| !lacks.contains(subject));
    assert_recorded!(calls, 50 + given.map(|(_, count)| count).sum::<i64>());
    assert_recorded!(
        recording.numbers(&format!(
            "SELECT count(*), count(DISTINCT vfs_id)
             FROM vfs JOIN (SELECT vfs_id, file AS io_file, q2c_ns FROM io) USING (vfs_id)
             WHERE {one_io} AND io_file = file AND dur_ns >= q2c_ns AND q2c_ns >= {DISK_NS}"
        )),
        [calls, calls]
    );
    let on_device = recording.count(&format!("vfs WHERE {one_io} AND waited_for = 'device'"));
    note(&format!("of {calls} reads of the disk, {on_device} waited for the device"));
    // A call is put down to something else if it is held up for as long as the disk takes.
    let too_few = calls * 8 / 10 + 1 - on_device;
    assert_on_time(too_few * DISK_NS, &format!("{on_device} of {calls} waited for the device"));
    assert_recorded!(
        recording.rows(&format!(
            "SELECT vfs.op, vfs.journal_ns > 0 AND journal.ts_ns + journal.dur_ns <= vfs.ts_ns + vfs.dur_ns, sum(io.bytes)
             FROM vfs JOIN journal USING (journal_id) JOIN io USING (vfs_id)
             WHERE vfs.file = '{folder}/log' AND vfs.op LIKE 'f%sync' AND io.file = vfs.file GROUP BY ALL ORDER BY 1"
        )),
        ["fdatasync,true,4096", "fsync,true,4096"]
    );
}
