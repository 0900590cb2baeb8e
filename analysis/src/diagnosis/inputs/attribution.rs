//! Sorts the shares of a victim's wait into those of aggressors, of equals and of its siblings.

use rustc_hash::FxHashMap;

use crate::contention::{Disk, IoWaits, Party, Role, Shares, Sharing, Usage, Window};
use crate::diagnosis::thresholds::{HEAVIER_FACTOR, UNCONTENDED_ONE_IN};
use crate::model::owner::{Identity, Relation};
use crate::model::title::pool_of;

/// The ways of grouping parties.
const LEVELS: [Relation; 3] = [Relation::Cgroup, Relation::Name, Relation::Process];

/// With fewer parties, looking at each takes no longer.
const CROWD: usize = 32;

/// A group of parties, with its share of one victim's wait.
pub struct Aggressor {
    pub is_writeback: bool,
    pub level: Relation,
    pub total_ns: f64,
    /// Its share of all that the disk was asked to do in the window.
    pub load_share: f64,
    /// The largest part of that, and its party.
    pub largest: (i64, usize),
    /// Its position in [`Attributor::slots`].
    slot: usize,
}

/// Where one victim's waiting in one window went.
#[derive(Default)]
pub struct Attribution {
    pub aggressors: Vec<Aggressor>,
    pub aggressors_in_queue_ns: f64,
    /// In the queue, behind equals or nothing at all.
    pub equals_ns: f64,
    /// In the queue, behind its process's other threads or other processes of its name.
    pub siblings_ns: f64,
    /// At either stage, behind anything but its own I/O.
    pub others_ns: f64,
    /// The parts of that behind discards, and behind an array's own threads.
    pub discards_ns: f64,
    pub array_ns: f64,
}

struct Member {
    identity: Identity<u32>,
    /// The same for threads whose names differ only in their numbers.
    pool: Option<u32>,
    role: Role,
    /// At each of [`LEVELS`], the first party of its group.
    groups: [usize; 3],
    /// The first party with its pid.
    process: Option<usize>,
    /// The level that names it when nothing tells it from the victim.
    own_level: usize,
}

/// For the parties of one disk.
pub struct Attributor {
    members: Vec<Member>,
    /// By party and level, that of its group in the current window.
    usage: Vec<[Usage; 3]>,
    all_cost_ns: f64,
    /// By group, level and whether it is writeback, a position among the current aggressors.
    slots: Vec<Option<u32>>,
    /// By party, whether it is a reader or a syncer that has a cgroup and a process to itself.
    are_loners: Vec<bool>,
    /// By party, what a loner asked for in the current window. For any other it is infinite.
    loner_costs_ns: Vec<f64>,
}

impl Attributor {
    pub fn new(disk: &Disk) -> Self {
        let (mut names, mut groups) = (FxHashMap::default(), FxHashMap::default());
        let (mut pools, mut processes) = (FxHashMap::default(), FxHashMap::default());
        let members = disk.parties.all.iter().enumerate().map(|(number, party)| Member {
            identity: party.owner.identity(|name| {
                let next = names.len() as u32;
                *names.entry(name).or_insert(next)
            }),
            pool: party.owner.comm.as_deref().map(|comm| {
                let next = pools.len() as u32;
                *pools.entry(pool_of(comm)).or_insert(next)
            }),
            role: party.role,
            groups: LEVELS
                .map(|level| *groups.entry((level, party.owner.at(level))).or_insert(number)),
            process: party.owner.pid.map(|pid| *processes.entry(pid).or_insert(number)),
            own_level: usize::from(!party.owner.has_own_cgroup()),
        });
        let members: Vec<_> = members.collect();
        let (mut in_cgroup, mut in_process) =
            (FxHashMap::<_, u32>::default(), FxHashMap::<_, u32>::default());
        for Party { owner, .. } in &disk.parties.all {
            *in_cgroup.entry(&owner.cgroup).or_default() += 1;
            *in_process.entry(owner.pid).or_default() += u32::from(owner.pid.is_some());
        }
        let is_loner = |Party { owner, role }: &Party| {
            role.is_awaited()
                && owner.has_own_cgroup()
                && in_cgroup[&owner.cgroup] == 1
                && in_process[&owner.pid] <= 1
        };
        Self {
            are_loners: disk.parties.all.iter().map(is_loner).collect(),
            loner_costs_ns: Vec::new(),
            usage: Vec::new(),
            all_cost_ns: 0.0,
            slots: vec![None; members.len() * LEVELS.len() * 2],
            members,
        }
    }

