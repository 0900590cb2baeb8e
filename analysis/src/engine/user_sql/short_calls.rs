//! Finds the aggregates that are biased because `vfs` has no row for a short call.
//!
//! It reads the optimised plan, in which constants are folded and conditions have a plain form.

use std::collections::BTreeSet;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Column, DFSchemaRef, ScalarValue};
use datafusion::execution::SessionState;
use datafusion::logical_expr::{
    BinaryExpr, DdlStatement, Expr, JoinType, LogicalPlan, Operator, TableScan,
};

/// None of these is longer than its call.
const LENGTHS: [&str; 5] = ["dur_ns", "open_ns", "io_wait_ns", "journal_ns", "throttled_ns"];
/// They pick or list rows, and claim nothing about the others. So does `min` of all but a length.
const UNBIASED: &str = "max any_value array_agg string_agg first_value last_value nth_value lag \
    lead rank dense_rank row_number grouping bool_and bool_or bit_and bit_or";

/// The names of the biased functions, where calls shorter than `min_ns` have no row.
pub fn biased_functions(
    plan: &LogicalPlan,
    state: &SessionState,
    is_vfs: &dyn Fn(&TableScan) -> bool,
    min_ns: i64,
) -> BTreeSet<String> {
    let query = match plan {
        LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(table)) => &table.input,
        LogicalPlan::Copy(copy) => &copy.input,
        // These do not run their query.
        LogicalPlan::Ddl(_) | LogicalPlan::Explain(_) | LogicalPlan::Statement(_) => {
            return BTreeSet::new();
        }
        query => query,
    };
    let mut search = Search { is_vfs, min_ns: min_ns as f64, found: BTreeSet::new() };
    let mut reads_vfs = false;
    // The visit never fails, and a plan that cannot be optimised says so when it is run.
    let _ = query.apply_with_subqueries(|step| {
        reads_vfs |= matches!(step, LogicalPlan::TableScan(scan) if is_vfs(scan));
        Ok(TreeNodeRecursion::Continue)
    });
    if reads_vfs && let Ok(optimised) = state.optimize(query) {
        search.rows(&optimised);
    }
    search.found
}

/// What a value has to do with `vfs`.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Unrelated,
    /// Multiplied by this, it is at most the call's length in nanoseconds.
    Length(f64),
    /// It is true, or other than zero and NULL, only for calls that all have a row.
    OnlyLong,
    Other,
}

/// A step's result, or its inputs side by side.
#[derive(Default)]
struct Rows {
    /// Whether it would have more rows if short calls were kept.
    lacks_rows: bool,
    columns: Vec<(DFSchemaRef, Vec<Origin>)>,
}

struct Search<'a> {
    is_vfs: &'a dyn Fn(&TableScan) -> bool,
    min_ns: f64,
    found: BTreeSet<String>,
}

