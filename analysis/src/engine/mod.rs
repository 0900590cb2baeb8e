//! SQL over a recording: a DataFusion session, with iorec's tables and functions.

mod answer;
mod context;
mod guard;
mod overlaps;
mod percentile;
mod query;
mod session;
pub mod statements;
pub mod tables;
mod user_sql;

pub(crate) use self::answer::parse_rows;
pub use self::answer::{Answer, Batches, Reply};
pub use self::guard::threads::is_in_query;
pub(crate) use self::percentile::Histogram;
pub use self::query::Query;
pub use self::session::Engine;
