//! What a scenario left in its folder.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use crate::kernel::Kernel;
use crate::programs::text;
use crate::recording::Recording;

pub struct Scenario {
    pub kernel: Kernel,
    pub(crate) folder: PathBuf,
}

impl Scenario {
    pub fn is_in_guest(&self) -> bool {
        self.kernel != Kernel::Host
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    pub fn read(&self, name: &str) -> String {
        text(&fs::read(self.path(name)).unwrap())
    }

    pub fn fact(&self, name: &str) -> String {
        let facts = self.read("facts");
        facts
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix('='))
            .expect(name)
            .to_owned()
    }

    /// Checks the status of a command that the scenario ran with `outcome`, and what it printed.
    pub fn assert_outcome(&self, name: &str, status: i32, message: &str) {
        let (found, printed) = (self.fact(name), self.read(&format!("{name}.txt")));
        assert!(
            found == status.to_string() && printed.contains(message),
            "{name} gave {found}: {printed}"
        );
    }

    /// The I/Os and bytes that the named fio runs report, for `direction` read or write.
    pub fn fio(&self, runs: &[&str], direction: &str) -> [i64; 2] {
        let results = runs
            .iter()
            .map(|run| serde_json::from_str::<Value>(&self.read(&format!("{run}.json"))).unwrap());
        let results: Vec<_> = results.collect();
        ["total_ios", "io_bytes"].map(|field| {
            results.iter().map(|run| run["jobs"][0][direction][field].as_i64().unwrap()).sum()
        })
    }

    /// The sum of one of the latencies that a fio run reports for its reads.
    pub fn fio_total_ns(&self, run: &str, latency: &str) -> i64 {
        let result: Value = serde_json::from_str(&self.read(&format!("{run}.json"))).unwrap();
        let [mean, count] =
            ["mean", "N"].map(|field| result["jobs"][0]["read"][latency][field].as_f64().unwrap());
        (mean * count) as i64
    }

    /// How far a field of the device's `stat` file moved between before.stat and after.stat.
    pub fn counter(&self, field: Counter) -> i64 {
        let value = |name| {
            self.read(name).split_whitespace().nth(field as usize).unwrap().parse::<i64>().unwrap()
        };
        value("after.stat") - value("before.stat")
    }

    pub fn recording(&self, name: &str) -> Recording {
        Recording(self.path(name))
    }
}

/// Positions in /sys/block/DEVICE/stat.
#[derive(Clone, Copy)]
pub enum Counter {
    Reads = 0,
    ReadMerges = 1,
    ReadSectors = 2,
    Writes = 4,
    WriteMerges = 5,
    WriteSectors = 6,
    DiscardSectors = 13,
    Flushes = 15,
}
