//! Runs the command of `--on-snapshot`. What it is told never passes through the shell's parser.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};

use iorec_schema::terminal::{Spelling, escape};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Pid, Signal, kill_process_group};

use super::message::Alert;

pub const TIMEOUT: Duration = Duration::from_secs(300);
const CHECK_EVERY: Duration = Duration::from_millis(20);

pub fn run(command: &str, alert: &Alert, timeout: Duration) -> io::Result<()> {
    // Unlike a pipe, it takes it all whether or not the command reads it.
    let mut input = File::from(memfd_create("alert", MemfdFlags::CLOEXEC)?);
    io::Write::write_all(&mut input, (serde_json::to_string(alert)? + "\n").as_bytes())?;
    input.rewind()?;
    let mut child = Command::new("/bin/sh")
        .args(["-c", command])
        .env("IOREC_SNAPSHOT", &alert.path)
        .env("IOREC_HOST", &*escape(&alert.host, Spelling::Rust))
        .env("IOREC_RULE", &alert.worst.rule)
        .env("IOREC_REASON", &*escape(&alert.worst.reason, Spelling::Rust))
        .env_remove("NOTIFY_SOCKET")
        .stdin(input)
        .process_group(0)
        .spawn()?;
    // It shares the recorder's memory limit, and must be the one to go. It may have ended by now.
    let _ = fs::write(format!("/proc/{}/oom_score_adj", child.id()), "1000");
    let began = Instant::now();
    while began.elapsed() < timeout {
        match child.try_wait()? {
            Some(status) if status.success() => return Ok(()),
            Some(status) => return Err(io::Error::other(format!("it ended with {status}"))),
            None => std::thread::sleep(CHECK_EVERY),
        }
    }
    kill_process_group(Pid::from_child(&child), Signal::KILL)?;
    // On a stuck disk it may never end, and the next alert must not wait for that.
    std::thread::Builder::new().spawn(move || child.wait())?;
    Err(io::Error::other(format!("it was killed after {timeout:?}")))
}
