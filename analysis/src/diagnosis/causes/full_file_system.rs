//! Calls that failed, as a file system or a quota had no room for them.

use iorec_schema::readings::{DeviceState, state};
use iorec_schema::{errno, subject};
use serde_json::Value;

use crate::diagnosis::advice::{Advice, command, text};
use crate::diagnosis::case::{Case, Phrases};
use crate::diagnosis::cause::Cause;
use crate::diagnosis::confidence::Confidence;
use crate::diagnosis::episode::Episode;
use crate::diagnosis::evidence::EvidenceQuery;
use crate::diagnosis::harm::Harms;
use crate::diagnosis::inputs::{Call, SegmentData};
use crate::diagnosis::need::Need;
use crate::diagnosis::profile::{Blames, Class, Profile};
use crate::diagnosis::thresholds::{FULL_PCT, SAMPLE_LAG_NS};
use crate::text::shell_word;

const FAILED: &str = "\
SELECT coalesce(partition, device) AS volume, op, -result AS errno, comm, min(file) AS a_file, {count} AS calls,
       sum({count}) OVER (PARTITION BY coalesce(partition, device)) AS all_calls
FROM {thinned}vfs
WHERE {scope} AND -result IN ({errors}) AND {whole}
GROUP BY 1, 2, 3, 4 ORDER BY all_calls DESC, calls DESC, 1, 2, 3, 4 LIMIT 5";

const USE: &str = "\
SELECT device, min(mount_point) AS mount_point,
       max(CASE name WHEN 'used_pct' THEN TRY_CAST(value AS BIGINT) END) AS used_pct,
       max(CASE name WHEN 'inodes_used_pct' THEN TRY_CAST(value AS BIGINT) END) AS inodes_used_pct
FROM {thinned}device_state
WHERE {host} AND name IN ('mount', 'used_pct', 'inodes_used_pct') AND {state_then}
  AND device IN (SELECT coalesce(partition, device) FROM {thinned}vfs WHERE {scope} AND -result IN ({errors}) AND {whole})
GROUP BY 1 ORDER BY 1";

#[derive(Default)]
pub struct FullFileSystem {
    /// The segment's samples of file systems that were full.
    full: Vec<DeviceState>,
}

impl Cause for FullFileSystem {
    fn profile(&self) -> Profile {
        const NEEDS: &[Need] = &[Need::to_find(subject::VFS, "a full file system")];
        Profile {
            name: "no_space",
            class: Class::Fault,
            blames: Blames::Scope,
            needs: NEEDS,
            is_wait_for_io: false,
        }
    }

    fn prepare(&mut self, segment: &SegmentData) {
        let is_full = |row: &&DeviceState| {
            [state::USED_PCT, state::INODES_USED_PCT].contains(&row.name.as_str())
                && row.value.parse().is_ok_and(|pct: i64| pct >= FULL_PCT)
        };
        self.full = segment.readings.states.iter().filter(is_full).cloned().collect();
    }

    fn claim_call(&mut self, call: &mut Call, harms: &mut Harms) -> bool {
        let (row, error) = (&call.context.row, call.explained.call.result.map(i64::wrapping_neg));
        // A block device gives the same error at its end.
        let is_of_device = row.file.as_deref().is_some_and(is_device_node);
        if !matches!(error, Some(errno::ENOSPC | errno::EDQUOT)) || is_of_device {
            return false;
        }
        let since_ns = call.own_harm(0).since_ns;
        let is_full = self.full.iter().any(|row| {
            row.device == call.context.volume()
                && (row.ts_ns - SAMPLE_LAG_NS..=row.end_ns() + SAMPLE_LAG_NS).contains(&since_ns)
        });
        // To ask for more than there is does not make it full.
        let is_refused = is_full || row.op != "fallocate" || error == Some(errno::EDQUOT);
        if is_refused {
            harms.add(call.scope(), None, call.take(call.length_ns));
        }
        is_refused
    }

    fn is_significant(&self, _: &Episode) -> bool {
        true
    }

    fn evidence(&self, _: &Case) -> Vec<EvidenceQuery> {
        let errors = format!("{}, {}", errno::ENOSPC, errno::EDQUOT);
        vec![
            EvidenceQuery::new("The calls that failed", FAILED).with("errors", &errors),
            EvidenceQuery::new("How full it was", USE).with("errors", &errors),
        ]
    }

    fn confidence(&self, case: &Case) -> Confidence {
        Confidence::high_if(is_quota(case) || fullness(case).is_some())
    }

    fn culprit_place(&self, case: &Case) -> Option<String> {
        let volume = case.rows(FAILED).first()?["volume"].as_str()?;
        Some(mount_point(case).map_or(volume.into(), |path| format!("{path} ({volume})")))
    }

    fn summary(&self, case: &Case) -> String {
        let Phrases { place, victim, .. } = case.phrases();
        let place = self.culprit_place(case).unwrap_or(place);
        let what = match fullness(case) {
            _ if is_quota(case) => format!("A quota on {place} was used up"),
            Some((what, pct)) => format!("The file system {place} had {pct}% of its {what} in use"),
            None => format!("The file system {place} had no room"),
        };
        let calls =
            case.figure(FAILED, "all_calls").map_or("some".into(), |calls| calls.to_string());
        format!("{what}, and {calls} of the calls to it failed. {victim} was among the callers.")
    }

    fn advice(&self, case: &Case) -> Vec<Advice> {
        if is_quota(case) {
            return vec![text(
                "Raise the user's, group's or project's quota, or delete its files.",
            )];
        }
        let (what, option) = match fullness(case) {
            Some(("inodes", _)) => ("Delete small files, as each takes an inode.", "--inodes"),
            _ => {
                ("Delete files or grow it. A deleted file keeps its space while it is open.", "-h")
            }
        };
        let mut advice = vec![text(what)];
        if let Some(path) = mount_point(case).map(shell_word) {
            advice.push(text("This shows the folders that hold most:"));
            advice.push(command(format!("du -x {option} -d 2 {path} | sort -h | tail")));
        }
        advice
    }
}

fn is_device_node(path: &str) -> bool {
    path.starts_with("/dev/") && !path.starts_with("/dev/shm/")
}

fn is_quota(case: &Case) -> bool {
    case.figure(FAILED, "errno") == Some(errno::EDQUOT as f64)
}

/// The row of [`USE`] for the volume on which most calls failed.
fn usage<'a>(case: &'a Case) -> Option<&'a Value> {
    let volume = &case.rows(FAILED).first()?["volume"];
    case.rows(USE).iter().find(|row| row["device"] == *volume)
}

fn mount_point<'a>(case: &'a Case) -> Option<&'a str> {
    usage(case)?["mount_point"].as_str()
}

/// What it was short of, and the percentage of that in use.
fn fullness(case: &Case) -> Option<(&'static str, i64)> {
    let row = usage(case)?;
    let both = [("inodes", "inodes_used_pct"), ("space", "used_pct")].into_iter();
    let both = both.filter_map(|(what, column)| Some((what, row[column].as_i64()?)));
    both.filter(|&(_, pct)| pct >= FULL_PCT).max_by_key(|&(_, pct)| pct)
}
