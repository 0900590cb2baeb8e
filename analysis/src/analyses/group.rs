//! What results can be grouped by.

use crate::model::filter::{Filter, Layer};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    Device,
    Op,
    /// The submitter or caller
    Process,
    /// The process that caused the I/O
    Owner,
    /// The name of the owner's or caller's process
    Program,
    /// The title that it gave itself
    Title,
    File,
    /// The folder that holds the file
    Dir,
    Cgroup,
    Container,
    Pod,
    /// The systemd unit
    Unit,
    /// The Kubernetes namespace
    Namespace,
    /// The pod and container, or the unit, by name
    Workload,
}

impl Group {
    /// Whether only the calls that have a row can be grouped so.
    pub(super) fn is_unknown_to_histogram(self) -> bool {
        matches!(
            self,
            Self::Process | Self::Owner | Self::Program | Self::Title | Self::File | Self::Dir
        )
    }
}

/// The columns to group by. The host comes first, so that two hosts' devices never merge.
pub(super) fn columns(groups: &[Group]) -> Vec<&'static str> {
    let mut columns = vec!["host"];
    for group in groups {
        let added: &[&str] = match group {
            Group::Device => &["device"],
            Group::Op => &["op"],
            Group::Process => &["pid", "comm"],
            Group::Owner => &["owner_pid", "owner_comm"],
            Group::Program => &["program"],
            Group::Title => &["program", "title"],
            Group::File => &["file"],
            Group::Dir => &["dir"],
            Group::Cgroup => &["cgroup"],
            Group::Container => &["container_id"],
            Group::Pod => &["pod_uid"],
            Group::Unit => &["systemd_unit"],
            Group::Namespace => &["pod_namespace"],
            Group::Workload => &["workload"],
        };
        for column in added {
            if !columns.contains(column) {
                columns.push(column);
            }
        }
    }
    columns
}

/// The table, with those of the columns that it does not have itself.
pub(super) fn table(name: &str, groups: &[Group]) -> String {
    const DIR: &str = r"regexp_replace(file, '^(/)[^/]*$|/[^/]*$', '\1')";
    match groups.contains(&Group::Dir) {
        true => format!("(SELECT *, {DIR} AS dir FROM {name})"),
        false => name.to_owned(),
    }
}

/// Results that keep devices apart show every layer. In others each I/O counts once, on `layer`.
pub(super) fn condition(groups: &[Group], filter: &Filter, layer: Layer) -> String {
    if groups.contains(&Group::Device) { filter.every_layer() } else { filter.one_layer(layer) }
}
