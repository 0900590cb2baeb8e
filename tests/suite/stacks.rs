//! Partitions, stacked devices, and devices that come and go.

use serde_json::Value;

use crate::scenario::{Kernel, Recording, Scenario};

const MS: i64 = 1_000_000;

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

on_kernels!(partitions: host, linux_6_1, linux_6_12);
fn partitions(kernel: Kernel) {
    let scenario = Scenario::run("partitions", kernel);
    let (whole, disk) = (scenario.recording("whole"), scenario.fact("disk"));
    let placed = "SELECT device, partition, count(*), bool_and(is_top_layer) FROM io WHERE comm = 'fio' GROUP BY 1, 2 ORDER BY 1, 2";
    let second = format!("{disk},{disk}p2,30,true");
    assert_eq!(whole.rows(placed), [format!("{disk},{disk}p1,70,true"), second.clone()]);
    assert_eq!(whole.count("events e JOIN devices d ON d.device = source_device WHERE sector = source_sector + start_sector AND e.io_id IN (SELECT io_id FROM io WHERE comm = 'fio')"), 100);
    assert_eq!(total(&whole, &["--comm", "fio", "--device", &format!("/dev/{disk}p1")], "ios"), 70);
    whole.assert_sound();

    let part = scenario.recording("part");
    assert_eq!(part.rows(placed), [second]);
    part.assert_sound();
}

on_kernels!(zram: linux_6_1, linux_6_12);
fn zram(kernel: Kernel) {
    let scenario = Scenario::run("zram", kernel);
    let recording = scenario.recording("rec");
    assert_eq!(
        recording.ios_and_bytes("device = 'zram0' AND is_top_layer"),
        scenario.fio(&["load"], "write")
    );
    assert_eq!(recording.stage("zram0", "D2C")["n"], 0);
    assert!(verdict(&recording.stage("zram0", "Q2C")).contains("cannot be told apart"));
    recording.assert_sound();
}

on_kernels!(device_mapper_and_raid: linux_6_1, linux_6_12);
fn device_mapper_and_raid(kernel: Kernel) {
    let scenario = Scenario::run("stacks", kernel);
    let recording = scenario.recording("rec");
    recording.assert_sound();
    for op in ["read", "write"] {
        let by_fio = scenario.fio(&["secret", "delayed", "mirror"], op);
        assert_eq!(
            recording.ios_and_bytes(&format!("op = '{op}' AND is_top_layer")),
            by_fio,
            "{op}"
        );
    }
    assert_eq!(total(&recording, &[], "ios"), 190);
    assert_eq!(total(&recording, &["--device", "secret", "--device", "nullb0"], "ios"), 100);

    // Each layer carries all the bytes, and the mirror carries them twice.
    let bytes_on = |devices| recording.ios_and_bytes(&format!("device IN ({devices})"))[1];
    assert_eq!(
        [bytes_on("'dm-1'"), bytes_on("'dm-0'"), bytes_on("'nullb0', 'nullb1'")],
        [100 * 16384; 3]
    );
    assert_eq!(bytes_on("'nullb3', 'nullb4'"), 2 * 40 * 4096);
    assert!(recording.count("io WHERE device = 'dm-0' AND splits > 0") > 0);
    let nested = "io c JOIN io p ON c.parent_io_id = p.io_id AND c.parent_device = p.device \
        WHERE c.ts_ns >= p.ts_ns AND c.ts_ns + c.q2c_ns <= p.ts_ns + p.q2c_ns";
    assert_eq!(recording.count(nested), recording.count("io WHERE NOT is_top_layer"));

    for (device, ios) in [("/dev/mapper/secret", 100), ("/dev/vg/striped", 100), ("md0", 40)] {
        let below = recording.stage(device, "device");
        assert_eq!(below["n"], ios, "{device}");
        assert!(below["min_ns"].as_i64().unwrap() >= 10 * MS, "{below}");
    }
    assert!(verdict(&recording.stage("vg-striped", "Q2C")).contains("was spent below the driver"));
    let above = recording.stage("delayed", "host");
    assert!(above["mean_ns"].as_i64().unwrap() >= 15 * MS, "{above}");
    assert!(verdict(&above).contains("was spent in the host"), "{above}");

    // md's flushes cannot be followed down, and their time must not be put on the host.
    let commit =
        "SELECT device_ns IS NULL FROM io WHERE device = 'md0' AND rwbs LIKE 'FW%' AND bytes > 0";
    assert_eq!(scenario.recording("journal").rows(commit), ["true"]);
}

