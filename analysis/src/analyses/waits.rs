//! Where in the kernel tasks slept, and for how long.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::engine::{Engine, Query};
use crate::error::Error;
use crate::model::filter::Level;
use crate::model::selection::Selection;
use crate::model::waits::Kind;
use crate::sql::{fill, quote};
use crate::text::for_terminal;
use crate::time::Period;

pub const KINDS: &[&str] = Kind::NAMES;

/// Holds for the rows of `device_state` that can hold a task up.
pub(crate) const IS_UNUSUAL_STATE: &str = "(name IN ('frozen', 'suspended', 'degraded') AND value <> '0' \
    OR name = 'pool_mode' AND value <> 'rw' OR name = 'sync_action' AND value NOT IN ('idle', 'frozen') \
    OR name = 'state' AND value NOT IN ('running', 'live') OR ends_with(name, 'used_pct') AND value = '100')";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    Kind,
    Site,
    Cgroup,
    Comm,
    Pid,
    Process,
    Op,
    File,
    Device,
    Container,
    Pod,
    Unit,
    Namespace,
    Workload,
    Root,
    Stack,
}

pub struct Options {
    pub by: Vec<Key>,
    /// Empty for all.
    pub kinds: Vec<String>,
    pub limit: Option<u32>,
}

pub struct Waits {
    /// Tasks first, and then kernel threads.
    pub groups: Query,
    /// For [`folded`].
    pub stacks: Query,
    /// `None` if the selection needs more than a cgroup, which is all that the kernel sums by.
    pub totals: Option<Query>,
}

pub fn queries(engine: &Engine, selection: &Selection, options: &Options) -> Result<Waits, Error> {
    let mut filter = engine.filter(selection, Level::Above)?.on_sleeps();
    if !options.kinds.is_empty() {
        let kinds: Vec<_> = options.kinds.iter().map(|kind| quote(kind)).collect();
        filter += &format!(" AND coalesce(kind, 'unknown') IN ({})", kinds.join(", "));
    }
    let Period { start_ns, end_ns } = engine.recording.period;
    let (since, until) = (start_ns.max(0).to_string(), end_ns.to_string());
    let sleeps = fill(
        include_str!("waits_sleeps.sql"),
        &[("filter", &filter), ("since", &since), ("until", &until)],
    );
    let keys = columns(&options.by).join(", ");
    let limit = options.limit.map(|limit| format!("\nLIMIT {limit}")).unwrap_or_default();
    let terms =
        [("sleeps", sleeps.trim_end()), ("keys", &keys), ("filter", &filter), ("limit", &limit)];
    let query = |template| Query::new(engine, fill(template, &terms));
    let has_totals =
        options.kinds.is_empty() && selection.devices.is_empty() && !selection.is_by_process();
    Ok(Waits {
        groups: query(include_str!("waits.sql")),
        stacks: query(include_str!("waits_stacks.sql")),
        totals: has_totals.then(|| query(include_str!("waits_totals.sql"))),
    })
}

fn columns(keys: &[Key]) -> Vec<&'static str> {
    let mut columns = vec!["host", "is_kernel_thread"];
    for key in keys {
        let added: &[&str] = match key {
            Key::Kind => &["kind"],
            Key::Site if keys.contains(&Key::Stack) => &["site"],
            Key::Site => &["site", "unknown_stack"],
            Key::Cgroup => &["cgroup"],
            Key::Comm => &["comm"],
            Key::Pid | Key::Process => &["pid", "comm"],
            Key::Op => &["op"],
            Key::File => &["file"],
            Key::Device => &["device"],
            Key::Container => &["container_id"],
            Key::Pod => &["pod_uid"],
            Key::Unit => &["systemd_unit"],
            Key::Namespace => &["pod_namespace"],
            Key::Workload => &["workload"],
            Key::Root => &["root_kind", "root_site", "root_comm"],
            Key::Stack => &["stack"],
        };
        let new: Vec<_> = added.iter().filter(|column| !columns.contains(column)).collect();
        columns.extend(new);
    }
    columns
}

#[derive(Deserialize)]
struct Stack {
    comm: Option<String>,
    stack: Option<String>,
    blocked_ns: i64,
}

/// The lines that flamegraph.pl reads: `comm;outermost;innermost MICROSECONDS`.
pub async fn folded(stacks: &Query) -> Result<Vec<String>, Error> {
    let mut sums = BTreeMap::<String, i64>::new();
    for Stack { comm, stack, blocked_ns } in stacks.answer().await?.parse()? {
        let functions = stack.as_deref().unwrap_or_default().rsplit(" < ");
        let frames = [comm.as_deref().unwrap_or_default()].into_iter().chain(functions).map(frame);
        let sum_ns = sums.entry(Vec::from_iter(frames).join(";")).or_default();
        *sum_ns = sum_ns.saturating_add(blocked_ns);
    }
    let lines = sums.into_iter().filter(|&(_, ns)| ns >= 1000);
    Ok(lines.map(|(frames, ns)| format!("{frames} {}", ns / 1000)).collect())
}

/// A semicolon would end the frame, and a space would begin the count.
fn frame(name: &str) -> String {
    match name {
        "" => "[unknown]".to_owned(),
        _ => for_terminal(name).replace(';', r"\x3b").replace(char::is_whitespace, "_"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_frame() {
        assert_eq!(frame("a;b 12\n\x1b[2J\u{a0}"), r"a\x3bb_12\x0a\x1b[2J_");
        assert_eq!(frame(""), "[unknown]");
    }
}
