//! Runs a check's script on a kernel, and gathers the evidence that could excuse a failure.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::process::{geteuid, getgid, getuid};

use crate::check::Check;
use crate::held_off::HeldOff;
use crate::kernel::Kernel;
use crate::programs::{program, text};
use crate::retry::{Evidence, skipped_runs};
use crate::scenario::Scenario;

const TESTS: &str = env!("CARGO_MANIFEST_DIR");
const SAMPLE_PERIOD: Duration = Duration::from_millis(100);
/// What scripts read or run.
const SHARED_FILES: &[&str] = &[
    "lib.sh",
    "stage.sh",
    "witness.sh",
    "matrix.sh",
    "stalls.py",
    "processes.py",
    "servers.sh",
    "text_tracers.sh",
    "postgres.sh",
    "etcd.sh",
    "etcd_client.py",
    "rocksdb.sh",
    "db_bench.sh",
];

/// Fills the scenario's empty folder. A script that fails gives what it printed.
pub(crate) fn stage(check: &Check, scenario: &Scenario) -> Result<Evidence, String> {
    let script = format!("{}.sh", check.script());
    for file in SHARED_FILES.iter().copied().chain([script.as_str()]) {
        let places = ["scenarios", "../samples/incidents"];
        let mut places = places.iter().map(|place| Path::new(TESTS).join(place).join(file));
        fs::copy(places.find(|path| path.exists()).expect(file), scenario.path(file)).unwrap();
    }
    let is_arm64 = scenario.kernel.is_arm64();
    let build = if is_arm64 { "aarch64-unknown-linux-musl/release" } else { "release" };
    fs::copy(program(build, "iorec"), scenario.path("iorec")).unwrap();
    // A guest sees this machine's files too.
    for name in ["cluster.tar", "runtimes"] {
        symlink(cache().join(name), scenario.path(name)).unwrap();
    }
    let mut command = match scenario.kernel {
        Kernel::Guest(version) => in_guest(version, scenario, &script, check.qemu_options),
        Kernel::Host => on_host(scenario, &script),
    };
    let log = File::create(scenario.path(".log")).unwrap();
    command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);

    let mut child = command.spawn().unwrap();
    let mut held_off = HeldOff::new(Path::new("/proc"), child.id());
    let mut was_recording = false;
    let status = loop {
        // lib.sh keeps this file while a recorder runs. Delays at other times spoil no measurement.
        let is_recording = scenario.path(".recording").exists();
        held_off.sample(was_recording && is_recording);
        was_recording = is_recording;
        match child.try_wait().unwrap() {
            Some(status) => break status,
            None => std::thread::sleep(SAMPLE_PERIOD),
        }
    };
    if !status.success() {
        return Err(format!("{script} failed:\n{}", scenario.read(".log")));
    }
    let skipped = fs::read(scenario.path("skipped-runs")).unwrap_or_default();
    let stalled_ns =
        fs::read(scenario.path("stalled-ns")).map_or(0, |ns| text(&ns).parse().unwrap());
    Ok(Evidence {
        held_off: held_off.total(),
        stalled: Duration::from_nanos(stalled_ns),
        skipped_runs: skipped_runs(&text(&skipped)),
    })
}

fn in_guest(version: &str, scenario: &Scenario, script: &str, qemu_options: &[&str]) -> Command {
    // The guest ends with this process, however that ends.
    let mut command = Command::new("setpriv");
    command.args(["--pdeathsig", "KILL"]).arg(Path::new(TESTS).join("guest"));
    command.arg(version).arg(&scenario.folder).arg(script).args(qemu_options);
    command
}

/// Where the Makefile's `test-programs` puts things.
fn cache() -> PathBuf {
    std::env::var_os("XDG_CACHE_HOME")
        .map_or_else(|| std::env::home_dir().unwrap().join(".cache"), PathBuf::from)
        .join("iorec")
}

fn on_host(scenario: &Scenario, script: &str) -> Command {
    symlink(cache().join("seaweedfs/bin/weed"), scenario.path("weed")).unwrap();
    symlink(program("debug", "ioquery"), scenario.path("ioquery")).unwrap();
    let owner = format!("{}:{}", getuid().as_raw(), getgid().as_raw());
    let steps = format!("WITNESS=1 bash {script}; status=$?; chown -R {owner} .; exit $status");
    let mut command = Command::new(if geteuid().is_root() { "env" } else { "sudo" });
    command.args(["sh", "-c", &steps]).current_dir(&scenario.folder);
    command
}
