//! Pictures of a recording that are quick enough to follow a hand that zooms.
//!
//! SQL pairs the events again for each query. Here a segment is read once into compact rows, which
//! each picture scans. Every picture comes with SQL that gives the same figures.

pub mod above;
pub mod blame;
pub mod block;
pub mod chain;
pub mod overview;

mod explorer;
mod grid;
mod kept;
mod party;
mod scope;

pub use self::explorer::Explorer;
pub use self::kept::store::{Cancel, Progress};
pub use self::party::{Grouping, OwnerKey};
pub use self::scope::Scope;