    /// For each of the window's waits, a time that its `others_ns` reaches. It is far less work than that
    /// time itself, and may be zero for those that are not wanted.
    pub fn least_of_others(
        &mut self,
        window: &Window,
        are_wanted: &[bool],
        sharer: &mut dyn Sharing,
    ) -> Vec<f64> {
        let mut least_ns = Vec::new();
        if !are_wanted.contains(&true) {
            least_ns.resize(are_wanted.len(), 0.0);
        } else if self.members.len() >= CROWD {
            // With room for what is taken off below.
            let enough_ns = window.waits.iter().zip(are_wanted).map(|(waits, &is_wanted)| {
                f64::from(is_wanted) * 1.1 * waits.latency_ns as f64 / UNCONTENDED_ONE_IN
            });
            let enough_ns = Vec::from_iter(enough_ns);
            least_ns =
                sharer.least_of_strangers(window, &enough_ns, &|costs_ns| self.of_kin(costs_ns));
        } else {
            sharer.share_out_some(window, are_wanted, &mut |waits, shares| {
                least_ns.push(shares.map_or(0.0, |shares| self.attribute(waits, shares).others_ns));
            });
        }
        // Shares of less than a nanosecond do not count.
        least_ns.iter_mut().for_each(|ns| *ns = (*ns * 0.999 - self.members.len() as f64).max(0.0));
        least_ns
    }

    /// By party, the sum for those whose requests can count as its own: of its cgroup, of its process,
    /// or of a commit.
    fn of_kin(&self, costs_ns: &[f64]) -> Vec<f64> {
        let (mut sums_ns, mut background_ns) = (vec![[0.0; 2]; costs_ns.len()], 0.0);
        for (member, ns) in self.members.iter().zip(costs_ns) {
            sums_ns[member.groups[0]][0] += ns;
            member.process.into_iter().for_each(|first| sums_ns[first][1] += ns);
            background_ns += if member.role == Role::Background { *ns } else { 0.0 };
        }
        let of_process = |member: &Member| member.process.map_or(0.0, |first| sums_ns[first][1]);
        self.members
            .iter()
            .map(|it| sums_ns[it.groups[0]][0] + of_process(it) + background_ns)
            .collect()
    }

    pub fn begin_window(&mut self, by_party: &[Usage]) {
        self.all_cost_ns = by_party.iter().map(|usage| usage.cost_ns).sum();
        let cost_ns =
            |(usage, &is_loner): (&Usage, _)| if is_loner { usage.cost_ns } else { f64::INFINITY };
        self.loner_costs_ns = by_party.iter().zip(&self.are_loners).map(cost_ns).collect();
        let mut sums = vec![[Usage::default(); 3]; self.members.len()];
        for (member, &usage) in self.members.iter().zip(by_party) {
            (0..LEVELS.len()).for_each(|level| sums[member.groups[level]][level].add(usage));
        }
        let of = |member: &Member| std::array::from_fn(|level| sums[member.groups[level]][level]);
        self.usage = self.members.iter().map(of).collect();
    }

