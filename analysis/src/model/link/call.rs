//! What can be told of a call from its own row.

use iorec_schema::activity::FileCall;

use crate::model::recording::names::NamedContext;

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

/// When an asynchronous call's first and last bios were queued.
pub(super) fn queue_times(call: &FileCall) -> Option<(i64, i64)> {
    let at = |offset_ns: Option<i64>| call.ts_ns.checked_add(offset_ns?);
    Some((at(call.first_queue_ns)?, at(call.last_queue_ns)?))
}
