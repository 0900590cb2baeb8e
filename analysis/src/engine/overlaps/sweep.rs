//! Pairs each interval, as it begins, with those of the other side that are open.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, Int64Array, RecordBatch, RecordBatchOptions,
};
use datafusion::arrow::compute::{cast, interleave};
use datafusion::arrow::datatypes::{DataType, FieldRef, Int64Type, SchemaRef};
use datafusion::common::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use datafusion::physical_plan::streaming::PartitionStream;
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use futures::TryStreamExt;
use rustc_hash::FxHashMap;

const BATCH_ROWS: usize = 1 << 13;
/// The input's first columns: start, end, and whether the row is of the right side.
const OWN_COLUMNS: usize = 3;

/// What an output column holds.
#[derive(Clone, Copy, Debug)]
pub enum Value {
    Start,
    Length,
    /// Counted from the end of the input's keys.
    Of {
        side: usize,
        column: usize,
    },
}

#[derive(Debug)]
pub struct Sweep {
    /// Sorted by start.
    pub input: Arc<dyn ExecutionPlan>,
    pub keys: usize,
    pub values: Vec<Value>,
    pub schema: SchemaRef,
}

#[derive(Clone)]
struct Interval {
    end_ns: i64,
    batch: Arc<RecordBatch>,
    row: usize,
}

/// Its start, and the left and right rows.
type Pair = (i64, [Interval; 2]);

impl PartitionStream for Sweep {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let (input, keys) = (Arc::clone(&self.input), self.keys);
        let (values, schema) = (self.values.clone(), Arc::clone(&self.schema));
        let mut stream = RecordBatchReceiverStreamBuilder::new(Arc::clone(&schema), 2);
        let output = stream.tx();
        stream.spawn(async move {
            let mut batches = execute_stream(input, context)?;
            let mut open = FxHashMap::<String, [Vec<Interval>; 2]>::default();
            let (mut pairs, mut key) = (Vec::<Pair>::new(), String::new());
            let (mut held, mut held_after_purge) = (0, 0);
            while let Some(batch) = batches.try_next().await?.map(Arc::new) {
                let [starts, ends] =
                    [0, 1].map(|column| batch.column(column).as_primitive::<Int64Type>());
                let texts = &batch.columns()[OWN_COLUMNS..OWN_COLUMNS + keys];
                let texts = texts.iter().map(|column| cast(column, &DataType::Utf8));
                let texts = texts.collect::<Result<Vec<_>, _>>()?;
                for row in 0..batch.num_rows() {
                    key.clear();
                    key.extend(
                        texts.iter().flat_map(|text| [text.as_string::<i32>().value(row), "\0"]),
                    );
                    let sides = match open.get_mut(&key) {
                        Some(sides) => sides,
                        None => open.entry(key.clone()).or_default(),
                    };
                    let (start_ns, side) =
                        (starts.value(row), usize::from(batch.column(2).as_boolean().value(row)));
                    let new = Interval { end_ns: ends.value(row), batch: Arc::clone(&batch), row };
                    sides[1 - side].retain(|other| other.end_ns > start_ns);
                    pairs.extend(sides[1 - side].iter().map(|other| {
                        let mut pair = [new.clone(), other.clone()];
                        pair.swap(0, side);
                        (start_ns, pair)
                    }));
                    sides[side].push(new);
                    held += 1;
                    // A side that the other never meets is not purged by it.
                    if held > 2 * held_after_purge + BATCH_ROWS {
                        open.values_mut()
                            .flatten()
                            .for_each(|side| side.retain(|one| one.end_ns > start_ns));
                        open.retain(|_, sides| sides.iter().any(|side| !side.is_empty()));
                        held = open.values().flatten().map(Vec::len).sum();
                        held_after_purge = held;
                    }
                    if pairs.len() >= BATCH_ROWS {
                        let rows = to_batch(&std::mem::take(&mut pairs), &values, keys, &schema);
                        if output.send(rows).await.is_err() {
                            return Ok(());
                        }
                    }
                }
            }
            if !pairs.is_empty() {
                // If nobody listens, nobody needs to be told.
                let _ = output.send(to_batch(&pairs, &values, keys, &schema)).await;
            }
            Ok(())
        });
        stream.build()
    }
}

fn to_batch(
    pairs: &[Pair],
    values: &[Value],
    keys: usize,
    schema: &SchemaRef,
) -> Result<RecordBatch> {
    let (mut batches, mut numbers) = (Vec::new(), FxHashMap::default());
    let positions = [0, 1].map(|side| {
        let position = |(_, pair): &'_ Pair| {
            let Interval { batch, row, .. } = &pair[side];
            let number = *numbers.entry(Arc::as_ptr(batch)).or_insert_with(|| {
                batches.push(Arc::clone(batch));
                batches.len() - 1
            });
            (number, *row)
        };
        pairs.iter().map(position).collect::<Vec<_>>()
    });
    let integers =
        |of: fn(&Pair) -> i64| Arc::new(Int64Array::from_iter_values(pairs.iter().map(of)));
    let column = |(value, field): (&Value, &FieldRef)| -> Result<ArrayRef> {
        Ok(match *value {
            Value::Start => integers(|pair| pair.0),
            Value::Length => {
                integers(|(start_ns, [left, right])| left.end_ns.min(right.end_ns) - start_ns)
            }
            Value::Of { side, column } => {
                let arrays =
                    batches.iter().map(|batch| batch.column(OWN_COLUMNS + keys + column).as_ref());
                let arrays: Vec<&dyn Array> = arrays.collect();
                cast(&interleave(&arrays, &positions[side])?, field.data_type())?
            }
        })
    };
    let columns = values.iter().zip(schema.fields()).map(column).collect::<Result<_>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(pairs.len()));
    Ok(RecordBatch::try_new_with_options(Arc::clone(schema), columns, &options)?)
}
