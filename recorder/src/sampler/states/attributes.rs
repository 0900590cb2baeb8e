//! What sysfs says of an array, a volume or a disk.

use std::path::Path;

use iorec_schema::readings::state;

use crate::host::text::read_text;

/// A sync's progress is given in steps, as each value makes a row.
const PROGRESS_STEP_PCT: u64 = 10;

pub fn is_array(name: &str) -> bool {
    name.starts_with("md")
}

pub fn has_any(name: &str) -> bool {
    is_array(name) || ["dm-", "sd", "nvme"].iter().any(|start| name.starts_with(start))
}

pub fn read(folder: &Path, name: &str) -> Vec<(&'static str, Option<String>)> {
    let text = |file| read_text(folder.join(file));
    // A speed is followed by where it was set, as in `1000 (system)`.
    let word = |file| Some(text(file)?.split(' ').next()?.to_owned());
    if is_array(name) {
        vec![
            (state::SYNC_ACTION, word("md/sync_action")),
            (state::DEGRADED, word("md/degraded")),
            (state::SYNC_SPEED_MIN, word("md/sync_speed_min")),
            (state::SYNC_SPEED_MAX, word("md/sync_speed_max")),
            (state::SYNC_DONE_PCT, text("md/sync_completed").and_then(|done| progress(&done))),
        ]
    } else if name.starts_with("dm-") {
        vec![(state::SUSPENDED, word("dm/suspended"))]
    } else {
        let count = |hex: String| u64::from_str_radix(hex.strip_prefix("0x")?, 16).ok();
        let timeouts = text("device/iotmo_cnt").and_then(count).map(|count| count.to_string());
        vec![(state::STATE, text("device/state")), (state::TIMEOUTS, timeouts)]
    }
}

/// From `1024 / 4096`. It is `none` or `delayed` while no sync runs.
fn progress(completed: &str) -> Option<String> {
    let (done, all) = completed.split_once(" / ")?;
    let percent = (done.parse::<u64>().ok()?.checked_mul(100)?).checked_div(all.parse().ok()?)?;
    Some((percent - percent % PROGRESS_STEP_PCT).to_string())
}
