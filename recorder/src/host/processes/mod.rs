//! The program, title and parent of each process that has been in a record. /proc tells of those that
//! live, and a probe of those that have ended.

mod procfs;
mod readers;
#[cfg(test)]
mod tests;
mod title;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use iorec_abi::notes::ExitNote;
use iorec_schema::rows::name_from_bytes;
use iorec_tracker::{Process, ProcessKey, SeenProcesses};

use self::readers::{Answer, Question, Readers};
use super::facts::sees_host_pids;
use super::generations::Generations;

/// How often a process that goes on acting is checked for being the same.
const RECHECK_NS: u64 = 60_000_000_000;
/// For so long after its exit was noted, what has a process's id is taken to be that process: it
/// still closes its files, and some records are put in rows late.
const EXITING_NS: u64 = 1_000_000_000;
/// A process that is younger may have a title of its start, such as `authentication`.
const SETTLED: Duration = Duration::from_secs(1);
/// A process that is younger and has no title may still be starting.
const STARTED: Duration = Duration::from_secs(60);

#[derive(Default)]
struct Entry {
    /// `None` for a kernel thread, and until /proc has answered.
    process: Option<Process>,
    is_first_thread: bool,
    /// As [`Question::since_ns`] of the last question. An answer to any other is stale.
    since_ns: u64,
    /// As [`procfs::Stat::started`].
    started: Option<Duration>,
    /// A title's tail changes, so the first that a settled process shows is kept.
    has_final_title: bool,
    ended_ns: Option<u64>,
}

impl Entry {
    fn is_fresh_at(&self, now_ns: u64) -> bool {
        self.ended_ns.is_none() && now_ns < self.since_ns + RECHECK_NS
    }

    /// An exit marks only the first thread's entry, so the others go by the parent.
    fn may_be_of(&self, exit: &ExitNote) -> bool {
        let has_parent = |process: &Process| process.parent_pid == Some(exit.parent_pid);
        (self.ended_ns)
            .map_or_else(|| self.process.as_ref().is_none_or(has_parent), |ns| ns == exit.ts_ns)
    }
}

pub struct Processes {
    /// They outlive their processes, whose dirty pages are written later.
    known: Generations<ProcessKey, Entry, { 1 << 14 }>,
    /// Of all the host's processes, by id.
    exits: Generations<u32, ExitNote, { 1 << 13 }>,
    /// `None` where a number in /proc is another process than in a record.
    readers: Option<Readers>,
    /// Those whose exits may yet be noted, as /proc did not have them.
    missing: Vec<Question>,
    /// Those to be read again, and when.
    unsettled: BTreeMap<(u64, ProcessKey), Question>,
}

impl Processes {
    pub fn new(proc: &Path) -> Self {
        Self {
            known: Generations::default(),
            exits: Generations::default(),
            readers: sees_host_pids(proc).then(|| Readers::new(proc.to_owned())),
            missing: Vec::new(),
            unsettled: BTreeMap::new(),
        }
    }

    pub fn get(&self, key: ProcessKey) -> Option<Process> {
        let entry = self.known.get(&key)?;
        let ended = || self.exit_since(key.pid, entry.since_ns).map(described_by);
        let mut process = entry.process.clone().or_else(ended)?;
        // It may have become another program by the time that it was read.
        if entry.is_first_thread && process.program != name(key.comm) {
            (process.program, process.title) = (name(key.comm), None);
        }
        Some(process)
    }

    pub fn add_exit(&mut self, note: ExitNote) {
        if let Some(entry) = self.known.get_mut(&ProcessKey { pid: note.pid, comm: note.comm }) {
            entry.ended_ns.get_or_insert(note.ts_ns);
        }
        self.exits.insert(note.pid, note);
    }

