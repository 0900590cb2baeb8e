use iorec_schema::activity::{CallCount, FileCall};
use iorec_schema::errno::ENOSPC;
use iorec_schema::readings::Pressure;
use iorec_schema::rows::{Context, Segment};
use iorec_schema::thinned::{IoTotal, Window};
use iorec_schema::waits::WaitTotal;

use super::*;
use crate::kept::Kept;
use crate::synthetic::{DISKS, FLOODED_DISK, Plan, SLOW_DISK, ts_ns};

const SECOND_NS: i64 = 1_000_000_000;
const MS: i64 = 1_000_000;
const DEFAULTS: WatchLimits =
    WatchLimits { stall_ns: SECOND_NS, on_full: true, on_departure: true };

fn signs(pieces: impl IntoIterator<Item = Piece>) -> Vec<Sign> {
    let mut watch = Watch::new(DEFAULTS);
    pieces.into_iter().flat_map(|piece| watch.look(&piece)).collect()
}

/// A process that reads one disk. `load` gives each second's count and mean latency.
fn reader(seconds: i64, mut load: impl FnMut(i64) -> (i64, i64)) -> Vec<Piece> {
    let piece = |start: i64| {
        let marker = Segment {
            start_ts_ns: ts_ns(start),
            end_ts_ns: ts_ns(start + 10),
            ..Segment::default()
        };
        let context = Context {
            disk: 1,
            op: "read".into(),
            pid: Some(7),
            comm: Some("db".into()),
            cgroup: Some("/db".into()),
            ..Context::default()
        };
        let mut piece = Piece { marker, contexts: vec![context], ..Piece::default() };
        for at in start..start + 10 {
            let (ts_ns, (count, mean_ns)) = (ts_ns(at), load(at));
            let total_ns = count * mean_ns;
            piece.windows.push(Window { ts_ns, dur_ns: SECOND_NS });
            piece.io_totals.push(IoTotal {
                ts_ns,
                count,
                bytes: count * 4096,
                total_ns,
                blocked_ns: total_ns,
                requests: count,
                driver_ns: total_ns,
                ..IoTotal::default()
            });
        }
        piece
    };
    (0..seconds).step_by(10).map(piece).collect()
}

fn signs_of_call(op: &str, call: FileCall) -> Vec<Sign> {
    let mut pieces = reader(10, |_| (100, MS));
    let context = Context { context: 1, op: op.into(), ..pieces[0].contexts[0].clone() };
    pieces[0].contexts.push(context);
    pieces[0].calls.push(Kept::new(FileCall { ts_ns: ts_ns(3), context: 1, ..call }));
    signs(pieces)
}

fn ended(dur_ns: i64, result: i64) -> FileCall {
    FileCall { dur_ns: Some(dur_ns), result: Some(result), ..FileCall::default() }
}

#[track_caller]
fn assert_quiet(signs: Vec<Sign>) {
    assert!(signs.is_empty(), "{signs:#?}");
}

#[test]
fn a_call_of_a_second_is_a_stall_whether_or_not_it_has_ended() {
    for call in [ended(SECOND_NS, 0), FileCall { open_ns: Some(SECOND_NS), ..FileCall::default() }]
    {
        let [sign] = &signs_of_call("fsync", call)[..] else { panic!("not one sign") };
        assert_eq!(
            (sign.kind, sign.start_ns, sign.lost_ns),
            (SignKind::Stall, ts_ns(3), SECOND_NS)
        );
        assert!(sign.detail.starts_with("db (pid 7) stalled for 1.0s in a fsync"), "{sign:?}");
    }
}

#[test]
fn a_call_that_is_shorter_or_at_work_or_meant_to_wait_is_no_stall() {
    assert_quiet(signs_of_call("fsync", ended(SECOND_NS - 1, 0)));
    assert_quiet(signs_of_call("read", ended(5 * SECOND_NS, 1 << 30)));
    assert_quiet(signs_of_call("lock", ended(60 * SECOND_NS, 0)));
}

#[test]
fn a_write_that_finds_no_room_fires_and_a_refused_reservation_does_not() {
    assert_eq!(signs_of_call("write", ended(MS, -ENOSPC))[0].kind, SignKind::Full);
    assert_quiet(signs_of_call("fallocate", ended(MS, -ENOSPC)));
}

#[test]
fn a_lasting_rise_in_latency_fires_from_its_start_and_then_becomes_normal() {
    let signs = signs(reader(3600, |at| (100, if at < 303 { 3 * MS } else { 33 * MS })));
    assert!((1..=4).contains(&signs.len()), "{signs:#?}");
    for sign in signs {
        assert_eq!((sign.kind, sign.start_ns), (SignKind::Departure, ts_ns(303)));
    }
}

#[test]
fn memory_pressure_that_sets_in_fires() {
    let mut pieces = reader(120, |_| (100, MS));
    for piece in &mut pieces {
        piece.pressure.extend(piece.windows.iter().map(|window| Pressure {
            ts_ns: window.ts_ns,
            dur_ns: window.dur_ns,
            cgroup: Some("/web".into()),
            memory_some_ns: Some(if window.ts_ns < ts_ns(100) { 0 } else { 500 * MS }),
            ..Pressure::default()
        }));
    }
    let sign = &signs(pieces)[0];
    assert_eq!((sign.start_ns, &*sign.subject), (ts_ns(100), "/web"));
}

