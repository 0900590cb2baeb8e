//! Real captures against recordings of the same moments, and against btt.

use std::fs::{self, File};
use std::process::Command;

use iorec_tests::blktrace_tools::{Btt, assert_replayed, assert_same, blkparse};
use iorec_tests::text_traces::{READER, assert_same_steps, names_in};
use iorec_tests::{
    Check, GUESTS, LINUX_6_12, Recording, Scenario, assert_recorded, check, ioquery, output_of,
    text,
};

const WORKLOADS: [&str; 6] = ["merges", "flushes", "partition", "stacks", "multipath", "scsi"];

pub fn checks() -> Vec<Check> {
    vec![
        check!(captures_agree_with_recordings_and_btt, "captures").on(GUESTS),
        check!(text_traces_agree_with_the_recording_and_fio, "text_traces").on(&[LINUX_6_12]),
    ]
}

fn text_traces_agree_with_the_recording_and_fio(scenario: &Scenario) {
    let recording = scenario.recording("recording");
    for name in ["trace.txt", "report.txt", "perf.txt"] {
        let imported = Recording::import(&scenario.path(name), &names_in(&recording));
        imported.assert_sound();
        assert_same_steps(&imported, &recording, "true");
        assert_eq!(imported.ios_and_bytes(READER), scenario.fio(&["reader"], "read"), "{name}");
    }
    for (name, command) in [("perf.data", "perf script"), ("trace.dat", "trace-cmd report")] {
        let output = ioquery().arg("top").arg(scenario.path(name)).output().unwrap();
        assert!(text(&output.stderr).contains(command), "{name}");
    }
}

fn captures_agree_with_recordings_and_btt(scenario: &Scenario) {
    let [merges, flushes, _, stacks, _, scsi] = WORKLOADS.map(|name| {
        let (recording, folder) =
            (scenario.recording(name), scenario.path(&format!("{name}.capture")));
        let names = names_in(&recording);
        let imported = Recording::import(&folder, &names);
        imported.assert_sound();
        assert_same_ios(name, &imported, &recording);

        let (dump, text) = (folder.with_extension("dump"), folder.with_extension("txt"));
        fs::write(&text, output_of(blkparse(&folder).arg("-d").arg(&dump))).unwrap();
        for derived in [&dump, &text] {
            let derived = Recording::import(derived, &names);
            assert_eq!(timings(&derived), timings(&imported), "{}", derived.0.display());
        }
        (imported, Btt::of(&dump))
    });
    assert_btt_leaves_out_splits(&merges.0, &merges.1);
    assert_btt_leaves_out_flushes(&flushes.0, &flushes.1);
    assert_btt_pools_devices(&stacks.0, &stacks.1);
    assert_btt_counts_each_dispatch(&scsi.0, &scsi.1);
    assert_every_way_in_works(scenario, &scsi.1);
    assert_tools_accept_export(&scenario.recording("scsi"), "sda");
}

/// The recorder pairs events by the kernel's own pointers, so it is the truth for all but times.
fn assert_same_ios(name: &str, imported: &Recording, recording: &Recording) {
    // Version 7 shows write_zeroes as a write. No remap shows a flush's partition, or its clone.
    let shared = "device, replace(op, '_zeroes', ''), rwbs, sector, bytes, error, requeues";
    // blktrace opens the devices, which makes md read, before it traces them.
    let traced = "comm IS DISTINCT FROM 'blktrace'";
    let ios = format!(
        "SELECT {shared}, CASE WHEN bytes > 0 THEN partition END, parent_device, is_top_layer, splits,
                tid, comm, parent_io_id IS NULL, q2g_ns IS NULL, q2m_ns IS NULL, i2d_ns IS NULL,
                d2c_ns IS NULL, flush_ns IS NULL, device_ns IS NULL
         FROM io WHERE {traced} AND rwbs <> 'FN'"
    );
    let requests = format!(
        "SELECT {shared}, CASE WHEN bytes > 0 THEN ios END, bytes > 0 AND is_top_layer
         FROM requests WHERE {traced}"
    );
    for sql in [ios, requests] {
        let [ours, truth] = [imported, recording].map(|each| sorted(each.rows(&sql)));
        assert!(truth.len() > 20, "{name}");
        assert_recorded!(ours, truth, "{name}");
    }
}

fn timings(recording: &Recording) -> Vec<String> {
    sorted(recording.rows(
        "SELECT device, partition, op, sector, bytes, comm, state, error, splits, parent_device,
                q2g_ns, g2i_ns, q2m_ns, q2d_ns, d2c_ns, q2c_ns, flush_ns, device_ns FROM io",
    ))
}

