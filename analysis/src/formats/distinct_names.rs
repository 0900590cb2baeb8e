use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::Schema;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::StreamExt;

use crate::engine::Batches;

/// A join can give two columns one name, which JSON and Parquet readers drop or refuse. The later
/// one becomes `right_NAME`, which keeps the unit at the end.
pub fn with_distinct_names(batches: Batches) -> Batches {
    let original = batches.schema();
    let mut taken: HashSet<_> =
        original.fields().iter().map(|field| field.name().clone()).collect();
    if taken.len() == original.fields().len() {
        return batches;
    }
    let mut seen = HashSet::new();
    let fields = original.fields().iter().map(|field| {
        let mut name = field.name().clone();
        if !seen.insert(field.name()) {
            while !taken.insert(name.clone()) {
                name.insert_str(0, "right_");
            }
        }
        field.as_ref().clone().with_name(name)
    });
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    let renamed = Arc::clone(&schema);
    let batches = batches.map(move |batch| {
        Ok(RecordBatch::try_new(Arc::clone(&renamed), batch?.columns().to_vec())?)
    });
    Box::pin(RecordBatchStreamAdapter::new(schema, batches))
}
