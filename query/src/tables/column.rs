//! A SQL column, defined once: its name, its meaning and how a row gives its value.

use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, BooleanArray, Int64Array, StringArray, TimestampMicrosecondArray,
};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit};

use crate::time::SQL_ZONE;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SqlType {
    Integer,
    Text,
    Boolean,
    Timestamp,
}

impl SqlType {
    pub fn name(self) -> &'static str {
        match self {
            Self::Integer => "BIGINT",
            Self::Text => "TEXT",
            Self::Boolean => "BOOLEAN",
            Self::Timestamp => "TIMESTAMP",
        }
    }

    fn arrow(self) -> DataType {
        match self {
            Self::Integer => DataType::Int64,
            Self::Text => DataType::Utf8,
            Self::Boolean => DataType::Boolean,
            // Spark cannot read nanosecond timestamps from Parquet.
            Self::Timestamp => {
                DataType::Timestamp(TimeUnit::Microsecond, Some(Arc::clone(&SQL_ZONE)))
            }
        }
    }
}

#[derive(Clone, Copy)]
pub struct ColumnDoc {
    pub name: &'static str,
    pub sql_type: SqlType,
    pub meaning: &'static str,
}

pub fn schema(columns: &[ColumnDoc]) -> SchemaRef {
    let field = |column: &ColumnDoc| Field::new(column.name, column.sql_type.arrow(), true);
    Arc::new(Schema::new(columns.iter().map(field).collect::<Vec<_>>()))
}

pub fn integers(values: impl Iterator<Item = Option<i64>>) -> ArrayRef {
    Arc::new(Int64Array::from_iter(values))
}

pub fn texts<'a>(values: impl Iterator<Item = Option<&'a str>>) -> ArrayRef {
    Arc::new(StringArray::from_iter(values))
}

pub fn booleans(values: impl Iterator<Item = Option<bool>>) -> ArrayRef {
    Arc::new(BooleanArray::from_iter(values))
}

/// From Unix nanoseconds.
pub fn timestamps(values: impl Iterator<Item = Option<i64>>) -> ArrayRef {
    let micros = values.map(|ns| Some(ns?.div_euclid(1000)));
    Arc::new(TimestampMicrosecondArray::from_iter(micros).with_timezone(Arc::clone(&SQL_ZONE)))
}

/// Implements [`super::paired::PairedRow`]'s columns. In each expression, `$row` is the row,
/// `$names` the segment's names and `$context` the row's context.
macro_rules! columns {
    (|$row:ident, $names:ident, $context:ident| $($(#[doc = $doc:literal])+ $name:ident: $type:ident = $value:expr,)*) => {
        const COLUMNS: &'static [$crate::tables::column::ColumnDoc] = &[$(
            $crate::tables::column::ColumnDoc {
                name: stringify!($name),
                sql_type: $crate::tables::column::SqlType::$type,
                meaning: concat!($($doc),+).trim_ascii(),
            },
        )*];

        fn column(
            name: &str,
            rows: &[Self],
            $names: &$crate::recording::names::Names,
        ) -> datafusion::arrow::array::ArrayRef {
            match name {
                $(stringify!($name) => columns!(@build $type)(rows.iter().map(|$row| {
                    let $context = || $names.context($row.extent.context);
                    let _ = &$context;
                    $value
                })),)*
                _ => unreachable!("the schema is made from these columns"),
            }
        }
    };
    (@build Integer) => { $crate::tables::column::integers };
    (@build Text) => { $crate::tables::column::texts };
    (@build Boolean) => { $crate::tables::column::booleans };
    (@build Timestamp) => { $crate::tables::column::timestamps };
}
pub(crate) use columns;