fn sorted(mut rows: Vec<String>) -> Vec<String> {
    rows.sort();
    rows
}

fn assert_btt_leaves_out_splits(imported: &Recording, btt: &Btt) {
    assert_eq!(imported.count("io WHERE splits > 0"), 6);
    assert!(imported.count("io WHERE q2m_ns IS NOT NULL") > 30);
    assert_same(imported.figures("d2c_ns", "io WHERE splits = 0"), btt.stage("D2C"));
    assert_same(imported.figures("q2c_ns", "io WHERE splits = 0"), btt.stage("Q2C"));
    assert_same(imported.figures("q2q_ns", "io"), btt.stage("Q2Q"));
}

/// It drops empty flushes, and ends a journal write with its data.
fn assert_btt_leaves_out_flushes(imported: &Recording, btt: &Btt) {
    let with_data = "io JOIN requests USING (request_id) WHERE io.bytes > 0 AND splits = 0";
    assert_same(imported.figures("requests.d2c_ns", with_data), btt.stage("D2C"));
    assert_same(imported.figures("q2d_ns + requests.d2c_ns", with_data), btt.stage("Q2C"));
    assert!(imported.count("io WHERE op = 'flush' AND d2c_ns > 0") > 0);
    assert!(imported.count(&format!("{with_data} AND io.d2c_ns > requests.d2c_ns")) > 0);
}

/// Its Q2Q is from the last Q on any device, and it knows a volume by its major number.
fn assert_btt_pools_devices(imported: &Recording, btt: &Btt) {
    let arrivals = "SELECT device_number / 1048576 IN (9, 253, 254) AS is_volume,
                           ts_ns - lag(ts_ns) OVER (ORDER BY ts_ns) AS since_ns
                    FROM events WHERE action = 'Q' AND bytes > 0";
    for (stage, condition) in [("Q2Q", "NOT is_volume"), ("Q2Qdm", "is_volume")] {
        let from = format!("({arrivals}) WHERE {condition}");
        assert_same(imported.figures("since_ns", &from), btt.stage(stage));
    }
    assert_eq!(imported.count("io WHERE q2q_ns IS NULL"), 6, "the first of each device");
}

fn assert_btt_counts_each_dispatch(imported: &Recording, btt: &Btt) {
    let [ios, requeues] = imported.numbers("SELECT count(i2d_ns), sum(requeues) FROM io");
    let dispatches = imported.count("events WHERE action = 'D' AND op = 'read'");
    assert!(ios < dispatches && dispatches <= ios + requeues);
    assert_eq!(dispatches, btt.stage("I2D")[0]);
    assert!(imported.count("requests WHERE op = 'passthrough' AND d2c_ns > 0") > 0);
    assert_eq!(imported.count("io WHERE error <> 0"), 1);
    for stage in ["Q2Q", "Q2G", "D2C", "Q2C"] {
        assert_same(imported.breakdown("sda", stage), btt.stage(stage));
    }
}

fn assert_every_way_in_works(scenario: &Scenario, btt: &Btt) {
    let (piped, dump) =
        (scenario.recording("piped"), File::open(scenario.path("scsi.dump")).unwrap());
    output_of(ioquery().args(["import", "-", "--host", "db1", "--out"]).arg(&piped.0).stdin(dump));
    assert_eq!(piped.rows("SELECT DISTINCT host FROM io"), ["db1"]);
    let direct =
        ["scsi.capture", "scsi.capture/sda", "scsi.txt"].map(|name| scenario.recording(name));
    for recording in direct.iter().chain([&piped]) {
        assert_same(recording.figures("q2c_ns", "io"), btt.stage("Q2C"));
    }
}

/// The recording must be of one disk, with no splits or flushes.
fn assert_tools_accept_export(recording: &Recording, device: &str) {
    let stream = recording.export();
    let btt = Btt::of(&stream);
    for stage in ["Q2Q", "Q2G", "G2I", "D2C", "Q2C"] {
        assert_same(recording.breakdown(device, stage), btt.stage(stage));
    }
    assert_replayed(recording, &stream);

    let mut iowatcher = Command::new("iowatcher");
    iowatcher.current_dir(stream.parent().unwrap()).arg("-t").arg(&stream);
    output_of(iowatcher.args(["-o", "plot.svg"]));
    let plot = fs::read_to_string(stream.with_file_name("plot.svg")).unwrap();
    assert!(plot.contains("Reads") && plot.contains("Latency"));
}
