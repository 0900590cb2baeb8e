//! Replaces the names in a recording's rows, for a bundle.

mod columns;
mod log_line;
mod map;
mod mounts;
mod name_kind;

pub(crate) use self::columns::unlisted as unjudged_columns;
pub(crate) use self::map::Pseudonyms;
pub use self::name_kind::NameKind;
