//! Rows of the `block` and `open` tables. docs/format.md explains how they fit together.

use crate::table::{Column, ColumnType};

pub const BLOCK_TABLE: &str = "block";
/// Earlier rows of the I/Os that were open when the segment began.
pub const OPEN_TABLE: &str = "open";

/// Ids are below this. Zero means none.
pub const MAX_IDS: u32 = 1 << 17;

macro_rules! actions {
    ($($(#[doc = $doc:literal])+ $name:ident = $code:literal,)*) => {
        /// What a row reports. On disk it is the ASCII code given here.
        ///
        /// No reader can pair around a code that it does not know, so a new one needs a new
        /// format version.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u8)]
        pub enum Action {
            $($(#[doc = $doc])+ $name = $code,)*
        }

        impl Action {
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            pub const fn from_code(code: u8) -> Option<Self> {
                match code {
                    $($code => Some(Self::$name),)*
                    _ => None,
                }
            }
        }
    };
}

actions! {
    /// A bio was sent on from device `source`, sector `value`. `peer` is the bio that it serves.
    Remap = b'A',
    /// A bio was queued. `value` is the time since the disk's previous Q, unless that is in this file.
    /// If it serves bio `peer` of a volume that sent no remap, `source` is that volume.
    Queue = b'Q',
    /// A bio got a request.
    GetRequest = b'G',
    /// A bio joined the back of a request.
    BackMerge = b'M',
    /// A bio joined the front of a request.
    FrontMerge = b'F',
    /// A new bio was cut from the front of bio `peer`.
    Split = b'X',
    /// A stacking driver took the front of a bio; the extent is what remains.
    Trim = b'x',
    /// A bio is part of request `peer`. Where both are new and share an id, the bio's Q was
    /// missed and the extent is the request's.
    Link = b'L',
    /// A bio ended without a request. `value` is the errno.
    BioComplete = b'E',
    /// A request is first seen, and does not share its id with a bio.
    NewRequest = b'N',
    /// A request was cloned from request `peer` on device `source`.
    RequestRemap = b'a',
    /// A request entered the scheduler or a software queue.
    Insert = b'I',
    /// A request went to the driver. `value` counts the disk's requests there, this one included.
    Dispatch = b'D',
    /// A request was taken back, to be dispatched again.
    Requeue = b'R',
    /// A request was absorbed by another and is gone.
    RequestMerge = b'm',
    /// A request waited for a cache flush, which took the device `value` nanoseconds, if known.
    FlushWait = b'W',
    /// The extent completed, and the request has more. `value` is the errno, as for the next four.
    PartialComplete = b'p',
    /// A request's data is written, and it goes on through its flush sequence.
    DataComplete = b'd',
    /// A request and its bios ended.
    Complete = b'C',
    /// A request that the driver did not hold ended, with its bios.
    UnsentComplete = b'c',
    /// A request ended, and its bios will be sent again by another path.
    FailedOver = b'f',
    /// A completion that repeats one already recorded. It has no id.
    RepeatComplete = b'e',
    /// A task began to batch requests.
    Plug = b'P',
    /// A task released `value` batched requests.
    Unplug = b'U',
    /// A task released `value` batched requests because it went to sleep.
    SleepUnplug = b'T',
    /// A task found no free request and is about to wait.
    TagWait = b'S',
    /// The bio's end was missed.
    ForgetBio = b'Z',
    /// The request's end was missed.
    ForgetRequest = b'z',
    /// What was announced under this id was never queued.
    Cancel = b'K',
    /// Any number of events are missing from here on, for `value` nanoseconds.
    Gap = b'!',
    /// Single events were skipped, no later than `value` nanoseconds from here.
    Skip = b'?',
}

impl Action {
    /// blktrace's name for it. `None` for the rows that only help with pairing.
    pub const fn letters(self) -> Option<&'static str> {
        Some(match self {
            Self::Remap | Self::RequestRemap => "A",
            Self::Queue => "Q",
            Self::GetRequest => "G",
            Self::BackMerge | Self::RequestMerge => "M",
            Self::FrontMerge => "F",
            Self::Split | Self::Trim => "X",
            Self::Insert => "I",
            Self::Dispatch => "D",
            Self::Requeue => "R",
            Self::Plug => "P",
            Self::Unplug => "U",
            Self::SleepUnplug => "UT",
            Self::TagWait => "S",
            _ if self.is_completion() => "C",
            _ => return None,
        })
    }

    pub const fn is_completion(self) -> bool {
        matches!(
            self,
            Self::BioComplete
                | Self::PartialComplete
                | Self::DataComplete
                | Self::Complete
                | Self::UnsentComplete
                | Self::FailedOver
                | Self::RepeatComplete
        )
    }
}

/// Where an I/O lies, what it does and for whom.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    pub sector: i64,
    pub bytes: u32,
    /// A row of the segment's `contexts`.
    pub context: u32,
}

/// One row. `extent` is left out when it is that of the bio's or request's previous row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    pub ts_ns: i64,
    pub action: Action,
    pub cpu: u16,
    pub id: u32,
    pub extent: Option<Extent>,
    /// Zero for none, as is `source`.
    pub peer: u32,
    pub source: u32,
    pub value: Option<i64>,
}

impl Event {
    pub const fn new(ts_ns: i64, action: Action, cpu: u16, id: u32) -> Self {
        Self { ts_ns, action, cpu, id, extent: None, peer: 0, source: 0, value: None }
    }

    /// For a gap or a skip, when the loss ended.
    pub fn loss_end_ns(&self) -> i64 {
        self.ts_ns.saturating_add(self.value.unwrap_or(0))
    }
}

/// A row of `open`: an event and its position among the run's block rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OpenEvent {
    pub row: i64,
    pub event: Event,
}

const fn column(
    name: &'static str,
    column_type: ColumnType,
    nullable: bool,
    meaning: &'static str,
) -> Column {
    Column { name, column_type, nullable, meaning }
}

/// The columns of `open`. `block` has all but the last, so a new one goes before that.
pub const OPEN_COLUMNS: &[Column] = &[
    column(
        "ts_ns",
        ColumnType::Int64,
        false,
        "Unix nanoseconds on the run's steady clock. It never decreases.",
    ),
    column("action", ColumnType::Int32, false, "What happened, as an ASCII code."),
    column("cpu", ColumnType::Int32, false, "CPU on which it happened."),
    column("id", ColumnType::Int32, false, "The bio or request, or 0. Ids are recycled."),
    column(
        "context",
        ColumnType::Int32,
        true,
        "Row of contexts. NULL, with sector and bytes, when unchanged.",
    ),
    column(
        "sector",
        ColumnType::Int64,
        true,
        "First 512-byte sector, counted from the start of the disk.",
    ),
    column("bytes", ColumnType::Int64, true, "Length."),
    column("peer", ColumnType::Int32, true, "A related bio or request, by action."),
    column(
        "source",
        ColumnType::Int64,
        true,
        "The number of the device that a remapped or cloned bio came from.",
    ),
    column("value", ColumnType::Int64, true, "A number whose meaning depends on the action."),
    column("row", ColumnType::Int64, false, "Position of the original among the run's block rows."),
];

pub const BLOCK_COLUMNS: &[Column] = OPEN_COLUMNS.split_at(OPEN_COLUMNS.len() - 1).0;
