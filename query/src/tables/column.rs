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

/// Implements [`super::scan::TableRow`]'s columns. In each expression, `$row` is the row, `$names`
/// the segment's names and `$context` the row's context. `..start`, `..device` and `..workload`
/// stand for the columns that several tables share.
macro_rules! columns {
    (|$row:ident, $names:ident, $context:ident| $($columns:tt)*) => {
        columns!(@expand $row $names $context [] $($columns)*);
    };
    (@expand $row:ident $names:ident $context:ident [$($done:tt)*] ..start, $($rest:tt)*) => {
        columns!(@expand $row $names $context [$($done)*
            /// Name of the recorded host.
            host: Text = Some($names.host.as_str()),
            /// When it began, on the wall clock.
            ts: Timestamp = Some($row.ts_ns() + $names.wall_drift_ns),
            /// The same in Unix nanoseconds, on a clock that never jumps within a run.
            ts_ns: Integer = Some($row.ts_ns()),
        ] $($rest)*);
    };
    (@expand $row:ident $names:ident $context:ident [$($done:tt)*] ..device, $($rest:tt)*) => {
        columns!(@expand $row $names $context [$($done)*
            /// Kernel name of the disk, or the number of a file system that has none, such as NFS.
            device: Text = ($context().row.disk != 0).then_some($context().device.as_str()),
            /// The disk's device-mapper name, such as vg0-root.
            mapper_name: Text = $context().mapper_name.as_deref(),
            /// Kernel name of the partition, if known.
            partition: Text = $context().partition.as_deref(),
        ] $($rest)*);
    };
    (@expand $row:ident $names:ident $context:ident [$($done:tt)*] ..workload, $($rest:tt)*) => {
        columns!(@expand $row $names $context [$($done)*
            /// The container that the cgroup's path names.
            container_id: Text = $context().workload.container_id.as_deref(),
            /// The Kubernetes pod that it names.
            pod_uid: Text = $context().workload.pod_uid.as_deref(),
            /// The innermost systemd unit that it names.
            systemd_unit: Text = $context().workload.systemd_unit.as_deref(),
        ] $($rest)*);
    };
    (@expand $row:ident $names:ident $context:ident [$($done:tt)*]
        $(#[doc = $doc:literal])+ $name:ident: $type:ident = $value:expr, $($rest:tt)*) => {
        columns!(@expand $row $names $context [$($done)* $(#[doc = $doc])+ $name: $type = $value,] $($rest)*);
    };
    (@expand $row:ident $names:ident $context:ident
        [$($(#[doc = $doc:literal])+ $name:ident: $type:ident = $value:expr,)*]) => {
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
                    let $context = || $names.context($row.context());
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
