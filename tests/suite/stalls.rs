//! Calls by path, locks, failures for want of space, and who acted on a whole device.

use iorec_tests::{
    Check, HOST_AND_GUESTS, Recording, Scenario, assert_on_time, assert_recorded, check,
};

/// Each thread that stalled, with its operation and its file.
const STALLED: [(&str, &str, &str); 17] = [
    ("chmod", "setattr", "g"),
    ("fallocate", "fallocate", "data"),
    ("fcntl", "lock", "lock"),
    ("flock", "lock", "lock"),
    ("ftruncate", "truncate", "data"),
    ("futimens", "setattr", "data"),
    ("link", "create", "second"),
    ("mkdir", "mkdir", "deep/new"),
    ("open", "open", "deep/er/made"),
    ("rename", "rename", "e"),
    ("rmdir", "unlink", "empty"),
    ("symlink", "create", "deep/pointer"),
    ("truncate", "truncate", "f"),
    ("unlink", "unlink", "deep/er/a"),
    ("unlink_32", "unlink", "d"),
    ("unlink_at", "unlink", "c"),
    ("unlink_linked", "unlink", "b"),
];
/// Most of the time for which the scenario holds them.
const HELD_NS: i64 = 500_000_000;

pub fn checks() -> Vec<Check> {
    vec![check!(stalled_calls_and_actions_are_named, "stalls").on(HOST_AND_GUESTS)]
}

fn stalled_calls_and_actions_are_named(scenario: &Scenario) {
    let recording = scenario.recording("stalls");
    let [folder, volume, spare] = ["folder", "volume", "spare"].map(|name| scenario.fact(name));
    let calls = |threads: &str| {
        recording.rows(&format!(
            "SELECT comm, op, device, replace(file, '{folder}', '.'), least(result, 0) FROM vfs
             WHERE comm IN ('{}') ORDER BY comm, ts",
            threads.replace(' ', "', '")
        ))
    };
    assert_recorded!(
        calls(&(STALLED.map(|(thread, ..)| thread).join(" ") + " fifo")),
        STALLED.map(|(thread, op, file)| format!("{thread},{op},{volume},./{file},0"))
    );
    lengths_agree_with_the_callers(scenario, &recording);
    assert_recorded!(
        calls("discarder freezer full_mkdir full_open late_freezer thawer trimmer"),
        [
            format!("discarder,discard,{spare},/dev/{spare},0"),
            format!("freezer,freeze,{volume},.,0"),
            format!("full_mkdir,mkdir,{volume},./no room,-28"),
            format!("full_open,open,{volume},./deep/no room,-28"),
            format!("late_freezer,freeze,{volume},.,-16"),
            format!("thawer,thaw,{volume},.,0"),
            format!("trimmer,trim,{volume},.,0"),
        ]
    );
    let of_2000 = recording.count("vfs WHERE comm = 'full_loop' AND result = -28");
    assert!((20..600).contains(&of_2000), "{of_2000} failures have a row");

    let mut frozen = vec![format!("1,freezer,{folder}"), format!("0,thawer,{folder}")];
    let states = |device: &str, name: &str| {
        recording.rows(&format!(
            "SELECT value, comm, mount_point FROM device_state
             WHERE device = '{device}' AND name = '{name}' AND pid > 0 ORDER BY ts_ns"
        ))
    };
    if scenario.is_in_guest() {
        frozen.extend([format!("1,suspender,{folder}"), format!("0,resumer,{folder}")]);
        assert_recorded!(
            states(&volume, "suspended"),
            ["1,suspender,", "0,resumer,", "1,dmsetup,", "0,dmsetup,", "1,dmsetup,", "0,dmsetup,"]
        );
        assert_recorded!(states("md0", "sync_action"), ["check,checker,"]);
        let held = recording.rows(&format!(
            "SELECT comm, op, replace(file, '{folder}', '.') FROM vfs
             WHERE device = '{volume}' AND dur_ns > {HELD_NS}
               AND comm IN ('looker', 'lister', 'mapper', 'unmounter') ORDER BY comm"
        ));
        assert_recorded!(
            held,
            [
                "lister,readdir,./deep",
                "looker,stat,./cold/file",
                "mapper,msync,./data",
                "unmounter,umount,."
            ]
        );
        assert_recorded!(
            recording.rows("SELECT op, device FROM vfs WHERE comm = 'syncer' AND op = 'sync'"),
            ["sync,"]
        );
    }
    assert_recorded!(states(&volume, "frozen"), frozen);
}

fn lengths_agree_with_the_callers(scenario: &Scenario, recording: &Recording) {
    let rows = recording.rows(&format!("SELECT comm, dur_ns FROM vfs WHERE dur_ns > {HELD_NS}"));
    let timed = scenario.read("calls.csv");
    for (thread, ..) in STALLED {
        let length_ns = |line: &str| -> Option<i64> {
            line.strip_prefix(thread)?.strip_prefix(',')?.parse().ok()
        };
        let recorded_ns = rows.iter().find_map(|row| length_ns(row)).expect(thread);
        let timed_ns = timed.lines().find_map(length_ns).expect(thread);
        let message = format!("{thread} took {timed_ns} ns, and is recorded with {recorded_ns}");
        assert!(recorded_ns <= timed_ns, "{message}");
        // The threads wake together, and take turns to read the clock.
        assert_on_time(timed_ns * 3 / 4 - recorded_ns, &message);
    }
}
