//! The method on synthetic disks, whose truth is known.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use fastrand::Rng;
use iorec_schema::rows::Device;

use super::baselines::Baselines;
use super::ceiling::Ceiling;
use super::disk::{Disk, Io, Request};
use super::load::History;
use super::party::{Party, Role};
use super::request_kind::{Op, RequestKind};
use super::window_builder::each_window;
use crate::model::owner::Owner;
use crate::model::recording::DiskName;
use crate::time::Period;

pub const WINDOW_NS: i64 = 250_000_000;
const SECOND_NS: i64 = 1_000_000_000;

/// Serves one request at a time, in order. Each is a party, a time, a size and a service time.
pub fn serial_disk(
    parties: u32,
    mut requests: Vec<(u32, i64, u32, i64)>,
    in_driver: usize,
) -> Disk {
    let name = DiskName { host: "synthetic".into(), device: "sda".into() };
    let mut disk = Disk::new(name, Device::default());
    for pid in 0..parties {
        let cgroup = Some(format!("/{pid}"));
        let owner = Owner { cgroup, pid: Some(pid.into()), ..Owner::default() };
        disk.parties.number(Party { owner, role: Role::Data });
    }
    requests.sort_by_key(|request| request.1);
    for (index, (party, queue_ns, bytes, work_ns)) in requests.into_iter().enumerate() {
        let end_of = |back| index.checked_sub(back).map_or(0, |at| disk.requests[at].end_ns);
        let start_ns = queue_ns.max(end_of(in_driver));
        let (end_ns, kind) = (start_ns.max(end_of(1)) + work_ns, RequestKind::new(Op::Read, bytes));
        let depth = (1..in_driver).filter(|&back| end_of(back) > start_ns).count() as u32 + 1;
        let request =
            Request { start_ns, end_ns, sector: 0, bytes, party, depth, kind, is_measured: true };
        disk.requests.push(request);
        disk.ios.push(Io {
            id: index as i64,
            queue_ns,
            dispatch_ns: start_ns,
            end_ns,
            request_wait_ns: 0,
            flush_ns: 0,
            data_ns: end_ns - start_ns,
            blocked_ns: 0,
            sector: 0,
            bytes,
            context: 0,
            party,
            thread: party,
            kind: Some(kind),
            error: 0,
            was_given_up: false,
        });
    }
    disk.put_in_order();
    disk
}

pub fn baselines_of(disk: &Disk) -> Baselines {
    let history = History::of(disk, WINDOW_NS);
    Baselines::of(&BTreeMap::from([(disk.name.clone(), history)]), WINDOW_NS)
}

fn worst_slowdown(disk: &Disk) -> f64 {
    let baselines = baselines_of(disk);
    (0..100).map(|window| baselines.disk(&disk.name).slowdown(window).data).fold(1.0, f64::max)
}

/// Reads at a steady pace for ten seconds.
fn paced(gap_ns: i64, work_ns: impl Fn(i64) -> i64) -> Vec<(u32, i64, u32, i64)> {
    (0..10 * SECOND_NS).step_by(gap_ns as usize).map(|ns| (0, ns, 4096, work_ns(ns))).collect()
}

#[test]
fn shares_are_those_of_comparing_every_pair() {
    for seed in 1..40 {
        let mut random = Rng::with_seed(seed);
        // So many parties have their shares worked out in several batches.
        let parties = if seed % 10 == 0 { 1000 } else { random.u32(1..6) };
        let request = |_| {
            let (pages, burst_ns) = (1 << random.u32(0..4), random.i64(0..8) * 100_000_000);
            let queue_ns = burst_ns + random.i64(0..1_500_000);
            (random.u32(..parties), queue_ns, pages * 4096, i64::from(pages) * 5_000)
        };
        let disk = serial_disk(parties, (0..400).map(request).collect(), 1 + seed as usize % 4);
        let baselines = baselines_of(&disk);
        let usual = &baselines.disk(&disk.name).usual;

        let mut expected = BTreeMap::<_, f64>::new();
        for io in &disk.ios {
            let beyond_usual_ns = io.data_ns as f64 - usual.time_ns(io.kind.unwrap()).unwrap();
            let stages = [
                (io.queue_ns, io.dispatch_ns, (io.dispatch_ns - io.queue_ns) as f64),
                (io.dispatch_ns, io.end_ns, beyond_usual_ns.floor()),
            ];
            for (stage, (since_ns, until_ns, wait_ns)) in stages.into_iter().enumerate() {
                let others = disk.requests.iter().filter(|other| {
                    other.start_ns < until_ns
                        && other.end_ns > since_ns
                        && other.end_ns != io.end_ns
                });
                let cost = |other: &Request| usual.cost_ns(other.kind, other.bytes) as f64;
                let total: f64 = others.clone().map(cost).sum();
                for other in others.filter(|_| wait_ns > 0.0) {
                    *expected
                        .entry((io.party as usize, stage, other.party as usize))
                        .or_default() += wait_ns * cost(other) / total;
                }
            }
        }
        let mut found = BTreeMap::<_, f64>::new();
        each_window(&disk, &baselines, Period::ALWAYS, |window, sharer| {
            let first: Vec<_> = window.waits.iter().map(|_| random.u32(..4) > 0).collect();
            for are_wanted in [first.iter().map(|is_wanted| !is_wanted).collect(), first] {
                sharer.share_out(window, &are_wanted, &mut |waits, shares| {
                    let all_ns: f64 = shares.into_iter().flatten().flatten().sum();
                    assert!(all_ns <= waits.shareable_ns + 1.0);
                    for (stage, shares_ns) in shares.into_iter().flatten().enumerate() {
                        assert!(
                            shares_ns.iter().sum::<f64>() <= waits.by_stage_ns[stage] as f64 + 1.0
                        );
                        for (party, ns) in shares_ns.iter().enumerate() {
                            *found.entry((waits.victim, stage, party)).or_default() += ns;
                        }
                    }
                });
            }
        });
        assert!(expected.keys().all(|key| found.contains_key(key)), "seed {seed}");
        assert!(expected.values().sum::<f64>() > 1e6, "seed {seed} has no waiting");
        for (key, ns) in found {
            let truth = expected.get(&key).copied().unwrap_or(0.0);
            assert!(
                (ns - truth).abs() <= 1.0 + truth * 1e-3,
                "seed {seed}, {key:?}: {ns} for {truth}"
            );
        }
    }
}