    /// Takes in the processes that have acted since `since_ns`, which is on the monotonic clock.
    pub fn meet(&mut self, seen: SeenProcesses, since_ns: u64) {
        for (key, is_first_thread) in seen.0 {
            let earlier = self.known.remove(&key);
            let mut entry = match self.exit_since(key.pid, since_ns) {
                Some(exit) => {
                    let same = earlier.filter(|entry| entry.may_be_of(exit));
                    let entry = same.unwrap_or(Entry { since_ns, ..Entry::default() });
                    let process = entry.process.or_else(|| Some(described_by(exit)));
                    Entry { process, ended_ns: Some(exit.ts_ns), ..entry }
                }
                None => match earlier {
                    Some(entry) if entry.is_fresh_at(since_ns) => entry,
                    // What was known stands unless /proc has another process.
                    earlier => {
                        self.ask(Question { key, since_ns });
                        Entry { since_ns, ..earlier.unwrap_or_default() }
                    }
                },
            };
            entry.is_first_thread |= is_first_thread;
            self.known.insert(key, entry);
        }
    }

    /// Takes in what has been read, and waits at most `limit` for the rest. The first call that has
    /// something to read starts a thread.
    pub fn collect(&mut self, now_ns: u64, limit: Duration) {
        for Question { key, since_ns } in std::mem::take(&mut self.missing) {
            let ended = self.exit_since(key.pid, since_ns).map(described_by);
            if let Some(entry) = self.known.get_mut(&key).filter(|it| it.process.is_none()) {
                entry.process = ended;
            }
        }
        while let Some(due) = self.unsettled.first_entry().filter(|first| first.key().0 <= now_ns) {
            let question = due.remove();
            if self.exit_since(question.key.pid, question.since_ns).is_none() {
                self.ask(question);
            }
        }
        let deadline = Instant::now() + limit;
        while let Some((question, answer)) = self.readers.as_mut().and_then(|it| it.next(deadline))
        {
            self.take_answer(question, answer, now_ns);
        }
    }

    fn ask(&mut self, question: Question) {
        if !self.readers.as_mut().is_some_and(|readers| readers.ask(question)) {
            self.missing.push(question);
        }
    }

    fn take_answer(&mut self, question: Question, answer: Answer, now_ns: u64) {
        let entry = self.known.get_mut(&question.key);
        let Some(entry) = entry.filter(|entry| entry.since_ns == question.since_ns) else { return };
        match answer {
            Answer::Nothing => self.missing.push(question),
            Answer::Names { process, started } => {
                // A process keeps the parent that it was first seen with, even as an orphan.
                if entry.started.replace(started) != Some(started) {
                    (entry.process, entry.has_final_title) = (Some(process), false);
                    entry.ended_ns.take_if(|ns| *ns + EXITING_NS < question.since_ns);
                }
            }
            Answer::Title { title, started, age } => {
                let is_open = entry.started == Some(started) && !entry.has_final_title;
                let Some(process) = entry.process.as_mut().filter(|_| is_open) else { return };
                if let Some((_, title)) = title.filter(|(program, _)| *program == process.program) {
                    (process.title, entry.has_final_title) = (Some(title), age >= SETTLED);
                }
                if !entry.has_final_title && age < STARTED {
                    let due_ns = now_ns + SETTLED.max(age / 2).as_nanos() as u64;
                    self.unsettled.insert((due_ns, question.key), question);
                }
            }
        }
    }

    fn exit_since(&self, pid: u32, since_ns: u64) -> Option<&ExitNote> {
        self.exits.get(&pid).filter(|exit| exit.ts_ns + EXITING_NS >= since_ns)
    }
}

fn described_by(exit: &ExitNote) -> Process {
    let has_parent = exit.parent_pid != 0;
    Process {
        program: name(exit.comm),
        title: None,
        parent_pid: has_parent.then_some(exit.parent_pid),
        parent_comm: has_parent.then(|| name(exit.parent_comm)),
    }
}

fn name(comm: [u64; 2]) -> String {
    name_from_bytes(comm.map(u64::to_ne_bytes).as_flattened())
}
