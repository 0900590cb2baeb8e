//! Runs a scenario, and reads what it left.

use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::{Mutex, PoisonError};

use serde_json::Value;
use tempfile::TempDir;

/// A guest's version, or `None` for the running kernel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Kernel(pub Option<&'static str>);

pub fn host() -> Kernel {
    Kernel(None)
}

pub fn linux_6_1() -> Kernel {
    Kernel(Some("6.1"))
}

pub fn linux_6_12() -> Kernel {
    Kernel(Some("6.12"))
}

/// One scenario's interrupts could make the kernel skip another's probes.
static RUNNING_KERNEL: Mutex<()> = Mutex::new(());

/// A guest's clock runs on while its host does other work, so any one measurement may be off. The
/// test fails if a second is off too. The first failure is shown either way.
pub fn measure_again_if_off(check: fn()) {
    if let Err(panic) = std::panic::catch_unwind(check) {
        let cause = panic.downcast_ref::<String>().map_or("a check failed", String::as_str);
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        warn(&format!("measuring {test} again, as: {cause}"));
        check();
    }
}

/// Unlike `eprintln!`, this is not held back when the test passes.
fn warn(message: &str) {
    let _ = writeln!(std::io::stderr(), "warning: {message}");
}

pub fn program(profile: &str, name: &str) -> PathBuf {
    let target = std::env::current_exe().unwrap().ancestors().nth(3).unwrap().to_owned();
    let path = target.join(profile).join(name);
    assert!(path.exists(), "{} is not built: run these tests with `make test`", path.display());
    path
}

pub struct Scenario {
    folder: TempDir,
}

impl Scenario {
    pub fn run(name: &str, kernel: Kernel) -> Self {
        Self::run_with_hardware(name, kernel, &[])
    }

    pub fn run_with_hardware(name: &str, kernel: Kernel, qemu_options: &[&str]) -> Self {
        let scenario = Self::stage(name, kernel, qemu_options);
        if !scenario.missed_probe_runs(kernel) {
            return scenario;
        }
        warn(&format!("staging {name} again, as the kernel did not run a probe"));
        Self::stage(name, kernel, qemu_options)
    }

    /// Kernels now and then do not run a probe, and then no count can be exact. The guests' kernels
    /// count each time, so `unexplained` loss there would be our own fault.
    fn missed_probe_runs(&self, kernel: Kernel) -> bool {
        let mut query = Command::new(program("debug", "ioquery"));
        query.arg("sql").arg(self.path("rec")).arg("SELECT source FROM loss");
        let sources = text(&query.output().unwrap().stdout);
        sources.contains("probe_skipped") || kernel.0.is_none() && sources.contains("unexplained")
    }

    fn stage(name: &str, kernel: Kernel, qemu_options: &[&str]) -> Self {
        let tests = Path::new(env!("CARGO_MANIFEST_DIR"));
        let folder = TempDir::with_prefix(format!("iorec-{name}-")).unwrap();
        let script = format!("{name}.sh");
        for file in ["lib.sh", "stage.sh", &script] {
            let places =
                ["scenarios", "../samples/incidents"].map(|place| tests.join(place).join(file));
            let source = places.iter().find(|path| path.exists()).expect(file);
            fs::copy(source, folder.path().join(file)).unwrap();
        }
        fs::copy(program("release", "iorec"), folder.path().join("iorec")).unwrap();

        let output = match kernel.0 {
            Some(version) => Command::new(tests.join("guest"))
                .arg(version)
                .arg(folder.path())
                .arg(&script)
                .args(qemu_options)
                .output(),
            None => {
                let cache = std::env::var_os("XDG_CACHE_HOME")
                    .map_or_else(|| std::env::home_dir().unwrap().join(".cache"), PathBuf::from);
                symlink(cache.join("iorec/seaweedfs/bin/weed"), folder.path().join("weed"))
                    .unwrap();
                symlink(program("debug", "ioquery"), folder.path().join("ioquery")).unwrap();
                let _alone = RUNNING_KERNEL.lock().unwrap_or_else(PoisonError::into_inner);
                let owner = format!(
                    "{}:{}",
                    rustix::process::getuid().as_raw(),
                    rustix::process::getgid().as_raw()
                );
                let steps = format!("bash {script}; status=$?; chown -R {owner} .; exit $status");
                let launcher = if rustix::process::geteuid().is_root() { "env" } else { "sudo" };
                Command::new(launcher)
                    .args(["sh", "-c", &steps])
                    .current_dir(folder.path())
                    .output()
            }
        };
        let (scenario, output) = (Self { folder }, output.unwrap());
        assert!(
            output.status.success(),
            "{script} failed:\n{}{}",
            text(&output.stdout),
            text(&output.stderr)
        );
        scenario
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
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

impl Drop for Scenario {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.folder.disable_cleanup(true);
            eprintln!("the scenario's files are kept in {}", self.folder.path().display());
        }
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

pub struct Recording(pub PathBuf);

impl Recording {
    pub fn run(&self, command: &str, arguments: &[&str]) -> Output {
        let output = Command::new(program("debug", "ioquery"))
            .arg(command)
            .arg(&self.0)
            .args(arguments)
            .output()
            .unwrap();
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
        assert_eq!(unsound, [""; 0]);
        assert_eq!(self.rows("SELECT * FROM loss WHERE source <> 'probe_skipped'"), [""; 0]);
        assert_eq!(self.rows("SELECT * FROM requests WHERE state <> 'complete' LIMIT 5"), [""; 0]);
    }

    /// One row of `breakdown`.
    pub fn stage(&self, device: &str, stage: &str) -> Value {
        let rows = self.json("breakdown", &["--device", device]);
        rows.into_iter().find(|row| row["stage"] == stage).unwrap()
    }
}

/// Prints the figures too, for `--nocapture`.
pub fn assert_within(percent: i64, found: i64, truth: i64, what: &str) {
    let off = 100.0 * (found - truth) as f64 / truth as f64;
    println!("{what}: {found} against {truth} ({off:+.2}%)");
    assert!(off.abs() <= percent as f64, "{what}: {found} is not within {percent}% of {truth}");
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
