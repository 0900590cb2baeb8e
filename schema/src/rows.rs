//! A segment's small tables. A column added to a released table must be an `Option`, so that
//! older recordings still open.

use crate::table::row;

row! {
    /// The segment's marker: one row, written last.
    pub struct Segment in "segment" {
        /// Name of the recorded host.
        pub host: String,
        /// Random name of the recorder run.
        pub run: String,
        /// Position of the segment in its run, from 0.
        pub sequence: i64,
        /// When the segment starts, in Unix nanoseconds on the run's steady clock.
        pub start_ts_ns: i64,
        /// When the segment ends, on the same clock.
        pub end_ts_ns: i64,
        /// How far the wall clock had been moved from the steady clock when the segment ended.
        pub wall_drift_ns: i64,
        /// What to add to the host's CLOCK_MONOTONIC to get the steady clock.
        pub monotonic_offset_ns: i64,
        /// Whether the recorder stopped in good order after this segment.
        pub is_last: bool,
        /// Rows in the segment's block file.
        pub block_rows: i64,
        /// Block rows that the run wrote before this segment.
        pub first_row: i64,
        /// When the oldest I/O that was open at the segment's start began.
        pub oldest_open_ts_ns: Option<i64>,
        /// Events known to be missing from the segment.
        pub lost_events: i64,
        /// Kernel release.
        pub kernel: String,
        /// The kernel's random id for this boot.
        pub boot_id: Option<String>,
        /// CPUs online when the run began.
        pub cpus: i64,
        /// The kernel's clock source.
        pub clock_source: Option<String>,
        /// Program and version that wrote the segment.
        pub recorder: String,
        /// The --detail setting, or lite while --cpu-budget held it to that.
        pub detail: String,
        /// Tracepoints and functions that probes were attached to, separated by spaces.
        pub probes: String,
        /// Those that were wanted and that this kernel lacks or refuses.
        pub missing_probes: Option<String>,
        /// Devices recorded, separated by spaces; NULL for all.
        pub device_filter: Option<String>,
        /// The cgroup whose subtree was recorded; NULL for all.
        pub cgroup_filter: Option<String>,
        /// The vm.dirty_* settings, as name=value separated by spaces.
        pub dirty_settings: Option<String>,
        /// Disk format version.
        pub format_version: i64,
        /// The segment's other files, as table:bytes:XXH64 separated by spaces.
        pub files: String,
        /// What was recorded, separated by spaces: block, tag, qos, io_max, writeback, dirty,
        /// journal, owners, vfs, faults, libaio, io_uring, waits, exits, pressure,
        /// device_state, kernel_log. Anything else may have happened unseen.
        pub recorded: Option<String>,
        /// What --probes asked for and this kernel could not give, in the same words.
        pub not_recorded: Option<String>,
        /// The --vfs-min setting.
        pub vfs_min_ns: Option<i64>,
        /// Size of a page of memory.
        pub page_bytes: Option<i64>,
        /// Length of a jiffy, the unit in which the kernel plans pauses.
        pub tick_ns: Option<i64>,
        /// Segments that the run had so far given up uploading. NULL if it did not upload.
        pub upload_dropped: Option<i64>,
        /// 1 or 2: the version of the cgroup hierarchy that has the I/O controller.
        pub cgroup_version: Option<i64>,
        /// The --wait-min setting.
        pub wait_min_ns: Option<i64>,
        /// For an import, the tool that traced: blktrace, ftrace, perf, biosnoop or iosnoop.
        pub imported_from: Option<String>,
        /// What that tool's trace does not say of block I/O, separated by spaces. `ioquery info`
        /// explains each word.
        pub lacks: Option<String>,
        /// What --cpu-budget had cut recording down to: block or lite. NULL if it had not. In the
        /// thinned past, the least that it was at any time.
        pub reduced: Option<String>,
    }
}

/// The values of [`Segment::reduced`]. The later in the alphabet has less detail.
pub mod reduced {
    pub const BLOCK: &str = "block";
    pub const LITE: &str = "lite";

    /// What is then recorded.
    pub fn meaning(name: &str) -> &'static str {
        match name {
            BLOCK => "only the block layer",
            LITE => "only whole requests, from their dispatch on",
            _ => "less than was asked for",
        }
    }
}

impl Segment {
    /// Whether only requests were recorded, from their dispatch on.
    pub fn is_lite(&self) -> bool {
        self.detail == "lite"
    }

    /// `lack` is one of [`crate::lack`]'s.
    pub fn is_without(&self, lack: &str) -> bool {
        words(&self.lacks).any(|word| word == lack)
    }

