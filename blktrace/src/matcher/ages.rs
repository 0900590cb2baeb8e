//! Tells a slow I/O from one whose events were dropped, of which the kernel leaves no sign:
//! <https://github.com/gregkh/linux/blob/v6.12.122/kernel/trace/blktrace.c#L276-L281>

use iorec_tracker::import::Operation;

use super::open::Open;

#[derive(Clone, Copy, Default)]
struct Ended {
    longest_ns: i64,
    /// When the youngest of them began.
    latest_birth_ns: i64,
}

/// What a device's I/Os of each operation have taken so far.
#[derive(Default)]
pub struct Ages([Ended; Operation::COUNT]);

impl Ages {
    pub fn add(&mut self, open: &Open, end_ns: i64) {
        let ended = &mut self.0[open.op as usize];
        ended.longest_ns = ended.longest_ns.max(end_ns - open.born_ns);
        ended.latest_birth_ns = ended.latest_birth_ns.max(open.born_ns);
    }

    pub fn longest_ns(&self) -> i64 {
        self.0.iter().map(|ended| ended.longest_ns).max().unwrap_or(0)
    }

    /// As [`Self::is_overdue`], going by I/Os of any operation.
    pub fn is_left_behind(&self, open: &Open, at_ns: i64) -> bool {
        self.0.iter().any(|ended| ended.latest_birth_ns > open.born_ns)
            && at_ns - open.born_ns > 2 * self.longest_ns()
    }

    /// A later I/O has ended, and this one is twice as old as any has been. When a whole device
    /// stalls, nothing is overtaken.
    pub fn is_overdue(&self, open: &Open, at_ns: i64) -> bool {
        let ended = self.0[open.op as usize];
        ended.latest_birth_ns > open.born_ns && at_ns - open.born_ns > 2 * ended.longest_ns
    }
}
