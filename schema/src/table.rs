//! How a table on disk describes itself.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnType {
    Int32,
    Int64,
    Boolean,
    Text,
}

#[derive(Clone, Copy, Debug)]
pub struct Column {
    pub name: &'static str,
    pub column_type: ColumnType,
    pub nullable: bool,
    pub meaning: &'static str,
}

/// A Rust type that a column can hold.
pub trait Cell {
    const TYPE: ColumnType;
    const NULLABLE: bool = false;
}

impl Cell for i64 {
    const TYPE: ColumnType = ColumnType::Int64;
}

impl Cell for bool {
    const TYPE: ColumnType = ColumnType::Boolean;
}

impl Cell for String {
    const TYPE: ColumnType = ColumnType::Text;
}

impl<T: Cell> Cell for Option<T> {
    const TYPE: ColumnType = T::TYPE;
    const NULLABLE: bool = true;
}

/// A row of one of a segment's small tables.
pub trait Row: serde::Serialize + serde::de::DeserializeOwned {
    /// The table's part of a file name.
    const TABLE: &'static str;
    const COLUMNS: &'static [Column];
}

/// Defines a row struct and its column list together, with the doc comments as meanings.
macro_rules! row {
    (
        $(#[$meta:meta])*
        pub struct $name:ident in $table:literal {
            $($(#[doc = $doc:literal])+ pub $field:ident: $type:ty,)*
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        pub struct $name {
            $($(#[doc = $doc])+ pub $field: $type,)*
        }

        impl $crate::table::Row for $name {
            const TABLE: &'static str = $table;
            const COLUMNS: &'static [$crate::table::Column] = &[$(
                $crate::table::Column {
                    name: stringify!($field),
                    column_type: <$type as $crate::table::Cell>::TYPE,
                    nullable: <$type as $crate::table::Cell>::NULLABLE,
                    meaning: concat!($($doc),+).trim_ascii(),
                },
            )*];
        }
    };
}
pub(crate) use row;
