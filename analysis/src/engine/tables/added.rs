//! The columns that tables have gained since programs began to rely on them.

use super::column::ColumnDoc;

/// Oldest first. A new column goes at the end.
const ADDED: [&str; 12] = [
    "pod_namespace",
    "pod_name",
    "container_name",
    "workload",
    "mount_points",
    "volume_group",
    "logical_volume",
    "cloud_volume",
    "path_of",
    "imported_from",
    "lacks",
    "reduced",
];

pub fn is_added(name: &str) -> bool {
    ADDED.iter().any(|added| added.eq_ignore_ascii_case(name))
}

/// With those last, so that the others keep their places in `SELECT *`.
pub fn put_last(columns: impl IntoIterator<Item = ColumnDoc>) -> Vec<ColumnDoc> {
    let mut columns = Vec::from_iter(columns);
    columns.sort_by_key(|column| ADDED.iter().position(|&added| added == column.name));
    columns
}
