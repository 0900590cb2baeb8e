//! Holds a plan to the limits. In it, each use of a view or a WITH name has become a copy.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::error::Result as EngineResult;
use datafusion::logical_expr::{Expr, GroupingSet, LogicalPlan};

use super::limits::{PLAN_DEPTH, TERMS, TERMS_PER_STEP, TYPE_DEPTH, within};
use crate::error::SqlLimit;

pub fn check(plan: &LogicalPlan) -> Result<(), SqlLimit> {
    Size::default().add_step(plan, 0)?;
    plan.schema().fields().iter().try_for_each(|field| check_type(field.data_type(), 0))
}

#[derive(Default)]
struct Size {
    terms: usize,
}

impl Size {
    fn add(&mut self, terms: usize, depth: usize) -> Result<(), SqlLimit> {
        self.terms = self.terms.saturating_add(terms);
        within(self.terms, TERMS, SqlLimit::Terms)?;
        within(depth, PLAN_DEPTH, SqlLimit::Depth)
    }

    fn add_step(&mut self, step: &LogicalPlan, above: usize) -> Result<(), SqlLimit> {
        self.add(TERMS_PER_STEP, above)?;
        // The optimiser may put one step's expressions inside the next one's.
        let mut depth = above + 1;
        each(
            |visit| step.apply_expressions(visit),
            |term| self.add_term(term, above + 1).map(|deepest| depth = depth.max(deepest)),
        )?;
        each(|visit| step.apply_subqueries(visit), |query| self.add_step(query, depth))?;
        step.inputs().into_iter().try_for_each(|input| self.add_step(input, depth))
    }

    /// Gives the depth of its deepest part.
    fn add_term(&mut self, term: &Expr, depth: usize) -> Result<usize, SqlLimit> {
        let groupings = match term {
            Expr::GroupingSet(GroupingSet::Cube(keys)) => 2_usize.saturating_pow(keys.len() as u32),
            _ => 1,
        };
        self.add(groupings, depth)?;
        let mut deepest = depth;
        each(
            |visit| term.apply_children(visit),
            |part| self.add_term(part, depth + 1).map(|depth| deepest = deepest.max(depth)),
        )?;
        Ok(deepest)
    }
}

/// Checks what one of DataFusion's `apply` methods visits, up to the first refusal.
fn each<T>(
    apply: impl FnOnce(
        &mut dyn FnMut(&T) -> EngineResult<TreeNodeRecursion>,
    ) -> EngineResult<TreeNodeRecursion>,
    mut check: impl FnMut(&T) -> Result<(), SqlLimit>,
) -> Result<(), SqlLimit> {
    let mut checked = Ok(());
    // It fails only if the visit does.
    let _ = apply(&mut |item| {
        checked = check(item);
        Ok(if checked.is_ok() { TreeNodeRecursion::Continue } else { TreeNodeRecursion::Stop })
    });
    checked
}

fn check_type(kind: &DataType, depth: usize) -> Result<(), SqlLimit> {
    use DataType::*;
    within(depth, TYPE_DEPTH, SqlLimit::TypeDepth)?;
    let check = |inner: &DataType| check_type(inner, depth + 1);
    match kind {
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => {
            check(item.data_type())
        }
        FixedSizeList(item, _) | Map(item, _) | RunEndEncoded(_, item) => check(item.data_type()),
        Struct(fields) => fields.iter().try_for_each(|field| check(field.data_type())),
        Union(fields, _) => fields.iter().try_for_each(|(_, field)| check(field.data_type())),
        Dictionary(_, values) => check(values),
        _ => Ok(()),
    }
}
