//! What may leave in a bundle. A column that is not listed here never does.

use iorec_schema::activity::{CallCount, Commit, FileCall, Pass, Throttle};
use iorec_schema::catalog;
use iorec_schema::event::{BLOCK_TABLE, OPEN_TABLE};
use iorec_schema::readings::{DeviceState, LogLine, Pressure};
use iorec_schema::rows::{Context, Device, Loss, NamedCgroup, Segment, Summary, Trigger};
use iorec_schema::table::Row;
use iorec_schema::waits::{CpuWait, Stack, Wait, WaitTotal};

use super::name_kind::NameKind::{self, Cgroup, File, Host, Process, Serial, Volume};

#[derive(Clone, Copy)]
pub enum Treatment {
    /// A number, or a word of iorec's, the kernel's or a disk maker's.
    Safe,
    Name(NameKind),
    /// The name of a pod or the like, which stays if cgroups do. Its pseudonym begins with this word.
    OfWorkload(&'static str),
    /// Paths, separated by spaces.
    MountPoints,
    /// Kernel names of devices, separated by spaces. An array's can be the user's choice.
    Devices,
    /// It can hold names of any of these kinds, and stays only if all of them do.
    Mixed(&'static [NameKind]),
    /// A rule such as `latency=1s`, of which only the first word is sure to be iorec's.
    Rule,
    /// A line of the kernel's log, which stays whole only if every kind of name does.
    LogText,
    /// What is mounted: a device, a server's folder or any other name.
    MountSource,
    /// A number or a word of the kernel's, or else a mount's type, part of which FUSE lets its user choose.
    StateValue,
    /// A process's title. It can name a client, so it stays only if hosts and processes both do.
    Title,
}

use Treatment::{
    Devices, LogText, Mixed, MountPoints, MountSource, Name, OfWorkload, Rule, Safe, StateValue,
    Title,
};

const EVENT: &str = "ts_ns action cpu id context sector bytes peer source value";

type Table = (&'static str, &'static [(Treatment, &'static str)]);

const fn table<R: Row>(treatments: &'static [(Treatment, &'static str)]) -> Table {
    (R::TABLE, treatments)
}

const TABLES: &[Table] = &[
    table::<Segment>(&[
        (Name(Host), "host boot_id"),
        (Name(Cgroup), "cgroup_filter"),
        (Devices, "device_filter"),
        (
            Safe,
            "run sequence start_ts_ns end_ts_ns wall_drift_ns monotonic_offset_ns is_last block_rows",
        ),
        (
            Safe,
            "first_row oldest_open_ts_ns lost_events kernel cpus clock_source recorder detail probes",
        ),
        (
            Safe,
            "missing_probes dirty_settings format_version files recorded not_recorded vfs_min_ns",
        ),
        (Safe, "page_bytes tick_ns upload_dropped cgroup_version wait_min_ns imported_from lacks"),
        (Safe, "reduced"),
    ]),
    table::<Context>(&[
        (Name(Process), "comm owner_comm program parent_comm"),
        (Title, "title"),
        (Name(Cgroup), "cgroup owner_cgroup"),
        (Name(File), "file"),
        (
            Safe,
            "context disk partition op flags pid tid by_kernel via content owner_source owner_pid",
        ),
        (Safe, "parent_pid"),
    ]),
    table::<Device>(&[
        (Devices, "device parent lower upper"),
        (Name(Volume), "mapper_name volume_group logical_volume cloud_volume"),
        (Name(Serial), "serial wwid"),
        (MountPoints, "mount_points"),
        (Mixed(&[Host, File, Volume, Serial]), "links"),
        (
            Safe,
            "number recorded vendor model firmware scheduler nr_requests rotational write_cache",
        ),
        (Safe, "logical_block_size physical_block_size max_request_bytes size_bytes start_sector"),
        (Safe, "alignment_offset_bytes max_segments chunk_bytes"),
    ]),
    table::<NamedCgroup>(&[
        (Name(Cgroup), "cgroup"),
        (OfWorkload("namespace"), "pod_namespace"),
        (OfWorkload("pod"), "pod_name"),
        (OfWorkload("container"), "container_name"),
    ]),
    table::<Loss>(&[(Safe, "start_ts_ns end_ts_ns source kind events")]),
    table::<Summary>(&[
        (Name(Host), "host"),
        (Devices, "device"),
        (Name(Volume), "mapper_name"),
        (Name(Cgroup), "cgroup"),
        (
            Safe,
            "start_ts_ns end_ts_ns wall_drift_ns op is_top_layer gt_ns le_ns count bytes total_ns lost_events",
        ),
    ]),
    table::<Trigger>(&[
        (Name(Host), "host"),
        (Rule, "rule"),
        (Mixed(NameKind::ALL), "snapshot detail signature"),
        (Safe, "start_ts_ns end_ts_ns wall_drift_ns severity_ns repeats"),
    ]),
    (BLOCK_TABLE, &[(Safe, EVENT)]),
    (OPEN_TABLE, &[(Safe, EVENT), (Safe, "row")]),
    table::<FileCall>(&[(
        Safe,
        "ts_ns dur_ns open_ns context id flags result io_wait_ns other_wait_ns first_queue_ns last_queue_ns",
    )]),
    table::<CallCount>(&[(Safe, "ts_ns dur_ns context gt_ns le_ns count")]),
    table::<Throttle>(&[
        (
            Safe,
            "ts_ns dur_ns open_ns context io_row queue_ts_ns planned_ns dirty_pages background_pages",
        ),
        (Safe, "limit_pages device_dirty_pages device_limit_pages"),
    ]),
    table::<Pass>(&[(Safe, "ts_ns dur_ns open_ns context pages")]),
    table::<Commit>(&[(Safe, "ts_ns dur_ns context id transaction")]),
    table::<Wait>(&[(
        Safe,
        "ts_ns dur_ns open_ns context id flags sampled_ns stack runqueue_ns waker waker_stack",
    )]),
    table::<CpuWait>(&[(Safe, "ts_ns dur_ns context sampled_ns sleep_ns rival")]),
    table::<WaitTotal>(&[(
        Safe,
        "ts_ns dur_ns context short_count short_ns long_count long_ns runqueue_ns",
    )]),
    table::<Stack>(&[(Safe, "stack functions")]),
    table::<Pressure>(&[
        (Name(Cgroup), "cgroup"),
        (Safe, "ts_ns dur_ns pids io_some_ns io_full_ns memory_some_ns memory_full_ns cpu_some_ns"),
        (
            Safe,
            "memory_bytes memory_limit_bytes anon_bytes cache_bytes dirty_bytes writeback_bytes",
        ),
        (Safe, "swap_bytes limit_hits reclaimed_bytes refaulted_bytes swapped_in_bytes"),
        (Safe, "swapped_out_bytes oom_kills cpu_used_ns cpu_quota_ns cpu_throttled_ns"),
    ]),
    table::<DeviceState>(&[
        (Devices, "device"),
        (Name(File), "mount_point"),
        (MountSource, "source"),
        (StateValue, "value"),
        (Name(Process), "comm"),
        (Name(Cgroup), "cgroup"),
        (Safe, "ts_ns dur_ns open_ns name pid"),
    ]),
    table::<LogLine>(&[(Devices, "device"), (LogText, "message"), (Safe, "ts_ns level")]),
];

pub fn treatment(table: &str, column: &str) -> Option<Treatment> {
    let (_, treatments) = TABLES.iter().find(|(name, _)| *name == table)?;
    let listed = treatments.iter().find(|(_, names)| names.split(' ').any(|name| name == column));
    listed.map(|&(treatment, _)| treatment)
}

/// The columns on disk that nobody has judged.
pub fn unlisted() -> Vec<String> {
    let all = catalog::tables()
        .flat_map(|table| table.columns.iter().map(|column| (table.name, column.name)));
    all.filter(|(table, column)| treatment(table, column).is_none())
        .map(|(table, column)| format!("{table}.{column}"))
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_column_on_disk_has_been_judged() {
        assert_eq!(super::unlisted(), [""; 0]);
    }
}