on_kernels!(dm_multipath: linux_6_1, linux_6_12);
fn dm_multipath(kernel: Kernel) {
    let scenario = Scenario::run("multipath", kernel);
    let recording = scenario.recording("rec");
    recording.assert_sound();
    for op in ["read", "write"] {
        let by_fio = scenario.fio(&["random", "merged"], op);
        assert_eq!(recording.ios_and_bytes(&format!("op = '{op}' AND is_top_layer")), by_fio);
        assert_eq!(
            recording.ios_and_bytes(&format!("op = '{op}' AND device <> 'dm-0' AND comm = 'fio'"))
                [1],
            by_fio[1]
        );
        assert_eq!(
            recording.numbers(&format!(
                "SELECT sum(bytes) FROM requests WHERE op = '{op}' AND is_top_layer"
            )),
            [by_fio[1]]
        );
    }
    let paths = "SELECT DISTINCT c.device FROM requests c JOIN requests p ON c.parent_request_id = p.request_id ORDER BY 1";
    assert_eq!(recording.rows(paths), ["sda", "sdb"]);
    assert_eq!(recording.count("io WHERE op = 'flush' AND is_top_layer AND flush_ns > 0"), 1);
    let below = recording.stage("/dev/mapper/mpatha", "device");
    assert_eq!(below["n"], 165);
    assert!(verdict(&below).contains("was spent below the driver"), "{below}");
    assert_eq!(recording.count(&format!("io WHERE op <> 'flush' AND device_ns < {}", 10 * MS)), 0);
}

on_kernels!(nvme_multipath: linux_6_1, linux_6_12);
fn nvme_multipath(kernel: Kernel) {
    let hardware = [
        ["-device", "nvme-subsys,id=array"],
        ["-device", "nvme,serial=iorec,subsys=array"],
        ["-device", "nvme,serial=iorec,subsys=array"],
        ["-blockdev", "null-co,node-name=media,size=67108864,read-zeroes=on"],
        ["-device", "nvme-ns,drive=media,shared=on"],
    ];
    let scenario = Scenario::run_with_hardware("nvme", kernel, hardware.as_flattened());
    let recording = scenario.recording("rec");
    recording.assert_sound();
    for op in ["read", "write"] {
        let by_fio = scenario.fio(&["random", "merged"], op);
        assert_eq!(recording.ios_and_bytes(&format!("op = '{op}'")), by_fio);
        assert_eq!(
            recording.ios_and_bytes(&format!(
                "op = '{op}' AND device LIKE 'nvme_n1' AND is_top_layer AND d2c_ns > 0"
            )),
            by_fio
        );
    }
    assert_eq!(recording.count("requests WHERE device NOT LIKE 'nvme_c_n1'"), 0);
}

on_kernels!(devices_added_while_recording: linux_6_1, linux_6_12);
fn devices_added_while_recording(kernel: Kernel) {
    let scenario = Scenario::run("hotplug", kernel);
    let recording = scenario.recording("rec");
    assert_eq!(
        recording.rows("SELECT device, count(*) FROM io WHERE comm = 'dd' GROUP BY 1 ORDER BY 1"),
        ["dm-0,11", "nullb0,11"]
    );
    let devices =
        recording.rows("SELECT device, mapper_name, size_bytes FROM devices ORDER BY 1, 2");
    assert_eq!(devices, ["dm-0,first,4194304", "dm-0,second,4194304", "nullb0,,1073741824"]);
    assert_eq!(
        total(&recording, &["--device", "/dev/disk/by-id/wwn-0x5000", "--comm", "dd"], "ios"),
        11
    );
    assert_eq!(total(&recording, &["--device", "/dev/mapper/first"], "ios"), 5);
    assert_eq!(total(&recording, &["--device", "/dev/mapper/second"], "ios"), 6);
}
