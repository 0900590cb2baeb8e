//! What a column's numbers measure.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// A length of time, in nanoseconds.
    Duration,
    /// A point in time, in nanoseconds.
    Instant,
    Bytes,
    BytesPerSecond,
    Percent,
    /// A number of things, by which a sum is divided to give a mean.
    Count,
}

impl Unit {
    pub(crate) fn of_name(name: &str) -> Option<Self> {
        // A ratio such as `d2c_ns / q2c_ns` ends in a unit that it does not have.
        let is_expression =
            name.contains(|letter: char| !letter.is_alphanumeric() && letter != '_');
        match name {
            _ if is_expression => None,
            _ if name.ends_with("ts_ns") => Some(Self::Instant),
            _ if name.ends_with("_ns") => Some(Self::Duration),
            _ if name == "bytes" || name.ends_with("_bytes") => Some(Self::Bytes),
            _ if name.ends_with("bytes_per_s") => Some(Self::BytesPerSecond),
            _ if name.ends_with("_pct") => Some(Self::Percent),
            _ if name == "count" || name.ends_with("_count") => Some(Self::Count),
            _ => None,
        }
    }
}
