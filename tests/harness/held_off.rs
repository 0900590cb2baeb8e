//! Measures how long a scenario is kept off the CPU, from the scheduler's own accounts.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Whose delay a running total is.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Account {
    /// A thread's time on a run queue, ready to run.
    Thread(u32),
    /// The time that this machine's own hypervisor took from a CPU.
    Cpu(u32),
}

/// Follows a process and its descendants, which are QEMU or a scenario's programs.
pub(crate) struct HeldOff {
    proc: PathBuf,
    /// For each process seen so far, whether it is one of those.
    is_followed: HashMap<u32, bool>,
    last_totals_ns: HashMap<Account, u64>,
    counted_ns: HashMap<Account, u64>,
}

impl HeldOff {
    pub fn new(proc: &Path, process: u32) -> Self {
        Self {
            proc: proc.to_owned(),
            is_followed: HashMap::from([(process, true)]),
            last_totals_ns: HashMap::new(),
            counted_ns: HashMap::new(),
        }
    }

    /// Reads the accounts, and adds the delays since the last sample if they count.
    pub fn sample(&mut self, counts: bool) {
        let mut totals_ns = self.steal_ns();
        for process in numbered_entries(&self.proc) {
            if self.follows(process) {
                totals_ns.extend(self.run_queue_ns(process));
            }
        }
        for (&account, &total_ns) in totals_ns.iter().filter(|_| counts) {
            let last_ns = self.last_totals_ns.get(&account).copied().unwrap_or(0);
            *self.counted_ns.entry(account).or_default() += total_ns.saturating_sub(last_ns);
        }
        self.last_totals_ns = totals_ns;
    }

    /// The worst thread's wait and the worst CPU's loss. Threads wait side by side, so a sum over
    /// them would claim more than the scenario was delayed.
    pub fn total(&self) -> Duration {
        let (mut thread_ns, mut cpu_ns) = (0, 0);
        for (account, &ns) in &self.counted_ns {
            match account {
                Account::Thread(_) => thread_ns = ns.max(thread_ns),
                Account::Cpu(_) => cpu_ns = ns.max(cpu_ns),
            }
        }
        Duration::from_nanos(thread_ns + cpu_ns)
    }

    fn follows(&mut self, process: u32) -> bool {
        if let Some(&known) = self.is_followed.get(&process) {
            return known;
        }
        let is_followed = self.parent(process).is_some_and(|parent| self.follows(parent));
        self.is_followed.insert(process, is_followed);
        is_followed
    }

    fn parent(&self, process: u32) -> Option<u32> {
        let stat = fs::read(self.proc.join(format!("{process}/stat"))).ok()?;
        // The state and the parent follow the name, which may itself hold parentheses.
        String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()
    }

    /// The second field of `schedstat`, which `proc_pid_schedstat` fills with `run_delay`.
    /// <https://github.com/gregkh/linux/blob/v6.12.122/fs/proc/base.c#L508-L517>
    fn run_queue_ns(&self, process: u32) -> Vec<(Account, u64)> {
        let tasks = self.proc.join(format!("{process}/task"));
        let of_thread = |thread| {
            let schedstat = fs::read_to_string(tasks.join(format!("{thread}/schedstat"))).ok()?;
            Some((Account::Thread(thread), schedstat.split(' ').nth(1)?.parse().ok()?))
        };
        numbered_entries(&tasks).into_iter().filter_map(of_thread).collect()
    }

    fn steal_ns(&self) -> HashMap<Account, u64> {
        let tick_ns = 1_000_000_000 / rustix::param::clock_ticks_per_second();
        let of_cpu = |line: &str| {
            let mut fields = line.split(' ');
            let cpu = fields.next()?.strip_prefix("cpu")?.parse().ok()?;
            Some((Account::Cpu(cpu), fields.nth(7)?.parse::<u64>().ok()? * tick_ns))
        };
        fs::read_to_string(self.proc.join("stat")).unwrap().lines().filter_map(of_cpu).collect()
    }
}

/// A process that has just ended has none.
fn numbered_entries(folder: &Path) -> Vec<u32> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use super::HeldOff;

    /// Writes a synthetic /proc. Each thread is its parent process, its process, its id and its wait.
    fn write_proc(proc: &Path, steal_ticks: [u64; 2], threads: &[(u32, u32, u32, u64)]) {
        let [first, second] = steal_ticks.map(|ticks| format!("1 2 3 4 5 6 7 {ticks} 0 0"));
        let stat = format!("cpu  1 2 3 4 5 6 7 9999 0 0\ncpu0 {first}\ncpu1 {second}\nctxt 5\n");
        fs::write(proc.join("stat"), stat).unwrap();
        for (parent, process, thread, wait_ms) in threads {
            let task = proc.join(format!("{process}/task/{thread}"));
            fs::create_dir_all(&task).unwrap();
            fs::write(task.join("schedstat"), format!("7 {wait_ms}000000 3\n")).unwrap();
            let stat = format!("{process} (a) S 1 (b) S {parent} 0");
            fs::write(proc.join(format!("{process}/stat")), stat).unwrap();
        }
    }

    #[test]
    fn the_worst_descendant_counts_and_strangers_do_not() {
        let proc = tempfile::tempdir().unwrap();
        let mut held_off = HeldOff::new(proc.path(), 10);
        write_proc(proc.path(), [0, 0], &[]);
        held_off.sample(false);
        let ours = [(1, 10, 10, 1), (10, 11, 11, 2), (11, 12, 12, 30), (11, 12, 13, 40)];
        write_proc(proc.path(), [0, 0], &[&ours[..], &[(1, 20, 20, 900)]].concat());
        held_off.sample(true);
        assert_eq!(held_off.total().as_millis(), 40);
    }

    #[test]
    fn only_delays_in_counted_samples_add_up() {
        let proc = tempfile::tempdir().unwrap();
        let mut held_off = HeldOff::new(proc.path(), 10);
        for (counts, steal_ticks, wait_ms) in [
            (false, [50, 50], 500),
            (true, [52, 51], 503),
            (false, [90, 90], 900),
            (true, [90, 90], 904),
        ] {
            write_proc(proc.path(), steal_ticks, &[(1, 10, 10, wait_ms)]);
            held_off.sample(counts);
        }
        assert_eq!(held_off.total().as_millis(), 3 + 4 + 20);
    }
}