    /// `subject` is one of [`crate::subject`]'s. Format 1 knew only the block layer.
    pub fn has_recorded(&self, subject: &str) -> bool {
        self.recorded
            .as_deref()
            .unwrap_or(crate::subject::BLOCK)
            .split(' ')
            .any(|word| word == subject)
    }
}

row! {
    /// What many events have in common: where, what and who.
    pub struct Context in "contexts" {
        /// What the block file's context column holds. It is valid in this segment only.
        pub context: i64,
        /// Device number of the disk. For a file operation or a commit, that of the file system's
        /// device. Zero for unknown.
        pub disk: i64,
        /// Device number of the partition, if the I/O was addressed to one.
        pub partition: Option<i64>,
        /// Operation: read, write, flush, discard, passthrough and so on. For the tables above the
        /// block layer, the file operation, kind of throttle, reason or journal.
        pub op: String,
        /// Request flags: 1 preflush, 2 FUA, 4 readahead, 8 sync, 16 metadata, 32 priority,
        /// 64 idle, 128 background, 256 no-wait, 512 polled, 1024 swap, 2048 atomic.
        pub flags: i64,
        /// Process that submitted the I/O, in the host's PID namespace.
        pub pid: Option<i64>,
        /// Its thread.
        pub tid: Option<i64>,
        /// The thread's name. A byte that is not UTF-8 is spelled \xNN.
        pub comm: Option<String>,
        /// Path of the cgroup that the kernel charged, or that the task was in.
        pub cgroup: Option<String>,
        /// Whether a kernel thread or a stacking driver submitted the I/O.
        pub by_kernel: bool,
        /// How a file operation was asked for: syscall, sendfile, mmap, io_uring and so on.
        pub via: Option<String>,
        /// What the I/O carries: cached, direct, metadata, journal or swap.
        pub content: Option<String>,
        /// Path of the file.
        pub file: Option<String>,
        /// How the owner was found: submitter or dirtier. See also [`Context::OF_RECORDER`].
        pub owner_source: Option<String>,
        /// Process that caused the I/O.
        pub owner_pid: Option<i64>,
        /// Name of its thread.
        pub owner_comm: Option<String>,
        /// Its cgroup, where `cgroup` may not be that.
        pub owner_cgroup: Option<String>,
        /// Name of the owning process, which is that of its first thread. The owning process is
        /// `owner_pid`, or else the submitter, unless that is a kernel thread.
        pub program: Option<String>,
        /// The title that the owning process gave itself. Never its arguments.
        pub title: Option<String>,
        /// The owning process's parent.
        pub parent_pid: Option<i64>,
        /// That parent's name.
        pub parent_comm: Option<String>,
    }
}

impl Context {
    /// The `owner_source` of the recorder's own I/O, which queries leave out.
    pub const OF_RECORDER: &str = "recorder";

    pub fn is_of_recorder(&self) -> bool {
        self.owner_source.as_deref() == Some(Self::OF_RECORDER)
    }

    /// The owner's or, where that is unknown, the one that the kernel charged.
    pub fn owners_cgroup(&self) -> Option<&str> {
        self.owner_cgroup.as_deref().or(self.cgroup.as_deref())
    }

    /// For a call: no task sleeps in it.
    pub fn is_async(&self) -> bool {
        matches!(self.via.as_deref(), Some("libaio" | "io_uring"))
    }
}

