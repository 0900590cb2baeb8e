//! What the tests of the two promises share: listings of a release's interface, and synthetic
//! files of older and newer releases.
//!
//! It uses none of iorec's crates. It follows docs/format.md, and so checks that page too.

mod files;
mod help;
mod listing;
mod synthetic;
mod table;

pub use files::{copy_folder, files_under, folders_in, xxh64};
pub use help::list_commands;
pub use listing::Listing;
pub use synthetic::{NEWER_TEXT, SegmentEditor, add_newer_columns, make_standalone_newer};
pub use table::Table;
