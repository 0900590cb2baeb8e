//! The queries that bear a finding out.

pub mod figures;
mod placeholders;
mod query;
pub mod shared;
pub mod sleeps;
pub mod stuck_reason;

pub use self::placeholders::placeholders;
pub use self::query::EvidenceQuery;
