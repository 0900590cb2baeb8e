//! What blktrace's own programs and fio make of an exported recording.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::blktrace_tools::{Btt, assert_same, blkparse_stream, output_of};
use crate::scenario::{Recording, text};

/// The recording must be of one disk, with no splits or flushes.
pub fn assert_tools_accept_export(recording: &Recording, device: &str) {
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

fn assert_replayed(recording: &Recording, stream: &Path) {
    let mut fio = Command::new("fio");
    fio.args(["--name=replay", "--ioengine=null", "--replay_no_stall=1", "--output-format=json"]);
    // Without a redirection, fio would look for the recorded device on this host.
    fio.arg("--replay_redirect")
        .arg(stream.with_extension("image"))
        .arg("--read_iolog")
        .arg(stream);
    let result: Value = serde_json::from_str(&output_of(&mut fio)).unwrap();
    let [longest] = recording.numbers("SELECT max(bytes) FROM io");
    for op in ["read", "write"] {
        // fio takes a write with a preflush for a flush, and does not add up its last I/O's bytes.
        let [ios, bytes] = recording.ios_and_bytes(&format!("op = '{op}' AND rwbs NOT LIKE 'F%'"));
        let replayed = |field| result["jobs"][0][op][field].as_i64().unwrap();
        assert_eq!(replayed("total_ios"), ios, "{op}");
        assert!((bytes - longest..=bytes).contains(&replayed("io_bytes")), "{op}");
    }
}

/// A volume over a disk, with merges, splits and flushes.
fn mixed_sample() -> (TempDir, Recording) {
    let folder = TempDir::new().unwrap();
    let copy = folder.path().join("mixed");
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/../samples/mixed");
    output_of(Command::new("cp").arg("-r").arg(sample).arg(&copy));
    (folder, Recording(copy))
}

#[test]
fn blkparse_prints_an_export_as_events_does() {
    let (_folder, recording) = mixed_sample();
    let stream = recording.export();
    let every_field = r"%D %2c %8s %5T.%9t %-5p %2a %3d|%M:%m %S %6n %N %e 100%%\t%12t\n";
    let cases: [&[&str]; 7] = [
        &[],
        &["-f", every_field],
        &["-f", r"%a %-16C|%S\n", "-a", "issue", "-a", "complete"],
        &["-f", r"%a %d %S\n", "-a", "fs"],
        &["-f", r"%a %d %S\n", "-a", "write"],
        &["-f", r"%a %d %S\n", "-a", "flush"],
        &["-f", r"%a %d %S\n", "-a", "queue"],
    ];
    for options in cases {
        let ours = text(&recording.run("events", options).stdout);
        // blkparse has a word for a name that it does not know.
        let theirs =
            blkparse_stream(&stream, options).replace("[(null)]", "[]").replace("(null)", "      ");
        // It has its own order for events of the same nanosecond.
        let [mut ours, mut theirs] = [&ours, &theirs].map(|lines| Vec::from_iter(lines.lines()));
        ours.sort_unstable();
        theirs.sort_unstable();
        assert_eq!(ours.iter().zip(&theirs).find(|pair| pair.0 != pair.1), None, "{options:?}");
        assert!(ours.len() == theirs.len() && ours.len() > 100, "{options:?}");
    }
}

#[test]
fn an_export_is_imported_and_replayed_as_it_was_recorded() {
    let (_folder, recording) = mixed_sample();
    let stream = recording.export();
    let ios = "SELECT ts_ns, op, rwbs, sector, bytes, tid, comm, state, splits, is_top_layer,
                      q2g_ns, q2m_ns, q2d_ns, d2c_ns, q2c_ns, flush_ns FROM io ORDER BY ts_ns, sector";
    let (imported, recorded) = (Recording::import(&stream, &[]).rows(ios), recording.rows(ios));
    assert_eq!(imported.iter().zip(&recorded).find(|pair| pair.0 != pair.1), None);
    assert!(imported.len() == recorded.len() && recorded.len() > 5000);
    assert_replayed(&recording, &stream);
}
