//! SQL over a recording: a DataFusion session, with iorec's tables and functions.

mod answer;
mod overlaps;
mod percentile;
mod query;
mod session;
pub mod statements;
pub mod tables;

pub(crate) use self::answer::parse_rows;
pub use self::answer::{Answer, Batches};
pub use self::query::Query;
pub use self::session::Engine;
