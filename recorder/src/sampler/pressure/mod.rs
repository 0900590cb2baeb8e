//! Pressure, memory and CPU time of the host and of the cgroups that matter.

mod cgroup;
mod figures;
mod hierarchies;
mod host;
mod rounds;
mod search;
#[cfg(test)]
mod tests;
mod walk;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use iorec_schema::readings::Pressure;

pub use self::rounds::Active;
use self::rounds::Rounds;
pub use self::search::Reach;
use crate::host::clock::Clock;
use crate::host::pool::Pool;

/// How long a cgroup or process counts as active. One that is stuck shows only at each seal, which
/// by default is every ten seconds.
const LINGER_NS: i64 = 12_000_000_000;
/// Cgroups and processes that are remembered.
const MAX_ACTIVE: usize = 4096;

pub struct PressureSampler {
    clock: Clock,
    rounds: Arc<Mutex<Rounds>>,
    pool: Pool<Vec<Pressure>>,
    /// By cgroup and process: when it was last active, and for how long it has lately been blocked.
    active: BTreeMap<(String, Option<u32>), (i64, i64)>,
}

impl PressureSampler {
    pub fn new(root: &Path, clock: Clock, reach: Reach) -> Result<Self, String> {
        if host::read(root).memory_bytes.is_none() {
            return Err("/proc/meminfo cannot be read".into());
        }
        Ok(Self {
            clock,
            rounds: Arc::new(Mutex::new(Rounds::new(root, reach))),
            pool: Pool::new("iorec-pressure", 1),
            active: BTreeMap::new(),
        })
    }

    pub fn note_use(&mut self, active: Vec<Active>, now_ns: i64) {
        for Active { cgroup, pid, blocked_ns } in active {
            let key = (cgroup, pid);
            if self.active.len() < MAX_ACTIVE || blocked_ns > 0 || self.active.contains_key(&key) {
                let known = self.active.entry(key).or_default();
                *known = (now_ns, known.1.saturating_add(blocked_ns));
            }
        }
    }

    pub fn begin_round(&mut self, now_ns: i64) {
        let mut ranked = Vec::from_iter(std::mem::take(&mut self.active));
        ranked.retain(|(_, (active_ns, _))| now_ns - active_ns < LINGER_NS);
        ranked.sort_by_key(|&(_, (active_ns, blocked_ns))| Reverse((blocked_ns, active_ns)));
        ranked.truncate(MAX_ACTIVE);
        let mut active = Vec::new();
        for ((cgroup, pid), (active_ns, blocked_ns)) in ranked {
            active.push(Active { cgroup: cgroup.clone(), pid, blocked_ns });
            self.active.insert((cgroup, pid), (active_ns, blocked_ns - blocked_ns / 2));
        }
        let (rounds, clock) = (self.rounds.clone(), self.clock);
        self.pool.grow();
        self.pool.ask("all", move || {
            rounds.lock().map(|mut it| it.sample(&active, clock.now_ns())).unwrap_or_default()
        });
    }

    pub fn answers(&mut self, deadline: Option<Instant>) -> impl Iterator<Item = Pressure> {
        self.pool.answers(deadline).into_iter().flat_map(|(_, rows)| rows)
    }
}
