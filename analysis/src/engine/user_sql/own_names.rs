//! A column that a table has gained gives way to a user's own of that name, so that it breaks no script.

use std::sync::Arc;

use datafusion::catalog::{
    CatalogProvider, CatalogProviderList, MemoryCatalogProvider, MemoryCatalogProviderList,
    MemorySchemaProvider, SchemaProvider, TableProvider,
};
use datafusion::common::Result;
use datafusion::datasource::{ViewTable, provider_as_source};
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};

use crate::engine::context::Context;
use crate::engine::statements::Statement;
use crate::engine::tables::{BuiltIn, is_added};
use crate::error::Error;

/// A statement that has a meaning with those columns keeps it, and one that has none without them
/// either gets the first error.
pub async fn plan(
    context: &Context,
    built_in: &BuiltIn,
    statement: Statement,
) -> Result<LogicalPlan, Error> {
    let again = statement.has_word(is_added).then(|| statement.clone());
    match (context.plan(statement).await, again) {
        (Err(error), Some(statement)) => {
            let state = without_added(context.session.state(), built_in).await?;
            context.plan_in(state, statement).await.or(Err(error))
        }
        (planned, _) => planned,
    }
}

async fn without_added(state: SessionState, built_in: &BuiltIn) -> Result<SessionState> {
    let (catalogs, copies) = (state.catalog_list(), MemoryCatalogProviderList::new());
    for catalog_name in catalogs.catalog_names() {
        let Some(catalog) = catalogs.catalog(&catalog_name) else { continue };
        let catalog_copy = MemoryCatalogProvider::new();
        for schema_name in catalog.schema_names() {
            let Some(schema) = catalog.schema(&schema_name) else { continue };
            let schema_copy = MemorySchemaProvider::new();
            for name in schema.table_names() {
                let Some(mut table) = schema.table(&name).await? else { continue };
                if built_in.has(&schema_name, &table) {
                    table = narrowed(&name, table)?;
                }
                schema_copy.register_table(name, table)?;
            }
            catalog_copy.register_schema(&schema_name, Arc::new(schema_copy))?;
        }
        copies.register_catalog(catalog_name, Arc::new(catalog_copy));
    }
    Ok(SessionStateBuilder::new_from_existing(state).with_catalog_list(Arc::new(copies)).build())
}

fn narrowed(name: &str, table: Arc<dyn TableProvider>) -> Result<Arc<dyn TableProvider>> {
    let scan = LogicalPlanBuilder::scan(name, provider_as_source(table), None)?;
    let kept = scan.schema().columns().into_iter().filter(|column| !is_added(&column.name));
    Ok(Arc::new(ViewTable::new(scan.project(kept.map(Expr::Column))?.build()?, None)))
}
