//! Every table on disk that this release knows. Readers pass over any other.

use crate::activity;
use crate::event::{BLOCK_COLUMNS, BLOCK_TABLE, OPEN_COLUMNS, OPEN_TABLE};
use crate::readings::{DeviceState, LogLine, Pressure};
use crate::rows::{Context, Device, Loss, NamedCgroup, Segment, Summary, Trigger};
use crate::table::Table;
use crate::waits::Stack;

/// [`activity::TABLES`] has the rest.
pub const TABLES: &[Table] = &[
    Table::of::<Segment>(),
    Table { name: BLOCK_TABLE, columns: BLOCK_COLUMNS },
    Table { name: OPEN_TABLE, columns: OPEN_COLUMNS },
    Table::of::<Context>(),
    Table::of::<Device>(),
    Table::of::<NamedCgroup>(),
    Table::of::<Loss>(),
    Table::of::<Stack>(),
    Table::of::<Pressure>(),
    Table::of::<DeviceState>(),
    Table::of::<LogLine>(),
    Table::of::<Summary>(),
    Table::of::<Trigger>(),
];

pub fn tables() -> impl Iterator<Item = &'static Table> {
    TABLES.iter().chain(activity::TABLES)
}

pub fn has_table(name: &str) -> bool {
    tables().any(|table| table.name == name)
}

#[cfg(test)]
mod tests {
    /// Released collectors refuse any other name, and released rings never delete such a file.
    #[test]
    fn tables_are_named_with_lowercase_letters_and_underscores() {
        for table in super::tables() {
            let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte == b'_';
            assert!(table.name.bytes().all(is_allowed), "{}", table.name);
        }
    }
}
