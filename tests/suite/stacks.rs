//! Partitions, stacked devices, and devices that come and go.

use iorec_tests::{
    Check, GUESTS, HOST_AND_GUESTS, Recording, Scenario, assert_recorded, check, text,
};
use serde_json::Value;

const MS: i64 = 1_000_000;

/// QEMU's options for one NVMe namespace behind two controllers.
const TWO_NVME_PATHS: [[&str; 2]; 5] = [
    ["-device", "nvme-subsys,id=array"],
    ["-device", "nvme,serial=iorec,subsys=array"],
    ["-device", "nvme,serial=iorec,subsys=array"],
    ["-blockdev", "null-co,node-name=media,size=67108864,read-zeroes=on"],
    ["-device", "nvme-ns,drive=media,shared=on"],
];

pub fn checks() -> Vec<Check> {
    vec![
        check!(partitions, "partitions").on(HOST_AND_GUESTS),
        check!(zram, "zram").on(GUESTS),
        check!(device_mapper_and_raid, "stacks").on(GUESTS),
        check!(volumes_that_send_no_remap, "silent_volumes").on(GUESTS),
        check!(refused_readahead_is_no_error, "readahead").on(GUESTS),
        check!(dm_multipath, "multipath").on(GUESTS),
        check!(nvme_multipath, "nvme").on(GUESTS).with_hardware(TWO_NVME_PATHS.as_flattened()),
        check!(devices_added_while_recording, "hotplug").on(GUESTS),
    ]
}

fn total(recording: &Recording, filters: &[&str], column: &str) -> i64 {
    recording
        .json("top", &[&["--by", "op"], filters].concat())
        .iter()
        .map(|row| row[column].as_i64().unwrap())
        .sum()
}

fn verdict(stage: &Value) -> &str {
    stage["verdict"].as_str().unwrap()
}

fn partitions(scenario: &Scenario) {
    let (whole, disk) = (scenario.recording("whole"), scenario.fact("disk"));
    let placed = "SELECT device, partition, count(*), bool_and(is_top_layer) FROM io WHERE comm = 'fio' GROUP BY 1, 2 ORDER BY 1, 2";
    let second = format!("{disk},{disk}p2,30,true");
    assert_recorded!(whole.rows(placed), [format!("{disk},{disk}p1,70,true"), second.clone()]);
    assert_recorded!(whole.count("events e JOIN devices d ON d.device = source_device WHERE sector = source_sector + start_sector AND e.io_id IN (SELECT io_id FROM io WHERE comm = 'fio')"), 100);
    assert_recorded!(
        total(&whole, &["--comm", "fio", "--device", &format!("/dev/{disk}p1")], "ios"),
        70
    );
    whole.assert_sound();

    let part = scenario.recording("part");
    assert_recorded!(part.rows(placed), [second]);
    part.assert_sound();
}

fn zram(scenario: &Scenario) {
    let recording = scenario.recording("rec");
    assert_recorded!(
        recording.ios_and_bytes("device = 'zram0' AND is_top_layer"),
        scenario.fio(&["load"], "write")
    );
    assert_recorded!(recording.stage("zram0", "D2C")["n"], 0);
    assert!(verdict(&recording.stage("zram0", "Q2C")).contains("cannot be told apart"));
    recording.assert_sound();
}

