//! Tries a query's conditions on sample rows, so that a table can spare work that would be thrown away.

use std::sync::Arc;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::Session;
use datafusion::common::DFSchema;
use datafusion::logical_expr::Expr;
use datafusion::physical_expr::PhysicalExpr;

use super::column;
use super::scan::{TableRow, batch};
use crate::recording::names::Names;

/// The query still applies the conditions, so one that fails here is left to it.
#[derive(Clone)]
pub struct Sieve {
    schema: SchemaRef,
    conditions: Vec<Arc<dyn PhysicalExpr>>,
}

impl Default for Sieve {
    fn default() -> Self {
        Self { schema: Arc::new(Schema::empty()), conditions: Vec::new() }
    }
}

impl Sieve {
    pub fn takes<R: TableRow>(filter: &Expr) -> bool {
        let columns = filter.column_refs();
        !columns.is_empty()
            && columns.iter().all(|column| R::SIFTED_BY.contains(&&*column.name))
            && !filter.is_volatile()
    }

    pub fn new<R: TableRow>(filters: &[Expr], session: &dyn Session) -> Self {
        let columns = R::COLUMNS.iter().filter(|column| R::SIFTED_BY.contains(&column.name));
        let schema = column::schema(&Vec::from_iter(columns.copied()));
        let plan = |filter: &Expr| {
            let columns = DFSchema::try_from(Arc::clone(&schema)).ok()?;
            session.create_physical_expr(filter.clone(), &columns).ok()
        };
        let conditions = filters.iter().filter(|filter| Self::takes::<R>(filter)).filter_map(plan);
        Self { conditions: conditions.collect(), schema }
    }

    /// False for each sample whose like, in the table's sifted columns, the query does not want.
    pub fn passes<R: TableRow>(&self, samples: &[R], names: &Names) -> Vec<bool> {
        let mut passes = vec![true; samples.len()];
        let Ok(samples) = batch(&self.schema, samples, names) else { return passes };
        for condition in &self.conditions {
            let results = condition.evaluate(&samples).and_then(|all| all.into_array(passes.len()));
            if let Some(results) = results.as_ref().ok().and_then(|all| all.as_boolean_opt()) {
                passes.iter_mut().zip(results).for_each(|(one, is)| *one &= is == Some(true));
            }
        }
        passes
    }
}
