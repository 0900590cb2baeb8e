//! Assertions that allow a margin, and the kind of failure that a busy host can cause.

/// The panic of a time that was beyond its tolerance.
#[derive(Debug)]
pub(crate) struct Mistimed {
    /// The shortest delay that could have caused it.
    pub excess_ns: i64,
    pub message: String,
}

/// Prints a line under the running test's name.
pub fn note(message: &str) {
    println!("{}: {message}", std::thread::current().name().unwrap_or_default());
}

/// For an amount that does not depend on time.
#[track_caller]
pub fn assert_within(percent: i64, found: i64, truth: i64, what: &str) {
    let (excess, message) = compare(percent, found, truth, what);
    assert!(excess <= 0, "{message}");
}

/// For two measurements of one time.
pub fn assert_time_within(percent: i64, found_ns: i64, truth_ns: i64, what: &str) {
    let (excess_ns, message) = compare(percent, found_ns, truth_ns, what);
    assert_on_time(excess_ns, &message);
}

/// For an estimate of a time, which may be that many times too long or too short.
pub fn assert_time_within_factor(factor: i64, found_ns: i64, truth_ns: i64, what: &str) {
    assert!(truth_ns > 0, "{what}: there is nothing to compare {found_ns} with");
    let ratio = found_ns as f64 / truth_ns as f64;
    let message = format!("{what}: {found_ns} is {ratio:.2} times {truth_ns}");
    note(&message);
    assert_on_time((found_ns - truth_ns * factor).max(truth_ns - found_ns * factor), &message);
}

/// Fails if `excess_ns` is positive. It is how long the scenario would have had to be kept off the
/// CPU for a correct recording to look like this one.
pub fn assert_on_time(excess_ns: i64, message: &str) {
    if excess_ns > 0 {
        std::panic::resume_unwind(Box::new(Mistimed { excess_ns, message: message.to_owned() }));
    }
}

/// Prints the figures, and gives how far `found` is beyond the margin and the message for that.
fn compare(percent: i64, found: i64, truth: i64, what: &str) -> (i64, String) {
    assert!(truth > 0, "{what}: there is nothing to compare {found} with");
    let off = 100.0 * (found - truth) as f64 / truth as f64;
    note(&format!("{what}: {found} against {truth} ({off:+.2}%)"));
    let excess = (found - truth).abs() - truth * percent / 100;
    (excess, format!("{what}: {found} is not within {percent}% of {truth}"))
}

#[cfg(test)]
mod tests {
    use std::panic::catch_unwind;

    use super::{Mistimed, assert_time_within, assert_time_within_factor, assert_within};

    #[test]
    fn a_time_fails_by_what_is_beyond_its_margin() {
        let excess_ns = |found| {
            let panic =
                catch_unwind(|| assert_time_within(10, found, 1000, "a made-up time")).err();
            panic.map(|panic| panic.downcast::<Mistimed>().unwrap().excess_ns)
        };
        assert_eq!([850, 900, 1100, 1101].map(excess_ns), [Some(50), None, None, Some(1)]);
    }

    #[test]
    fn a_factor_holds_both_ways() {
        let holds = |found| catch_unwind(|| assert_time_within_factor(2, found, 1000, "a")).is_ok();
        assert_eq!([499, 500, 2000, 2001].map(holds), [false, true, true, false]);
    }

    #[test]
    fn an_amount_never_fails_as_a_time() {
        let panic = catch_unwind(|| assert_within(10, 850, 1000, "a made-up count")).unwrap_err();
        assert!(!panic.is::<Mistimed>());
    }
}
