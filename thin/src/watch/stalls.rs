//! Finds a task that stalled on the way to its data, or that found no room for it.

use std::time::Duration;

use iorec_schema::activity::FileCall;
use iorec_schema::errno::EDQUOT;
use iorec_schema::rows::Context;
use iorec_schema::thinned::IoTotal;
use iorec_schema::waits::{TITLE_READER, Wait};

use super::sign::{Sign, SignKind};
use super::signals::{device_name, is_awaited};
use crate::kept::Timed;
use crate::piece::Piece;

/// A call or an I/O that moved this much each second was at work, however long it took.
const WORKING_BYTES_PER_S: f64 = 1e6;

fn is_at_work(bytes: i64, length_ns: i64) -> bool {
    bytes as f64 * 1e9 >= WORKING_BYTES_PER_S * length_ns as f64
}

/// These wait for everyone's data, or for a whole device, because they were asked to.
fn is_patient(context: &Context) -> bool {
    FileCall::is_patient(&context.op) || context.op == "syncfs"
}

pub fn longest(piece: &Piece, least_ns: i64) -> Option<Sign> {
    let context = |number: i64| &piece.contexts[number as usize];
    let calls = piece.calls.iter().map(|kept| &kept.row);
    let long_calls = Vec::from_iter(calls.filter(|call| call.length_ns() >= least_ns));
    let calls = long_calls.iter().filter_map(|call| {
        let (context, length_ns) = (context(call.context), call.length_ns());
        let asleep_ns = match context.via.as_deref() {
            // These also wait for a pipe or a socket.
            Some("sendfile" | "splice") => call.io_wait_ns.unwrap_or(0),
            _ => length_ns,
        };
        let bytes = call.result.filter(|_| context.op != "open").unwrap_or(0);
        (asleep_ns >= least_ns && !is_patient(context) && !is_at_work(bytes, length_ns))
            .then_some((asleep_ns, call.ts_ns, context, context.op.as_str()))
    });
    // A sleep in a call has been judged as that call.
    let sleeps = piece.waits.iter().map(|kept| &kept.row).filter(|sleep| {
        let task = context(sleep.context);
        let is_its_call = |call: &&FileCall| {
            context(call.context).tid == task.tid
                && (call.ts_ns..call.end_ns()).contains(&sleep.ts_ns)
        };
        sleep.length_ns() >= least_ns
            && sleep.has(Wait::FOR_IO | Wait::FOR_MEMORY)
            && !sleep.has(Wait::INTERRUPTIBLE)
            && !task.by_kernel
            && task.comm.as_deref() != Some(TITLE_READER)
            && !long_calls.iter().any(is_its_call)
    });
    let sleeps =
        sleeps.map(|sleep| (sleep.length_ns(), sleep.ts_ns, context(sleep.context), "sleep"));
    // One that is still open may only have lost its completion.
    let ios = piece.slow_ios.iter().map(|kept| &kept.row).filter(|io| {
        io.dur_ns >= Some(least_ns)
            && io.flags & IoTotal::HAS_PARENT == 0
            && is_awaited(context(io.context))
            && !is_at_work(io.bytes, io.length_ns())
    });
    let ios = ios.map(|io| (io.length_ns(), io.ts_ns, context(io.context), "wait for I/O"));

    let all = ios.chain(sleeps).chain(calls).filter(|(_, _, context, _)| !context.is_of_recorder());
    let (lost_ns, start_ns, context, what) = all.max_by_key(|&(length_ns, ..)| length_ns)?;
    let length = Duration::from_nanos(lost_ns as u64);
    let detail =
        format!("{} stalled for {length:.1?} in a {what}{}", task(context), place(piece, context));
    Some(Sign {
        kind: SignKind::Stall,
        start_ns,
        lost_ns,
        subject: subject(piece, context),
        detail,
    })
}

pub fn lack_of_space(piece: &Piece) -> Option<Sign> {
    let failed = piece.calls.iter().map(|kept| &kept.row).filter(|call| call.has_failed());
    let mut failed = failed.map(|call| (call, &piece.contexts[call.context as usize]));
    let (call, context) = failed.find(|(call, context)| {
        // A block device gives the same error at its end, and so does asking for more than there is.
        let is_device = |path: &String| path.starts_with("/dev/") && !path.starts_with("/dev/shm/");
        !context.file.as_ref().is_some_and(is_device)
            && (context.op != "fallocate" || call.result == Some(-EDQUOT))
            && !context.is_of_recorder()
    })?;
    Some(Sign {
        kind: SignKind::Full,
        start_ns: call.ts_ns,
        lost_ns: 0,
        subject: device_name(piece, context.disk),
        detail: format!(
            "{} found no room for a {}{}",
            task(context),
            context.op,
            place(piece, context)
        ),
    })
}

fn task(context: &Context) -> String {
    format!("{} (pid {})", context.comm.as_deref().unwrap_or("a task"), context.pid.unwrap_or(0))
}

/// The end of a sentence.
fn place(piece: &Piece, context: &Context) -> String {
    let device = (context.disk != 0).then(|| format!(" on {}", device_name(piece, context.disk)));
    let file = context.file.as_ref().map(|file| format!(", for {file}"));
    device.into_iter().chain(file).collect()
}

fn subject(piece: &Piece, context: &Context) -> String {
    match context.disk {
        0 => context.cgroup.clone().unwrap_or_default(),
        number => device_name(piece, number),
    }
}
