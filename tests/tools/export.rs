//! What blktrace's own programs and fio make of an exported recording.

use std::process::Command;

use iorec_tests::blktrace_tools::{assert_replayed, blkparse_stream};
use iorec_tests::{Recording, output_of, text};
use tempfile::TempDir;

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
