//! Who owns an I/O. Every analysis takes its answer from here, in Rust or in SQL.
//!
//! The owner is the process that the recorder found to have caused the I/O. Where it found none,
//! the submitter stands in. The forms differ only for a kernel thread's I/O with no known owner:
//! [`Owner::of`] then names no process, and the SQL names that thread.

use std::fmt;

use super::recording::Directory;
use super::recording::names::NamedContext;
use super::title::pool_of;

/// The owner in queries over `io`.
pub mod sql {
    /// Columns that name a process, as `comm` and `pid` do.
    #[derive(Clone, Copy)]
    pub enum Field {
        Comm,
        Pid,
    }

    impl Field {
        fn column(self) -> &'static str {
            match self {
                Self::Comm => "comm",
                Self::Pid => "pid",
            }
        }
    }

    /// For matching I/O to the parties of `blame`: NULL where only the owner's cgroup is known.
    pub fn party(field: Field) -> String {
        format!("CASE WHEN owner_source IS NULL THEN {0} ELSE owner_{0} END", field.column())
    }

    /// For showing an I/O, where the kernel worker that sent it says more than NULL would.
    pub fn label(field: Field) -> String {
        format!("coalesce({})", label_candidates(field))
    }

    /// The columns of which [`label`] takes the first that is not NULL.
    pub fn label_candidates(field: Field) -> String {
        format!("owner_{0}, {0}", field.column())
    }

    /// A process as [`super::Owner::process`] names it.
    pub fn process(comm: &str, pid: &str) -> String {
        format!("nullif(concat_ws(' ', {comm}, '(pid ' || {pid} || ')'), '')")
    }
}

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

    /// Whether it is in that cgroup, or in one below it.
    pub fn is_in_cgroup(&self, path: &str) -> bool {
        let (own, path) = (self.cgroup.as_deref(), path.trim_matches('/'));
        let rest = own.and_then(|own| own.trim_start_matches('/').strip_prefix(path));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/') || path.is_empty())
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

    /// The same, but threads that a program names differently are told apart by that name.
    pub fn relation_by_work_to(&self, victim: &Self) -> Relation {
        match self.relation_to(victim) {
            Relation::Itself if self.does_other_work_than(victim) => Relation::Name,
            relation => relation,
        }
    }

    /// Whether their names differ in more than a number.
    pub fn does_other_work_than(&self, other: &Self) -> bool {
        let names = self.comm.as_deref().zip(other.comm.as_deref());
        names.is_some_and(|(own, others)| pool_of(own) != pool_of(others))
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

    /// Whether it is `whole`, or has the name or cgroup that `whole` stands for.
    pub fn is_part_of(&self, whole: &Self) -> bool {
        self == whole || self.at(Relation::Name) == *whole || self.at(Relation::Cgroup) == *whole
    }

    pub fn process(&self) -> Option<String> {
        match (&self.comm, self.pid) {
            (Some(comm), Some(pid)) => Some(format!("{comm} (pid {pid})")),
            (None, Some(pid)) => Some(format!("pid {pid}")),
            (comm, None) => comm.clone(),
        }
    }

    /// As people know it: with its workload in place of its cgroup's path.
    pub fn name(&self, directory: &Directory) -> String {
        let cgroup = self.cgroup.as_deref().map(|path| directory.name(path));
        Self { cgroup, ..self.clone() }.to_string()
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