fn device_mapper_and_raid(scenario: &Scenario) {
    let recording = scenario.recording("rec");
    recording.assert_sound();
    for op in ["read", "write"] {
        let by_fio = scenario.fio(&["secret", "delayed", "mirror"], op);
        assert_recorded!(
            recording.ios_and_bytes(&format!("op = '{op}' AND is_top_layer")),
            by_fio,
            "{op}"
        );
    }
    assert_recorded!(total(&recording, &[], "ios"), 190);
    assert_recorded!(total(&recording, &["--device", "secret", "--device", "nullb0"], "ios"), 100);

    // Each layer carries all the bytes, and the mirror carries them twice.
    let bytes_on = |devices| recording.ios_and_bytes(&format!("device IN ({devices})"))[1];
    assert_recorded!(
        [bytes_on("'dm-1'"), bytes_on("'dm-0'"), bytes_on("'nullb0', 'nullb1'")],
        [100 * 16384; 3]
    );
    assert_recorded!(bytes_on("'nullb3', 'nullb4'"), 2 * 40 * 4096);
    assert!(recording.count("io WHERE device = 'dm-0' AND splits > 0") > 0);
    let nested = "io c JOIN io p ON c.parent_io_id = p.io_id AND c.parent_device = p.device \
        WHERE c.ts_ns >= p.ts_ns AND c.ts_ns + c.q2c_ns <= p.ts_ns + p.q2c_ns";
    // On Linux 5.10 dm-crypt sends no remap for the copy that it writes.
    let copied = if scenario.kernel.is_5_10() { scenario.fio(&["secret"], "write")[0] } else { 0 };
    let beneath = recording.count("io WHERE NOT is_top_layer");
    assert_recorded!(recording.count(nested), beneath - copied);

    for (device, ios) in
        [("/dev/mapper/secret", 100 - copied), ("/dev/vg/striped", 100), ("md0", 40)]
    {
        let below = recording.stage(device, "device");
        assert_recorded!(below["n"], ios, "{device}");
        assert!(below["min_ns"].as_i64().unwrap() >= 10 * MS, "{below}");
    }
    assert!(verdict(&recording.stage("vg-striped", "Q2C")).contains("was spent below the driver"));
    let above = recording.stage("delayed", "host");
    assert!(above["mean_ns"].as_i64().unwrap() >= 15 * MS, "{above}");
    assert!(verdict(&above).contains("was spent in the host"), "{above}");

    // md's flushes cannot be followed down, and their time must not be put on the host.
    let commit =
        "SELECT device_ns IS NULL FROM io WHERE device = 'md0' AND rwbs LIKE 'FW%' AND bytes > 0";
    assert_recorded!(scenario.recording("journal").rows(commit), ["true"]);
}

fn volumes_that_send_no_remap(scenario: &Scenario) {
    let recording = scenario.recording("rec");
    let loads =
        [("mirror", "dm-4"), ("verified", "dm-6"), ("checked", "dm-7"), ("cached", "bcache0")];
    for (load, volume) in loads {
        let [[reads, read_bytes], [writes, written_bytes]] =
            ["read", "write"].map(|op| scenario.fio(&[load], op));
        let followed =
            format!("device = '{volume}' AND device_ns >= {} AND device_ns <= q2c_ns", 10 * MS);
        assert_recorded!(recording.ios_and_bytes(&followed)[0], reads + writes, "{load}");

        let copies = if matches!(load, "mirror" | "cached") { 2 } else { 1 };
        let clones = format!(
            "SELECT sum(c.bytes) FROM io c JOIN io p ON c.parent_io_id = p.io_id AND c.parent_device = p.device
             WHERE p.device = '{volume}' AND NOT c.is_top_layer AND c.owner_pid = p.owner_pid AND c.cgroup = p.cgroup
               AND c.ts_ns >= p.ts_ns AND c.ts_ns + c.q2c_ns <= p.ts_ns + p.q2c_ns"
        );
        assert_recorded!(
            recording.numbers(&clones),
            [read_bytes + copies * written_bytes],
            "{load}"
        );
    }
    // A mirror's legs have its sectors, which the link does not go by.
    let astray = "io c JOIN io p ON c.parent_io_id = p.io_id WHERE p.device IN ('dm-4', 'dm-6') AND c.sector <> p.sector";
    assert_recorded!(recording.count(astray), 0);

    // RAID 5 writes from pages of its own.
    assert_recorded!(recording.count("io WHERE device = 'dm-5' AND device_ns IS NULL"), 24);
    assert!(verdict(&recording.stage("parity", "Q2C")).contains("cannot be told apart"));
    let diagnosis = text(&recording.run("diagnose", &["--format", "json"]).stdout);
    assert_recorded!(diagnosis.matches("could not be followed").count(), 1, "{diagnosis}");
    assert!(diagnosis.contains("24 of the 24 reads and writes of dm-5"), "{diagnosis}");
}