row! {
    /// A disk or partition. What could not be read from sysfs is `None`.
    pub struct Device in "devices" {
        /// Kernel name, such as nvme0n1 or sda2.
        pub device: String,
        /// Device number: major * 1048576 + minor.
        pub number: i64,
        /// For a partition, its disk.
        pub parent: Option<String>,
        /// Whether the run recorded this device's I/O. Others are only named as a source.
        pub recorded: bool,
        /// Devices directly beneath this one, separated by spaces.
        pub lower: Option<String>,
        /// Recorded devices directly on top of this one, separated by spaces.
        pub upper: Option<String>,
        /// Device-mapper name, such as vg0-root.
        pub mapper_name: Option<String>,
        /// Links to the device under /dev, separated by spaces.
        pub links: Option<String>,
        /// Vendor.
        pub vendor: Option<String>,
        /// Model.
        pub model: Option<String>,
        /// Firmware revision.
        pub firmware: Option<String>,
        /// Serial number.
        pub serial: Option<String>,
        /// World-wide identifier, or the device-mapper UUID.
        pub wwid: Option<String>,
        /// I/O scheduler.
        pub scheduler: Option<String>,
        /// Requests that the block layer can hold per hardware queue.
        pub nr_requests: Option<i64>,
        /// Whether the device says that it spins.
        pub rotational: Option<bool>,
        /// Whether the device has a volatile write cache. Without one it is sent no flushes.
        pub write_cache: Option<bool>,
        /// Smallest unit that the device can address, in bytes.
        pub logical_block_size: Option<i64>,
        /// Smallest unit that it writes without reading first, in bytes.
        pub physical_block_size: Option<i64>,
        /// Size above which the kernel splits an I/O.
        pub max_request_bytes: Option<i64>,
        /// Capacity.
        pub size_bytes: Option<i64>,
        /// For a partition, its first 512-byte sector on the disk.
        pub start_sector: Option<i64>,
        /// For a disk, how far its first whole physical block lies from its start.
        pub alignment_offset_bytes: Option<i64>,
        /// Pieces of memory above which the kernel splits an I/O.
        pub max_segments: Option<i64>,
        /// Size of the stripes or zones that no request may cross, or 0.
        pub chunk_bytes: Option<i64>,
        /// Where the host has mounted it, or had in the minute before: up to 8 paths, shortest first,
        /// separated by spaces. A space in a path is spelled \x20.
        pub mount_points: Option<String>,
        /// For a volume of LVM, its volume group.
        pub volume_group: Option<String>,
        /// Its logical volume.
        pub logical_volume: Option<String>,
        /// For a disk, what its cloud calls it, such as vol-0123456789abcdef0.
        pub cloud_volume: Option<String>,
    }
}

row! {
    /// What the host calls the pod and the container that a cgroup's path has the ids of. A cgroup
    /// of which no name was found has no row.
    pub struct NamedCgroup in "cgroups" {
        /// Its path.
        pub cgroup: String,
        /// The Kubernetes namespace.
        pub pod_namespace: Option<String>,
        /// The pod.
        pub pod_name: Option<String>,
        /// The container.
        pub container_name: Option<String>,
    }
}

row! {
    /// A count of what the recorder knows that it missed.
    pub struct Loss in "loss" {
        /// When the loss began, at the earliest.
        pub start_ts_ns: i64,
        /// When it ended, at the latest.
        pub end_ts_ns: i64,
        /// Cause: ring_overflow (the recorder fell behind), probe_skipped (the kernel did not
        /// run a probe that was already running on that CPU), map_failure (a table was full, or a
        /// path too deep), write_failure (a segment could not be written), unexplained (an I/O ended unseen, and
        /// no counter says why) or capture_gap (an imported capture lacks events).
        pub source: String,
        /// What was lost: a tracepoint's events, or bio_link, disk_name, cgroup_name, file_name,
        /// open_io, open_call, sleep, stack, log_line, dirtier, completion, row for all that a segment held, or cpu for all
        /// that a capture's missing file held, which cannot be counted.
        pub kind: String,
        /// How many.
        pub events: i64,
    }
}

row! {
    /// The I/Os of one kind and latency that ended in about a minute. Such a file stands alone.
    pub struct Summary in "summary" {
        /// Name of the recorded host.
        pub host: String,
        /// When the period began, on the run's steady clock.
        pub start_ts_ns: i64,
        /// When it ended.
        pub end_ts_ns: i64,
        /// How far the wall clock had been moved from the steady clock.
        pub wall_drift_ns: i64,
        /// Kernel name of the disk.
        pub device: String,
        /// The disk's device-mapper name.
        pub mapper_name: Option<String>,
        /// As in io. NULL also for the cgroups beyond those that a period has room for.
        pub cgroup: Option<String>,
        /// As in io.
        pub op: String,
        /// False if these I/Os serve those of a recorded device above.
        pub is_top_layer: bool,
        /// Their Q2C was longer than this.
        pub gt_ns: i64,
        /// And no longer than this. There are two buckets to each doubling.
        pub le_ns: i64,
        /// How many there were.
        pub count: i64,
        /// Their bytes.
        pub bytes: i64,
        /// The sum of their Q2C.
        pub total_ns: i64,
        /// Events lost on the host in the whole period. If there are any, counts may be too low.
        pub lost_events: i64,
    }
}

row! {
    /// Why a snapshot was taken. Such a file stands alone.
    pub struct Trigger in "trigger" {
        /// Name of the recorded host.
        pub host: String,
        /// When what fired began, on the run's steady clock.
        pub start_ts_ns: i64,
        /// When it fired.
        pub end_ts_ns: i64,
        /// How far the wall clock had been moved from the steady clock.
        pub wall_drift_ns: i64,
        /// Name of the snapshot.
        pub snapshot: String,
        /// The --snapshot-on rule, or manual.
        pub rule: String,
        /// What was seen, or the note that was given.
        pub detail: Option<String>,
        /// How bad it was: the time lost to a departure, or ten times a stall. The mildest snapshots go first.
        pub severity_ns: Option<i64>,
        /// The same number each time that this rule fires for the same disk or cgroup.
        pub signature: Option<i64>,
        /// How often that had happened before.
        pub repeats: Option<i64>,
    }
}