impl Search<'_> {
    /// `None` if short calls would not change the step's result, or that has been noted.
    fn rows(&mut self, step: &LogicalPlan) -> Option<Rows> {
        let _ = step.apply_subqueries(|query| {
            self.rows(query);
            Ok(TreeNodeRecursion::Continue)
        });
        let with = |lacks_rows, origins| {
            Some(Rows { lacks_rows, columns: vec![(step.schema().clone(), origins)] })
        };
        if let LogicalPlan::TableScan(scan) = step {
            let origin = |name: &str| match LENGTHS.contains(&name) {
                true => Origin::Length(1.0),
                false => Origin::Other,
            };
            let origins = step.schema().fields().iter().map(|field| origin(field.name()));
            return with(true, origins.collect()).filter(|_| (self.is_vfs)(scan));
        }
        let inputs: Vec<_> = step.inputs().into_iter().map(|input| self.rows(input)).collect();
        let lacks = |side: usize| inputs[side].as_ref().is_some_and(|rows| rows.lacks_rows);
        let lacks_rows = match step {
            LogicalPlan::Join(join) => match join.join_type {
                JoinType::Inner | JoinType::Full => lacks(0) || lacks(1),
                JoinType::Left | JoinType::LeftSemi | JoinType::LeftAnti | JoinType::LeftMark => {
                    lacks(0)
                }
                _ => lacks(1),
            },
            _ => (0..inputs.len()).any(lacks),
        };
        let columns: Vec<_> = inputs.into_iter().flatten().flat_map(|rows| rows.columns).collect();
        let input = Some(Rows { lacks_rows, columns }).filter(|rows| !rows.columns.is_empty())?;
        let of = |terms: &[Expr]| terms.iter().map(|term| self.origin(term, &input)).collect();
        let origins = match step {
            LogicalPlan::Filter(filter) if self.is_only_long(&filter.predicate, &input) => {
                return None;
            }
            // The slowest few.
            LogicalPlan::Sort(sort)
                if sort.fetch.is_some()
                    && sort.expr.first().is_some_and(|key| {
                        !key.asc && matches!(self.origin(&key.expr, &input), Origin::Length(_))
                    }) =>
            {
                return None;
            }
            LogicalPlan::Projection(projection) => of(&projection.expr),
            // This is how DISTINCT is planned.
            LogicalPlan::Aggregate(groups) if groups.aggr_expr.is_empty() => of(&groups.group_expr),
            LogicalPlan::Aggregate(groups) => {
                groups.aggr_expr.iter().for_each(|call| self.judge(call, &input));
                return None;
            }
            LogicalPlan::SubqueryAlias(_) | LogicalPlan::Union(_) => input.columns[0].1.clone(),
            _ => {
                if let LogicalPlan::Window(window) = step {
                    window.window_expr.iter().for_each(|call| self.judge(call, &input));
                }
                step.schema().columns().iter().map(|column| input.origin(column)).collect()
            }
        };
        with(lacks_rows, origins)
    }

    fn judge(&mut self, call: &Expr, input: &Rows) {
        let (name, arguments, filter) = match call {
            Expr::Alias(alias) => return self.judge(&alias.expr, input),
            Expr::AggregateFunction(call) => {
                (call.func.name(), &call.params.args, &call.params.filter)
            }
            Expr::WindowFunction(call) => (call.fun.name(), &call.params.args, &call.params.filter),
            _ => return,
        };
        let origin = arguments.first().map_or(Origin::Unrelated, |first| self.origin(first, input));
        let is_biased = match name {
            _ if filter.as_ref().is_some_and(|filter| self.is_only_long(filter, input)) => false,
            _ if UNBIASED.split(' ').any(|unbiased| unbiased == name) => false,
            "min" => matches!(origin, Origin::Length(_)),
            "sum" if origin == Origin::OnlyLong => false,
            "count"
                if arguments.first().is_some_and(|first| self.is_null_if_short(first, input)) =>
            {
                false
            }
            _ => input.lacks_rows || origin != Origin::Unrelated,
        };
        if is_biased {
            self.found.insert(name.to_owned());
        }
    }

    fn is_null_if_short(&self, term: &Expr, input: &Rows) -> bool {
        match term {
            // Only a call that has not returned has it.
            Expr::Column(column) => column.name == "open_ns",
            Expr::Case(case) => case.else_expr.is_none() && self.is_only_long(term, input),
            _ => false,
        }
    }

    fn is_only_long(&self, condition: &Expr, input: &Rows) -> bool {
        self.origin(condition, input) == Origin::OnlyLong
    }

    fn origin(&self, term: &Expr, input: &Rows) -> Origin {
        let of = |term: &Expr| self.origin(term, input);
        let known = match term {
            Expr::Column(column) => return input.origin(column),
            Expr::Alias(alias) => return of(&alias.expr),
            Expr::Cast(cast) => return of(&cast.expr),
            Expr::BinaryExpr(operation) => return self.operation(operation, input),
            Expr::IsNotNull(inner) if self.is_null_if_short(inner, input) => Some(Origin::OnlyLong),
            Expr::IsNull(inner) => {
                matches!(&**inner, Expr::Column(column) if column.name == "dur_ns")
                    .then_some(Origin::OnlyLong)
            }
            Expr::InList(among) if !among.negated => {
                let subject = of(&among.expr);
                among
                    .list
                    .iter()
                    .all(|item| self.reaches_min(subject, item))
                    .then_some(Origin::OnlyLong)
            }
            Expr::Case(case) if case.expr.is_none() => {
                let is_nothing = |term: &Expr| {
                    term.as_literal().is_some_and(ScalarValue::is_null) || number(term) == Some(0.0)
                };
                let (branches, otherwise) = (&case.when_then_expr, case.else_expr.as_deref());
                if otherwise.is_none_or(is_nothing)
                    && branches.iter().all(|(when, _)| of(when) == Origin::OnlyLong)
                {
                    return Origin::OnlyLong;
                }
                // This is how coalesce(dur_ns, open_ns) is planned.
                let mut values = branches.iter().map(|(_, then)| &**then).chain(otherwise);
                let length = Origin::Length(1.0);
                values.all(|value| is_nothing(value) || of(value) == length).then_some(length)
            }
            _ => None,
        };
        let is_related = |column: &Column| input.origin(column) != Origin::Unrelated;
        match term.column_refs().into_iter().any(is_related) {
            true => known.unwrap_or(Origin::Other),
            false => Origin::Unrelated,
        }
    }

    fn operation(&self, BinaryExpr { left, op, right }: &BinaryExpr, input: &Rows) -> Origin {
        use Operator::{And, Divide, Eq, Gt, GtEq, Lt, LtEq, Or};
        use Origin::{Length, OnlyLong, Other, Unrelated};
        match (self.origin(left, input), op, self.origin(right, input)) {
            (OnlyLong, And, _) | (_, And, OnlyLong) | (OnlyLong, Or, OnlyLong) => OnlyLong,
            (subject, Gt | GtEq | Eq, _) if self.reaches_min(subject, right) => OnlyLong,
            (_, Lt | LtEq | Eq, subject) if self.reaches_min(subject, left) => OnlyLong,
            (Length(scale), Divide, _) => {
                number(right).filter(|&by| by > 0.0).map_or(Other, |by| Length(scale * by))
            }
            (Unrelated, _, Unrelated) => Unrelated,
            _ => Other,
        }
    }

    fn reaches_min(&self, subject: Origin, bound: &Expr) -> bool {
        matches!((subject, number(bound)), (Origin::Length(scale), Some(bound)) if bound * scale >= self.min_ns)
    }
}

impl Rows {
    fn origin(&self, column: &Column) -> Origin {
        let mut inputs = self.columns.iter();
        let found =
            inputs.find_map(|(schema, origins)| origins.get(schema.maybe_index_of_column(column)?));
        found.copied().unwrap_or(Origin::Unrelated)
    }
}

fn number(term: &Expr) -> Option<f64> {
    match term.as_literal()?.cast_to(&DataType::Float64) {
        Ok(ScalarValue::Float64(number)) => number,
        _ => None,
    }
}
