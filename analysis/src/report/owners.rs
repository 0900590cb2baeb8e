//! Whom the page names: the findings' parties, and those who weigh most on a disk.

use serde::Deserialize;

use super::finding::culprit_of;
use crate::diagnosis::Finding;
use crate::model::owner::Owner;
use crate::model::recording::Directory;
use crate::model::title::pool_of;
use crate::sql::literal;

/// Stands for all that have no number of their own.
pub const OTHERS: i64 = -1;

/// The columns that [`Owners::columns`] makes.
#[derive(Clone, Deserialize)]
pub struct Who {
    who_cgroup: Option<String>,
    who_comm: Option<String>,
    who_pid: Option<i64>,
}

impl Who {
    pub fn owner(&self) -> Owner {
        let Self { who_cgroup, who_comm, who_pid } = self.clone();
        Owner { cgroup: who_cgroup, comm: who_comm, pid: who_pid }
    }
}

/// The page's data refers to them by their position.
pub struct Owners {
    /// Otherwise an owner is a cgroup or, in the root, a name.
    pub is_by_process: bool,
    all: Vec<Owner>,
}

impl Owners {
    pub fn new(findings: &[Finding]) -> Self {
        let is_by_process = findings.first().is_some_and(Finding::culprit_is_a_process);
        Self { is_by_process, all: Vec::new() }
    }

    /// Expressions for an owner's cgroup, name and pid, which are NULL where they do not count.
    pub fn parts(&self, [cgroup, comm, pid]: [&str; 3]) -> [String; 3] {
        if self.is_by_process {
            return [cgroup, comm, pid].map(str::to_owned);
        }
        let in_root = format!("CASE WHEN coalesce({cgroup}, '/') = '/' THEN {comm} END");
        [cgroup.to_owned(), in_root, "CAST(NULL AS BIGINT)".to_owned()]
    }

    /// The same under the names of [`Who`].
    pub fn columns(&self, of: [&str; 3]) -> [String; 3] {
        let [cgroup, comm, pid] = self.parts(of);
        [
            format!("{cgroup} AS who_cgroup"),
            format!("{comm} AS who_comm"),
            format!("{pid} AS who_pid"),
        ]
    }

    pub fn number(&mut self, owner: Owner) -> i64 {
        let position = self.all.iter().position(|known| *known == owner).unwrap_or(self.all.len());
        if position == self.all.len() {
            self.all.push(owner);
        }
        position as i64
    }

    /// SQL for the number of a row's owner, among those that have one so far.
    pub fn number_sql(&self, [cgroup, comm, pid]: [&str; 3]) -> String {
        let is = |part: &str, value: Option<String>| match value {
            Some(value) => format!("{part} = {value}"),
            None => format!("{part} IS NULL"),
        };
        let case = |(number, owner): (usize, &Owner)| {
            let mut tests = vec![is(cgroup, owner.cgroup.as_deref().map(literal))];
            if self.is_by_process {
                tests.insert(0, is(pid, owner.pid.map(|pid| pid.to_string())));
            }
            if self.is_by_process || !owner.has_own_cgroup() {
                tests.push(is(comm, owner.comm.as_deref().map(literal)));
            }
            format!("WHEN {} THEN {number}\n            ", tests.join(" AND "))
        };
        match String::from_iter(self.all.iter().enumerate().map(case)) {
            cases if cases.is_empty() => OTHERS.to_string(),
            cases => format!("CASE {cases}ELSE {OTHERS} END"),
        }
    }

    pub fn names(&self, directory: &Directory) -> Vec<String> {
        self.all.iter().map(|owner| name_of(owner, directory)).collect()
    }

    /// The numbers of its culprits, and of its victims.
    pub fn cast(&self, finding: &Finding) -> [Vec<i64>; 2] {
        [0, 1].map(|role| {
            let numbered = (0..).zip(&self.all);
            numbered.filter(|(_, owner)| roles(finding, owner)[role]).map(|(at, _)| at).collect()
        })
    }
}

pub fn name_of(owner: &Owner, directory: &Directory) -> String {
    if owner.is_known() { owner.name(directory) } else { "no known owner".to_owned() }
}

/// Whether the owner is the finding's culprit, and whether it is its victim.
pub fn roles(finding: &Finding, owner: &Owner) -> [bool; 2] {
    let parties = [
        (culprit_of(finding), &finding.culprit_pids),
        (finding.victim.as_ref(), &finding.victim_pids),
    ];
    let fits = parties.map(|(party, pids)| party.is_some_and(|party| is_of(party, pids, owner)));
    match parties {
        // One process can be both, in threads that do different work.
        [(Some(culprit), _), (Some(victim), _)]
            if fits == [true; 2] && culprit.comm.is_some() && victim.comm.is_some() =>
        {
            let work = |owner: &Owner| owner.comm.as_deref().map(pool_of);
            [culprit, victim].map(|party| work(party) == work(owner))
        }
        _ => fits,
    }
}

fn is_of(party: &Owner, pids: &[i64], owner: &Owner) -> bool {
    match (party.process(), owner.pid) {
        (None, _) => party.has_own_cgroup() && party.cgroup == owner.cgroup,
        (Some(_), Some(pid)) if party.pid == Some(pid) || pids.contains(&pid) => true,
        (Some(_), Some(_)) if party.pid.is_some() => false,
        (Some(_), _) => {
            party.comm.is_some() && (&party.comm, &party.cgroup) == (&owner.comm, &owner.cgroup)
        }
    }
}
