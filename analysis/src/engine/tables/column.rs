//! A SQL column, defined once: its name, its meaning and how a row gives its value.

use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, AsArray, BooleanArray, NullBufferBuilder, PrimitiveArray, RecordBatch,
    RecordBatchOptions, StringBuilder,
};
use datafusion::arrow::datatypes::{
    ArrowPrimitiveType, DataType, Field, Int64Type, Schema, SchemaRef, TimeUnit,
    TimestampMicrosecondType,
};
use datafusion::common::Result;

use crate::time::Zone;

pub const BATCH_ROWS: usize = 1 << 13;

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

    fn arrow(self, zone: &Zone) -> DataType {
        match self {
            Self::Integer => DataType::Int64,
            Self::Text => DataType::Utf8,
            Self::Boolean => DataType::Boolean,
            // Spark cannot read nanosecond timestamps from Parquet.
            Self::Timestamp => zone.timestamp_type(TimeUnit::Microsecond),
        }
    }
}

#[derive(Clone, Copy)]
pub struct ColumnDoc {
    pub name: &'static str,
    pub sql_type: SqlType,
    pub meaning: &'static str,
}

pub fn schema(columns: &[ColumnDoc], zone: &Zone) -> SchemaRef {
    let field = |column: &ColumnDoc| Field::new(column.name, column.sql_type.arrow(zone), true);
    Arc::new(Schema::new(columns.iter().map(field).collect::<Vec<_>>()))
}

pub fn integers(values: impl Iterator<Item = Option<i64>>) -> ArrayRef {
    Arc::new(numbers::<Int64Type>(values))
}

/// Most columns have no NULL, and then cost no more than their numbers.
fn numbers<T: ArrowPrimitiveType<Native = i64>>(
    values: impl Iterator<Item = Option<i64>>,
) -> PrimitiveArray<T> {
    let (mut nulls, mut noted) = (NullBufferBuilder::new(values.size_hint().0), 0);
    let numbers = Vec::from_iter(values.enumerate().map(|(row, value)| {
        value.unwrap_or_else(|| {
            nulls.append_n_non_nulls(row - std::mem::replace(&mut noted, row + 1));
            nulls.append_null();
            0
        })
    }));
    nulls.append_n_non_nulls(numbers.len() - noted);
    PrimitiveArray::new(numbers.into(), nulls.finish())
}

pub fn texts<'a>(values: impl Iterator<Item = Option<&'a str>>) -> ArrayRef {
    let rows = values.size_hint().0;
    let mut texts = StringBuilder::with_capacity(rows, 16 * rows);
    values.for_each(|text| texts.append_option(text));
    Arc::new(texts.finish())
}

pub fn booleans(values: impl Iterator<Item = Option<bool>>) -> ArrayRef {
    Arc::new(BooleanArray::from_iter(values))
}

/// From Unix nanoseconds. [`batch`] gives them their zone.
pub fn timestamps(values: impl Iterator<Item = Option<i64>>) -> ArrayRef {
    let micros = values.map(|ns| Some(ns?.div_euclid(1000)));
    Arc::new(numbers::<TimestampMicrosecondType>(micros))
}

/// With an array of `rows` values for each of the schema's fields.
pub fn batch(
    schema: &SchemaRef,
    rows: usize,
    mut array: impl FnMut(&Field) -> ArrayRef,
) -> Result<RecordBatch> {
    let arrays = schema.fields().iter().map(|field| {
        let values = array(field);
        match values.as_primitive_opt::<TimestampMicrosecondType>() {
            Some(times) => Arc::new(times.clone().with_data_type(field.data_type().clone())),
            None => values,
        }
    });
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(Arc::clone(schema), arrays.collect(), &options)?)
}

