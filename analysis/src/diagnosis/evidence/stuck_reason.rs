//! Whether I/O was stuck for a driver's timeout or for want of a path.

use serde_json::Value;

use super::query::EvidenceQuery;
use crate::diagnosis::case::Case;
use crate::diagnosis::thresholds::{LOG_LAG_NS, SAMPLE_LAG_NS};
use crate::sql::{literal, timestamp};

/// How a line about a controller begins, which names no disk, and how its disks' names do.
pub const CONTROLLERS: [(&str, &str); 3] = [("nvme", "nvme"), ("ata", "sd"), ("scsi", "sd")];

/// A path may have failed long before any I/O came to miss it.
const LOG: &str = "\
SELECT min(ts) AS ts, device, kind, count(*) AS lines, min(message) AS a_message
FROM {thinned}kernel_log
WHERE ({beneath} OR ({host} AND device IS NULL AND ({of_controller})))
  AND ts <= {last} AND (ts >= {first} AND kind IN ('timeout', 'reset', 'path_failure')
                        OR {scope} AND kind = 'path_failure' AND {around})
GROUP BY 2, 3 ORDER BY 1, 2, 3 LIMIT 8";

const STATES: &str = "\
SELECT device, value AS state, min(ts) AS since
FROM {thinned}device_state
WHERE {beneath} AND name = 'state' AND value NOT IN ('running', 'live') AND {state_then}
GROUP BY 1, 2 ORDER BY 1, 3 LIMIT 8";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    LostPaths,
    Timeout,
    Reset,
    /// The driver had taken the disk out of service.
    OutOfService,
}

pub fn evidence(case: &Case) -> Vec<EvidenceQuery> {
    let own = CONTROLLERS.iter().filter(|(_, of_disk)| case.scope.name().starts_with(of_disk));
    let own = own.map(|(of_line, _)| format!("starts_with(message, {})", literal(of_line)));
    let of_controller = Vec::from_iter(own.chain(["false".into()])).join(" OR ");
    vec![
        EvidenceQuery::new("What the kernel logged", LOG)
            .with("of_controller", of_controller)
            .with("first", timestamp(case.worst.since_ns - LOG_LAG_NS))
            .with("last", timestamp(case.worst.until_ns + SAMPLE_LAG_NS)),
        EvidenceQuery::new("The devices that were out of service", STATES),
    ]
}

/// What the kernel's log and the devices' states say.
pub fn reason(case: &Case) -> Option<Reason> {
    let has_logged = |kind: &str| case.rows(LOG).iter().any(|row| row["kind"] == kind);
    let is_down = |name: &str| case.rows(STATES).iter().any(|row| row["device"] == name);
    // Only multipath puts a volume with a queue of its own on other devices.
    let paths = case.device.lower.as_deref().filter(|_| case.device.nr_requests.is_some());
    match () {
        () if has_logged("path_failure") => Some(Reason::LostPaths),
        () if paths.is_some_and(|paths| paths.split(' ').all(is_down)) => Some(Reason::LostPaths),
        () if has_logged("timeout") => Some(Reason::Timeout),
        () if has_logged("reset") => Some(Reason::Reset),
        () => is_down(case.scope.name()).then_some(Reason::OutOfService),
    }
}

/// Such as " sda was offline.", for each device that was out of service.
pub fn states(case: &Case) -> String {
    let sentence =
        |row: &Value| Some(format!(" {} was {}.", row["device"].as_str()?, row["state"].as_str()?));
    case.rows(STATES).iter().filter_map(sentence).collect()
}
