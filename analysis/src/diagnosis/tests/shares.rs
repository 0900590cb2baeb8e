//! Skipping shares, on synthetic disks.

use crate::contention::tests::{WINDOW_NS, baselines_of, serial_disk};
use crate::contention::{IoWaits, Party};
use crate::diagnosis::causes::ALL;
use crate::diagnosis::harm::Harms;
use crate::diagnosis::inputs::{Foreseen, UncontendedLatency, each_disk_waits, shares_matter};
use crate::diagnosis::pass::offer;
use crate::time::Period;

#[test]
fn the_shares_that_are_not_worked_out_change_nothing() {
    let (mut harms_found, mut latencies_found) = (0, 0);
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (parties, count) =
            (random.u32([1..8, 32..70][seed as usize % 2].clone()), random.usize(500..8000));
        let request = |_| {
            let party = random.u32(..parties).min(random.u32(..parties));
            let queue_ns = random.i64(0..5_000_000_000).min(random.i64(0..5_000_000_000));
            (party, queue_ns, 4096, random.i64(900_000..1_100_000))
        };
        let mut disk = serial_disk(parties, (0..count).map(request).collect(), 1 << (seed % 5));
        // Some share a process, and some a cgroup.
        for Party { owner, .. } in &mut disk.parties.all {
            owner.pid = owner.pid.filter(|_| random.u8(..3) > 0).or(Some(0));
            owner.cgroup = owner.cgroup.take().filter(|_| random.u8(..3) > 0).or(Some("/0".into()));
        }
        let baselines = baselines_of(&disk);
        let mut observe = |needs_shares: fn(&IoWaits, Foreseen) -> bool| {
            let mut causes: Vec<_> =
                ALL.iter().map(|listed| ((listed.new)(), Harms::new(WINDOW_NS))).collect();
            let mut best = UncontendedLatency::default();
            each_disk_waits(&disk, &baselines, Period::ALWAYS, needs_shares, &mut best, |waits| {
                offer(&mut causes, |cause, harms| cause.claim_disk_waits(waits, harms));
            });
            let harms: Vec<_> =
                causes.into_iter().map(|(_, harms)| harms.finish(|_| true)).collect();
            let groups = disk.parties.all.iter().map(|party| party.owner.group());
            harms_found += harms.iter().flatten().count();
            latencies_found +=
                groups.filter_map(|group| best.mean_ns(&disk.name, &group, None)).count();
            format!("{harms:?} {best:?}")
        };
        assert_eq!(observe(shares_matter), observe(|_, _| true), "seed {seed}");
    }
    assert!(harms_found > 100, "{harms_found} harms");
    assert!(latencies_found > 100, "{latencies_found} uncontended latencies");
}
