//! Kernel stacks as text, from the names that the probes send.

use iorec_abi::notes::{FrameName, StackNote};
use iorec_schema::rows::name_from_bytes;
use iorec_tracker::NamedStack;

use super::generations::Generations;

/// Frames, and stacks, in one generation.
const MAX_NAMES: usize = 1 << 14;
/// For a frame that is in no function, which the kernel spells as its address.
const UNKNOWN: &str = "?";
/// The frames down to these are the same in every waker's stack, and on arm64 in every sleeper's.
const UNTELLING: [&str; 2] = ["try_to_wake_up", "__switch_to"];
/// How the names of the functions at which an interrupt enters begin, on x86-64 and on arm64.
const ENTRIES: [&str; 3] = ["asm_", "el1h_64_irq_handler", "el1_irq"];
/// How the names of the functions through which an interrupt runs begin.
const INTERRUPTS: [&str; 11] = [
    "__do_softirq",
    "handle_softirqs",
    "__handle_irq_event_percpu",
    "hrtimer_interrupt",
    "__flush_smp_call_function_queue",
    "irq_work_run",
    "asm_common_interrupt",
    "asm_sysvec_",
    "sysvec_",
    "__sysvec_",
    "gic_handle_irq",
];

#[derive(Default)]
pub struct StackNames {
    frames: Generations<u64, String, MAX_NAMES>,
    stacks: Generations<u64, (String, bool), MAX_NAMES>,
}

impl StackNames {
    pub fn add_frame(&mut self, note: &FrameName) {
        self.frames.insert(note.frame, function(&name_from_bytes(&note.name)).to_owned());
    }

    pub fn add_stack(&mut self, note: &StackNote) {
        let frames = note.frames.iter().take_while(|&&frame| frame != 0);
        let name = |frame| self.frames.get(frame).map_or(UNKNOWN, String::as_str);
        let names = Vec::from_iter(frames.map(name));
        let untelling = names.iter().position(|name| UNTELLING.contains(name));
        let names = &names[untelling.map_or(0, |at| at + 1)..];
        let begins = |name: &str, starts: &[&str]| starts.iter().any(|it| name.starts_with(it));
        let is_interrupt = names.iter().any(|name| begins(name, &INTERRUPTS));
        // What lies beneath an interrupt is another task's business.
        let last = names.iter().position(|name| begins(name, &ENTRIES) && is_interrupt);
        let names = &names[..last.map_or(names.len(), |last| last + 1)];
        self.stacks.insert(note.key, (names.join(" "), is_interrupt));
    }

    /// Whether old names have begun to go since the last call. The probes must then announce afresh.
    pub fn age(&mut self) -> bool {
        self.frames.take_has_aged() | self.stacks.take_has_aged()
    }

    pub fn get(&self, key: u64) -> Option<NamedStack<'_>> {
        let (functions, is_interrupt) = self.stacks.get(&key)?;
        Some(NamedStack { functions, is_interrupt: *is_interrupt })
    }
}

/// Without its module, its offset, and what the compiler adds to the name of a part or a copy.
fn function(spelled: &str) -> &str {
    let name = spelled.split([' ', '.', '+']).next().unwrap_or_default();
    if name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_') {
        name
    } else {
        UNKNOWN
    }
}

#[cfg(test)]
mod tests {
    use iorec_abi::notes::MAX_STACK_DEPTH;

    use super::*;

    fn named(spelled: &[&str]) -> (String, bool) {
        let (mut names, mut frames) = (StackNames::default(), [0; MAX_STACK_DEPTH]);
        for ((frame, text), slot) in (1..).zip(spelled).zip(&mut frames) {
            let mut note = FrameName { frame, name: [0; 96] };
            note.name[..text.len()].copy_from_slice(text.as_bytes());
            names.add_frame(&note);
            *slot = frame;
        }
        names.add_stack(&StackNote { key: 7, frames });
        let stack = names.get(7).unwrap();
        (stack.functions.to_owned(), stack.is_interrupt)
    }

    #[test]
    fn only_the_names_of_functions_are_kept() {
        let spelled = ["nfs_file_fsync [nfs]", "0xffffffffc0a01234", "do_fsync.isra.0", ""];
        assert_eq!(named(&spelled), ("nfs_file_fsync ? do_fsync ?".into(), false));
        assert_eq!(named(&["xfs_ilock+0x1a/0x30 [xfs]"]).0, "xfs_ilock");
    }

    #[test]
    fn arm64_s_stacks_are_cut_alike() {
        assert_eq!(named(&["__switch_to", "submit_bio_wait"]), ("submit_bio_wait".into(), false));
        let spelled = ["bio_endio", "gic_handle_irq", "el1h_64_irq_handler", "vfs_read"];
        assert_eq!(named(&spelled), ("bio_endio gic_handle_irq el1h_64_irq_handler".into(), true));
    }

    #[test]
    fn a_waker_s_stack_lacks_the_probe_and_the_task_that_was_interrupted() {
        let spelled = [
            "bpf_trace_run1",
            "try_to_wake_up",
            "bio_endio",
            "__do_softirq",
            "asm_sysvec_timer",
            "vfs_read",
        ];
        assert_eq!(named(&spelled), ("bio_endio __do_softirq asm_sysvec_timer".into(), true));
    }
}
