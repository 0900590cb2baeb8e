//! Applies the table of functions to a sleep.

use iorec_schema::waits::{Stack, Wait};

use crate::functions::{MEANS_OF_WAITING, RULES, Sign};
use crate::kind::Kind;

/// All that a sleep's kind depends on.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Clues<'a> {
    /// As on disk.
    pub stack: &'a str,
    pub waker_stack: &'a str,
    pub is_woken_by_process: bool,
    pub is_open: bool,
    pub is_for_io: bool,
    pub is_for_memory: bool,
}

impl<'a> Clues<'a> {
    /// `stacks` are those of the row's segment. Gives `None` if the row has no stack.
    pub fn of(row: &Wait, stacks: &'a [Stack], is_woken_by_process: bool) -> Option<Self> {
        let stack = |number: Option<i64>| Some(stacks.get(number? as usize)?.functions.as_str());
        Some(Self {
            stack: stack(row.stack)?,
            waker_stack: stack(row.waker_stack).unwrap_or_default(),
            is_woken_by_process,
            is_open: row.open_ns.is_some(),
            is_for_io: row.has(Wait::FOR_IO),
            is_for_memory: row.has(Wait::FOR_MEMORY),
        })
    }
}

/// Gives the kind, and the function that best says where the task slept.
pub fn classify(clues: Clues<'_>) -> (Kind, Option<&str>) {
    let rule = RULES.iter().find(|(_, signs)| signs.iter().all(|sign| holds(sign, clues)));
    let named = rule.and_then(|(_, signs)| match signs[0] {
        Sign::In(names) => telling(clues.stack).find(|function| is_among(function, names)),
        _ => None,
    });
    // For these, the innermost function is the one that wanted the lock or the page.
    let is_innermost = rule.is_some_and(|(kind, _)| kind.is_lock() || kind.is_frozen());
    let site = named.filter(|_| !is_innermost).or(telling(clues.stack).next());
    (rule.map_or(Kind::Unknown, |&(kind, _)| kind), site.or(clues.stack.split(' ').next()))
}

fn telling(stack: &str) -> impl Iterator<Item = &str> {
    stack.split(' ').filter(|function| !is_among(function, MEANS_OF_WAITING))
}

fn holds(sign: &Sign, clues: Clues) -> bool {
    let has = |stack: &str, names| stack.split(' ').any(|function| is_among(function, names));
    match *sign {
        Sign::In(names) => has(clues.stack, names),
        Sign::NotIn(names) => !has(clues.stack, names),
        Sign::At(names) => {
            let innermost = clues.stack.split(' ').take(1).chain(telling(clues.stack).take(1));
            innermost.into_iter().any(|function| is_among(function, names))
        }
        Sign::WokenFrom(names) => has(clues.waker_stack, names),
        Sign::NotWokenFrom(names) => !has(clues.waker_stack, names),
        Sign::WokenByProcess => clues.is_woken_by_process,
        Sign::StillAsleep => clues.is_open && !clues.is_for_io,
        Sign::ForMemory => clues.is_for_memory,
    }
}

fn is_among(function: &str, names: &str) -> bool {
    names.split_ascii_whitespace().any(|name| {
        match (name.strip_prefix('*'), name.strip_suffix('*')) {
            (Some(_), Some(_)) => function.contains(name.trim_matches('*')),
            (Some(end), None) => function.ends_with(end),
            (None, Some(start)) => function.starts_with(start),
            (None, None) => function == name,
        }
    })
}