/// Implements [`super::scan::TableRow`]'s columns. In each expression, `$row` is the row, `$names`
/// the segment's names and `$context` the row's context. `..start`, `..device` and the like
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
            /// The pod's namespace. This and the next two are NULL unless the recorder found them.
            pod_namespace: Text = $context().workload.pod_namespace.as_deref(),
            /// The pod's name.
            pod_name: Text = $context().workload.pod_name.as_deref(),
            /// The container's name.
            container_name: Text = $context().workload.container_name.as_deref(),
            /// As findings name the cgroup: NAMESPACE/POD (container NAME), container NAME, or a unit.
            workload: Text = $context().workload.name.as_deref(),
        ] $($rest)*);
    };
    (@expand $row:ident $names:ident $context:ident [$($done:tt)*] ..owner, $($rest:tt)*) => {
        columns!(@expand $row $names $context [$($done)*
            /// As in io, like the next five.
            pid: Integer = $context().row.pid,
            /// The submitter's name.
            comm: Text = $context().row.comm.as_deref(),
            /// The owner's cgroup.
            cgroup: Text = $context().cgroup(),
            /// What the I/O carries.
            content: Text = $context().row.content.as_deref(),
            /// Process that caused it.
            owner_pid: Integer = $context().row.owner_pid,
            /// Its name.
            owner_comm: Text = $context().row.owner_comm.as_deref(),
        ] $($rest)*);
    };
    (@expand $row:ident $names:ident $context:ident [$($done:tt)*] ..flags, $($rest:tt)*) => {
        columns!(@expand $row $names $context [$($done)*
            /// As in io.
            op: Text = Some($context().op($row.0.flags & IoTotal::EMPTY_FLUSH != 0)),
            /// blkparse's letters.
            rwbs: Text = Some($context().rwbs.as_str()),
            /// The first of the devices above, if the I/O came from there.
            parent_device: Text = $names.above($context()).filter(|_| $row.0.flags & IoTotal::HAS_PARENT != 0),
            /// False if it is also counted on a recorded device above. Sum only the true rows.
            is_top_layer: Boolean = Some($row.0.flags & IoTotal::HAS_PARENT == 0 && !$context().is_from_above),
        ] $($rest)*);
    };
    (@expand $row:ident $names:ident $context:ident [$($done:tt)*] ..process, $($rest:tt)*) => {
        columns!(@expand $row $names $context [$($done)*
            /// Name of the process: the I/O's owner where one was found, and otherwise pid. NULL for
            /// a kernel thread.
            program: Text = $context().row.program.as_deref(),
            /// The title that it gave itself, such as postgres: checkpointer, as first seen.
            title: Text = $context().row.title.as_deref(),
            /// Its parent.
            parent_pid: Integer = $context().row.parent_pid,
            /// That parent's name.
            parent_comm: Text = $context().row.parent_comm.as_deref(),
        ] $($rest)*);
    };
    (@expand $row:ident $names:ident $context:ident [$($done:tt)*]
        $(#[doc = $doc:literal])+ $name:ident: $type:ident = $value:expr, $($rest:tt)*) => {
        columns!(@expand $row $names $context [$($done)* $(#[doc = $doc])+ $name: $type = $value,] $($rest)*);
    };
    (@expand $row:ident $names:ident $context:ident
        [$($(#[doc = $doc:literal])+ $name:ident: $type:ident = $value:expr,)*]) => {
        const COLUMNS: &'static [$crate::engine::tables::column::ColumnDoc] = &[$(
            $crate::engine::tables::column::ColumnDoc {
                name: stringify!($name),
                sql_type: $crate::engine::tables::column::SqlType::$type,
                meaning: concat!($($doc),+).trim_ascii(),
            },
        )*];

        fn column(
            name: &str,
            rows: &[Self],
            $names: &$crate::model::recording::names::Names,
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
    (@build Integer) => { $crate::engine::tables::column::integers };
    (@build Text) => { $crate::engine::tables::column::texts };
    (@build Boolean) => { $crate::engine::tables::column::booleans };
    (@build Timestamp) => { $crate::engine::tables::column::timestamps };
}
pub(crate) use columns;