fn refused_readahead_is_no_error(scenario: &Scenario) {
    let recording = scenario.recording("rec");
    assert!(recording.count("io WHERE rwbs LIKE 'RA%' AND error = 5") > 0);
    assert_eq!(recording.count("triggers WHERE rule = 'error'"), 0);
    let diagnosis = text(&recording.run("diagnose", &["--format", "csv"]).stdout);
    assert!(!diagnosis.contains("io_errors"), "{diagnosis}");
}

fn dm_multipath(scenario: &Scenario) {
    let recording = scenario.recording("rec");
    recording.assert_sound();
    for op in ["read", "write"] {
        let by_fio = scenario.fio(&["random", "merged"], op);
        assert_recorded!(recording.ios_and_bytes(&format!("op = '{op}' AND is_top_layer")), by_fio);
        assert_recorded!(
            recording.ios_and_bytes(&format!("op = '{op}' AND device <> 'dm-0' AND comm = 'fio'"))
                [1],
            by_fio[1]
        );
        assert_recorded!(
            recording.numbers(&format!(
                "SELECT sum(bytes) FROM requests WHERE op = '{op}' AND is_top_layer"
            )),
            [by_fio[1]]
        );
    }
    let paths = "SELECT DISTINCT c.device FROM requests c JOIN requests p ON c.parent_request_id = p.request_id ORDER BY 1";
    assert_recorded!(recording.rows(paths), ["sda", "sdb"]);
    assert_recorded!(recording.count("io WHERE op = 'flush' AND is_top_layer AND flush_ns > 0"), 1);
    let below = recording.stage("/dev/mapper/mpatha", "device");
    assert_recorded!(below["n"], 165);
    assert!(verdict(&below).contains("was spent below the driver"), "{below}");
    assert_recorded!(
        recording.count(&format!("io WHERE op <> 'flush' AND device_ns < {}", 10 * MS)),
        0
    );
}

fn nvme_multipath(scenario: &Scenario) {
    let recording = scenario.recording("rec");
    recording.assert_sound();
    for op in ["read", "write"] {
        let by_fio = scenario.fio(&["random", "merged"], op);
        assert_recorded!(recording.ios_and_bytes(&format!("op = '{op}'")), by_fio);
        assert_recorded!(
            recording.ios_and_bytes(&format!(
                "op = '{op}' AND device LIKE 'nvme_n1' AND is_top_layer AND d2c_ns > 0"
            )),
            by_fio
        );
    }
    assert_eq!(recording.count("requests WHERE device NOT LIKE 'nvme_c_n1'"), 0);
}

fn devices_added_while_recording(scenario: &Scenario) {
    let recording = scenario.recording("rec");
    assert_recorded!(
        recording.rows("SELECT device, count(*) FROM io WHERE comm = 'dd' GROUP BY 1 ORDER BY 1"),
        ["dm-0,11", "nullb0,11"]
    );
    let devices =
        recording.rows("SELECT device, mapper_name, size_bytes FROM devices ORDER BY 1, 2");
    assert_eq!(devices, ["dm-0,first,4194304", "dm-0,second,4194304", "nullb0,,1073741824"]);
    assert_recorded!(
        total(&recording, &["--device", "/dev/disk/by-id/wwn-0x5000", "--comm", "dd"], "ios"),
        11
    );
    assert_recorded!(total(&recording, &["--device", "/dev/mapper/first"], "ios"), 5);
    assert_recorded!(total(&recording, &["--device", "/dev/mapper/second"], "ios"), 6);
}
