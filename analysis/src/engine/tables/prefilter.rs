//! Tries a query's conditions on sample rows, so that a table can spare work that would be thrown away.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::Session;
use datafusion::common::DFSchema;
use datafusion::logical_expr::Expr;
use datafusion::physical_expr::PhysicalExpr;

use super::column;

/// The query still applies the conditions, so one that fails here is left to it.
#[derive(Clone)]
pub struct Prefilter {
    schema: SchemaRef,
    conditions: Vec<Arc<dyn PhysicalExpr>>,
}

impl Prefilter {
    /// Whether the condition is on those columns alone.
    pub fn takes(filter: &Expr, columns: &[&str]) -> bool {
        let used = filter.column_refs();
        !used.is_empty()
            && used.iter().all(|column| columns.contains(&&*column.name))
            && !filter.is_volatile()
    }

    pub fn new(filters: &[Expr], table: &Schema, columns: &[&str], session: &dyn Session) -> Self {
        let taken = || filters.iter().filter(|filter| Self::takes(filter, columns));
        let is_used =
            |name: &str| taken().any(|it| it.column_refs().iter().any(|used| used.name == name));
        let fields = table.fields().iter().filter(|field| is_used(field.name()));
        let schema = Arc::new(Schema::new(Vec::from_iter(fields.cloned())));
        let plan = |filter: &Expr| {
            let columns = DFSchema::try_from(Arc::clone(&schema)).ok()?;
            session.create_physical_expr(filter.clone(), &columns).ok()
        };
        Self { conditions: taken().filter_map(plan).collect(), schema }
    }

    /// Leaves out the rows that the query does not want.
    pub fn apply<R>(&self, rows: &mut Vec<R>, values: impl Fn(&str, &[R]) -> ArrayRef) {
        if !self.conditions.is_empty() {
            let mut passes = self.passes(rows.len(), |name| values(name, rows)).into_iter();
            rows.retain(|_| passes.next() != Some(false));
        }
    }

    /// False for each sample whose like, in these columns, the query does not want. `values` gives
    /// the samples' values in a column.
    pub fn passes(&self, samples: usize, values: impl Fn(&str) -> ArrayRef) -> Vec<bool> {
        let mut passes = vec![true; samples];
        let samples = column::batch(&self.schema, samples, |field| values(field.name()));
        let Ok(samples) = samples else { return passes };
        for condition in &self.conditions {
            let results = condition.evaluate(&samples).and_then(|all| all.into_array(passes.len()));
            if let Some(results) = results.as_ref().ok().and_then(|all| all.as_boolean_opt()) {
                passes.iter_mut().zip(results).for_each(|(one, is)| *one &= is == Some(true));
            }
        }
        passes
    }
}
