//! What is done for the SQL that people write, and not for that of the analyses.

pub mod literals;
pub mod own_names;
pub mod short_calls;
pub mod units;
