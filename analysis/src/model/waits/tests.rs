//! Chains of synthetic sleeps.

use std::sync::Arc;

use iorec_schema::waits::Wait;

use super::sleep::{Call, Place};
use super::{Kind, Sleep, Sleeps, Task};
use crate::model::owner::Owner;

fn task(tid: i64) -> Arc<Task> {
    Arc::new(Task {
        owner: Owner { pid: Some(tid), ..Owner::default() },
        tid,
        is_kernel_thread: false,
    })
}

fn call(tid: i64, ts_ns: i64) -> Arc<Call> {
    let (file, op) = (Some("/log".into()), "write".into());
    let (device, volume) = (None, None);
    Arc::new(Call {
        id: tid,
        task: task(tid),
        ts_ns,
        op,
        file,
        bytes: 0,
        device,
        volume,
        has_disk: true,
        waits_for_everyone: false,
    })
}

/// Without a waker, it has not ended.
fn sleep(tid: i64, kind: Kind, (since_ns, until_ns): (i64, i64), waker: Option<i64>) -> Sleep {
    let length_ns = Some(until_ns - since_ns);
    let (dur_ns, open_ns) = if waker.is_some() { (length_ns, None) } else { (None, length_ns) };
    Sleep {
        sample: None,
        row: Wait { ts_ns: since_ns, dur_ns, open_ns, ..Wait::default() },
        since_ns,
        until_ns,
        task: task(tid),
        waker: waker.map(task),
        place: Some(Arc::new(Place { kind, site: None, stack: String::new(), waker_stack: None })),
        call: Some(call(tid, since_ns)),
    }
}

/// The threads along the first sleep's chain, and its holder.
fn follow(all: Vec<Sleep>, open_calls: &[Arc<Call>]) -> (Vec<i64>, Option<i64>) {
    let own = all.len();
    let sleeps = Sleeps::link(all, own, open_calls, i64::MIN);
    let threads = sleeps.chain(0).map(|position| sleeps.get(position).task.tid).collect();
    (threads, sleeps.holder(0).map(|task| task.tid))
}

#[test]
fn a_lock_is_followed_past_its_queue_to_the_holder_and_what_kept_that() {
    let all = vec![
        sleep(1, Kind::FileLock, (20, 101), Some(2)),
        sleep(2, Kind::FileLock, (10, 100), Some(3)),
        sleep(3, Kind::Io, (0, 15), Some(9)),
        sleep(3, Kind::Journal, (15, 99), Some(4)),
        sleep(4, Kind::Writeback, (16, 98), Some(9)),
        sleep(9, Kind::Other, (0, 97), Some(8)),
    ];
    assert_eq!(follow(all, &[]), (vec![1, 2, 3, 4], Some(3)));
}

#[test]
fn a_holder_that_was_mostly_at_work_ends_the_chain() {
    let all = vec![
        sleep(1, Kind::FileLock, (0, 100), Some(2)),
        sleep(2, Kind::Reclaim, (10, 40), Some(9)),
    ];
    assert_eq!(follow(all, &[]), (vec![1], Some(2)));
}

#[test]
fn a_lock_that_is_never_released_is_taken_to_be_the_oldest_call_s() {
    let all =
        || vec![sleep(1, Kind::FileLock, (20, 100), None), sleep(2, Kind::Nfs, (5, 100), None)];
    assert_eq!(follow(all(), &[call(1, 20), call(2, 5)]), (vec![1, 2], Some(2)));
    assert_eq!(follow(all(), &[call(1, 20), call(3, 50)]), (vec![1], None));
}
