//! What comes before an event's name. A task's name can hold anything, so this is read backwards.
//!
//! ```text
//! ftrace      fio-241 (  240) [001] d.h1.  48.604864:
//! its latency format  fio-241  1d.h1.  604864us+:
//! perf        fio  240/241 [001]  48.604864:
//! ```

use iorec_tracker::import::Thread;

use crate::input::cursor::{Cursor, last_word, whole_number};
use crate::trace::{Comm, comm_from};

/// How the latency format marks a long delay.
const DELAY_MARKS: &[u8] = b" +!#*@$";
/// perf's `misc` and `tod` can lie between the CPU and the time.
const MAX_WORDS_AFTER_CPU: usize = 3;

pub struct Head<'a> {
    /// `None` on a clock that does not count nanoseconds.
    pub time_ns: Option<i64>,
    pub cpu: Option<u16>,
    task: &'a [u8],
}

impl<'a> Head<'a> {
    /// With the rest of the line.
    pub fn parse(line: &'a [u8]) -> Option<(Self, &'a [u8])> {
        memchr::memchr_iter(b':', line).find_map(|colon| {
            let body = &line[colon + 1..];
            body.first()?.is_ascii_whitespace().then_some(())?;
            Some((Self::ending_with_time(&line[..colon])?, body))
        })
    }

    fn ending_with_time(text: &'a [u8]) -> Option<Self> {
        let unmarked = text.split_last().filter(|(mark, _)| DELAY_MARKS.contains(mark));
        let (before, time) = last_word(unmarked.map_or(text, |(_, rest)| rest));
        let (task, cpu) = split_cpu(before);
        let time_ns = match time.strip_suffix(b"us") {
            Some(micros) => Some(whole_number::<i64>(micros).zip(cpu)?.0.checked_mul(1000)?),
            None if cpu.is_some() && whole_number::<u64>(time).is_some() => None,
            None => Some(Cursor::all_of(time, Cursor::seconds_as_ns)?),
        };
        Some(Self { time_ns, cpu, task })
    }

    /// The thread, and its process or zero. `comm` is the event's own name for the task.
    pub fn task(&self, comm: &Comm) -> (u32, u32) {
        // perf may have been asked for the name alone, which can end in a number.
        let ids = if comm_from(self.task) == *comm { None } else { self.ids() };
        ids.unwrap_or((Thread::UNKNOWN_TID, 0))
    }

    fn ids(&self) -> Option<(u32, u32)> {
        if let Some(rest) = self.task.strip_suffix(b")") {
            let (task, group) = rest.split_at(memchr::memrchr(b'(', rest)?);
            let pid = whole_number(group[1..].trim_ascii()).unwrap_or(0);
            return Some((tid_after_dash(task.trim_ascii())?, pid));
        }
        let (_, ids) = last_word(self.task);
        let of_perf = match memchr::memchr(b'/', ids) {
            Some(slash) => whole_number(&ids[slash + 1..]).zip(whole_number(&ids[..slash])),
            None => whole_number(ids).map(|tid| (tid, 0)),
        };
        of_perf.or_else(|| Some((tid_after_dash(ids)?, 0)))
    }
}

/// perf has -1 for a task that is exiting.
fn tid_after_dash(task: &[u8]) -> Option<u32> {
    let dash = memchr::memrchr(b'-', task).filter(|_| task != b"-1" && !task.ends_with(b"/-1"))?;
    whole_number(&task[dash + 1..])
}

/// What comes before the CPU, and the CPU.
fn split_cpu(text: &[u8]) -> (&[u8], Option<u16>) {
    let mut rest = text;
    for _ in 0..=MAX_WORDS_AFTER_CPU {
        let word;
        (rest, word) = last_word(rest);
        let inside = word.strip_prefix(b"[").and_then(|word| word.strip_suffix(b"]"));
        if let Some(cpu) = inside.and_then(whole_number) {
            return (rest, Some(cpu));
        }
    }
    // The latency format runs the CPU and the flags together.
    let (task, word) = last_word(text);
    let mut word = Cursor(word);
    match word.number() {
        Some(cpu) if word.0.len() >= 3 && word.0[0] != b'/' && tid_after_dash(task).is_some() => {
            (task, Some(cpu))
        }
        _ => (text, None),
    }
}
