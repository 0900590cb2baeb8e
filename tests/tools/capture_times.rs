//! Synthetic captures whose times are wrapped or damaged.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use iorec_tests::{Recording, ioquery, output_of, text};
use tempfile::TempDir;

use crate::records::{READ, Record, file};

const MS: u64 = 1_000_000;
const UPTIME: u64 = 500_000 * MS;

/// Reads that begin at these milliseconds, and take 0.1 ms.
fn reads(starts: &[u64]) -> Vec<Record> {
    let read = |(index, start): (u64, &u64)| {
        let (time_ns, sector) = (UPTIME + start * MS, 8 * (index + 1));
        [('Q', 0), ('D', 10_000), ('C', 100_000)]
            .map(|(action, after_ns)| Record::new(time_ns + after_ns, action, READ, sector))
    };
    (0..).zip(starts).flat_map(read).collect()
}

/// The capture, and blkparse's text and dump of it.
fn forms(folder: &Path, records: &[Record]) -> [PathBuf; 3] {
    let paths = ["stream", "text", "dump"].map(|name| folder.join(name));
    fs::write(&paths[0], file(7, records)).unwrap();
    let arguments = ["-i", "-", "-o", "text", "-d", "dump"];
    let stream = fs::File::open(&paths[0]).unwrap();
    output_of(Command::new("blkparse").args(arguments).stdin(stream).current_dir(folder));
    paths
}

/// Whether it succeeded, and its warnings or error.
fn info(capture: &Path) -> (bool, String) {
    let output = ioquery().arg("info").arg(capture).output().unwrap();
    (output.status.success(), text(&output.stderr))
}

#[test]
fn events_from_before_blkparse_s_first_are_put_in_their_place() {
    // blkparse sorts a stream in batches of 512 records, and counts from the first batch's earliest.
    let (folder, starts) = (TempDir::new().unwrap(), Vec::from_iter((20..1020).chain([0])));
    let mut records = reads(&starts);
    records[3000..].iter_mut().for_each(|record| record.cpu = 1);
    let [_, text, dump] = forms(folder.path(), &records);
    assert!(fs::read_to_string(&text).unwrap().contains(" 1266874889.689551616 "));
    for capture in [text, dump] {
        let (is_read, warnings) = info(&capture);
        assert!(is_read && warnings.contains("0.020000 s before blkparse's time 0"), "{warnings}");
        let recording = Recording::import(&capture, &[]);
        let ios = "SELECT count(q2c_ns), max(q2c_ns), min(ts_ns), max(ts_ns) FROM io";
        assert_eq!(recording.numbers(ios), [1001, 100_000, 0, 1_019_000_000]);
        assert_eq!(recording.numbers("SELECT sum(dur_ns) / 1000 FROM segments"), [1_019_100]);
    }
}

/// 31 s of reads, with one event's time moved, as a binary capture and as text.
fn damaged(event: usize, by_ms: i64) -> Vec<(bool, String)> {
    let (folder, mut records) =
        (TempDir::new().unwrap(), reads(&Vec::from_iter((0..=31).map(|second| second * 1000))));
    records[event].time_ns = records[event].time_ns.strict_add_signed(by_ms * MS as i64);
    forms(folder.path(), &records)[..2].iter().map(|capture| info(capture)).collect()
}

#[test]
fn a_damaged_time_does_not_stretch_a_recording_silently() {
    let year_ms = 365 * 86_400_000;
    for (event, by_ms, is_read, words) in [
        (95, year_ms, false, "silent for 365 days, between event 95 of 8,0 on CPU 0 and event 96"),
        (95, 900_000, true, "silent for 900.000090 s of its 931.000100 s"),
        (0, -400_000, true, "silent for 400.000010 s of its 431.000100 s"),
        (32, 40_000, true, "Event 33 of 8,0 on CPU 0 is 19.000000 s later than event 96"),
        (30, -15_000, true, "Event 1 of 8,0 on CPU 0 is 5.000000 s later than event 31"),
    ] {
        for outcome in damaged(event, by_ms) {
            assert!(outcome.0 == is_read && outcome.1.contains(words), "{words}: {outcome:?}");
        }
    }
    for (is_read, warnings) in damaged(0, 0) {
        assert!(
            is_read && warnings.lines().all(|line| line.contains("no wall clock")),
            "{warnings}"
        );
    }
}
