//! Lets a join be cancelled.
//!
//! A task ends only where it yields, and a join can go on for hours over rows that it already holds.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Result, exec_err};
use datafusion::config::ConfigOptions;
use datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};
use datafusion::physical_expr::ScalarFunctionExpr;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::joins::utils::JoinFilter;
use datafusion::physical_plan::joins::{
    CrossJoinExec, HashJoinExec, NestedLoopJoinExec, NestedLoopJoinExecBuilder,
};

use super::threads;

type Plan = Arc<dyn ExecutionPlan>;

/// Tokio lets a task pass 128 places to yield at a time, so it would never get through more that are nested.
const MAX_YIELDS: usize = 64;

/// A join that gives rows yields between them, and one whose filter passes none is stopped by that.
#[derive(Debug)]
pub struct Cancellable;

impl PhysicalOptimizerRule for Cancellable {
    fn optimize(&self, plan: Plan, config: &ConfigOptions) -> Result<Plan> {
        let mut yields = 0;
        let guard = |step: Plan| {
            let checked = |filter: Option<_>| filter.map(|it| while_wanted(it, config)).transpose();
            let join = if let Some(join) = step.downcast_ref::<HashJoinExec>() {
                join.builder().with_filter(checked(join.filter())?).build_exec()?
            } else if let Some(join) = step.downcast_ref::<NestedLoopJoinExec>() {
                let builder = NestedLoopJoinExecBuilder::from(join);
                Arc::new(builder.with_filter(checked(join.filter())?).build()?)
            } else if step.is::<CrossJoinExec>() {
                step
            } else {
                return Ok(Transformed::no(step));
            };
            yields += 1;
            Ok(Transformed::yes(match yields <= MAX_YIELDS {
                true => Arc::new(CooperativeExec::new(join)),
                false => join,
            }))
        };
        plan.transform_up(guard).data()
    }

    fn name(&self) -> &str {
        "cancellable_joins"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn while_wanted(filter: &JoinFilter, config: &ConfigOptions) -> Result<JoinFilter> {
    let pass = Arc::new(|values: &[ColumnarValue]| match threads::is_cancelled() {
        true => exec_err!("the query was cancelled"),
        false => Ok(values[0].clone()),
    });
    let (schema, condition) = (filter.schema(), Arc::clone(filter.expression()));
    let kind = condition.data_type(schema)?;
    let function = create_udf("while_wanted", vec![kind.clone()], kind, Volatility::Volatile, pass);
    let config = Arc::new(config.clone());
    let checked = ScalarFunctionExpr::try_new(function.into(), vec![condition], schema, config)?;
    Ok(JoinFilter::new(Arc::new(checked), filter.column_indices().to_vec(), Arc::clone(schema)))
}