#[test]
fn a_disk_that_always_takes_8_ms_is_not_slow() {
    assert_eq!(worst_slowdown(&serial_disk(1, paced(10_000_000, |_| 8_000_000), 32)), 1.0);
}

#[test]
fn a_disk_that_goes_from_80_us_to_8_ms_is_slow() {
    let work_ns = |ns| if ns < 7 * SECOND_NS { 80_000 } else { 8_000_000 };
    assert!(worst_slowdown(&serial_disk(1, paced(10_000_000, work_ns), 32)) > 90.0);
}

#[test]
fn a_deep_queue_in_the_driver_is_load_and_no_slowness() {
    let mut requests = paced(10_000_000, |_| 1_000_000);
    requests.extend((0..2000).map(|number| (1, 5 * SECOND_NS + number, 4096, 1_000_000)));
    assert_eq!(worst_slowdown(&serial_disk(2, requests, 32)), 1.0);
}

#[test]
fn a_disk_that_reaches_its_rate_limit_is_not_slow() {
    // It allows a burst of 30, and then 100 a second.
    let mut requests =
        paced(30_000_000, |ns| if ns < 5 * SECOND_NS { 500_000 } else { 10_000_000 });
    let work_ns = |number| if number < 30 { 500_000 } else { 10_000_000 };
    requests.extend((0..400).map(|number| (1, 5 * SECOND_NS + number, 4096, work_ns(number))));
    requests.retain(|request| request.1 < 6 * SECOND_NS);
    assert_eq!(worst_slowdown(&serial_disk(2, requests, 32)), 1.0);
}

/// The seconds found slow, if from 2 s on reads take that many times longer, give or take `spread`.
fn slower_by(factor: f64, seconds: i64, spread: f64) -> f64 {
    let work_ns = |ns: i64| {
        let is_slow = (2 * SECOND_NS..(2 + seconds) * SECOND_NS).contains(&ns);
        let chance = 1.0 + spread * (2.0 * Rng::with_seed((ns / WINDOW_NS) as u64).f64() - 1.0);
        (3e6 * chance * if is_slow { factor } else { 1.0 }) as i64
    };
    let baselines = baselines_of(&serial_disk(1, paced(20_000_000, work_ns), 32));
    let baseline = baselines.disk(&serial_disk(1, Vec::new(), 1).name);
    (0..40).filter(|&window| baseline.slowdown(window).is_lasting).count() as f64 / 4.0
}

#[test]
fn a_small_slowdown_counts_only_if_it_lasts_and_stands_out() {
    assert_eq!(slower_by(1.8, 7, 0.05), 7.0);
    assert_eq!(slower_by(1.8, 3, 0.05), 0.0);
    assert_eq!(slower_by(3.0, 3, 0.05), 3.0);
    assert_eq!(slower_by(1.2, 7, 0.05), 0.0);
    assert_eq!(slower_by(1.0, 7, 0.8), 0.0);
}

fn ceiling_of(requests: Vec<(u32, i64, u32, i64)>, in_driver: usize) -> Option<Ceiling> {
    let disk = serial_disk(1, requests, in_driver);
    baselines_of(&disk).disk(&disk.name).ceiling(7 * SECOND_NS / WINDOW_NS)
}

