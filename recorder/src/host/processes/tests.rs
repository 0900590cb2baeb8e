//! Against a synthetic /proc.

use std::fs;
use std::os::unix::fs::symlink;
use std::time::Duration;

use iorec_abi::notes::ExitNote;
use iorec_tracker::{Process, ProcessKey, SeenProcesses};
use rustix::fs::{CWD, Mode, mkfifoat};
use rustix::time::{ClockId, clock_gettime};
use tempfile::TempDir;

use super::Processes;
use super::readers::MAX_THREADS;

const SECOND: u64 = 1_000_000_000;
const PARENT: u32 = 7;

struct Host {
    proc: TempDir,
    processes: Processes,
}

fn key(pid: u32, comm: &str) -> ProcessKey {
    let mut bytes = [0u8; 16];
    bytes[..comm.len()].copy_from_slice(comm.as_bytes());
    ProcessKey { pid, comm: zerocopy::transmute!(bytes) }
}

fn child(program: &str, title: Option<&str>) -> Option<Process> {
    Some(Process {
        program: program.into(),
        title: title.map(Into::into),
        parent_pid: Some(PARENT),
        parent_comm: Some("boss".into()),
    })
}

impl Host {
    fn in_namespace(namespace: &str) -> Self {
        let proc = TempDir::new().unwrap();
        fs::create_dir_all(proc.path().join("self/ns")).unwrap();
        symlink(namespace, proc.path().join("self/ns/pid")).unwrap();
        let host = Self { processes: Processes::new(proc.path()), proc };
        host.run(PARENT, "boss", "boss: master\0", 0);
        host
    }

    fn new() -> Self {
        Self::in_namespace("pid:[4026531836]")
    }

    fn run(&self, pid: u32, comm: &str, command_line: &str, start_ticks: i64) {
        let folder = self.proc.path().join(pid.to_string());
        fs::create_dir_all(&folder).unwrap();
        let flags = if command_line.is_empty() { 0x20_8040 } else { 0x40_0100 };
        let stat = format!(
            "{pid} ({comm}) S {PARENT} 1 1 0 -1 {flags} 0 0 0 0 0 0 0 0 20 0 1 0 {start_ticks} 0 0\n"
        );
        fs::write(folder.join("stat"), stat).unwrap();
        fs::write(folder.join("comm"), format!("{comm}\n")).unwrap();
        fs::write(folder.join("cmdline"), command_line).unwrap();
    }

    fn end(&mut self, pid: u32, comm: &str, second: u64) {
        let _ = fs::remove_dir_all(self.proc.path().join(pid.to_string()));
        let (comm, parent_comm) = (key(pid, comm).comm, key(PARENT, "boss").comm);
        let ts_ns = second * SECOND;
        self.processes.add_exit(ExitNote { ts_ns, pid, parent_pid: PARENT, comm, parent_comm });
    }

    fn meet(&mut self, key: ProcessKey, is_first_thread: bool, second: u64) {
        let seen = SeenProcesses([(key, is_first_thread)].into_iter().collect());
        self.processes.meet(seen, second * SECOND);
    }

    fn look_up(&mut self, key: ProcessKey, is_first_thread: bool, second: u64) -> Option<Process> {
        self.meet(key, is_first_thread, second);
        self.processes.collect(second * SECOND, Duration::from_secs(60));
        self.processes.get(key)
    }
}

#[test]
fn a_thread_has_its_process_s_name_and_a_kernel_thread_none() {
    let mut host = Host::new();
    host.run(10, "db) (x", "db: writer\0\0", 0);
    host.run(11, "jbd2/sda", "", 0);
    assert_eq!(host.look_up(key(10, "flush"), false, 5), child("db) (x", Some("db: writer")));
    assert_eq!(host.look_up(key(11, "jbd2/sda"), true, 5), None);
}

