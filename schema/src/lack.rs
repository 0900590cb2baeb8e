//! What another tool's trace cannot say of block I/O, in the words of a marker's `lacks` column.

/// No I/O has a time. On disk they lie end to end.
pub const TIMES: &str = "times";
/// Times are to the millisecond at best.
pub const FINE_TIMES: &str = "fine_times";
/// Latencies are rounded down to whole milliseconds.
pub const FINE_LATENCIES: &str = "fine_latencies";
/// An I/O is a whole request. If it has a `Q`, that is when it was made or inserted.
pub const BIOS: &str = "bios";
/// An I/O is first seen at its dispatch.
pub const QUEUE: &str = "queue";
pub const DISPATCHES: &str = "dispatches";
pub const COMPLETIONS: &str = "completions";
/// What is given as a dispatch may be an insertion.
pub const STAGE: &str = "stage";
/// A request has the size of the bio that it was made for.
pub const MERGED_BYTES: &str = "merged_bytes";
/// The task is the one that was running at the dispatch.
pub const SUBMITTERS: &str = "submitters";
/// The operation is `none`, and the sector and size on disk are 0.
pub const EXTENTS: &str = "extents";
/// All that has data and is no plain write is given as a read.
pub const OPERATIONS: &str = "operations";
pub const ERRORS: &str = "errors";
pub const CPUS: &str = "cpus";
/// Devices have names, and the numbers on disk only tell them apart.
pub const DEVICE_NUMBERS: &str = "device_numbers";
/// Block sizes, limits and schedulers.
pub const DEVICE_SETTINGS: &str = "device_settings";

/// Each with what follows from it.
pub const ALL: [(&str, &str); 16] = [
    (TIMES, "when an I/O happened, so there are no rates, queue depths or times"),
    (FINE_TIMES, "times finer than a millisecond, so queue depths and who was ahead are rough"),
    (FINE_LATENCIES, "fractions of a millisecond, so latencies are up to 1 ms too low"),
    (
        BIOS,
        "what came before a request, such as merges, splits, volumes and waits for a free one, \
         or who waited for a cache flush, so flushes are only in `requests`",
    ),
    (QUEUE, "the time before the driver, so latencies are D2C and no wait in a queue shows"),
    (DISPATCHES, "dispatches, so time in the queue and in the device cannot be told apart"),
    (COMPLETIONS, "completions, so there are no latencies"),
    (STAGE, "whether it was run with -Q, so D2C may include the time in the queue"),
    (MERGED_BYTES, "what was merged into a request, so sizes may be too low"),
    (SUBMITTERS, "who submitted an I/O, so the task is whichever was running at its dispatch"),
    (EXTENTS, "an I/O's operation, sector and size"),
    (OPERATIONS, "any operation but read and write, so a discard counts as a read"),
    (ERRORS, "whether an I/O failed"),
    (CPUS, "the CPU of an event"),
    (DEVICE_NUMBERS, "the numbers of devices"),
    (
        DEVICE_SETTINGS,
        "the devices' block sizes and limits, so what is misaligned and why I/O is split",
    ),
];

/// A word of a newer release stands for itself.
pub fn meaning(lack: &str) -> &str {
    ALL.iter().find(|(name, _)| *name == lack).map_or(lack, |(_, meaning)| meaning)
}
