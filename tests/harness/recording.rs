//! Asks ioquery about a recording.

use std::path::PathBuf;
use std::process::Output;

use serde_json::Value;

use crate::assert_recorded;
use crate::programs::{ioquery, text};

pub struct Recording(pub PathBuf);

impl Recording {
    pub fn run(&self, command: &str, arguments: &[&str]) -> Output {
        let output = ioquery().arg(command).arg(&self.0).args(arguments).output().unwrap();
        assert!(
            output.status.success(),
            "ioquery {command} {arguments:?}: {}",
            text(&output.stderr)
        );
        output
    }

    pub fn json(&self, command: &str, arguments: &[&str]) -> Vec<Value> {
        serde_json::from_slice(
            &self.run(command, &[arguments, &["--format", "json"]].concat()).stdout,
        )
        .unwrap()
    }

    /// The result's rows as CSV lines, without the header.
    pub fn rows(&self, sql: &str) -> Vec<String> {
        text(&self.run("sql", &[sql, "--format", "csv"]).stdout)
            .lines()
            .skip(1)
            .map(str::to_owned)
            .collect()
    }

    /// A result of one row of integers.
    pub fn numbers<const N: usize>(&self, sql: &str) -> [i64; N] {
        let [row] = &self.rows(sql)[..] else { panic!("not one row: {sql}") };
        let numbers = row
            .split(',')
            .map(|cell| cell.parse().unwrap_or_else(|_| panic!("{row:?} from {sql}")));
        numbers.collect::<Vec<_>>().try_into().unwrap()
    }

    pub fn count(&self, from: &str) -> i64 {
        self.numbers::<1>(&format!("SELECT count(*) FROM {from}"))[0]
    }

    pub fn ios_and_bytes(&self, condition: &str) -> [i64; 2] {
        self.numbers(&format!("SELECT count(*), coalesce(sum(bytes), 0) FROM io WHERE {condition}"))
    }

    /// Every I/O is complete, and its stages are present, in order and add up.
    #[track_caller]
    pub fn assert_sound(&self) {
        let unsound = self.rows(
            "SELECT * FROM io WHERE (
                 state = 'complete' AND q2c_ns > 0 AND q2c_ns <= (SELECT sum(dur_ns) FROM segments)
                 AND coalesce(device_ns, 0) BETWEEN 0 AND q2c_ns
                 AND (request_id IS NULL OR (
                     q2d_ns + d2c_ns = q2c_ns
                     AND coalesce(q2m_ns + m2d_ns, q2g_ns + g2i_ns + i2d_ns, q2d_ns) = q2d_ns))
             ) IS NOT TRUE LIMIT 5",
        );
        assert_recorded!(unsound, [""; 0]);
        assert_recorded!(self.rows("SELECT * FROM loss WHERE source <> 'probe_skipped'"), [""; 0]);
        assert_recorded!(
            self.rows("SELECT * FROM requests WHERE state <> 'complete' LIMIT 5"),
            [""; 0]
        );
    }

    /// One row of `breakdown`.
    pub fn stage(&self, device: &str, stage: &str) -> Value {
        let rows = self.json("breakdown", &["--device", device]);
        rows.into_iter().find(|row| row["stage"] == stage).unwrap()
    }
}
