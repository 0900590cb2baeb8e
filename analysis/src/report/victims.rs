//! Picks the victims that the matrix shows, and the neighbours that each of them names.
//!
//! A window function holds all its input in one piece that cannot spill, and a crowded disk has
//! millions of shares. So they come sorted, and only one victim's are held at a time.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use futures::TryStreamExt;
use rustc_hash::FxHashMap;
use serde::Deserialize;

use crate::engine::{Engine, parse_rows};
use crate::error::Error;
use crate::model::owner::Owner;
use crate::model::recording::DiskName;

/// Those shown for each disk.
pub const MOST: usize = 10;
const NAMED_FOR_TOTAL: usize = 4;
/// One that did harm for a moment matters once the page is zoomed to that.
const NAMED_FOR_PEAK: usize = 2;

/// A row of `share_steps.sql`.
#[derive(Deserialize)]
struct Share {
    host: String,
    device: String,
    who_cgroup: Option<String>,
    who_comm: Option<String>,
    who_pid: Option<i64>,
    kind: String,
    for_cgroup: Option<String>,
    for_comm: Option<String>,
    for_pid: Option<i64>,
    step: i64,
    wait_ns: i64,
    blocked_ns: i64,
}

/// In the order of the steps: a step, the time waited and the time blocked.
pub type Sums = Vec<(i64, i64, i64)>;

#[derive(Debug, PartialEq)]
pub struct Victim {
    pub disk: DiskName,
    pub owner: Owner,
    /// By their kind and, if that is `neighbour`, by who it was.
    pub shares: BTreeMap<(String, Option<Owner>), Sums>,
}

pub async fn read(engine: &Engine, share_steps_sql: &str) -> Result<Vec<Victim>, Error> {
    let (mut heaviest, mut current) = (Heaviest::default(), None::<Victim>);
    let mut batches = engine.run_script(share_steps_sql).await?;
    while let Some(batch) = batches.try_next().await? {
        for row in parse_rows::<Share>(&[batch])? {
            let disk = DiskName { host: row.host, device: row.device };
            let owner = Owner { cgroup: row.who_cgroup, comm: row.who_comm, pid: row.who_pid };
            if let Some(done) = current.take_if(|it| it.disk != disk || it.owner != owner) {
                heaviest.offer(done);
            }
            let victim = current.get_or_insert(Victim { disk, owner, shares: BTreeMap::new() });
            let aggressor = Owner { cgroup: row.for_cgroup, comm: row.for_comm, pid: row.for_pid };
            let neighbour = (row.kind == "neighbour").then_some(aggressor);
            let sums = victim.shares.entry((row.kind, neighbour)).or_default();
            sums.push((row.step, row.wait_ns, row.blocked_ns));
        }
    }
    current.into_iter().for_each(|last| heaviest.offer(last));
    Ok(heaviest.finish())
}

/// The time blocked by neighbours, and then all the time waited.
type Weight = (i64, i64);

#[derive(Default)]
pub struct Heaviest(BTreeMap<DiskName, Vec<(Weight, Victim)>>);

impl Heaviest {
    pub fn offer(&mut self, mut victim: Victim) {
        let weight = victim.weight();
        victim.name_only_the_largest();
        let of_disk = self.0.entry(victim.disk.clone()).or_default();
        of_disk.push((weight, victim));
        of_disk.sort_by_key(|(weight, victim)| (Reverse(*weight), victim.owner.clone()));
        of_disk.truncate(MOST);
    }

    pub fn finish(self) -> Vec<Victim> {
        self.0.into_values().flatten().map(|(_, victim)| victim).collect()
    }
}

impl Victim {
    fn weight(&self) -> Weight {
        let lost = self.shares.iter().filter(|((kind, _), _)| kind == "neighbour");
        let harm_ns = lost.flat_map(|(_, sums)| sums).map(|sum| sum.2).sum();
        (harm_ns, self.shares.values().flatten().map(|sum| sum.1).sum())
    }

    fn name_only_the_largest(&mut self) {
        let largest = |count, size: fn(&Sums) -> i64| {
            let all = self.shares.iter();
            let all = all.filter_map(|((_, who), sums)| Some((Reverse(size(sums)), who.clone()?)));
            BTreeSet::from_iter(all).into_iter().take(count).map(|(_, who)| who)
        };
        let by_total = largest(NAMED_FOR_TOTAL, |sums| sums.iter().map(|sum| sum.1).sum());
        let by_peak = largest(NAMED_FOR_PEAK, |sums| sums.iter().fold(0, |ns, sum| sum.1.max(ns)));
        let named = BTreeSet::from_iter(by_total.chain(by_peak));
        let others = ("others".to_owned(), None);
        let is_small = |key: &(_, Option<_>), _: &mut _| {
            *key == others || key.1.as_ref().is_some_and(|who| !named.contains(who))
        };
        let mut by_step = FxHashMap::<i64, (i64, i64)>::default();
        for (step, wait_ns, blocked_ns) in self.shares.extract_if(.., is_small).flat_map(|it| it.1)
        {
            let sums = by_step.entry(step).or_default();
            *sums = (sums.0 + wait_ns, sums.1 + blocked_ns);
        }
        if !by_step.is_empty() {
            let sums = by_step.into_iter().map(|(step, sums)| (step, sums.0, sums.1));
            self.shares.insert(others, sums.collect());
        }
        for sums in self.shares.values_mut() {
            sums.sort_unstable();
            *sums = joined(sums, 1);
        }
    }
}

/// The same sums with so many steps in one.
pub fn joined(sums: &Sums, steps: i64) -> Sums {
    let join = |all: &[(i64, i64, i64)]| {
        all.iter().fold((all[0].0 / steps, 0, 0), |sum, one| (sum.0, sum.1 + one.1, sum.2 + one.2))
    };
    sums.chunk_by(|a, b| a.0 / steps == b.0 / steps).map(join).collect()
}
