//! Commits of jbd2, the journal of ext4. It is often a module, whose types the probes do not know,
//! so these read no struct.

use iorec_abi::pending::key;
use iorec_abi::{Flags, kind};

use crate::filter;
use crate::kernel::Task;
use crate::pending::Entry;
use crate::ring::{Ring, describe_task, now_ns};

programs! { raw_tracepoint, RawTracePointContext:
    jbd2_start_commit(_context) {
        Entry::claim(key::COMMIT | u64::from(Task::current().tid()))?.state.slept_ns = now_ns();
        Some(())
    }

    // It comes at the end of a commit, before the waiters are woken:
    // https://github.com/gregkh/linux/blob/v6.12.122/fs/jbd2/commit.c#L1104-L1147
    jbd2_run_stats(context) {
        let task = Task::current();
        let entry = Entry::find(key::COMMIT | u64::from(task.tid()))?;
        let (start_ns, device, transaction) = (entry.state.slept_ns, context.arg(0), context.arg(1));
        entry.release();
        if !filter::keeps_files_on(device) {
            return None;
        }
        Ring::current().push(kind::COMMIT, Flags::NONE, |record| {
            record.start_ns = start_ns;
            record.device = device;
            record.transaction = transaction;
            describe_task(&mut record.task, task);
        })
    }
}
