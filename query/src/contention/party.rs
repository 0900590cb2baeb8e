//! Whose I/O it is, and whether anyone waits for it.

use std::cmp::Reverse;
use std::fmt;

use iorec_schema::operation::{self, flag};
use rustc_hash::FxHashMap;

use crate::recording::names::NamedContext;

/// Beyond this many parties on a disk, the lighter ones lose their process id, then their name.
const MAX_WITH_PROCESS: usize = 256;
/// And beyond this their cgroup too, which bounds the matrix.
const MAX_PARTIES: usize = 2048;
/// The heaviest keep their process whatever happens.
const ALWAYS_EXACT: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Owner {
    pub cgroup: Option<String>,
    pub comm: Option<String>,
    pub pid: Option<i64>,
}

/// The coarsest thing that tells another owner from a victim.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Relation {
    Cgroup,
    Name,
    Process,
    Itself,
    Unknown,
}

/// An owner whose names may be numbers, which are quicker to compare.
pub struct Identity<N> {
    cgroup: Option<N>,
    comm: Option<N>,
    pid: Option<i64>,
    has_own_cgroup: bool,
    is_known: bool,
}

impl<N: PartialEq> Identity<N> {
    #[inline]
    pub fn relation_to(&self, victim: &Self) -> Relation {
        fn differ<T: PartialEq>(a: &Option<T>, b: &Option<T>) -> bool {
            a.is_some() && b.is_some() && a != b
        }
        match () {
            () if !self.is_known => Relation::Unknown,
            () if self.pid.is_some() && self.pid == victim.pid => Relation::Itself,
            () if self.cgroup != victim.cgroup && self.has_own_cgroup => Relation::Cgroup,
            () if self.cgroup != victim.cgroup || differ(&self.comm, &victim.comm) => {
                Relation::Name
            }
            () if differ(&self.pid, &victim.pid) => Relation::Process,
            () => Relation::Itself,
        }
    }
}

impl Owner {
    pub fn of(context: &NamedContext) -> Self {
        let row = &context.row;
        let is_submitter = row.owner_source.is_none() && !row.by_kernel;
        let (pid, comm) =
            if is_submitter { (row.pid, &row.comm) } else { (row.owner_pid, &row.owner_comm) };
        Self { cgroup: context.cgroup().map(str::to_owned), comm: comm.clone(), pid }
    }

    /// The root cgroup says nothing about who is in it.
    pub fn has_own_cgroup(&self) -> bool {
        self.cgroup.as_deref().is_some_and(|path| path != "/")
    }

    pub fn is_known(&self) -> bool {
        self.has_own_cgroup() || self.comm.is_some() || self.pid.is_some()
    }

    /// With whatever `name` makes of its cgroup and name.
    pub fn identity<'a, N>(&'a self, mut name: impl FnMut(&'a str) -> N) -> Identity<N> {
        Identity {
            cgroup: self.cgroup.as_deref().map(&mut name),
            comm: self.comm.as_deref().map(&mut name),
            pid: self.pid,
            has_own_cgroup: self.has_own_cgroup(),
            is_known: self.is_known(),
        }
    }

    pub fn relation_to(&self, victim: &Self) -> Relation {
        self.identity(|name| name).relation_to(&victim.identity(|name| name))
    }

    /// Without the details that the relation does not need.
    pub fn at(&self, relation: Relation) -> Self {
        match relation {
            Relation::Cgroup => Self { cgroup: self.cgroup.clone(), ..Self::default() },
            Relation::Name => Self { pid: None, ..self.clone() },
            Relation::Process | Relation::Itself | Relation::Unknown => self.clone(),
        }
    }

    /// Its cgroup or, in the root, its name.
    pub fn group(&self) -> Self {
        self.at(if self.has_own_cgroup() { Relation::Cgroup } else { Relation::Name })
    }

    pub fn process(&self) -> Option<String> {
        match (&self.comm, self.pid) {
            (Some(comm), Some(pid)) => Some(format!("{comm} (pid {pid})")),
            (None, Some(pid)) => Some(format!("pid {pid}")),
            (comm, None) => comm.clone(),
        }
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.process(), self.cgroup.as_deref()) {
            (Some(process), Some(path)) if path != "/" => write!(formatter, "{process} in {path}"),
            (Some(process), _) => formatter.write_str(&process),
            (None, path) => formatter.write_str(path.unwrap_or("unknown")),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Role {
    /// Reads and direct I/O.
    Data,
    /// Syncs and metadata, which a task waits for too.
    Upkeep,
    /// A flusher's writes.
    Writeback,
    /// Whatever else nobody waits for.
    Background,
}

impl Role {
    pub fn of(context: &NamedContext, owner: &Owner) -> Self {
        let row = &context.row;
        let is_of_task = !row.by_kernel || owner.pid.is_some() || owner.has_own_cgroup();
        match (row.op.as_str(), row.content.as_deref()) {
            (_, Some("direct")) => Self::Data,
            (operation::READ, _) if !is_of_task => Self::Background,
            (operation::READ, Some("metadata")) => Self::Upkeep,
            (operation::READ, _) => Self::Data,
            (operation::WRITE, Some("cached")) if row.by_kernel => Self::Writeback,
            _ if is_synchronous(context) && row.by_kernel => Self::Background,
            _ if is_synchronous(context) => Self::Upkeep,
            (operation::WRITE, Some("cached") | None) => Self::Writeback,
            _ => Self::Background,
        }
    }

    pub fn is_awaited(self) -> bool {
        matches!(self, Self::Data | Self::Upkeep)
    }
}

pub fn is_synchronous(context: &NamedContext) -> bool {
    context.row.flags & (flag::SYNC | flag::PREFLUSH | flag::FUA) != 0
        || context.row.content.as_deref() == Some("journal")
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Party {
    pub owner: Owner,
    pub role: Role,
}

/// Numbers the parties of one disk.
#[derive(Default)]
pub struct Parties {
    pub all: Vec<Party>,
    numbers: FxHashMap<Party, u32>,
}

impl Parties {
    pub fn number(&mut self, party: Party) -> u32 {
        *self.numbers.entry(party).or_insert_with_key(|party| {
            self.all.push(party.clone());
            self.all.len() as u32 - 1
        })
    }

    /// Merges the lighter parties until few enough are left, and gives each one's new number.
    pub fn reduce(&mut self, requests: &[u64]) -> Vec<u32> {
        let mut by_weight: Vec<_> = (0..self.all.len()).collect();
        by_weight.sort_by_key(|&number| Reverse(requests[number]));
        let mut numbers = vec![0; self.all.len()];
        for relation in [Relation::Name, Relation::Cgroup] {
            let mut fewer = Self::default();
            for (rank, &number) in by_weight.iter().enumerate() {
                let Party { owner, role } = &self.all[number];
                let owner = if rank < ALWAYS_EXACT { owner.clone() } else { owner.at(relation) };
                let mut party = Party { owner, role: *role };
                if fewer.all.len() >= MAX_PARTIES && !fewer.numbers.contains_key(&party) {
                    party.owner = Owner::default();
                }
                numbers[number] = fewer.number(party);
            }
            if fewer.all.len() <= MAX_WITH_PROCESS || relation == Relation::Cgroup {
                *self = fewer;
                break;
            }
        }
        numbers
    }

    pub fn are_too_many(&self) -> bool {
        self.all.len() > MAX_WITH_PROCESS
    }
}
