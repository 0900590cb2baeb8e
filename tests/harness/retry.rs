//! Decides whether a failed check gets another attempt. Nothing that iorec says is evidence here.

use std::any::Any;
use std::fmt;
use std::time::Duration;

use crate::exact::Mismatch;
use crate::tolerance::Mistimed;

/// Each further attempt needs evidence of its own.
const MOST_ATTEMPTS: u32 = 3;

#[derive(Debug)]
pub(crate) enum Failure {
    Mistimed(Mistimed),
    Mismatch(String),
    Other(String),
}

impl Failure {
    pub fn of_panic(panic: Box<dyn Any + Send>) -> Self {
        if let Some(Mismatch(message)) = panic.downcast_ref() {
            return Self::Mismatch(message.clone());
        }
        match panic.downcast::<Mistimed>() {
            Ok(mistimed) => Self::Mistimed(*mistimed),
            Err(panic) => {
                let formatted = panic.downcast_ref::<String>().map(String::as_str);
                let message = formatted.or(panic.downcast_ref::<&str>().copied());
                Self::Other(message.unwrap_or("a check failed").to_owned())
            }
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Mistimed(Mistimed { excess_ns, message }) => {
                let excess = Duration::from_nanos(excess_ns.unsigned_abs());
                write!(formatter, "{message} (which takes a delay of {excess:.1?})")
            }
            Self::Mismatch(message) | Self::Other(message) => formatter.write_str(message),
        }
    }
}

/// What the kernels and the clients said about one attempt.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Evidence {
    /// How long the scenario was kept off the CPU while it recorded.
    pub held_off: Duration,
    /// How long a control's client stalled on the machine's own disk, by its log.
    pub stalled: Duration,
    /// The events for which the kernel did not run a probe.
    pub skipped_runs: u64,
}

impl fmt::Display for Evidence {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { held_off, stalled, skipped_runs } = self;
        write!(formatter, "{held_off:.1?} off the CPU, {skipped_runs} probe runs skipped")?;
        if !stalled.is_zero() {
            write!(formatter, ", {stalled:.1?} stalled by the client's log")?;
        }
        Ok(())
    }
}

/// The reason for another attempt after this one, which counts from 1.
pub(crate) fn reason_to_retry(
    attempt: u32,
    failure: &Failure,
    evidence: Evidence,
) -> Option<&'static str> {
    let (is_explained, reason) = match failure {
        // A few skipped runs do not move a total by its margin, so they are no reason here.
        Failure::Mistimed(mistimed) => (
            evidence.held_off + evidence.stalled
                >= Duration::from_nanos(mistimed.excess_ns.unsigned_abs()),
            "it was held up for long enough to explain the time",
        ),
        Failure::Mismatch(_) => (evidence.skipped_runs > 0, "the kernel did not run a probe"),
        Failure::Other(_) => return None,
    };
    (is_explained && attempt < MOST_ATTEMPTS).then_some(reason)
}

/// Adds up the lines that `note_skipped_runs` in lib.sh writes: a count and its source.
pub(crate) fn skipped_runs(lines: &str) -> u64 {
    let count = |line: &str| line.split(' ').next()?.parse::<u64>().ok();
    lines.lines().map(|line| count(line).unwrap_or_else(|| panic!("no count in {line:?}"))).sum()
}

#[cfg(test)]
mod tests {
    use std::panic::catch_unwind;
    use std::time::Duration;

    use super::{Evidence, Failure, MOST_ATTEMPTS, reason_to_retry, skipped_runs};
    use crate::assert_recorded;
    use crate::tolerance::assert_on_time;

    fn late_by_100_ms() -> Failure {
        Failure::of_panic(catch_unwind(|| assert_on_time(100_000_000, "late")).unwrap_err())
    }

    fn wrong_count() -> Failure {
        Failure::of_panic(catch_unwind(|| assert_recorded!("7999", "8000")).unwrap_err())
    }

    fn is_retried(attempt: u32, failure: &Failure, held_off_ms: u64, skipped_runs: u64) -> bool {
        let held_off = Duration::from_millis(held_off_ms);
        let evidence = Evidence { held_off, stalled: Duration::ZERO, skipped_runs };
        reason_to_retry(attempt, failure, evidence).is_some()
    }

    #[test]
    fn a_time_is_measured_again_only_after_a_delay_that_explains_it() {
        let retried =
            [0, 99, 100].map(|held_off_ms| is_retried(1, &late_by_100_ms(), held_off_ms, 0));
        assert_eq!(retried, [false, false, true]);
    }

    #[test]
    fn a_stall_of_the_machines_disk_adds_to_the_delay() {
        let is_retried = |stalled_ms| {
            let [held_off, stalled] = [60, stalled_ms].map(Duration::from_millis);
            let evidence = Evidence { held_off, stalled, skipped_runs: 0 };
            reason_to_retry(1, &late_by_100_ms(), evidence).is_some()
        };
        assert_eq!([39, 40].map(is_retried), [false, true]);
    }

    #[test]
    fn a_skipped_run_does_not_excuse_a_time() {
        assert!(!is_retried(1, &late_by_100_ms(), 0, 5));
    }

    #[test]
    fn a_delay_excuses_nothing_but_a_time() {
        assert!(!is_retried(1, &wrong_count(), 60_000, 0));
    }

    #[test]
    fn a_wrong_count_is_staged_again_after_a_skipped_run() {
        assert!(is_retried(1, &wrong_count(), 0, 1));
        assert!(wrong_count().to_string().contains("7999"));
    }

    #[test]
    fn any_other_failure_stands_whatever_the_evidence() {
        let crash = Failure::of_panic(catch_unwind(|| panic!("ioquery failed")).unwrap_err());
        assert!(!is_retried(1, &crash, 60_000, 5));
    }

    #[test]
    fn the_last_attempt_stands_whatever_the_evidence() {
        for failure in [late_by_100_ms(), wrong_count()] {
            assert!(is_retried(MOST_ATTEMPTS - 1, &failure, 60_000, 5));
            assert!(!is_retried(MOST_ATTEMPTS, &failure, 60_000, 5));
        }
    }

    #[test]
    fn skipped_runs_add_up_over_recorders_and_devices() {
        assert_eq!(skipped_runs(""), 0);
        assert_eq!(skipped_runs("0 recursion_misses\n2 recursion_misses\n48 on loop0\n"), 50);
    }
}
