//! Reads `'10ms'` where it is compared with a duration, and `'03:24:42'` where with a timestamp.
//!
//! Only text that DataFusion could not cast is touched, so no other query changes its meaning.

use std::cell::LazyCell;

use datafusion::arrow::array::timezone::Tz;
use datafusion::arrow::compute::kernels::cast_utils::string_to_datetime;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, DataFusionError, Result};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::{merge_schema, split_conjunction};
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, LogicalPlan, Operator, lit};
use jiff::tz::TimeZone;

use super::units::Scope;
use crate::time::{self, Moment, Period};
use crate::unit::Unit;

#[derive(Debug, thiserror::Error)]
#[error("bad SQL: '{given}': {problem}")]
struct LiteralError {
    given: String,
    problem: String,
}

/// A time of day gets its day from `recorded`.
pub fn resolve(plan: LogicalPlan, recorded: Period, zone: &TimeZone) -> Result<LogicalPlan> {
    let resolved = plan.transform_up_with_subqueries(|step| {
        let mut has_text = false;
        step.apply_expressions(|term| {
            term.apply(|part| {
                has_text |= compares_text(part);
                Ok(TreeNodeRecursion::Continue)
            })
        })?;
        if !has_text {
            return Ok(Transformed::no(step));
        }
        let (schema, unchanged) = (merge_schema(&step.inputs()), step.clone());
        let scope = LazyCell::new(|| Scope::of(&unchanged));
        let unit = |term: &Expr| scope.unit(term);
        let reader = Reader { schema, unit: &unit, recorded, zone };
        // Later steps know a column by its expression as it was written.
        let names = NamePreserver::new(&step);
        let is_named = !matches!(step, LogicalPlan::Sort(_));
        step.map_expressions(|term| {
            let name =
                (is_named && !matches!(term, Expr::GroupingSet(_))).then(|| names.save(&term));
            let resolved = reader.resolve(term)?;
            Ok(match name {
                Some(name) => resolved.update_data(|term| name.restore(term)),
                None => resolved,
            })
        })
    });
    Ok(resolved?.data)
}

fn text(term: &Expr) -> Option<&str> {
    term.as_literal()?.try_as_str()?
}

fn is_comparison(operator: Operator) -> bool {
    use Operator::{Eq, Gt, GtEq, IsDistinctFrom, IsNotDistinctFrom, Lt, LtEq, NotEq};
    matches!(operator, Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom)
}

fn compares_text(term: &Expr) -> bool {
    let is_text = |term: &Expr| text(term).is_some();
    match term {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
            is_comparison(*op) && (is_text(left) || is_text(right))
        }
        Expr::Between(range) => {
            [&range.expr, &range.low, &range.high].iter().any(|term| is_text(term))
        }
        Expr::InList(among) => among.list.iter().any(is_text),
        _ => false,
    }
}

/// As `(smaller, larger)`.
fn ordered(term: &Expr) -> Option<(&Expr, &Expr)> {
    let Expr::BinaryExpr(BinaryExpr { left, op, right }) = term else { return None };
    match op {
        Operator::Lt | Operator::LtEq => Some((left, right)),
        Operator::Gt | Operator::GtEq => Some((right, left)),
        _ => None,
    }
}

struct Reader<'a> {
    schema: DFSchema,
    unit: &'a dyn Fn(&Expr) -> Option<Unit>,
    recorded: Period,
    zone: &'a TimeZone,
}

