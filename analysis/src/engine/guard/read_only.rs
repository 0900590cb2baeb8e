//! Holds a plan to reading the recording.

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::logical_expr::{DdlStatement, LogicalPlan};

use crate::error::Error;

/// Views and tables in memory are allowed, as `overlaps` and a finding's evidence need them.
pub fn check(plan: &LogicalPlan) -> Result<(), Error> {
    let mut refused = None;
    plan.apply_with_subqueries(|step| {
        refused = match step {
            LogicalPlan::Ddl(
                DdlStatement::CreateMemoryTable(_)
                | DdlStatement::CreateView(_)
                | DdlStatement::DropTable(_)
                | DdlStatement::DropView(_),
            ) => None,
            LogicalPlan::Ddl(DdlStatement::CreateExternalTable(_)) => Some("CREATE EXTERNAL TABLE"),
            LogicalPlan::Ddl(_) | LogicalPlan::Extension(_) => Some("this statement"),
            LogicalPlan::Dml(_) => Some("a change to a table"),
            LogicalPlan::Copy(_) => Some("COPY"),
            LogicalPlan::Statement(_) => Some("SET, PREPARE and the like"),
            _ => None,
        };
        Ok(if refused.is_some() { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
    })?;
    refused.map_or(Ok(()), |what| Err(Error::NotReading(what)))
}
