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

#[derive(Clone, Copy, Debug)]
pub struct Table {
    /// Its part of a file name.
    pub name: &'static str,
    pub columns: &'static [Column],
}

impl Table {
    pub const fn of<R: Row>() -> Self {
        Self { name: R::TABLE, columns: R::COLUMNS }
    }
}

#[derive(Clone, Copy, Debug, serde::Serialize)]
#[serde(untagged)]
pub enum Value<'a> {
    Null,
    Integer(i64),
    Boolean(bool),
    Text(&'a str),
}

impl<'a> Value<'a> {
    #[inline]
    pub fn integer(self) -> Option<i64> {
        if let Self::Integer(value) = self { Some(value) } else { None }
    }

    pub fn boolean(self) -> Option<bool> {
        if let Self::Boolean(value) = self { Some(value) } else { None }
    }

    pub fn text(self) -> Option<&'a str> {
        if let Self::Text(value) = self { Some(value) } else { None }
    }
}

/// A Rust type that a column can hold.
pub trait Cell: Sized {
    const TYPE: ColumnType;
    const NULLABLE: bool = false;

    fn value(&self) -> Value<'_>;

    /// `None` if the type cannot hold the cell, here and in the next.
    fn from_value(cell: Value<'_>) -> Option<Self>;

    fn from_integer(_cell: Option<i64>) -> Option<Self> {
        None
    }
}

impl Cell for i64 {
    const TYPE: ColumnType = ColumnType::Int64;

    #[inline]
    fn value(&self) -> Value<'_> {
        Value::Integer(*self)
    }

    #[inline]
    fn from_value(cell: Value<'_>) -> Option<Self> {
        cell.integer()
    }

    #[inline]
    fn from_integer(cell: Option<i64>) -> Option<Self> {
        cell
    }
}

impl Cell for bool {
    const TYPE: ColumnType = ColumnType::Boolean;

    fn value(&self) -> Value<'_> {
        Value::Boolean(*self)
    }

    fn from_value(cell: Value<'_>) -> Option<Self> {
        cell.boolean()
    }
}

impl Cell for String {
    const TYPE: ColumnType = ColumnType::Text;

    fn value(&self) -> Value<'_> {
        Value::Text(self)
    }

    fn from_value(cell: Value<'_>) -> Option<Self> {
        cell.text().map(str::to_owned)
    }
}

impl<T: Cell> Cell for Option<T> {
    const TYPE: ColumnType = T::TYPE;
    const NULLABLE: bool = true;

    #[inline]
    fn value(&self) -> Value<'_> {
        self.as_ref().map_or(Value::Null, T::value)
    }

    #[inline]
    fn from_value(cell: Value<'_>) -> Option<Self> {
        if matches!(cell, Value::Null) { Some(None) } else { T::from_value(cell).map(Some) }
    }

    #[inline]
    fn from_integer(cell: Option<i64>) -> Option<Self> {
        if cell.is_some() { T::from_integer(cell).map(Some) } else { Some(None) }
    }
}

/// A row of any of a segment's tables but `block` and `open`.
pub trait Row: serde::Serialize + serde::de::DeserializeOwned {
    /// The table's part of a file name.
    const TABLE: &'static str;
    const COLUMNS: &'static [Column];

    /// Passes on each cell, in the order of the columns.
    fn each_cell<'a>(&'a self, visit: impl FnMut(Value<'a>));

    /// Makes a row from its cells, unless one is of the wrong type.
    fn from_cells<'a>(next: impl FnMut() -> Value<'a>) -> Option<Self>;

    /// The same, if its table holds only integers.
    fn from_integers(next: impl FnMut() -> Option<i64>) -> Option<Self>;
}

/// Defines a row struct and its column list together, with the doc comments as meanings.
///
/// To add a column, add a field of an `Option` type. Files from before it read as `None`.
macro_rules! row {
    (
        $(#[$meta:meta])*
        pub struct $name:ident in $table:literal {
            $($(#[doc = $doc:literal])+ pub $field:ident: $type:ty,)*
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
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

            #[inline]
            fn each_cell<'a>(&'a self, mut visit: impl FnMut($crate::table::Value<'a>)) {
                $(visit($crate::table::Cell::value(&self.$field));)*
            }

            #[inline]
            fn from_cells<'a>(mut next: impl FnMut() -> $crate::table::Value<'a>) -> Option<Self> {
                Some(Self { $($field: $crate::table::Cell::from_value(next())?,)* })
            }

            #[inline]
            fn from_integers(mut next: impl FnMut() -> Option<i64>) -> Option<Self> {
                Some(Self { $($field: $crate::table::Cell::from_integer(next())?,)* })
            }
        }
    };
}
pub(crate) use row;