    pub fn attribute(&mut self, waits: &IoWaits, [in_queue, in_device]: Shares) -> Attribution {
        let (victim, victims_usage) = (&self.members[waits.victim], &self.usage[waits.victim]);
        let mut found = Attribution { equals_ns: waits.idle_wait_ns, ..Attribution::default() };
        let is_writer = |member: &Member| {
            let mut writers = waits.writers.iter().map(|&(number, _)| &self.members[number]);
            writers.any(|writer| writer.groups[2] == member.groups[2])
        };
        // A loner that asked for less than this is the victim's equal, and its share needs only adding up.
        let is_in_crowd = self.members.len() >= CROWD
            && self.are_loners[waits.victim]
            && waits.writers.is_empty();
        let limit_ns = if is_in_crowd { HEAVIER_FACTOR * victims_usage[0].cost_ns } else { 0.0 };
        let own_ns = std::mem::replace(&mut self.loner_costs_ns[waits.victim], f64::INFINITY);
        if is_in_crowd {
            let (queue_ns, all_ns) =
                sum_shares(&self.loner_costs_ns, limit_ns, [in_queue, in_device]);
            (found.equals_ns, found.others_ns) = (found.equals_ns + queue_ns, all_ns);
        }
        for (number, _) in self.loner_costs_ns.iter().enumerate().filter(|&(_, &ns)| ns >= limit_ns)
        {
            let party = &self.members[number];
            let (queue_ns, ns) = (in_queue[number], in_queue[number] + in_device[number]);
            if ns < 1.0 {
                continue;
            }
            found.discards_ns += if party.role == Role::Discard { ns } else { 0.0 };
            found.array_ns += if party.role == Role::Array { ns } else { 0.0 };
            let relation = party.identity.relation_to(&victim.identity);
            let is_same_program = matches!(relation, Relation::Itself | Relation::Process);
            // Threads that a program names differently have different work, as a compaction's do.
            let is_other_work = relation == Relation::Itself
                && party.pool.zip(victim.pool).is_some_and(|(its, victims)| its != victims);
            let told_by = if is_other_work { Relation::Name } else { relation };
            let level = LEVELS.iter().position(|&level| level == told_by);
            let is_heavier = level.is_some_and(|level| {
                let (its, victims) = (self.usage[number][level], victims_usage[level]);
                let asks_more = its.cost_ns >= HEAVIER_FACTOR * victims.cost_ns
                    && (its.requests >= HEAVIER_FACTOR * victims.requests
                        || its.bytes >= HEAVIER_FACTOR * victims.bytes);
                // A burst's writer asked for its part earlier.
                asks_more || (is_writer(party) && !is_writer(victim))
            });
            // A task's reads suffer from its own writeback too, but its syncs are waiting for that.
            let is_writeback = party.role == Role::Writeback;
            let is_others = is_heavier || !(is_same_program || relation == Relation::Unknown);
            let is_burst = is_writeback
                && (victim.role == Role::Data
                    || (victim.role == Role::SyncOrMetadata && is_others));
            if is_burst || (is_heavier && !is_writeback) {
                let (level, all) = (level.unwrap_or(party.own_level), &mut found.aggressors);
                let slot = (party.groups[level] * LEVELS.len() + level) * 2;
                let slot = slot + usize::from(is_writeback);
                let position = *self.slots[slot].get_or_insert_with(|| {
                    let load_share = self.usage[number][level].cost_ns / self.all_cost_ns.max(1.0);
                    let level = LEVELS[level];
                    all.push(Aggressor {
                        is_writeback,
                        level,
                        total_ns: 0.0,
                        load_share,
                        largest: (0, 0),
                        slot,
                    });
                    all.len() as u32 - 1
                });
                let Aggressor { total_ns, largest, .. } = &mut all[position as usize];
                (*total_ns, *largest) = (*total_ns + ns, (ns as i64, number).max(*largest));
                found.aggressors_in_queue_ns += queue_ns;
            } else if is_same_program {
                let is_sibling = relation == Relation::Process || waits.has_other_threads;
                found.siblings_ns += if is_sibling { queue_ns } else { 0.0 };
            } else if !is_writeback {
                found.equals_ns += queue_ns;
            }
            let is_own = told_by == Relation::Itself && !is_burst && party.role != Role::Discard;
            // What the kernel writes and flushes meanwhile is the commit that a sync asked for.
            let is_own_commit = victim.role == Role::SyncOrMetadata
                && party.role == Role::Background
                && relation == Relation::Unknown;
            found.others_ns += if is_own || is_own_commit { 0.0 } else { ns };
        }
        self.loner_costs_ns[waits.victim] = own_ns;
        found.aggressors.iter().for_each(|aggressor| self.slots[aggressor.slot] = None);
        found
    }
}

