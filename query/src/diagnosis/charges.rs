//! Sorts a bill's shares into those of aggressors, of equals and of the victim's own kin.

use rustc_hash::FxHashMap;

use crate::contention::{Bill, Disk, Identity, Relation, Role, Shares, Usage};

/// An aggressor asks this many times more of the disk than its victim. Equals are not to blame.
const HEAVIER: f64 = 2.0;
const LEVELS: [Relation; 3] = [Relation::Cgroup, Relation::Name, Relation::Process];

/// A group of parties, with its share of one bill.
pub struct Aggressor {
    pub is_writeback: bool,
    pub level: Relation,
    pub total_ns: f64,
    /// The largest part of that, and its party.
    pub largest: (i64, usize),
    /// Its position in [`Accountant::seats`].
    seat: usize,
}

/// Where one bill's waiting went.
#[derive(Default)]
pub struct Charges {
    pub aggressors: Vec<Aggressor>,
    pub aggressors_in_queue_ns: f64,
    /// In the queue, behind equals or nothing at all.
    pub equals_ns: f64,
    /// In the queue, behind its process's other threads or other processes of its name.
    pub siblings_ns: f64,
    pub others_ns: f64,
}

struct Member {
    identity: Identity<u32>,
    role: Role,
    /// At each of [`LEVELS`], the first party of its group.
    groups: [usize; 3],
    /// The one of them that names it when nothing tells it from the victim.
    own_level: usize,
}

/// For the parties of one disk.
pub struct Accountant {
    members: Vec<Member>,
    /// By party and level, that of its group in the current window.
    usage: Vec<[Usage; 3]>,
    /// By group, level and whether it is writeback, a position among the current aggressors.
    seats: Vec<Option<u32>>,
}

impl Accountant {
    pub fn new(disk: &Disk) -> Self {
        let (mut names, mut groups) = (FxHashMap::default(), FxHashMap::default());
        let members = disk.parties.all.iter().enumerate().map(|(number, party)| Member {
            identity: party.owner.identity(|name| {
                let next = names.len() as u32;
                *names.entry(name).or_insert(next)
            }),
            role: party.role,
            groups: LEVELS
                .map(|level| *groups.entry((level, party.owner.at(level))).or_insert(number)),
            own_level: usize::from(!party.owner.has_own_cgroup()),
        });
        let members: Vec<_> = members.collect();
        Self { usage: Vec::new(), seats: vec![None; members.len() * LEVELS.len() * 2], members }
    }

    pub fn begin_window(&mut self, by_party: &[Usage]) {
        let mut sums = vec![[Usage::default(); 3]; self.members.len()];
        for (member, &usage) in self.members.iter().zip(by_party) {
            (0..LEVELS.len()).for_each(|level| sums[member.groups[level]][level].add(usage));
        }
        let of = |member: &Member| std::array::from_fn(|level| sums[member.groups[level]][level]);
        self.usage = self.members.iter().map(of).collect();
    }

    pub fn charges(&mut self, bill: &Bill, [in_queue, in_device]: Shares) -> Charges {
        let (victim, victims_usage) = (&self.members[bill.victim], &self.usage[bill.victim]);
        let mut charges = Charges { equals_ns: bill.idle_wait_ns, ..Charges::default() };
        for (number, party) in self.members.iter().enumerate() {
            let (queue_ns, ns) = (in_queue[number], in_queue[number] + in_device[number]);
            if ns < 1.0 {
                continue;
            }
            let relation = party.identity.relation_to(&victim.identity);
            let is_kin = matches!(relation, Relation::Itself | Relation::Process);
            let level = LEVELS.iter().position(|&level| level == relation);
            let is_heavier = level.is_some_and(|level| {
                let (its, victims) = (self.usage[number][level], victims_usage[level]);
                its.cost_ns >= HEAVIER * victims.cost_ns
                    && (its.requests >= HEAVIER * victims.requests
                        || its.bytes >= HEAVIER * victims.bytes)
            });
            // A task's reads suffer from its own writeback too, but its syncs are waiting for that.
            let is_writeback = party.role == Role::Writeback;
            let is_burst = is_writeback
                && (victim.role == Role::Data
                    || (victim.role == Role::Upkeep && !is_kin && relation != Relation::Unknown));
            if is_burst || (is_heavier && !is_writeback) {
                let (level, all) = (level.unwrap_or(party.own_level), &mut charges.aggressors);
                let seat = (party.groups[level] * LEVELS.len() + level) * 2;
                let seat = seat + usize::from(is_writeback);
                let position = *self.seats[seat].get_or_insert_with(|| {
                    let level = LEVELS[level];
                    all.push(Aggressor {
                        is_writeback,
                        level,
                        total_ns: 0.0,
                        largest: (0, 0),
                        seat,
                    });
                    all.len() as u32 - 1
                });
                let Aggressor { total_ns, largest, .. } = &mut all[position as usize];
                (*total_ns, *largest) = (*total_ns + ns, (ns as i64, number).max(*largest));
                charges.aggressors_in_queue_ns += queue_ns;
            } else if is_kin {
                let is_sibling = relation == Relation::Process || bill.has_other_threads;
                charges.siblings_ns += if is_sibling { queue_ns } else { 0.0 };
            } else if !is_writeback {
                charges.equals_ns += queue_ns;
            }
            charges.others_ns += if relation == Relation::Itself && !is_burst { 0.0 } else { ns };
        }
        charges.aggressors.iter().for_each(|aggressor| self.seats[aggressor.seat] = None);
        charges
    }
}
