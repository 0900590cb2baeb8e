//! The processes and cgroups that used some devices, whose waits and pressure go where those do.

use std::collections::BTreeSet;

use iorec_schema::readings::Pressure;
use iorec_schema::rows::{Context, words};

use crate::error::Error;
use crate::model::recording::Segment;
use crate::model::recording::names::Names;
use crate::sql::literal;

const ROOT: &str = "/";

/// Of one host.
#[derive(Default)]
pub struct Users {
    cgroups: BTreeSet<String>,
    /// The processes that their cgroup does not stand for. The root stands for none, as it would for all.
    pids: BTreeSet<i64>,
    /// Those whose pressure is kept.
    measured: BTreeSet<String>,
}

impl Users {
    /// A task that is stuck does no I/O, so all the segments count for each.
    pub fn find(segments: &[&Segment], is_chosen: impl Fn(&str) -> bool) -> Result<Self, Error> {
        let (mut users, mut pids, mut tasks) = (Self::default(), BTreeSet::new(), BTreeSet::new());
        for segment in segments {
            for context in Names::read(segment)?.contexts {
                let row = context.row;
                if row.disk == 0 {
                    tasks.extend(row.pid.map(|pid| (pid, row.cgroup)));
                } else if is_chosen(&context.device) {
                    pids.extend(row.pid.into_iter().chain(row.owner_pid));
                    users.cgroups.extend(row.cgroup.into_iter().chain(row.owner_cgroup));
                }
            }
        }
        tasks.retain(|(pid, cgroup)| pids.contains(pid) && !users.has_all_of(cgroup));
        users.pids = tasks.into_iter().map(|(pid, _)| pid).collect();

        let ancestors = |path: &String| {
            let ends = path.match_indices('/').skip(1).map(|(at, _)| at).chain([path.len()]);
            Vec::from_iter(ends.map(|end| path[..end].to_owned()))
        };
        users.measured = users.cgroups.iter().flat_map(ancestors).collect();
        // Under cgroup v1, a process has other paths for its memory and CPU time.
        for segment in segments {
            for row in segment.files.rows::<Pressure>()? {
                if words(&row.pids).any(|pid| pid.parse().is_ok_and(|pid| pids.contains(&pid))) {
                    users.measured.extend(row.cgroup.iter().flat_map(ancestors));
                }
            }
        }
        Ok(users)
    }

    fn has_all_of(&self, cgroup: &Option<String>) -> bool {
        cgroup.as_ref().is_some_and(|path| path != ROOT && self.cgroups.contains(path))
    }

    /// For the context of a wait or of a cgroup's totals. Kernel threads work for everyone.
    pub fn has_waiter(&self, context: &Context) -> bool {
        match context.pid {
            Some(pid) => {
                context.by_kernel || self.pids.contains(&pid) || self.has_all_of(&context.cgroup)
            }
            None => context.cgroup.as_ref().is_some_and(|path| self.cgroups.contains(path)),
        }
    }

    pub fn has_pressure(&self, row: &Pressure) -> bool {
        row.cgroup.as_ref().is_none_or(|path| self.measured.contains(path))
    }

    /// The same two tests in SQL, or `None` for a table that they are not for.
    pub fn condition(&self, table: &str) -> Option<String> {
        let among = |column: &str, values: Vec<String>| match values.is_empty() {
            true => "false".to_owned(),
            false => format!("{column} IN ({})", values.join(", ")),
        };
        let cgroups = |paths: &BTreeSet<String>| {
            among("cgroup", paths.iter().map(|path| literal(path)).collect())
        };
        let tasks = || {
            let pids = among("pid", self.pids.iter().map(i64::to_string).collect());
            format!("{pids} OR ({} AND cgroup <> '{ROOT}')", cgroups(&self.cgroups))
        };
        Some(match table {
            "waits" | "short_waits" => format!("is_kernel_thread OR {}", tasks()),
            "cpu_waits" => tasks(),
            "wait_totals" => cgroups(&self.cgroups),
            "pressure" => format!("cgroup IS NULL OR {}", cgroups(&self.measured)),
            _ => return None,
        })
    }
}
