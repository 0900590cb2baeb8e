//! A row of the SQL `events` table, and the blktrace record that it stands for.

use iorec_schema::operation;
use rustc_hash::FxHashMap;

use crate::trace::{Kind, Trace, categories_of, category};

/// The columns of the same names, with NULL as zero or as empty text.
#[derive(Clone, Copy, Debug, Default)]
pub struct EventRow<'a> {
    /// `ts`, in microseconds.
    pub ts_us: i64,
    pub ts_ns: i64,
    pub device_number: i64,
    pub cpu: i64,
    pub action: &'a str,
    pub op: &'a str,
    pub rwbs: &'a str,
    pub sector: i64,
    pub bytes: i64,
    pub error: i64,
    pub tid: i64,
    pub comm: &'a str,
    pub source_number: i64,
    pub source_sector: i64,
    pub split_sector: i64,
    pub unplugged: i64,
    /// Whether `request_id` is not NULL.
    pub has_request: bool,
}

impl EventRow<'_> {
    pub(super) fn kind(&self) -> Kind {
        Kind::from_letters(self.action.as_bytes()).unwrap_or_default()
    }

    /// Those that the kernel would give it:
    /// <https://github.com/gregkh/linux/blob/v6.12.122/kernel/trace/blktrace.c#L235-L244>
    /// <https://github.com/gregkh/linux/blob/v6.12.122/include/uapi/linux/blktrace_api.h#L73-L89>
    pub(super) fn categories(&self) -> u32 {
        let flags = categories_of(self.rwbs.as_bytes()).unwrap_or(0);
        let direction = if flags & category::WRITE == 0 { category::READ } else { 0 };
        let action = match self.kind() {
            Kind::Requeue => category::REQUEUE,
            Kind::Dispatch => category::ISSUE,
            Kind::Complete => category::COMPLETE,
            Kind::Split | Kind::Bounce | Kind::Other => 0,
            _ => category::QUEUE,
        };
        let request = match () {
            () if self.op == operation::PASSTHROUGH => category::PASSTHROUGH,
            () if self.has_request && self.kind() != Kind::Remap => category::FS,
            () => 0,
        };
        flags | direction | action | request
    }

    /// `ts` has the wall clock, and `ts_ns` the last digits.
    pub(super) fn wall_ns(&self) -> i64 {
        self.ts_us.saturating_mul(1000).saturating_add(self.ts_ns.rem_euclid(1000))
    }
}

/// Numbers rows for each device and CPU, and times them from the first.
#[derive(Clone, Debug, Default)]
pub struct Numbering {
    pub first_ns: Option<i64>,
    sequences: FxHashMap<(i64, i64), u32>,
}

impl Numbering {
    pub fn next(&mut self, row: &EventRow) -> Trace {
        let sequence = self.sequences.entry((row.device_number, row.cpu)).or_default();
        *sequence = sequence.wrapping_add(1);
        let kind = row.kind();
        Trace {
            time_ns: row.ts_ns.saturating_sub(*self.first_ns.get_or_insert(row.ts_ns)).max(0),
            sector: row.sector as u64,
            value: match kind {
                Kind::Remap => row.source_sector,
                Kind::Split => row.split_sector,
                _ => row.unplugged,
            } as u64,
            sequence: *sequence,
            bytes: row.bytes as u32,
            categories: row.categories(),
            tid: row.tid as u32,
            device: row.device_number as u32,
            source: row.source_number as u32,
            target: row.device_number as u32,
            cpu: row.cpu as u16,
            error: row.error.wrapping_neg() as u16,
            kind,
            ..Trace::default()
        }
    }
}