/// In the queue and in all, of those that cost less than the limit and have a nanosecond or more.
fn sum_shares(costs_ns: &[f64], limit_ns: f64, [in_queue, in_device]: Shares) -> (f64, f64) {
    /// Sums that do not wait for each other.
    const LANES: usize = 8;
    let (mut queue_ns, mut all_ns) = ([0.0; LANES], [0.0; LANES]);
    let mut add = |lane: usize, cost_ns: f64, queued_ns: f64, served_ns: f64| {
        let weight = f64::from((queued_ns + served_ns >= 1.0) & (cost_ns < limit_ns));
        queue_ns[lane] += weight * queued_ns;
        all_ns[lane] += weight * (queued_ns + served_ns);
    };
    let (whole, rest) = costs_ns.as_chunks::<LANES>();
    let shares = in_queue.as_chunks::<LANES>().0.iter().zip(in_device.as_chunks::<LANES>().0);
    for (costs_ns, (queued, served)) in whole.iter().zip(shares) {
        (0..LANES).for_each(|lane| add(lane, costs_ns[lane], queued[lane], served[lane]));
    }
    (costs_ns.len() - rest.len()..costs_ns.len())
        .for_each(|at| add(0, costs_ns[at], in_queue[at], in_device[at]));
    (queue_ns.iter().sum(), all_ns.iter().sum())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::contention::each_window;
    use crate::contention::tests::{baselines_of, serial_disk};
    use crate::time::Period;

    /// Synthetic: a crowd in which some ask for much more than others.
    #[test]
    fn a_crowd_gets_what_looking_at_each_party_gives() {
        let mut random = fastrand::Rng::with_seed(1);
        let request = |_| {
            let party = random.u32(..70).min(random.u32(..70));
            (party, random.i64(0..2_000_000_000), 4096, random.i64(400_000..600_000))
        };
        let mut disk = serial_disk(70, (0..4000).map(request).collect(), 4);
        disk.parties.all[3].role = Role::Writeback;
        disk.parties.all[5].owner.pid = disk.parties.all[6].owner.pid;
        let (mut together, mut singly) = (Attributor::new(&disk), Attributor::new(&disk));
        singly.are_loners.fill(false);
        let mut aggressors = 0;
        each_window(&disk, &baselines_of(&disk), Period::ALWAYS, |window, sharer| {
            let (usage, _) = sharer.usage(window);
            together.begin_window(&usage);
            singly.begin_window(&usage);
            sharer.share_out(window, &vec![true; window.waits.len()], &mut |waits, shares| {
                let [one, other] =
                    [&mut together, &mut singly].map(|it| it.attribute(waits, shares.unwrap()));
                let named = |it: &Attribution| {
                    Vec::from_iter(it.aggressors.iter().map(|it| (it.largest, it.total_ns)))
                };
                assert_eq!((named(&one), one.siblings_ns), (named(&other), other.siblings_ns));
                assert!(
                    (one.equals_ns - other.equals_ns).abs()
                        + (one.others_ns - other.others_ns).abs()
                        < 1.0
                );
                aggressors += one.aggressors.len();
            });
        });
        assert!(aggressors > 100, "{aggressors}");
    }
}
