//! Runs blktrace's own programs, fio's replay, and ioquery's import and export.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::programs::{ioquery, output_of};
use crate::recording::Recording;

/// A count, and the least, mean and greatest duration in nanoseconds.
pub type Figures = [i64; 4];

/// blkparse, set to read every device's files in a folder.
pub fn blkparse(folder: &Path) -> Command {
    let mut command = Command::new("blkparse");
    command.arg("-D").arg(folder);
    for file in fs::read_dir(folder).unwrap() {
        if let Some(base) = file.unwrap().file_name().to_str().unwrap().strip_suffix(".blktrace.0")
        {
            command.args(["-i", base]);
        }
    }
    command
}

pub fn blkparse_stream(stream: &Path, options: &[&str]) -> String {
    let input = File::open(stream).unwrap();
    output_of(Command::new("blkparse").args(["-q", "-i", "-"]).args(options).stdin(input))
}

pub struct Btt(String);

impl Btt {
    pub fn of(stream: &Path) -> Self {
        // It leaves files wherever it runs.
        let folder = TempDir::new().unwrap();
        Self(output_of(Command::new("btt").arg("-i").arg(stream).current_dir(&folder)))
    }

    /// A row of its first table, which is all zero if it is absent.
    pub fn stage(&self, stage: &str) -> Figures {
        let table = self.0.lines().take_while(|line| !line.contains("Device Overhead"));
        let mut rows = table.map(|line| line.split_whitespace().collect::<Vec<_>>());
        rows.find(|row| row.first() == Some(&stage)).map_or([0; 4], |row| {
            [4, 1, 2, 3].map(|column| row[column].replace('.', "").parse().unwrap())
        })
    }
}

/// btt keeps durations as floating-point seconds, so a mean that ends in a half may go either way.
#[track_caller]
pub fn assert_same(ours: Figures, btt: Figures) {
    let is_same = [0, 1, 3].iter().all(|&index| ours[index] == btt[index]);
    assert!(is_same && ours[2].abs_diff(btt[2]) <= 1 && ours[0] > 0, "{ours:?}, and btt {btt:?}");
}

/// fio finds the recording's reads and writes in its export.
pub fn assert_replayed(recording: &Recording, stream: &Path) {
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

impl Recording {
    /// Imports into a recording beside the input.
    pub fn import(input: &Path, options: &[String]) -> Self {
        let out = input.with_added_extension("imported");
        output_of(ioquery().arg("import").arg(input).arg("--out").arg(&out).args(options));
        Self(out)
    }

    /// Exports into a file beside the recording.
    pub fn export(&self) -> PathBuf {
        let out = self.0.with_added_extension("bin");
        self.run("export", &["--format", "blktrace", "--out", out.to_str().unwrap()]);
        out
    }

    pub fn figures(&self, duration: &str, from: &str) -> Figures {
        self.numbers(&format!(
            "SELECT count(ns), min(ns), CAST(round(avg(ns)) AS BIGINT), max(ns)
             FROM (SELECT {duration} AS ns FROM {from})"
        ))
    }

    pub fn breakdown(&self, device: &str, stage: &str) -> Figures {
        let row = self.stage(device, stage);
        ["n", "min_ns", "mean_ns", "max_ns"].map(|column| row[column].as_i64().unwrap())
    }
}