#[test]
fn a_steadily_slow_host_never_fires() {
    assert_quiet(signs(reader(3600, |_| (20, 300 * MS))));
}

#[test]
fn a_busy_host_never_fires_nor_one_that_does_more_of_the_same() {
    assert_quiet(signs(reader(3600, |_| (50_000, 5 * MS))));
    assert_quiet(signs(reader(3600, |at| (if at < 600 { 50 } else { 50_000 }, 5 * MS))));
}

#[test]
fn a_noisy_host_never_fires() {
    for seed in 0..8 {
        let mut random = fastrand::Rng::with_seed(seed);
        assert_quiet(signs(reader(3600, |_| (random.i64(50..500), random.i64(7 * MS..13 * MS)))));
    }
}

#[test]
fn a_hiccup_that_costs_little_does_not_fire() {
    assert_quiet(signs(reader(600, |at| (10, if at == 300 { 30 * MS } else { MS }))));
}

#[test]
fn a_checkpoint_every_five_minutes_fires_once_and_a_worse_one_again() {
    let is_slow = |at: i64| (200..204).contains(&(at % 300)) || (3330..3360).contains(&at);
    let signs = signs(reader(3600, |at| (100, if is_slow(at) { 20 * MS } else { MS })));
    let mut starts_ns = Vec::from_iter(signs.iter().map(|sign| sign.start_ns));
    starts_ns.dedup();
    assert_eq!(starts_ns, [ts_ns(200), ts_ns(3330)]);
}

#[test]
fn the_synthetic_host_fires_for_its_incidents_and_at_no_other_time() {
    let (slow_disk, flood) = (303..343, 607..667);
    let plan =
        Plan { seconds: 0..900, iops: 6000.0, cgroups: 12, slow_disk, flood, ..Plan::default() };
    let signs = signs(plan.pieces());
    let during = |seconds: &std::ops::Range<i64>| {
        let span_ns = ts_ns(seconds.start)..ts_ns(seconds.end);
        signs.iter().filter(|sign| span_ns.contains(&sign.start_ns)).count()
    };
    let counts = [&plan.slow_disk, &plan.flood].map(during);
    assert!(!counts.contains(&0) && counts[0] + counts[1] == signs.len(), "{signs:#?}");
    assert!(signs.iter().any(|sign| sign.detail.contains(DISKS[SLOW_DISK])), "{signs:#?}");
}

#[test]
fn all_who_suffer_from_one_disk_have_it_as_their_subject() {
    let plan = Plan { seconds: 0..240, flood: 107..227, cgroups: 48, ..Plan::default() };
    let signs = signs(plan.pieces());
    assert!(signs.iter().any(|sign| sign.detail.starts_with("/system.slice/")), "{signs:#?}");
    assert!(signs.iter().all(|sign| sign.subject == DISKS[FLOODED_DISK]), "{signs:#?}");
}

#[test]
fn a_cgroup_that_is_held_back_from_a_healthy_disk_is_its_own_subject() {
    let mut pieces = reader(120, |at| (100, if at < 100 { MS } else { 9 * MS }));
    let totals = pieces.iter_mut().flat_map(|piece| &mut piece.io_totals);
    totals.for_each(|total| total.driver_ns = total.requests * MS);
    assert_eq!(signs(pieces)[0].subject, "/db");
}

#[test]
fn a_service_that_turns_from_libaio_to_plain_reads_of_the_same_disk_does_not_fire() {
    let mut pieces = reader(120, |_| (200, 4 * MS));
    for piece in &mut pieces {
        for &Window { ts_ns: at_ns, dur_ns } in &piece.windows {
            let (asleep_ns, le_ns) =
                if at_ns < ts_ns(60) { (0, MS / 20) } else { (800 * MS, 4 * MS) };
            let calls =
                CallCount { ts_ns: at_ns, dur_ns, context: 0, gt_ns: le_ns / 2, le_ns, count: 200 };
            piece.call_counts.push(calls);
            let sleeps =
                WaitTotal { ts_ns: at_ns, dur_ns, short_ns: asleep_ns, ..WaitTotal::default() };
            piece.wait_totals.push(sleeps);
        }
    }
    assert_quiet(signs(pieces));
}

#[test]
fn one_mildly_bad_second_does_not_fire_but_two_do_and_so_does_a_very_bad_one() {
    let with = |seconds: i64, mean_ns: i64| {
        let is_bad = move |at| (60..60 + seconds).contains(&at);
        signs(reader(120, |at| (300, if is_bad(at) { mean_ns } else { 2 * MS })))
    };
    assert_quiet(with(1, 6 * MS));
    assert_eq!([with(2, 6 * MS).len(), with(1, 20 * MS).len()], [1, 1]);
}

#[test]
fn a_first_second_is_the_normal_only_for_a_steep_rise() {
    let after = |mean_ns| signs(reader(10, |at| (100, if at == 0 { MS } else { mean_ns })));
    assert_quiet(after(10 * MS));
    assert_eq!(after(100 * MS)[0].start_ns, ts_ns(1));
}
