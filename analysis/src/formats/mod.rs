//! Writes results as files for programs, or lays them out as text for people.

mod cells;
mod columnar;
mod csv;
mod distinct_names;
mod json;
pub mod table;

pub(crate) use self::columnar::{parquet_writer, unwritable};
pub use self::columnar::{write_arrow, write_parquet};
pub use self::csv::{Header, write_csv};
pub use self::distinct_names::with_distinct_names;
pub use self::json::write_json;
