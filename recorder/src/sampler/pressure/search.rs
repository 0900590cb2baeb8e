//! Finds the cgroups that take much of the host's memory or CPUs, whether or not they do I/O.

use std::collections::BTreeMap;

use iorec_schema::readings::Pressure;

use super::cgroup;
use super::hierarchies::{Controller, Hierarchies};
use super::walk::{Plan, Point, Walk};

/// A change in memory is notable from one part in this many of the host's.
const MEMORY_PARTS: i64 = 100;
/// While the host is short of memory, so is a size, from one part in this many.
const LARGE_PARTS: i64 = 10;
/// A cgroup is on the move while its readings differ by one part in this many of a notable change.
const MOVING_PARTS: i64 = 16;
/// CPU time is notable from one part in this many of what the host uses,
const CPU_PARTS: i64 = 10;
/// and from this much in a second.
const MIN_CPU_NS: i64 = 200_000_000;
/// How often the trees are walked while the host gives no reason to.
const SWEEP_NS: i64 = 10_000_000_000;
/// How long a cgroup has rows after it was last notable.
const LINGER_NS: i64 = 30_000_000_000;
const MAX_FOUND: usize = 64;
const SECOND_NS: i64 = 1_000_000_000;

/// Which cgroups have rows without being active in what is recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    None,
    Memory,
    MemoryAndCpu,
}

#[derive(Default)]
pub struct Search {
    memory: Walk,
    cpu: Walk,
    swept_ns: Option<i64>,
    /// The host's memory in use and its anonymous part, at the last walk.
    host_bytes: [i64; 2],
    /// The size from which each large cgroup's change is counted, and when it was last seen.
    marks: BTreeMap<String, (i64, i64)>,
    /// Where each that is on the move set out, as a reading may catch it part of the way.
    origins: BTreeMap<String, Point>,
    /// When each was last notable.
    found: BTreeMap<(Controller, String), i64>,
}

impl Search {
    pub fn found(&self) -> impl Iterator<Item = &(Controller, String)> {
        self.found.keys()
    }

    /// Returns each cgroup that has just been found to grow or shrink, with its size before that.
    pub fn run(
        &mut self,
        reach: Reach,
        trees: &Hierarchies,
        host: &Pressure,
        now_ns: i64,
    ) -> Vec<(String, Point)> {
        self.found.retain(|_, found_ns| now_ns - *found_ns < LINGER_NS);
        let is_sweep = self.swept_ns.is_none_or(|swept_ns| now_ns - swept_ns >= SWEEP_NS);
        self.swept_ns = if is_sweep { Some(now_ns) } else { self.swept_ns };
        let earlier = match reach {
            Reach::None => None,
            _ => self.by_memory(trees, host, is_sweep, now_ns),
        };
        if reach == Reach::MemoryAndCpu {
            self.by_cpu(trees, host, is_sweep, now_ns);
        }
        earlier.unwrap_or_default()
    }

    /// It goes by size and not by change, as a child may grow at the cost of its sibling.
    fn by_memory(
        &mut self,
        trees: &Hierarchies,
        host: &Pressure,
        is_thorough: bool,
        now_ns: i64,
    ) -> Option<Vec<(String, Point)>> {
        let notable = host.memory_limit_bytes? / MEMORY_PARTS;
        let host_bytes = [host.memory_bytes?, host.anon_bytes?];
        let has_moved =
            (0..2).any(|at| (host_bytes[at] - self.host_bytes[at]).abs() >= notable / 2);
        let (is_short, large) = (host.limit_hits > Some(0), host.memory_limit_bytes? / LARGE_PARTS);
        if !(is_thorough || has_moved || is_short) {
            return None;
        }
        self.host_bytes = host_bytes;
        let controller = trees.or_unified(Controller::Memory);
        let read = &|folder: &_| cgroup::memory_bytes(controller, folder);
        let plan = Plan { read, weigh: &|_, bytes| bytes, notable, is_thorough };
        let mut earlier = Vec::new();
        self.origins.retain(|_, (read_ns, _)| now_ns - *read_ns < LINGER_NS);
        for seen in self.memory.run(&trees.folder(controller, "")?, &plan, now_ns) {
            let last_bytes = seen.before.map_or(seen.value, |(_, bytes)| bytes);
            let mark = self.marks.remove(&seen.path).map_or(last_bytes, |(bytes, _)| bytes);
            let has_changed = (seen.value - mark).abs() >= notable;
            let origin = self.origins.remove(&seen.path).or(seen.before);
            if has_changed && self.add(controller, &seen.path, now_ns) {
                earlier.extend(origin.map(|origin| (seen.path.clone(), origin)));
            } else if (seen.value - last_bytes).abs() >= notable / MOVING_PARTS {
                self.origins.extend(origin.map(|origin| (seen.path.clone(), origin)));
            }
            if is_short && seen.value >= large {
                self.add(controller, &seen.path, now_ns);
            }
            if seen.value >= notable / 2 {
                self.marks.insert(seen.path, (if has_changed { seen.value } else { mark }, now_ns));
            }
        }
        self.marks.retain(|_, (_, seen_ns)| now_ns - *seen_ns < LINGER_NS);
        Some(earlier)
    }

    fn by_cpu(
        &mut self,
        trees: &Hierarchies,
        host: &Pressure,
        is_thorough: bool,
        now_ns: i64,
    ) -> Option<()> {
        let rate = |used_ns: i64, during_ns: i64| {
            (i128::from(used_ns) * i128::from(SECOND_NS) / i128::from(during_ns.max(1))) as i64
        };
        let host_rate = rate(host.cpu_used_ns.unwrap_or(0), host.dur_ns);
        if !is_thorough && host_rate < 2 * MIN_CPU_NS {
            return None;
        }
        let notable = MIN_CPU_NS.max(host_rate / CPU_PARTS);
        let controller = trees.or_unified(Controller::CpuAccount);
        let read = &|folder: &_| cgroup::cpu_used_ns(controller, folder);
        let weigh = &|before: Option<Point>, used_ns: i64| {
            before.map_or(0, |(then_ns, then)| rate(used_ns - then, now_ns - then_ns))
        };
        let plan = Plan { read, weigh, notable, is_thorough };
        for seen in self.cpu.run(&trees.folder(controller, "")?, &plan, now_ns) {
            if seen.weight >= notable {
                self.add(controller, &seen.path, now_ns);
            }
        }
        Some(())
    }

    /// Returns whether it is new. It takes the place of the stalest if need be.
    fn add(&mut self, controller: Controller, path: &str, now_ns: i64) -> bool {
        let is_new = self.found.insert((controller, path.to_owned()), now_ns).is_none();
        if self.found.len() > MAX_FOUND {
            let stalest = self.found.iter().min_by_key(|&(_, found_ns)| found_ns);
            stalest.map(|(key, _)| key.clone()).map(|key| self.found.remove(&key));
        }
        is_new
    }
}
