//! What is said alike of a neighbour's I/O and of a flusher's.

use super::case::Case;
use super::confidence::Confidence;
use super::evidence::EvidenceQuery;
use super::evidence::figures::{blocked_by_culprit_ns, time, was_faster_at_another_time};
use super::finding::RunnerUp;
use super::thresholds::{INFERRED_SHARE, LEAST_LOST_NS, LOG_SYNCS};

const CALLS: &str = "\
SELECT op, file, {count} AS calls, {total_ns} AS total_ns, max(coalesce(dur_ns, open_ns)) AS max_ns
FROM {thinned}vfs
WHERE {stack} AND {task} AND {windows}
GROUP BY 1, 2 ORDER BY total_ns DESC, 1, 2 LIMIT 3";

pub fn victims_calls() -> EvidenceQuery {
    EvidenceQuery::new("The victim's slow calls meanwhile", CALLS)
}

/// At the disk by the evidence, and in commits by the harms.
pub fn blocked_ns(case: &Case) -> Option<f64> {
    Some(blocked_by_culprit_ns(case)? + case.in_stretches.in_calls_ns)
}

/// Sentences that begin with a space: in which calls the victim waited, and whether it was after the
/// culprit had finished.
pub fn how_it_was_felt(case: &Case) -> String {
    let calls = case.rows(CALLS).first().and_then(|row| {
        let (op, longest) = (row["op"].as_str()?, time(row, "max_ns")?);
        let file = row["file"].as_str().map(|file| format!(" of {file}")).unwrap_or_default();
        let log = match op.contains("sync") && row["calls"].as_f64()? >= LOG_SYNCS {
            true => " It syncs that file over and over, as a database commits to its write-ahead log (WAL).",
            false => "",
        };
        Some(format!(" It waited most in {op}{file}, for up to {longest}.{log}"))
    });
    let after = match is_inferred(case) {
        true => " Much of that came after the writes had ended, while the disk stayed slow.",
        false => "",
    };
    let commits = match case.in_stretches.in_calls_ns >= LEAST_LOST_NS {
        true => " It lost more in journal commits, which waited for the same writes.",
        false if case.joined_ns() >= LEAST_LOST_NS => {
            " It lost more to a journal or a lock that the same culprit held up."
        }
        false => "",
    };
    calls.unwrap_or_default() + commits + after
}

/// The shares are borne out if the victim was also seen without the culprit, and was faster.
pub fn confidence(case: &Case) -> Confidence {
    Confidence::high_if(was_faster_at_another_time(case))
}

/// Slowness that follows a burst may only have happened to.
pub fn runner_up(case: &Case) -> Option<RunnerUp> {
    is_inferred(case).then(|| RunnerUp {
        cause: "slow_device",
        culprit: case.scope.to_string(),
        in_words: case.place.brief(),
    })
}

fn is_inferred(case: &Case) -> bool {
    case.worst.after_burst_ns >= INFERRED_SHARE * case.worst.excess_ns
}