#[test]
fn a_title_keeps_its_first_tail_until_the_id_is_reused() {
    let (mut host, db) = (Host::new(), key(10, "db"));
    host.run(10, "db", "db: app idle\0", 0);
    host.look_up(db, true, 5);
    host.run(10, "db", "db: app COMMIT\0", 0);
    assert_eq!(host.look_up(db, true, 100), child("db", Some("db: app idle")));

    host.end(10, "db", 101);
    assert_eq!(host.look_up(db, true, 101), child("db", Some("db: app idle")));
    // A record that is put in a row late.
    assert_eq!(host.look_up(db, true, 104), child("db", Some("db: app idle")));
    host.run(10, "db", "db: vacuum\0", 1);
    assert_eq!(host.look_up(db, true, 105), child("db", Some("db: vacuum")));
    // This time its exit goes unseen.
    host.run(10, "db", "db\0--flag\0", 2);
    assert_eq!(host.look_up(db, true, 200), child("db", None));
}

#[test]
fn a_short_life_is_not_taken_for_an_earlier_one_with_its_id() {
    let (mut host, db) = (Host::new(), key(10, "db"));
    host.run(10, "db", "db: app idle\0", 0);
    host.look_up(db, true, 5);
    host.end(10, "db", 6);
    host.end(10, "db", 20);
    assert_eq!(host.look_up(db, true, 20), child("db", None));
}

#[test]
fn a_new_process_is_not_given_its_parent_s_title() {
    let (mut host, worker) = (Host::new(), key(10, "boss"));
    // It starts in an hour, and so is new however slowly the test runs.
    let start_ticks = (clock_gettime(ClockId::Boottime).tv_sec + 3600) * 100;
    host.run(10, "boss", "boss: master\0", start_ticks);
    assert_eq!(host.look_up(worker, true, 5), child("boss", None));
    host.run(10, "boss", "boss: worker\0", start_ticks);
    assert_eq!(host.look_up(worker, true, 7), child("boss", Some("boss: worker")));
}

#[test]
fn what_came_before_an_exec_keeps_its_own_name() {
    let mut host = Host::new();
    host.run(10, "db", "db: writer\0", 0);
    assert_eq!(host.look_up(key(10, "sh"), true, 5), child("sh", None));
    assert_eq!(host.look_up(key(10, "db"), true, 5), child("db", Some("db: writer")));
}

#[test]
fn a_process_that_has_ended_is_remembered_through_a_storm_of_exits() {
    let mut host = Host::new();
    host.end(10, "dd", 5);
    host.look_up(key(10, "dd"), true, 5);
    // This one's exit is noted only after /proc was asked.
    assert_eq!(host.look_up(key(11, "io"), false, 5), None);
    host.end(11, "cp", 5);
    host.processes.collect(6 * SECOND, Duration::ZERO);
    (100..20_000).for_each(|pid| host.end(pid, "true", 6));
    assert_eq!(host.processes.get(key(10, "dd")), child("dd", None));
    assert_eq!(host.processes.get(key(11, "io")), child("cp", None));
}

#[test]
fn another_namespace_s_processes_are_not_taken_for_the_host_s() {
    let mut host = Host::in_namespace("pid:[4026532999]");
    host.run(10, "other", "other: title\0", 0);
    assert_eq!(host.look_up(key(10, "dd"), true, 5), None);
    host.end(10, "dd", 9);
    assert_eq!(host.processes.get(key(10, "dd")), child("dd", None));
}

#[test]
fn stuck_processes_hold_up_no_other_s_name() {
    let mut host = Host::new();
    let stuck = 10..12 + MAX_THREADS as u32;
    for pid in stuck.clone() {
        host.run(pid, "stuck", "stuck\0", 0);
        // Opening it never returns.
        let path = host.proc.path().join(format!("{pid}/cmdline"));
        fs::remove_file(&path).unwrap();
        mkfifoat(CWD, &path, Mode::RUSR).unwrap();
        host.meet(key(pid, "stuck"), true, 5);
    }
    let is_named = |host: &Host, pid| host.processes.get(key(pid, "stuck")) == child("stuck", None);
    let are_all_named = (0..6000).any(|_| {
        host.processes.collect(5 * SECOND, Duration::from_millis(10));
        stuck.clone().all(|pid| is_named(&host, pid))
    });
    assert!(are_all_named);
}
