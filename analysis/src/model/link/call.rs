//! What can be told of a call from its own row.

use iorec_schema::activity::FileCall;
use iorec_schema::rows::Context;

use crate::model::recording::names::NamedContext;

/// How the names of io_uring's workers begin:
/// <https://github.com/gregkh/linux/blob/v6.12.122/io_uring/io-wq.c>
const URING_WORKER: &str = "iou-wrk";

/// When the call ended, or the end of time.
pub fn end_ns(call: &FileCall) -> i64 {
    call.dur_ns.map_or(i64::MAX, |dur_ns| call.ts_ns.saturating_add(dur_ns))
}

pub fn is_async(context: &NamedContext) -> bool {
    context.row.is_async()
}

/// Whether the call returns only when data is on stable storage.
pub fn is_durable(call: &FileCall, context: &NamedContext) -> bool {
    match context.row.op.as_str() {
        "fsync" | "fdatasync" | "msync" | "syncfs" => true,
        "write" | "copy" => call.flags & FileCall::SYNCED != 0,
        _ => false,
    }
}

/// Whether its bios can be those of another thread's asynchronous call. Several CPUs can queue in one tick
/// of the clock, so the time of a Q alone names no call.
pub(super) fn submits_for_others(submitter: &Context) -> bool {
    submitter.by_kernel || submitter.comm.as_ref().is_some_and(|it| it.starts_with(URING_WORKER))
}

/// When an asynchronous call's first and last bios were queued.
pub(super) fn queue_times(call: &FileCall) -> Option<(i64, i64)> {
    let at = |offset_ns: Option<i64>| call.ts_ns.checked_add(offset_ns?);
    Some((at(call.first_queue_ns)?, at(call.last_queue_ns)?))
}
