//! A short check of every probe family, on every kernel.

use iorec_tests::{Check, LINUX_6_1, MATRIX, Scenario, assert_recorded, check};

/// As /proc/PID/status shows them.
const NO_CAPABILITY: &str = "0000000000000000";
const ONLY_CAP_BPF: &str = "0000008000000000";

pub fn checks() -> Vec<Check> {
    vec![
        check!(each_family_is_exact, "matrix").on(MATRIX),
        check!(the_older_build_fits_later_structs, "older_build")
            .on(&[LINUX_6_1])
            .only_where(|kernel| !kernel.is_5_10()),
    ]
}

fn the_older_build_fits_later_structs(scenario: &Scenario) {
    assert!(scenario.read("check.txt").contains("build for older kernels"));
    each_family_is_exact(scenario);
}

fn each_family_is_exact(scenario: &Scenario) {
    let (recording, folder) = (scenario.recording("rec"), scenario.fact("folder"));
    let lacks = recording.rows("SELECT DISTINCT coalesce(not_recorded, 'none') FROM segments");
    let expected = scenario.kernel.lacks().join(" ");
    assert_eq!(lacks, [if expected.is_empty() { "none" } else { &expected }]);
    let kept = if scenario.kernel.is_5_10() { ONLY_CAP_BPF } else { NO_CAPABILITY };
    assert_eq!(scenario.fact("capabilities"), kept);

    for op in ["read", "write"] {
        let (own, truth) = (format!("op = '{op}' AND comm = 'fio'"), scenario.fio(&["load"], op));
        assert_recorded!(recording.ios_and_bytes(&own), truth, "{op}s at the disk");
        let calls = format!("SELECT count(*), sum(bytes) FROM vfs WHERE {own} AND is_direct");
        assert_recorded!(recording.numbers(&calls), truth, "calls to {op}");
    }
    assert_recorded!(recording.rows("SELECT comm, error FROM io WHERE error <> 0"), ["failer,5"]);
    recording.assert_sound();

    let written = format!(
        "SELECT sum(bytes) FROM io WHERE op = 'write' AND file = '{folder}/data' AND comm <> 'writer'
         AND owner_comm = 'writer' AND cgroup = '{}'",
        scenario.fact("cgroup")
    );
    assert_recorded!(recording.numbers(&written), [1 << 20]);

    // A timer's interrupt ends these, in whichever task it finds.
    let reads = "waits WHERE comm = 'sleeper' AND kind = 'io' AND stack LIKE '%vfs_read%'";
    assert_recorded!(recording.count(&format!("{reads} AND waker_pid IS NULL")), 10);
    let held = format!(
        "waits w JOIN vfs USING (vfs_id) WHERE w.comm = 'held' AND kind = 'frozen_filesystem'
         AND site = 'mnt_want_write' AND waker_comm = 'thawer' AND w.dur_ns > 2e8
         AND op = 'mkdir' AND file = '{folder}/later'"
    );
    assert_recorded!(
        recording.count(&held),
        1,
        "{:?}",
        recording.rows("SELECT * FROM waits WHERE comm = 'held'")
    );
}
