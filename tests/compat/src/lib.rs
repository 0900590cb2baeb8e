//! What the tests of several packages share: listings of a release's interface, synthetic files of
//! older and newer releases, and the check of a finding's figures.
//!
//! It uses none of iorec's crates. It follows docs/format.md, and so checks that page too.

mod files;
mod help;
mod listing;
mod summary;
mod synthetic;
mod table;

pub use files::{copy_folder, files_under, folders_in, xxh64};
pub use help::list_commands;
pub use listing::Listing;
pub use summary::assert_summary_is_in_evidence;
pub use synthetic::{NEWER_TEXT, SegmentEditor, add_newer_columns, make_standalone_newer};
pub use table::Table;
