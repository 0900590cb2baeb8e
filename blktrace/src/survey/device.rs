//! What a capture shows of one traced device, which decides how its events are matched.

use std::collections::{BTreeMap, BTreeSet};

use iorec_schema::rows::major_minor;
use iorec_tracker::import::Operation;

use crate::trace::{Kind, SECOND_NS, Trace, category};

/// The major number of the partitions that do not share their disk's:
/// <https://github.com/gregkh/linux/blob/v6.12.122/include/uapi/linux/major.h#L175>
/// <https://github.com/gregkh/linux/blob/v6.12.122/block/partitions/core.c#L340-L348>
const EXTENDED_MAJOR: u32 = 259;
/// Devices that remaps come from, beyond which a capture is not believed.
pub const MAX_SOURCES: usize = 1 << 10;

#[derive(Clone, Debug, Default)]
pub struct DeviceSurvey {
    /// A bit for each [`Kind`] seen, apart from passthrough commands.
    kinds: u32,
    pub has_request_events: bool,
    /// It has a completion of no bytes, such as ends a flush sequence.
    pub has_empty_completion: bool,
    /// In older kernels a flush request has an impossible sector, which hides its events.
    pub has_flush_dispatch: bool,
    has_flush_completion: bool,
    /// It has the D or C of a passthrough command.
    pub has_commands: bool,
    /// It has the completion of a command without data, and of one with.
    has_command_completion: [bool; 2],
    /// Twice its insertions, less its dispatches.
    insertion_lead: i64,
    first_flush_ns: Option<i64>,
    last_completion_ns: i64,
    /// If the traced device is a partition, its disk.
    pub disk: Option<u32>,
    /// The devices that remaps came from, each with what it adds to sectors, if that is constant.
    pub sources: BTreeMap<u32, Option<i64>>,
    /// Those that send whole requests, as dm-multipath does.
    pub request_sources: BTreeSet<u32>,
}

impl DeviceSurvey {
    /// `previous` is the device's last event on the same CPU.
    #[inline]
    pub fn add(&mut self, trace: &Trace, previous: &Trace) {
        if trace.has(category::PASSTHROUGH) {
            self.has_commands |= matches!(trace.kind, Kind::Dispatch | Kind::Complete);
            self.has_command_completion[usize::from(trace.has_data())] |=
                trace.kind == Kind::Complete;
            return;
        }
        self.kinds |= 1 << trace.kind as u8;
        self.has_request_events |= trace.has(category::FS);
        if trace.bytes > 0 {
            self.insertion_lead +=
                2 * i64::from(trace.kind == Kind::Insert) - i64::from(trace.kind == Kind::Dispatch);
        }
        match trace.kind {
            Kind::Queue if trace.has(category::FLUSH) => {
                self.first_flush_ns.get_or_insert(trace.time_ns);
            }
            Kind::Complete => {
                let is_flush = trace.has(category::FLUSH);
                self.has_empty_completion |= trace.bytes == 0 && !is_flush;
                self.has_flush_completion |= trace.bytes == 0 && is_flush;
                self.last_completion_ns = trace.time_ns.max(self.last_completion_ns);
            }
            Kind::Remap => self.add_remap(trace),
            Kind::Dispatch if trace.operation() == Operation::Flush => {
                self.has_flush_dispatch = true
            }
            Kind::Insert | Kind::Dispatch
                if previous.kind == Kind::Remap
                    && previous.value == previous.sector
                    && (previous.sector, previous.bytes, previous.tid)
                        == (trace.sector, trace.bytes, trace.tid) =>
            {
                self.request_sources.insert(previous.source);
            }
            _ => {}
        }
    }

    fn add_remap(&mut self, trace: &Trace) {
        if trace.source == trace.device && trace.target != trace.device && trace.target != 0 {
            self.disk = Some(trace.target);
        }
        // A flush's sector means nothing.
        if trace.bytes > 0 {
            let shift = Some(trace.sector as i64 - trace.value as i64);
            let known = self.sources.entry(trace.source).or_insert(shift);
            *known = known.filter(|_| *known == shift);
        }
    }

    /// The tracepoint of a command's end does not say whether it had data.
    pub fn ignore_sizes_of_commands(&mut self) {
        self.has_command_completion = [self.has_command_completion.contains(&true); 2];
    }

    /// As under a scheduler. Without one, most requests go straight to the driver.
    pub fn inserts_most_requests(&self) -> bool {
        self.insertion_lead > 0
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.kinds & 1 << kind as u8 != 0
    }

    pub fn has_io(&self) -> bool {
        [Kind::Queue, Kind::Dispatch, Kind::Complete].into_iter().any(|kind| self.has(kind))
    }

    pub fn takes_requests(&self) -> bool {
        let steps = [Kind::GetRequest, Kind::BackMerge, Kind::Insert, Kind::Dispatch];
        self.has_request_events || steps.into_iter().any(|kind| self.has(kind))
    }

    /// Older kernels report no completion of a request that has no bio.
    pub fn hides_end_of(&self, op: Operation, bytes: u32) -> bool {
        match op {
            Operation::Passthrough => !self.has_command_completion[usize::from(bytes > 0)],
            Operation::Flush => {
                !self.has_flush_completion && (self.has_empty_completion || self.hides_flush_ends())
            }
            _ => false,
        }
    }

    /// Some kernels, and some filters, leave out the completion that ends a flush sequence.
    pub fn hides_flush_ends(&self) -> bool {
        self.takes_requests()
            && !self.has_empty_completion
            && self.first_flush_ns.is_some_and(|ns| ns + SECOND_NS < self.last_completion_ns)
    }

    /// If `source` is a partition of `device`, where it starts. A capture does not say which
    /// devices are partitions, but they shift every sector alike and are numbered after their disk.
    pub fn partition_start(&self, device: u32, source: u32) -> Option<i64> {
        let shift = (*self.sources.get(&source)?).filter(|&shift| shift > 0)?;
        let ((major, minor), (source_major, source_minor)) =
            (major_minor(device), major_minor(source));
        let is_numbered_after = source_major == major
            && source_minor > minor
            && minor % 8 == 0
            && self.takes_requests()
            && source_minor - minor < 64;
        (source == device || source_major == EXTENDED_MAJOR || is_numbered_after).then_some(shift)
    }
}
