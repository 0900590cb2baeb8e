//! Which values of the `error` column mean that an I/O failed.

const EAGAIN: i64 = 11;
const EOPNOTSUPP: i64 = 95;

/// Errors that are answers. EAGAIN answers a caller who asked not to wait, and EOPNOTSUPP one
/// who tries an operation to see whether it is supported.
pub const HARMLESS: [i64; 2] = [EAGAIN, EOPNOTSUPP];

/// `errno` is positive, or 0 for success.
#[inline]
pub fn is_failure(errno: i64) -> bool {
    errno != 0 && !HARMLESS.contains(&errno)
}

/// [`is_failure`] as an SQL condition on `column`.
pub fn is_failure_sql(column: &str) -> String {
    format!("{column} NOT IN (0, {})", HARMLESS.map(|errno| errno.to_string()).join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn success_and_answers_are_no_failures() {
        assert_eq!([0, 5, 11, 28, 95].map(is_failure), [false, true, false, true, false]);
        assert_eq!(is_failure_sql("error"), "error NOT IN (0, 11, 95)");
    }
}
