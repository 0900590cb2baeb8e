//! Joins a segment's contexts with its devices, once, so that each row needs only an index.

use iorec_schema::activity::FileCall;
use iorec_schema::lack;
use iorec_schema::operation::{self, flag};
use iorec_schema::rows::{Context, Device, Segment as Marker, words};
use iorec_segment::ReadError;
use rustc_hash::FxHashMap;

use super::directory::Directory;
use super::segment::Segment;
use super::workload::Workload;

pub struct NamedContext {
    pub row: Context,
    pub device: String,
    pub mapper_name: Option<String>,
    pub partition: Option<String>,
    pub rwbs: String,
    pub workload: Workload,
    /// The I/O came from a recorded device above, though no remap says so.
    pub is_from_above: bool,
}

impl NamedContext {
    /// The kernel sends a flush as an empty write.
    /// <https://github.com/gregkh/linux/blob/v6.12.122/block/blk-flush.c#L474-L480>
    pub fn op(&self, is_empty_flush: bool) -> &str {
        if is_empty_flush { operation::FLUSH } else { &self.row.op }
    }

    pub fn cgroup(&self) -> Option<&str> {
        self.row.owners_cgroup()
    }

    /// The root cgroup is what the kernel charges when it knows nothing.
    pub fn owner_source(&self) -> Option<&str> {
        let is_charged = self.cgroup().is_some_and(|path| path != "/");
        self.row.owner_source.as_deref().or(is_charged.then_some("cgroup"))
    }

    /// For a call: it asks to wait for everyone's data, so that wait is nobody's fault.
    pub fn waits_for_everyone(&self) -> bool {
        self.row.op == "syncfs" || (FileCall::is_patient(&self.row.op) && self.row.op != "lock")
    }

    pub fn is_of_recorder(&self) -> bool {
        self.row.is_of_recorder()
    }

    /// The partition, or else the disk.
    pub fn volume(&self) -> &str {
        self.partition.as_deref().unwrap_or(&self.device)
    }

    pub fn has_sectors(&self) -> bool {
        !matches!(self.row.op.as_str(), operation::PASSTHROUGH | operation::FLUSH | operation::NONE)
    }
}

/// What the events of a segment show. Only those of an import can lack any of it.
#[derive(Clone, Copy)]
pub struct Shown {
    pub times: bool,
    pub bios: bool,
    pub extents: bool,
    pub errors: bool,
    pub cpus: bool,
    pub device_numbers: bool,
}

impl Shown {
    pub fn of(marker: &Marker) -> Self {
        let has = |word| !marker.is_without(word);
        Self {
            times: has(lack::TIMES),
            bios: has(lack::BIOS),
            extents: has(lack::EXTENTS),
            errors: has(lack::ERRORS),
            cpus: has(lack::CPUS),
            device_numbers: has(lack::DEVICE_NUMBERS),
        }
    }
}

pub struct Names {
    pub host: String,
    pub wall_drift_ns: i64,
    pub id_base: i64,
    /// Whether any context is of the recorder's own I/O.
    pub has_own_io: bool,
    pub is_lite: bool,
    pub shows: Shown,
    pub page_bytes: Option<i64>,
    pub contexts: Vec<NamedContext>,
    devices: FxHashMap<i64, Device>,
}

impl Names {
    pub fn read(segment: &Segment) -> Result<Self, ReadError> {
        let devices: FxHashMap<_, _> =
            segment.devices.iter().map(|device| (device.number, device.clone())).collect();
        let name = |number: i64| match devices.get(&number) {
            Some(device) => device.device.clone(),
            None => Device::unnamed(number as u32).device,
        };
        // Of a lite recording's devices, only those that take requests show their I/O.
        let is_lite = segment.files.marker.is_lite();
        let shows_io = |name: &str| {
            !is_lite
                || devices
                    .values()
                    .any(|device| device.device == name && device.nr_requests.is_some())
        };
        let directory = Directory::read(&segment.files)?;
        let contexts = segment.files.rows::<Context>()?.into_iter().map(|row| {
            let is_held = devices
                .get(&row.partition.unwrap_or(row.disk))
                .is_some_and(|device| words(&device.upper).any(shows_io));
            // A file system is known by the one device that it is on.
            let (device, partition) =
                match devices.get(&row.disk).and_then(|found| found.parent.clone()) {
                    Some(disk) => (disk, Some(row.disk)),
                    None => (name(row.disk), row.partition),
                };
            NamedContext {
                device,
                workload: row
                    .owners_cgroup()
                    .map(|path| directory.workload(path))
                    .unwrap_or_default(),
                mapper_name: devices.get(&row.disk).and_then(|disk| disk.mapper_name.clone()),
                partition: partition.map(name),
                rwbs: rwbs(&row.op, row.flags),
                is_from_above: is_held && (row.by_kernel || row.pid.is_none()),
                row,
            }
        });
        let contexts: Vec<_> = contexts.collect();
        Ok(Self {
            has_own_io: contexts.iter().any(NamedContext::is_of_recorder),
            contexts,
            devices,
            ..Self::without_contexts(segment)
        })
    }

    /// For the tables that hold their own text.
    pub fn without_contexts(segment: &Segment) -> Self {
        Self {
            has_own_io: false,
            host: segment.host().to_owned(),
            wall_drift_ns: segment.files.marker.wall_drift_ns,
            id_base: segment.id_base,
            is_lite: segment.files.marker.is_lite(),
            shows: Shown::of(&segment.files.marker),
            page_bytes: segment.files.marker.page_bytes,
            contexts: Vec::new(),
            devices: FxHashMap::default(),
        }
    }

    pub fn context(&self, context: u32) -> &NamedContext {
        &self.contexts[context as usize]
    }

    /// A tool that shows no results shows no retries.
    pub fn requeues(&self, seen: u32) -> Option<i64> {
        self.shows.errors.then_some(seen.into())
    }

    pub fn bytes_in(&self, pages: Option<i64>) -> Option<i64> {
        pages?.checked_mul(self.page_bytes?)
    }

    /// `None` for zero, which rows use for no device.
    pub fn device(&self, number: u32) -> Option<&Device> {
        self.devices.get(&number.into())
    }

    /// The first of the devices that rest on the context's.
    pub fn above(&self, context: &NamedContext) -> Option<&str> {
        let numbers = context.row.partition.into_iter().chain([context.row.disk]);
        numbers
            .filter_map(|number| self.devices.get(&number))
            .find_map(|it| words(&it.upper).next())
    }

    pub fn is_recorded(&self, number: u32) -> bool {
        number != 0 && self.device(number).is_some_and(|device| device.recorded)
    }
}

/// blkparse's letters for an operation and its flags.
fn rwbs(op: &str, flags: i64) -> String {
    let direction = match op {
        operation::READ => "R",
        operation::DISCARD | operation::SECURE_ERASE => "D",
        operation::WRITE | "write_zeroes" | "zone_append" => "W",
        _ => "N",
    };
    let letter = |mask, letter| if flags & mask != 0 { letter } else { "" };
    let after =
        [(flag::FUA, "F"), (flag::READAHEAD, "A"), (flag::SYNC, "S"), (flag::METADATA, "M")];
    [letter(flag::PREFLUSH, "F"), direction]
        .into_iter()
        .chain(after.map(|(mask, name)| letter(mask, name)))
        .collect()
}
