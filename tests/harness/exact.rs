//! The one kind of failure that a skipped probe run can cause.

/// The panic of recorded events that differ from the truth.
#[derive(Debug)]
pub struct Mismatch(pub String);

/// `assert_eq!` for a result that is right only if the kernel ran every probe.
#[macro_export]
macro_rules! assert_recorded {
    ($found:expr, $truth:expr $(,)?) => {
        $crate::assert_recorded!($found, $truth, "the recorded events differ")
    };
    ($found:expr, $truth:expr, $($message:tt)+) => {
        match (&$found, &$truth) {
            (found, truth) if *found == *truth => {}
            (found, truth) => ::std::panic::resume_unwind(Box::new($crate::Mismatch(format!(
                "{}: {}\n  found: {found:?}\n  truth: {truth:?}",
                ::std::panic::Location::caller(),
                format_args!($($message)+),
            )))),
        }
    };
}
