//! What /proc says of a process. Any of these reads can block for as long as the process is stuck.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use iorec_schema::rows::name_from_bytes;
use rustix::time::{ClockId, clock_gettime};

use super::title::title;

/// `PF_KTHREAD`: <https://github.com/gregkh/linux/blob/v6.12.122/include/linux/sched.h#L1717>
const KERNEL_THREAD: u64 = 0x0020_0000;
/// `USER_HZ` is 100.
const TICK_MS: u64 = 10;
const COMMAND_LINE_BYTES: u64 = 4096;

/// From /proc/PID/stat.
pub struct Stat {
    pub comm: String,
    pub parent_pid: u32,
    pub is_kernel_thread: bool,
    /// Since the boot. With the id, it identifies the process.
    pub started: Duration,
}

impl Stat {
    pub fn read(proc: &Path, pid: u32) -> Option<Self> {
        let line = fs::read(proc.join(format!("{pid}/stat"))).ok()?;
        // The name may have brackets and spaces of its own.
        let open = line.iter().position(|&byte| byte == b'(')?;
        let close = line.iter().rposition(|&byte| byte == b')')?;
        let fields = Vec::from_iter(str::from_utf8(&line[close + 1..]).ok()?.split_whitespace());
        // As proc_pid_stat(5) numbers them.
        let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
        Some(Self {
            comm: name_from_bytes(line.get(open + 1..close)?),
            parent_pid: field(4)?.try_into().ok()?,
            is_kernel_thread: field(9)? & KERNEL_THREAD != 0,
            started: Duration::from_millis(field(22)?.saturating_mul(TICK_MS)),
        })
    }

    pub fn age(&self) -> Duration {
        let now = Duration::try_from(clock_gettime(ClockId::Boottime)).unwrap_or_default();
        now.saturating_sub(self.started)
    }
}

pub fn read_name(proc: &Path, pid: u32) -> Option<String> {
    let line = fs::read(proc.join(format!("{pid}/comm"))).ok()?;
    Some(name_from_bytes(line.strip_suffix(b"\n")?))
}

/// It takes the lock on the process's memory, and may bring in a page from swap.
pub fn read_title(proc: &Path, pid: u32, program: &str) -> Option<String> {
    let file = File::open(proc.join(format!("{pid}/cmdline"))).ok()?;
    let mut command_line = Vec::with_capacity(COMMAND_LINE_BYTES as usize);
    file.take(COMMAND_LINE_BYTES).read_to_end(&mut command_line).ok()?;
    title(&command_line, program)
}
