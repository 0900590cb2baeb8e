//! Tells from a query's conditions on host and time which segments it need not read.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};

use crate::model::recording::Segment;

pub fn may_help(filter: &Expr) -> bool {
    filter.column_refs().iter().any(|column| matches!(&*column.name, "host" | "ts" | "ts_ns"))
}

/// False only if none of the segment's rows can pass the filter.
pub fn may_hold(segment: &Segment, is_carried: bool, filter: &Expr) -> bool {
    let is_host = |side: &Expr| column_name(side) == Some("host");
    let may_be_host = |side: &Expr| {
        let name = side.as_literal().and_then(|value| value.try_as_str()?);
        name.is_none_or(|name| name == segment.host())
    };
    let holds = |side| may_hold(segment, is_carried, side);
    match filter {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => match op {
            Operator::And => holds(left) && holds(right),
            Operator::Or => holds(left) || holds(right),
            Operator::Eq if is_host(left) => may_be_host(right),
            _ => steady_ns(segment, left, right)
                .is_none_or(|ns| may_begin(segment, is_carried, *op, ns)),
        },
        Expr::InList(list) if !list.negated && is_host(&list.expr) => {
            list.list.iter().any(may_be_host)
        }
        _ => true,
    }
}

fn column_name(side: &Expr) -> Option<&str> {
    side.try_as_col().map(|column| column.name.as_str())
}

/// The time that a time column is compared with, on the segment's steady clock.
fn steady_ns(segment: &Segment, column: &Expr, value: &Expr) -> Option<i64> {
    match (column_name(column)?, value.as_literal()?) {
        ("ts_ns", ScalarValue::Int64(ns)) => *ns,
        ("ts", ScalarValue::TimestampMicrosecond(micros, _)) => {
            (*micros)?.checked_mul(1000)?.checked_sub(segment.files.marker.wall_drift_ns)
        }
        _ => None,
    }
}

fn may_begin(segment: &Segment, is_carried: bool, op: Operator, ns: i64) -> bool {
    /// `ts` is rounded, and a segment's first records can be a moment older than it is.
    const MARGIN_NS: i64 = 1_000_000_000;
    let marker = &segment.files.marker;
    let first_ns = marker.oldest_open_ts_ns.unwrap_or(i64::MAX).min(marker.start_ts_ns);
    let is_late_enough = marker.end_ts_ns.saturating_add(MARGIN_NS) >= ns;
    let is_early_enough = !is_carried || first_ns.saturating_sub(MARGIN_NS) <= ns;
    match op {
        Operator::Gt | Operator::GtEq => is_late_enough,
        Operator::Lt | Operator::LtEq => is_early_enough,
        Operator::Eq => is_late_enough && is_early_enough,
        _ => true,
    }
}