#[test]
fn a_ceiling_needs_more_demand_and_a_wait_inside_the_device() {
    let light = |ns| if ns < 5 * SECOND_NS { 1_000_000 } else { 10_000_000 };
    let mut rising = paced(40_000_000, light);
    rising.extend((0..400).map(|number| (0, 5 * SECOND_NS + number, 4096, 10_000_000)));
    assert!(ceiling_of(rising, 16).is_some_and(|ceiling| ceiling.is_enforced));

    // It is as slow, under the load that it had before.
    assert_eq!(ceiling_of(paced(40_000_000, light), 16), None);

    // It takes one request at a time, and is as quick with each as ever.
    let mut narrow = paced(40_000_000, |_| 10_000_000);
    narrow.extend((0..400).map(|number| (0, 5 * SECOND_NS + number, 4096, 10_000_000)));
    assert_eq!(ceiling_of(narrow, 1), None);
}

/// The seconds that are charged to a burst. Party 0 reads throughout, party 1 writes 100 MB a second
/// in `writing`, and reads take 20 times as long in `slow`.
fn charged_to_a_burst(writing: Range<i64>, slow: Range<i64>) -> Vec<i64> {
    let is_in = |seconds: &Range<i64>, ns: i64| seconds.contains(&(ns / SECOND_NS));
    let mut requests = paced(20_000_000, |ns| if is_in(&slow, ns) { 10_000_000 } else { 500_000 });
    let writes = (5_000_000..10 * SECOND_NS).step_by(20_000_000).filter(|&ns| is_in(&writing, ns));
    requests.extend(writes.map(|ns| (1, ns, 2_000_000, 1_000_000)));
    let mut disk = serial_disk(2, requests, 32);
    let writes = disk.requests.iter_mut().filter(|request| request.party == 1);
    writes.for_each(|request| request.kind.op = Op::Write);
    let baselines = baselines_of(&disk);
    let (baseline, writer) = (baselines.disk(&disk.name), &disk.parties.all[1]);
    let is_charged = |second: &i64| {
        let window = second * SECOND_NS / WINDOW_NS + 3;
        let writers = baseline.burst(window).map(|burst| burst.writers.to_vec());
        baseline.slowdown(window).is_slow() && writers == Some(vec![(writer.clone(), 1.0)])
    };
    (0..10).filter(is_charged).collect()
}

#[test]
fn slowness_that_follows_a_burst_is_its_writers() {
    assert_eq!(charged_to_a_burst(3..4, 4..7), [4, 5, 6]);
}

#[test]
fn slowness_that_began_before_a_burst_or_long_after_it_is_the_disks() {
    assert_eq!(charged_to_a_burst(5..6, 3..8), [0; 0]);
    assert_eq!(charged_to_a_burst(2..3, 6..8), [0; 0]);
}

#[test]
fn so_is_slowness_under_writes_that_the_disk_had_carried() {
    assert_eq!(charged_to_a_burst(2..10, 5..7), [0; 0]);
}

#[test]
fn a_disk_is_slow_only_beyond_its_own_spread() {
    let slow_seconds = |spike: f64| {
        let work_ns = |ns: i64| {
            let wander =
                5f64.powf(Rng::with_seed((ns / SECOND_NS * 7 + ns / WINDOW_NS) as u64).f64());
            (1e6 * if ns / SECOND_NS == 6 { spike } else { wander }) as i64
        };
        let disk = serial_disk(1, paced(40_000_000, work_ns), 32);
        let baselines = baselines_of(&disk);
        let slow = (0..40).filter(|&window| baselines.disk(&disk.name).slowdown(window).is_slow());
        BTreeSet::from_iter(slow.map(|window| window * WINDOW_NS / SECOND_NS))
    };
    assert_eq!(slow_seconds(4.0), BTreeSet::new());
    assert_eq!(slow_seconds(30.0), BTreeSet::from([6]));
}

#[test]
fn a_small_delay_is_the_disks_only_if_nearly_every_request_has_it() {
    let worst = |work_ns: fn(i64) -> i64| {
        let work_ns = |ns| if ns < 5 * SECOND_NS { 100_000 } else { work_ns(ns / 10_000_000) };
        worst_slowdown(&serial_disk(1, paced(10_000_000, work_ns), 32))
    };
    assert!(worst(|_| 2_000_000) > 19.0);
    assert_eq!(worst(|number| if number % 2 == 0 { 3_900_000 } else { 100_000 }), 1.0);
}

#[test]
fn writes_that_go_on_with_ease_stop_being_a_burst() {
    let ticks = (0..120 * SECOND_NS).step_by(50_000_000);
    let reads = ticks.clone().map(|ns| (0, ns, 4096, 500_000));
    let writes = ticks.skip(100).map(|ns| (1, ns + 5_000_000, 1_000_000, 1_000_000));
    let mut disk = serial_disk(2, reads.chain(writes).collect(), 32);
    let writes = disk.requests.iter_mut().filter(|request| request.party == 1);
    writes.for_each(|request| request.kind.op = Op::Write);
    let baselines = baselines_of(&disk);
    let burst_at = |second: i64| baselines.disk(&disk.name).burst(second * SECOND_NS / WINDOW_NS);
    assert!(burst_at(100).is_none());
    // A flush that began a second into it has only 20 MB to write out.
    let excused_until_s = burst_at(6).unwrap().lingers_until * WINDOW_NS / SECOND_NS;
    assert_eq!(excused_until_s, 8);
}