impl Reader<'_> {
    fn resolve(&self, whole: Expr) -> Result<Transformed<Expr>> {
        // As with --since and --until, a period's start is looked for before its end.
        let bounds = split_conjunction(&whole).into_iter().filter_map(ordered);
        let ends: Vec<_> = bounds
            .filter_map(|(subject, end)| Some((self.end_ns(subject, end)?, subject.clone())))
            .collect();
        whole.transform_up(|mut term| {
            if !compares_text(&term) {
                return Ok(Transformed::no(term));
            }
            let until_ns = ordered(&term).and_then(|(_, larger)| {
                ends.iter().find(|(_, subject)| subject == larger).map(|&(ns, _)| ns)
            });
            match &mut term {
                Expr::BinaryExpr(BinaryExpr { left, right, .. }) => {
                    self.replace(right, left, until_ns)?;
                    self.replace(left, right, until_ns)?;
                }
                Expr::Between(range) => {
                    let until_ns = self.end_ns(&range.expr, &range.high);
                    let given = text(&range.low).unwrap_or_default().to_owned();
                    self.replace(&mut range.high, &range.expr, None)?;
                    let since_ns = self.replace(&mut range.low, &range.expr, until_ns)?;
                    self.replace(&mut range.expr, &range.low, None)?;
                    if let Some((since_ns, until_ns)) = since_ns.zip(until_ns)
                        && since_ns > until_ns
                    {
                        let [since, until] =
                            [since_ns, until_ns].map(|ns| Moment::new(ns, self.zone));
                        return Err(refuse(
                            &given,
                            format!("{since} is not before the end, {until}"),
                        ));
                    }
                }
                Expr::InList(among) => {
                    for item in &mut among.list {
                        self.replace(item, &among.expr, None)?;
                    }
                }
                _ => {}
            }
            Ok(Transformed::yes(term))
        })
    }

    fn end_ns(&self, subject: &Expr, end: &Expr) -> Option<i64> {
        let given = text(end)?;
        let is_time = matches!(subject.get_type(&self.schema), Ok(DataType::Timestamp(..)));
        is_time.then(|| time::parse_in_query(given, self.recorded, self.zone).ok())?
    }

    /// Replaces `term` if it is text that means something beside `other`. Gives a time that it read.
    fn replace(&self, term: &mut Expr, other: &Expr, until_ns: Option<i64>) -> Result<Option<i64>> {
        let Some(given) = text(term) else { return Ok(None) };
        match other.get_type(&self.schema) {
            Ok(DataType::Timestamp(_, stored_zone)) if !is_timestamp(given) => {
                let end_ns = until_ns.unwrap_or(i64::MAX).min(self.recorded.end_ns);
                let ns = time::parse_in_query(given, Period { end_ns, ..self.recorded }, self.zone)
                    .map_err(|problem| refuse(given, problem))?;
                // A timestamp without a zone is a reading of the local clock.
                *term = lit(match stored_zone {
                    Some(_) => time::zoned(ns, &TimeZone::UTC).strftime("%FT%T%.9fZ").to_string(),
                    None => time::zoned(ns, self.zone).strftime("%FT%T%.9f").to_string(),
                });
                return Ok(Some(ns));
            }
            Ok(kind) if kind.is_numeric() && given.trim().parse::<f64>().is_err() => {
                match ((self.unit)(other), time::parse_duration_ns(given)) {
                    (Some(Unit::Duration), Some(ns)) if !given.contains(':') => *term = lit(ns),
                    (Some(Unit::Duration), _) => {
                        return Err(refuse(
                            given,
                            "expected a duration such as '250us', '10ms' or '1.5s'",
                        ));
                    }
                    (Some(Unit::Instant), _) => {
                        return Err(refuse(given, "ts_ns is a number; compare a time with ts"));
                    }
                    (_, Some(_)) => {
                        let name = other.human_display();
                        return Err(refuse(
                            given,
                            format!("{name} is not known to be in nanoseconds"),
                        ));
                    }
                    (_, None) => {}
                }
            }
            _ => {}
        }
        Ok(None)
    }
}

/// Whether DataFusion reads it by itself.
fn is_timestamp(given: &str) -> bool {
    "+00:00".parse::<Tz>().is_ok_and(|utc| string_to_datetime(&utc, given).is_ok())
}

fn refuse(given: &str, problem: impl Into<String>) -> DataFusionError {
    DataFusionError::External(
        LiteralError { given: given.to_owned(), problem: problem.into() }.into(),
    )
}
