//! What a picture is of, in Rust and in SQL.

use std::collections::BTreeSet;

use super::grid::Grid;
use super::party::{Grouping, OwnerKey};
use crate::model::owner::{Owner, sql as owner};
use crate::model::recording::Recording;
use crate::sql::{literal, timestamp};
use crate::time::Period;

/// An empty list selects everything.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// By default, the recording's.
    pub since_us: Option<i64>,
    pub until_us: Option<i64>,
    pub hosts: Vec<String>,
    /// Kernel names of disks.
    pub devices: Vec<String>,
    pub owners: Vec<OwnerKey>,
    pub ops: Vec<String>,
    pub grouping: Grouping,
    /// Those that are shown by themselves, however little they did.
    pub kept_owners: Vec<OwnerKey>,
    pub first_devices: Vec<String>,
    pub most_bins: usize,
}

fn is_among(chosen: &[String], name: &str) -> bool {
    chosen.is_empty() || chosen.iter().any(|one| one == name)
}

fn any_of(column: &str, chosen: &[String]) -> Option<String> {
    let list = Vec::from_iter(chosen.iter().map(|name| literal(name))).join(", ");
    (!chosen.is_empty()).then(|| format!("{column} IN ({list})"))
}

/// Of whole microseconds, as `ts` is. It is never empty, and leaves room to round it outwards.
pub fn period_of(since_us: i64, until_us: i64) -> Period {
    let [start_ns, end_ns] = [since_us, until_us].map(|us| us.clamp(0, i64::MAX / 2001) * 1000);
    Period { start_ns, end_ns: end_ns.max(start_ns + 1000) }
}

/// Rows that began in the period, which is of whole microseconds.
pub fn begun_in(period: Period) -> String {
    format!("ts >= {} AND ts < {}", timestamp(period.start_ns), timestamp(period.end_ns))
}

pub fn all_of(conditions: impl IntoIterator<Item = Option<String>>) -> String {
    let given = Vec::from_iter(conditions.into_iter().flatten());
    if given.is_empty() { "true".to_owned() } else { given.join("\n    AND ") }
}

impl Scope {
    pub(super) fn period(&self, recording: &Recording) -> Period {
        let whole = recording.recorded_period();
        let since_us = self.since_us.unwrap_or(whole.start_ns / 1000);
        period_of(since_us, self.until_us.unwrap_or(whole.end_ns / 1000 + 1))
    }

    pub(super) fn grid(&self, recording: &Recording) -> Grid {
        Grid::over(self.period(recording), self.most_bins)
    }

    pub(super) fn has_host(&self, host: &str) -> bool {
        is_among(&self.hosts, host)
    }

    pub(super) fn has_device(&self, device: &str) -> bool {
        is_among(&self.devices, device)
    }

    pub(super) fn has_op(&self, op: &str) -> bool {
        is_among(&self.ops, op)
    }

    pub(super) fn has_owner(&self, owner: &Owner) -> bool {
        self.owners.is_empty() || self.owners.iter().any(|key| key.matches(owner))
    }

    /// That of the group in which it is shown.
    pub(super) fn key_of(&self, owner: &Owner) -> OwnerKey {
        let apart = self.kept_processes().filter(|key| key.matches(owner)).min();
        apart.cloned().unwrap_or_else(|| OwnerKey::of(owner, self.grouping))
    }

    /// They stand apart from their groups.
    fn kept_processes(&self) -> impl Iterator<Item = &OwnerKey> {
        self.kept_owners.iter().filter(|key| matches!(key, OwnerKey::Pid(_) | OwnerKey::Comm(_)))
    }

    pub(super) fn on_hosts(&self) -> Option<String> {
        any_of("host", &self.hosts)
    }

    pub(super) fn on_devices(&self) -> Option<String> {
        any_of("device", &self.devices)
    }

    /// For a table whose `comm` and `pid` are the owner's.
    pub(super) fn on_tasks(&self) -> Option<String> {
        self.on_owners("comm", "pid")
    }

    /// For a table that has no processes.
    pub(super) fn on_cgroups(&self) -> Option<String> {
        self.on_owners("CAST(NULL AS TEXT)", "CAST(NULL AS BIGINT)")
    }

    pub(super) fn on_ios(&self, period: Period) -> String {
        let [comm, pid] = [owner::Field::Comm, owner::Field::Pid].map(owner::label);
        let (owners, ops) = (self.on_owners(&comm, &pid), any_of("op", &self.ops));
        all_of([Some(begun_in(period)), self.on_hosts(), self.on_devices(), owners, ops])
    }

    /// The expression that groups rows, given those for the process's name and id.
    pub(super) fn owner_sql(&self, comm: &str, pid: &str) -> String {
        let process = owner::process(comm, pid);
        let group = match self.grouping {
            Grouping::Cgroup => format!("coalesce(nullif(cgroup, '/'), {comm})"),
            Grouping::Process => format!("coalesce({process}, cgroup)"),
        };
        let apart = BTreeSet::from_iter(self.kept_processes()).into_iter().map(|key| {
            let name = if matches!(key, OwnerKey::Pid(_)) { &process } else { comm };
            format!("WHEN {} THEN {name} ", key.condition(comm, pid))
        });
        match String::from_iter(apart) {
            cases if cases.is_empty() => group,
            cases => format!("CASE {cases}ELSE {group} END"),
        }
    }

    fn on_owners(&self, comm: &str, pid: &str) -> Option<String> {
        let each = self.owners.iter().map(|key| key.condition(comm, pid));
        (!self.owners.is_empty()).then(|| format!("({})", Vec::from_iter(each).join(" OR ")))
    }
}
