//! The timeline of block events.

use datafusion::arrow::array::{
    Array, AsArray, BooleanArray, Int64Array, RecordBatch, StringArray,
};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::datatypes::{Int64Type, TimestampMicrosecondType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::StreamExt;
use iorec_blktrace::{ActionMask, EventRow};
use iorec_schema::lack;

use super::bearing;
use crate::engine::{Batches, Engine, Query};
use crate::error::Error;
use crate::model::filter::{Filter, Level};
use crate::model::selection::Selection;

pub fn query(engine: &Engine, selection: &Selection) -> Result<Query, Error> {
    engine.recording.require(lack::TIMES, "a timeline")?;
    engine.recording.warn_of_lacks(bearing::ON_EVENTS);
    Ok(timeline(engine, &engine.filter(selection, Level::Block)?))
}

/// For following a recorder, whose later segments may have a host or device that these lack. The
/// error says which.
pub fn query_so_far(engine: &Engine, selection: &Selection) -> (Query, Option<Error>) {
    let (filter, unknown) = Filter::lenient(selection, &engine.recording, Level::Block);
    (timeline(engine, &filter), unknown)
}

fn timeline(engine: &Engine, filter: &Filter) -> Query {
    let condition = filter.every_layer();
    Query::new(engine, format!("SELECT * FROM events\nWHERE {condition}\nORDER BY ts_ns, event_id"))
}

/// The events that are in any of the masks, or all if there is none.
pub fn masked(batches: Batches, masks: &[ActionMask]) -> Batches {
    if masks.is_empty() {
        return batches;
    }
    let (schema, mask) = (batches.schema(), masks.iter().copied().collect::<ActionMask>());
    let batches = batches.map(move |batch| {
        let batch = batch?;
        let wanted = event_rows(&batch).map(|row| mask.matches(&row));
        Ok(filter_record_batch(&batch, &BooleanArray::from(wanted.collect::<Vec<_>>()))?)
    });
    Box::pin(RecordBatchStreamAdapter::new(schema, batches))
}

/// From the result of [`query`]. blktrace has zero for what it does not know.
pub fn event_rows(batch: &RecordBatch) -> impl Iterator<Item = EventRow<'_>> {
    fn word(column: &StringArray, row: usize) -> &str {
        if column.is_valid(row) { column.value(row) } else { "" }
    }
    let number =
        |column: &Int64Array, row| if column.is_valid(row) { column.value(row) } else { 0 };
    let numbers = |name| batch[name].as_primitive::<Int64Type>();
    let [ts_ns, device, cpu, sector, bytes, error] =
        ["ts_ns", "device_number", "cpu", "sector", "bytes", "error"].map(numbers);
    let [tid, source, source_sector, split_sector, unplugged, request] =
        ["tid", "source_number", "source_sector", "split_sector", "unplugged", "request_id"]
            .map(numbers);
    let [action, op, rwbs, comm] =
        ["action", "op", "rwbs", "comm"].map(|name| batch[name].as_string::<i32>());
    let ts = batch["ts"].as_primitive::<TimestampMicrosecondType>();
    (0..batch.num_rows()).map(move |row| EventRow {
        ts_us: ts.value(row),
        ts_ns: number(ts_ns, row),
        device_number: number(device, row),
        cpu: number(cpu, row),
        action: word(action, row),
        op: word(op, row),
        rwbs: word(rwbs, row),
        sector: number(sector, row),
        bytes: number(bytes, row),
        error: number(error, row),
        tid: number(tid, row),
        comm: word(comm, row),
        source_number: number(source, row),
        source_sector: number(source_sector, row),
        split_sector: number(split_sector, row),
        unplugged: number(unplugged, row),
        has_request: request.is_valid(row),
    })
}
