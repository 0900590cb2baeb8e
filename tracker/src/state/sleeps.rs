//! The sleeps that have no row yet, and the open segment's stacks.

use iorec_abi::records::waits::{Sleep, Wake};
use iorec_schema::waits::{Stack, Wait};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::contexts::Namer;

/// A thread that has been woken, and has yet to get a CPU.
pub struct Woken {
    pub sleep: Sleep,
    /// On the run's clock.
    pub start_ns: i64,
    pub wake: Option<Wake>,
}

#[derive(Default)]
pub struct Sleeps {
    /// By thread.
    pub woken: FxHashMap<u32, Woken>,
    /// Those that are kept only if their thread turns out to be among `callers`.
    pub unsettled: Vec<(Woken, Option<i64>)>,
    /// The threads that have a call in the open segment that such a sleep could be part of.
    pub callers: FxHashSet<u32>,
    pub stacks: Stacks,
    /// `--wait-min`.
    pub long_ns: i64,
    pub counted_until_ns: i64,
    pub count: i64,
}

impl Sleeps {
    pub fn flags(sleep: &Sleep) -> i64 {
        let flags = [
            (Sleep::FOR_IO, Wait::FOR_IO),
            (Sleep::FOR_MEMORY, Wait::FOR_MEMORY),
            (Sleep::INTERRUPTIBLE, Wait::INTERRUPTIBLE),
            (Sleep::EARLIER, Wait::EARLIER),
            (Sleep::SHORT, Wait::SHORT),
        ];
        flags.into_iter().filter(|&(theirs, _)| sleep.has(theirs)).map(|(_, ours)| ours).sum()
    }
}

/// Stacks that differ only within their functions are one.
#[derive(Default)]
pub struct Stacks {
    by_key: FxHashMap<u64, i64>,
    by_functions: FxHashMap<String, i64>,
}

impl Stacks {
    pub fn number(&mut self, key: u64, namer: &dyn Namer) -> Option<i64> {
        if let Some(&number) = self.by_key.get(&key) {
            return Some(number);
        }
        let (functions, next) = (namer.stack(key)?.functions, self.by_functions.len() as i64);
        let number = *self.by_functions.entry(functions.to_owned()).or_insert(next);
        self.by_key.insert(key, number);
        Some(number)
    }

    pub fn len(&self) -> usize {
        self.by_key.len()
    }

    pub fn into_rows(self) -> Vec<Stack> {
        let rows =
            self.by_functions.into_iter().map(|(functions, stack)| Stack { stack, functions });
        let mut rows = Vec::from_iter(rows);
        rows.sort_by_key(|row| row.stack);
        rows
    }
}
