//! iorec's tables give their names up to a user's own, so that a new table breaks no script.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::{Result, TableReference};
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{DdlStatement, LogicalPlan, TableScan};
use datafusion::prelude::{DataFrame, SessionContext};

use super::thinned;

/// The tables that a session began with.
pub struct BuiltIn(pub(super) Vec<Arc<dyn TableProvider>>);

impl BuiltIn {
    /// Whether the table is one of those, or of the thinned past.
    pub fn has(&self, schema: &str, table: &Arc<dyn TableProvider>) -> bool {
        schema == thinned::SCHEMA || self.0.iter().any(|own| Arc::ptr_eq(own, table))
    }

    /// Whether the scan is of that table, and not of a user's with the same name.
    pub fn is_scan_of(&self, name: &str, scan: &TableScan) -> bool {
        let is_built_in = |read| self.0.iter().any(|table| Arc::ptr_eq(table, &read));
        scan.table_name.table() == name && source_as_provider(&scan.source).is_ok_and(is_built_in)
    }

    pub async fn execute(&self, session: &SessionContext, plan: LogicalPlan) -> Result<DataFrame> {
        let mut displaced = None;
        if let Some(name) = created_by(&plan)
            && let Ok(holder) = session.table_provider(name.clone()).await
            && self.0.iter().any(|table| Arc::ptr_eq(table, &holder))
        {
            session.deregister_table(name.clone())?;
            displaced = Some((name.clone(), holder));
        }
        let executed = session.execute_logical_plan(plan).await;
        if let (Err(_), Some((name, table))) = (&executed, displaced) {
            session.register_table(name, table)?;
        }
        executed
    }
}

fn created_by(plan: &LogicalPlan) -> Option<&TableReference> {
    match plan {
        LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(table)) => Some(&table.name),
        LogicalPlan::Ddl(DdlStatement::CreateExternalTable(table)) => Some(&table.name),
        LogicalPlan::Ddl(DdlStatement::CreateView(view)) => Some(&view.name),
        _ => None,
    }
}
