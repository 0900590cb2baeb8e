//! How a recorder is doing. The fields' names are the keys of `iorec status --format json`.

use serde::{Deserialize, Serialize};

use crate::upload::UploadState;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    pub host: String,
    pub recording: String,
    /// As in a segment's marker.
    pub reduced: Option<String>,
    pub pid: u32,
    pub uptime_seconds: f64,
    pub events: u64,
    pub events_per_second: f64,
    pub lost_events: u64,
    pub segments: u64,
    pub written_bytes: u64,
    pub written_bytes_per_second: f64,
    pub write_error: Option<String>,
    pub ring_bytes: u64,
    pub ring_limit_bytes: u64,
    pub ring_reach_seconds: f64,
    pub summaries_reach_seconds: f64,
    pub thinned_bytes: u64,
    pub thinned_limit_bytes: u64,
    pub thinned_reach_seconds: f64,
    pub rules_fired: u64,
    pub snapshots: u64,
    pub snapshot_bytes: u64,
    pub snapshot_limit_bytes: u64,
    pub upload: Option<UploadState>,
    pub cpu_seconds: f64,
    pub cpu_percent: f64,
    pub resident_bytes: u64,
}
