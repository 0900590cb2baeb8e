//! Owners as a picture groups and chooses them.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use crate::model::filter::cgroup_condition;
use crate::model::owner::Owner;
use crate::model::recording::Directory;
use crate::model::recording::names::NamedContext;
use crate::sql::literal;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Grouping {
    /// In the root cgroup, by name.
    #[default]
    Cgroup,
    Process,
}

/// The narrowest come first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum OwnerKey {
    Pid(i64),
    Comm(String),
    /// With those below it.
    Cgroup(String),
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Party {
    pub key: String,
    pub name: String,
}

/// As [`crate::model::owner::sql::label`] has it.
pub fn shown_owner(context: &NamedContext) -> Owner {
    let row = &context.row;
    Owner {
        cgroup: context.cgroup().map(str::to_owned),
        comm: row.owner_comm.clone().or_else(|| row.comm.clone()),
        pid: row.owner_pid.or(row.pid),
    }
}

impl OwnerKey {
    pub(super) fn of(owner: &Owner, grouping: Grouping) -> Self {
        let cgroup = || owner.cgroup.clone().filter(|_| owner.has_own_cgroup()).map(Self::Cgroup);
        let (comm, pid) = (|| owner.comm.clone().map(Self::Comm), || owner.pid.map(Self::Pid));
        let key = match grouping {
            Grouping::Cgroup => cgroup().or_else(comm).or_else(pid),
            Grouping::Process => pid().or_else(comm).or_else(cgroup),
        };
        key.unwrap_or(Self::Unknown)
    }

    pub(super) fn matches(&self, owner: &Owner) -> bool {
        match self {
            Self::Pid(pid) => owner.pid == Some(*pid),
            Self::Comm(comm) => owner.comm.as_ref() == Some(comm),
            Self::Cgroup(path) => owner.is_in_cgroup(path),
            Self::Unknown => !owner.is_known(),
        }
    }

    /// The same in SQL, given the expressions for the process's name and id.
    pub(super) fn condition(&self, comm: &str, pid: &str) -> String {
        match self {
            Self::Pid(id) => format!("{pid} = {id}"),
            Self::Comm(name) => format!("{comm} = {}", literal(name)),
            Self::Cgroup(path) => cgroup_condition(path),
            Self::Unknown => {
                format!("coalesce(cgroup, '/') = '/' AND {comm} IS NULL AND {pid} IS NULL")
            }
        }
    }

    /// `one` is any owner that it matches.
    pub(super) fn party(&self, one: &Owner, directory: &Directory) -> Party {
        let name = match self {
            Self::Pid(_) => one.process().unwrap_or_default(),
            Self::Comm(comm) => comm.clone(),
            Self::Cgroup(path) => directory.name(path),
            Self::Unknown => self.to_string(),
        };
        Party { key: self.to_string(), name }
    }
}

impl fmt::Display for OwnerKey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pid(pid) => write!(out, "pid:{pid}"),
            Self::Comm(comm) => write!(out, "comm:{comm}"),
            Self::Cgroup(path) => write!(out, "cgroup:{path}"),
            Self::Unknown => out.write_str("unknown"),
        }
    }
}

impl FromStr for OwnerKey {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORMS: &str = "expected cgroup:PATH, comm:NAME, pid:NUMBER or unknown";
        match text.split_once(':') {
            Some(("pid", pid)) => pid.parse().map(Self::Pid).or(Err(FORMS)),
            Some(("comm", comm)) => Ok(Self::Comm(comm.to_owned())),
            Some(("cgroup", path)) => Ok(Self::Cgroup(path.to_owned())),
            None if text == "unknown" => Ok(Self::Unknown),
            _ => Err(FORMS),
        }
    }
}

impl FromStr for Grouping {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "cgroup" => Ok(Self::Cgroup),
            "process" => Ok(Self::Process),
            _ => Err("expected cgroup or process"),
        }
    }
}