/// The values of [`Loss::source`]. A newer release may write others.
pub mod loss_source {
    pub const RING_OVERFLOW: &str = "ring_overflow";
    pub const PROBE_SKIPPED: &str = "probe_skipped";
    pub const MAP_FAILURE: &str = "map_failure";
    pub const WRITE_FAILURE: &str = "write_failure";
    pub const UNEXPLAINED: &str = "unexplained";
    /// An imported capture lacks events.
    pub const CAPTURE_GAP: &str = "capture_gap";
}

const MINOR_BITS: u32 = 20;

pub const fn device_number(major: u32, minor: u32) -> u32 {
    major << MINOR_BITS | minor
}

pub const fn major_minor(number: u32) -> (u32, u32) {
    (number >> MINOR_BITS, number & ((1 << MINOR_BITS) - 1))
}

/// Reads `8:0` or `8,0`.
pub fn parse_device_number(text: &str) -> Option<u32> {
    let (major, minor) = text.split_once([':', ','])?;
    let (major, minor) = (major.trim().parse().ok()?, minor.trim().parse().ok()?);
    let number = device_number(major, minor);
    (major_minor(number) == (major, minor)).then_some(number)
}

impl Loss {
    /// The kind for lines of the kernel's log, whose loss leaves all I/O on record.
    pub const OF_LOG_LINES: &str = "log_line";
    /// The `kind` of the loss of a capture's file.
    pub const OF_WHOLE_CPU: &str = "cpu";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DeviceIdentity<'a> {
    device: &'a str,
    mapper_name: Option<&'a str>,
    wwid: Option<&'a str>,
    serial: Option<&'a str>,
    cloud_volume: Option<&'a str>,
}

impl DeviceIdentity<'_> {
    /// As a recorder that does not read clouds' names has it.
    pub fn without_cloud_volume(self) -> Self {
        Self { cloud_volume: None, ..self }
    }
}

impl Device {
    /// A device of which only the number is known.
    pub fn unnamed(number: u32) -> Self {
        let (major, minor) = major_minor(number);
        Self { device: format!("{major},{minor}"), number: number.into(), ..Self::default() }
    }

    /// What tells it from another that has had its number or its name.
    pub fn identity(&self) -> DeviceIdentity<'_> {
        DeviceIdentity {
            device: &self.device,
            mapper_name: self.mapper_name.as_deref(),
            wwid: self.wwid.as_deref(),
            serial: self.serial.as_deref(),
            cloud_volume: self.cloud_volume.as_deref(),
        }
    }

    /// The paths in `mount_points`.
    pub fn mounted_on(&self) -> impl Iterator<Item = String> {
        let listed = self.mount_points.iter().flat_map(|list| list.split(' '));
        listed.map(|path| path.replace(r"\x20", " "))
    }

    /// For one of the hidden paths of an NVMe namespace, that namespace: nvme0n1 for nvme0c2n1
    /// (`nvme_alloc_ns`):
    /// <https://github.com/gregkh/linux/blob/v6.12.122/drivers/nvme/host/core.c#L3955>
    pub fn path_of(&self) -> Option<String> {
        let (subsystem, rest) = self.device.strip_prefix("nvme")?.split_once('c')?;
        let (controller, namespace) = rest.split_once('n')?;
        let are_numbers = [subsystem, controller, namespace].map(str::parse::<u32>);
        are_numbers.iter().all(Result::is_ok).then(|| format!("nvme{subsystem}n{namespace}"))
    }
}

/// The words of a space-separated column.
pub fn words(list: &Option<String>) -> impl Iterator<Item = &str> {
    list.as_deref().unwrap_or_default().split_ascii_whitespace()
}

/// A name from the kernel as text: up to the first NUL, with `\xNN` for bytes that are not UTF-8.
pub fn name_from_bytes(bytes: &[u8]) -> String {
    let name = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    let mut text = String::with_capacity(name.len());
    for chunk in name.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|byte| format!("\\x{byte:02x}")));
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_keep_every_byte_before_the_nul() {
        assert_eq!(name_from_bytes(b"caf\xc3\xa9\x1b\0old"), "café\x1b");
        assert_eq!(name_from_bytes(b"a\xff\xc3"), "a\\xff\\xc3");
    }
}
