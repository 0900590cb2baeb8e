//! `loss`, `devices` and `segments`: the tables on disk, with the host and times that SQL tables share.

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use iorec_schema::lack;
use iorec_schema::rows::{self, Device, Loss, major_minor};
use iorec_schema::table::{ColumnType, Row};
use serde_json::{Value, json};

use super::added;
use super::column::{self, ColumnDoc, SqlType};
use super::doc::TableDoc;
use crate::model::recording::{Recording, Segment};
use crate::time::Zone;

/// Columns on disk that others replace, or that concern only the reader.
const INTERNAL: [&str; 6] =
    ["host", "start_ts_ns", "end_ts_ns", "first_row", "oldest_open_ts_ns", "files"];

const fn doc(name: &'static str, sql_type: SqlType, meaning: &'static str) -> ColumnDoc {
    ColumnDoc { name, sql_type, meaning }
}

const HOST: ColumnDoc = doc("host", SqlType::Text, "Name of the recorded host.");
pub const INTERVAL: [ColumnDoc; 4] = [
    HOST,
    doc("ts", SqlType::Timestamp, "When it began, on the wall clock."),
    doc(
        "ts_ns",
        SqlType::Integer,
        "The same in Unix nanoseconds, on a clock that never jumps within a run.",
    ),
    doc("dur_ns", SqlType::Integer, "How long it lasted."),
];

pub struct SmallTable {
    pub doc: TableDoc,
    rows: fn(&Recording) -> Vec<Value>,
}

impl SmallTable {
    pub fn all() -> [Self; 3] {
        let numbers = [
            doc("major", SqlType::Integer, "Major number."),
            doc("minor", SqlType::Integer, "Minor number."),
            doc(
                "path_of",
                SqlType::Text,
                "For a hidden NVMe path, its namespace: nvme0n1 for nvme0c2n1.",
            ),
        ];
        let size = [doc("bytes", SqlType::Integer, "Size of its files.")];
        [
            Self::new::<Loss>(
                "loss",
                "A count of events that were not recorded.",
                &INTERVAL,
                &[],
                losses,
            ),
            Self::new::<Device>(
                "devices",
                "A disk or partition, as last described.",
                &[HOST],
                &numbers,
                devices,
            ),
            Self::new::<rows::Segment>(
                "segments",
                "What was recorded, where and how.",
                &INTERVAL,
                &size,
                segments,
            ),
        ]
    }

    fn new<R: Row>(
        name: &'static str,
        meaning: &'static str,
        before: &[ColumnDoc],
        after: &[ColumnDoc],
        rows: fn(&Recording) -> Vec<Value>,
    ) -> Self {
        let columns =
            before.iter().copied().chain(stored_columns::<R>()).chain(after.iter().copied());
        let columns = added::put_last(columns);
        Self { doc: TableDoc { name, meaning, columns, subjects: &[] }, rows }
    }

    pub fn batch(&self, recording: &Recording) -> Result<RecordBatch> {
        batch(&self.doc.columns, &(self.rows)(recording), &recording.environment.zone)
    }
}

pub fn stored_columns<R: Row>() -> impl Iterator<Item = ColumnDoc> {
    R::COLUMNS.iter().filter(|column| !INTERNAL.contains(&column.name)).map(|column| {
        let sql_type = match column.column_type {
            ColumnType::Int32 | ColumnType::Int64 => SqlType::Integer,
            ColumnType::Boolean => SqlType::Boolean,
            ColumnType::Text => SqlType::Text,
        };
        doc(column.name, sql_type, column.meaning)
    })
}

/// From JSON objects, with timestamps in Unix nanoseconds.
pub fn batch(columns: &[ColumnDoc], rows: &[Value], zone: &Zone) -> Result<RecordBatch> {
    column::batch(&column::schema(columns, zone), rows.len(), |field| {
        let cells = rows.iter().map(|row| &row[field.name()]);
        match field.data_type() {
            DataType::Utf8 => column::texts(cells.map(Value::as_str)),
            DataType::Boolean => column::booleans(cells.map(Value::as_bool)),
            DataType::Timestamp(..) => column::timestamps(cells.map(Value::as_i64)),
            _ => column::integers(cells.map(Value::as_i64)),
        }
    })
}

fn interval(stored: &impl Row, segment: &Segment, start_ns: i64, end_ns: i64) -> Value {
    let mut row = json!(stored);
    row["host"] = segment.host().into();
    row["ts"] = (start_ns + segment.files.marker.wall_drift_ns).into();
    row["ts_ns"] = start_ns.into();
    row["dur_ns"] = (end_ns - start_ns).into();
    row
}

fn losses(recording: &Recording) -> Vec<Value> {
    recording
        .losses()
        .map(|(segment, loss)| interval(loss, segment, loss.start_ts_ns, loss.end_ts_ns))
        .collect()
}

fn devices(recording: &Recording) -> Vec<Value> {
    let row = |(segment, device): (&Segment, &Device)| {
        let (mut row, (major, minor)) = (json!(device), major_minor(device.number as u32));
        (row["host"], row["major"], row["minor"]) =
            (segment.host().into(), major.into(), minor.into());
        if segment.files.marker.is_without(lack::DEVICE_NUMBERS) {
            ["number", "major", "minor"].iter().for_each(|name| row[name] = Value::Null);
        }
        row["path_of"] = device.path_of().into();
        row
    };
    recording.devices().into_iter().map(row).collect()
}

fn segments(recording: &Recording) -> Vec<Value> {
    let row = |segment: &Segment| {
        let marker = &segment.files.marker;
        let mut row = interval(marker, segment, marker.start_ts_ns, marker.end_ts_ns);
        row["recorded"] = marker.recorded.as_deref().unwrap_or(iorec_schema::subject::BLOCK).into();
        if marker.is_without(lack::CPUS) {
            row["cpus"] = Value::Null;
        }
        row["bytes"] = segment.files.bytes().into();
        row
    };
    recording.event_segments().map(row).collect()
}
