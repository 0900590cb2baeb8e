//! The SQL tables.

mod activity;
mod added;
mod blame;
mod blame_shares;
mod built_in;
mod catalog;
mod column;
mod doc;
mod events;
mod exported;
mod io;
mod kernel_log;
pub(crate) mod origin;
mod prefilter;
mod pruning;
mod readings;
mod requests;
mod samples;
mod scan;
mod shared_scan;
mod small;
mod standalone;
mod thinned;
mod thinned_io;
mod throttle;
mod vfs;
mod wait_sums;
mod waits;

pub(super) use self::added::is_added;
pub(super) use self::built_in::BuiltIn;
pub(crate) use self::catalog::needing;
pub(super) use self::catalog::register;
pub use self::catalog::{all_docs, doc, doc_among, docs};
pub use self::doc::{FUNCTIONS, TableDoc, columns_of};
pub(crate) use self::exported::READ_FROM_EXPORTS;
pub(super) use self::shared_scan::SharedScan;
