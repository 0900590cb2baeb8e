//! What a run records, and what becomes of it.

use std::time::Duration;

use super::rules::TriggerOptions;
use crate::kernel::families::{Detail, Family};
use crate::{store, upload};

pub struct Options {
    /// Names, paths or numbers. Empty for all.
    pub devices: Vec<String>,
    /// Its path or its folder.
    pub cgroup: Option<String>,
    /// Whether the recording may be on a recorded disk. The recorder's own I/O is then left out.
    pub allows_feedback: bool,
    /// In place of the host's own name.
    pub host_name: Option<String>,
    pub families: Vec<Family>,
    pub detail: Detail,
    /// A file operation that takes this long gets a row.
    pub vfs_min: Duration,
    /// And so does a sleep that takes this long.
    pub wait_min: Duration,
    /// Of all the host's CPUs, what recording may take before it steps down to less detail.
    pub cpu_percent: Option<f64>,
    /// For the rings of all CPUs together.
    pub buffer_bytes: Option<u64>,
    /// The longest that a segment stays open.
    pub rotate: Duration,
    pub triggers: TriggerOptions,
    pub store: store::Options,
    pub upload: Option<upload::Options>,
}
