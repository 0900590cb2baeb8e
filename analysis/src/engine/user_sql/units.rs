//! Follows units through a plan, from the columns whose names give one.
//!
//! Where there is doubt there is no unit: `q2c_ns / 1000` may be meant as microseconds.

use datafusion::common::{Column, DFSchemaRef};
use datafusion::logical_expr::utils::grouping_set_to_exprlist;
use datafusion::logical_expr::{BinaryExpr, Distinct, Expr, LogicalPlan, Operator};

use crate::unit::Unit;

/// Their result is in the unit of their first argument, or is a list of such.
const LIKE_FIRST_ARGUMENT: &str = "abs any_value approx_median approx_percentile_cont \
    approx_percentile_cont_with_weight array_agg array_element array_max array_min array_sort avg \
    ceil first_value floor lag last_value lead max median min nth_value nullif percentile \
    percentile_cont round sum trunc histogram_avg histogram_percentile";
/// Their result is one of their arguments, or a list of them.
const LIKE_ALL_ARGUMENTS: &str = "coalesce greatest least make_array nvl";
const SPREADS: &str = "stddev stddev_pop";
const COUNTS: &str = "count approx_distinct";

/// One for each column of the plan's result. A unit in a column's name comes first.
pub fn of_result(plan: &LogicalPlan) -> Vec<Option<Unit>> {
    let scope = Scope::of(plan);
    let mut derived: Vec<_> = match plan {
        LogicalPlan::Projection(step) => step.expr.iter().map(|term| scope.unit(term)).collect(),
        LogicalPlan::Distinct(Distinct::On(step)) => {
            step.select_expr.iter().map(|term| scope.unit(term)).collect()
        }
        LogicalPlan::Aggregate(step) => {
            let keys = grouping_set_to_exprlist(&step.group_expr).unwrap_or_default();
            let mut units: Vec<_> = keys.into_iter().map(|key| scope.unit(key)).collect();
            // Grouping sets add a column between the two.
            units.resize(step.schema.fields().len() - step.aggr_expr.len(), None);
            units.into_iter().chain(step.aggr_expr.iter().map(|term| scope.unit(term))).collect()
        }
        LogicalPlan::Window(step) => {
            let added = step.window_expr.iter().map(|term| scope.unit(term));
            scope.units().chain(added).collect()
        }
        LogicalPlan::Union(step) => {
            let at = |index| scope.0.iter().map(move |(_, units)| *units.get(index)?);
            (0..step.schema.fields().len()).map(|index| agreed(at(index))).collect()
        }
        // Looking each column up would be slow for a join of many tables.
        LogicalPlan::SubqueryAlias(_) | LogicalPlan::Join(_) | LogicalPlan::Unnest(_)
            if scope.units().count() == plan.schema().fields().len() =>
        {
            scope.units().collect()
        }
        _ => plan.schema().columns().iter().map(|column| scope.column(column)).collect(),
    };
    derived.resize(plan.schema().fields().len(), None);
    let named = plan.schema().fields().iter().map(|field| Unit::of_name(field.name()));
    let choose = |(named, derived): (Option<Unit>, Option<Unit>)| match named {
        // `max(ts_ns) - min(ts_ns) AS commits_ns` only looks like a point in time.
        Some(Unit::Instant | Unit::Count) => derived.or(named),
        _ => named.or(derived),
    };
    named.zip(derived).map(choose).collect()
}

/// The columns that a step's expressions can name, with their units.
pub struct Scope(Vec<(DFSchemaRef, Vec<Option<Unit>>)>);

impl Scope {
    pub fn of(step: &LogicalPlan) -> Self {
        let with_units = |input: &LogicalPlan| (input.schema().clone(), of_result(input));
        Self(step.inputs().into_iter().map(with_units).collect())
    }

    pub fn unit(&self, term: &Expr) -> Option<Unit> {
        match term {
            Expr::Column(column) => self.column(column),
            Expr::OuterReferenceColumn(_, column) => Unit::of_name(&column.name),
            Expr::Alias(alias) => self.unit(&alias.expr),
            Expr::Negative(inner) => self.unit(inner),
            Expr::Cast(cast) if cast.field.data_type().is_numeric() => self.unit(&cast.expr),
            Expr::TryCast(cast) if cast.field.data_type().is_numeric() => self.unit(&cast.expr),
            Expr::BinaryExpr(operation) => self.operation(operation),
            Expr::Case(case) => {
                let branches = case.when_then_expr.iter().map(|(_, then)| then);
                self.shared(branches.chain(&case.else_expr).map(|branch| &**branch))
            }
            Expr::ScalarFunction(call) => self.call(call.name(), &call.args),
            Expr::AggregateFunction(call) => self.call(call.func.name(), &call.params.args),
            Expr::WindowFunction(call) => self.call(call.fun.name(), &call.params.args),
            Expr::ScalarSubquery(query) => *of_result(&query.subquery).first()?,
            _ => None,
        }
    }

    fn units(&self) -> impl Iterator<Item = Option<Unit>> {
        self.0.iter().flat_map(|(_, units)| units).copied()
    }

    fn column(&self, column: &Column) -> Option<Unit> {
        let mut inputs = self.0.iter();
        inputs.find_map(|(schema, units)| Some(units[schema.maybe_index_of_column(column)?]))?
    }

    fn call(&self, function: &str, arguments: &[Expr]) -> Option<Unit> {
        let is_among = |names: &str| names.split(' ').any(|name| name == function);
        match () {
            () if is_among(COUNTS) => Some(Unit::Count),
            () if is_among(LIKE_FIRST_ARGUMENT) => self.unit(arguments.first()?),
            () if is_among(LIKE_ALL_ARGUMENTS) => self.shared(arguments.iter()),
            () if is_among(SPREADS) => self.unit(arguments.first()?).map(difference),
            () => None,
        }
    }

    fn operation(&self, BinaryExpr { left, op, right }: &BinaryExpr) -> Option<Unit> {
        use Operator::{Divide, Minus, Multiply, Plus};
        use Unit::{Count, Duration, Instant};
        if !matches!(op, Plus | Minus | Multiply | Divide) {
            return None;
        }
        match (self.unit(left), op, self.unit(right)) {
            (Some(Instant), Plus | Minus, Some(Duration))
            | (Some(Duration), Plus, Some(Instant)) => Some(Instant),
            (Some(one), Plus | Minus, Some(other)) if one == other => {
                Some(if *op == Minus { difference(one) } else { one })
            }
            (unit, Plus | Minus, None) if is_constant(right) => unit,
            (None, Plus | Minus, unit) if is_constant(left) => unit,
            (Some(unit), Multiply | Divide, Some(Count)) | (Some(Count), Multiply, Some(unit)) => {
                Some(unit).filter(|&unit| unit != Count)
            }
            _ => None,
        }
    }

    /// A constant, such as the 0 of `coalesce(dur_ns, 0)`, takes the unit of the others.
    fn shared<'a>(&self, terms: impl Iterator<Item = &'a Expr>) -> Option<Unit> {
        agreed(terms.filter(|term| !is_constant(term)).map(|term| self.unit(term)))
    }
}

fn difference(unit: Unit) -> Unit {
    if unit == Unit::Instant { Unit::Duration } else { unit }
}

fn is_constant(term: &Expr) -> bool {
    matches!(term, Expr::Literal(..))
}

fn agreed(mut units: impl Iterator<Item = Option<Unit>>) -> Option<Unit> {
    let first = units.next()??;
    units.all(|unit| unit == Some(first)).then_some(first)
}
