//! Says what each process was as it ends, since /proc has nothing on one that came and went.

use aya_ebpf::bindings::BPF_RB_NO_WAKEUP;
use iorec_abi::notes::ExitNote;

use crate::kernel::Task;
use crate::ring::{NOTES, are_notes_half_full, now_ns, wake_recorder_if_notes_pile_up};

programs! { btf_tracepoint, BtfTracePointContext:
    sched_process_exit(_context) {
        let task = Task::current();
        // A storm of exits must leave room for the names of files and cgroups.
        if task.tid() != task.pid() || task.is_kernel_thread() || are_notes_half_full() {
            return None;
        }
        let parent = task.parent().leader();
        let note = ExitNote {
            ts_ns: now_ns(),
            pid: task.pid(),
            parent_pid: parent.pid(),
            comm: task.comm(),
            parent_comm: parent.comm(),
        };
        NOTES.output::<ExitNote>(&note, BPF_RB_NO_WAKEUP.into()).ok()?;
        wake_recorder_if_notes_pile_up();
        Some(())
    }
}
