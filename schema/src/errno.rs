//! Which values of the `error` column mean that an I/O failed.

const EAGAIN: i64 = 11;
pub const ENOSPC: i64 = 28;
const ENODATA: i64 = 61;
const EILSEQ: i64 = 84;
const EOPNOTSUPP: i64 = 95;
pub const ETIMEDOUT: i64 = 110;
pub const EDQUOT: i64 = 122;

/// Errors that are answers. EAGAIN answers a caller who asked not to wait, and EOPNOTSUPP one
/// who tries an operation to see whether it is supported.
const HARMLESS: [i64; 2] = [EAGAIN, EOPNOTSUPP];
/// Errors that say that the medium or the data is bad. Only these count for readahead, which the
/// kernel refuses whenever it would have to wait or try again, and sends again as a plain read if
/// anyone wants the data:
/// <https://github.com/gregkh/linux/blob/v6.12.122/drivers/md/dm.c#L2086-L2095>
const OF_BAD_DATA: [i64; 2] = [ENODATA, EILSEQ];

/// `errno` is positive, or 0 for success.
#[inline]
pub fn is_failure(errno: i64, is_readahead: bool) -> bool {
    errno != 0 && !HARMLESS.contains(&errno) && (!is_readahead || OF_BAD_DATA.contains(&errno))
}

pub fn is_of_bad_data(errno: i64) -> bool {
    OF_BAD_DATA.contains(&errno)
}

/// [`is_failure`] as an SQL condition on a row of `io` or `requests`.
pub fn is_failure_sql() -> String {
    let [harmless, bad] = [HARMLESS, OF_BAD_DATA].map(|[one, other]| format!("{one}, {other}"));
    format!("error NOT IN (0, {harmless}) AND (rwbs NOT LIKE '%A%' OR error IN ({bad}))")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn success_answers_and_refused_readahead_are_no_failures() {
        let of = |is_readahead| [0, 5, 11, 28, 61, 95].map(|errno| is_failure(errno, is_readahead));
        assert_eq!(of(false), [false, true, false, true, true, false]);
        assert_eq!(of(true), [false, false, false, false, true, false]);
    }
}
