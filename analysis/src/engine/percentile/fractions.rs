//! The argument that says which percentiles are wanted: one fraction, or a list of them.

use std::sync::Arc;

use datafusion::arrow::array::{Array, AsArray, ListArray, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Float64Type, Schema};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::ColumnarValue;
use datafusion::physical_expr::PhysicalExpr;

#[derive(Debug)]
pub struct Fractions {
    values: Vec<f64>,
    is_list: bool,
}

pub fn is_number(kind: &DataType) -> bool {
    kind.is_numeric() || kind.is_null()
}

impl Fractions {
    /// The type that an argument is cast to, which is also the result's.
    pub fn coerce(given: &DataType) -> Option<DataType> {
        match given {
            DataType::List(_) => Some(DataType::new_list(DataType::Float64, true)),
            _ => is_number(given).then_some(DataType::Float64),
        }
    }

    /// `None` unless they are constants from 0 to 1.
    pub fn of(argument: &dyn PhysicalExpr) -> Option<Self> {
        let no_rows = RecordBatch::new_empty(Arc::new(Schema::empty()));
        let (values, is_list) = match argument.evaluate(&no_rows).ok()? {
            ColumnarValue::Scalar(ScalarValue::Float64(fraction)) => (vec![fraction], false),
            ColumnarValue::Scalar(ScalarValue::List(list)) if !list.is_empty() => {
                (list.value(0).as_primitive::<Float64Type>().iter().collect(), true)
            }
            _ => return None,
        };
        let in_range = |value: Option<f64>| value.filter(|value| (0.0..=1.0).contains(value));
        Some(Self { values: values.into_iter().map(in_range).collect::<Option<_>>()?, is_list })
    }

    pub fn answer(&self, percentile: impl FnMut(f64) -> Option<f64>) -> ScalarValue {
        let mut results = self.values.iter().copied().map(percentile);
        match self.is_list {
            true => {
                let list = ListArray::from_iter_primitive::<Float64Type, _, _>([Some(results)]);
                ScalarValue::List(Arc::new(list))
            }
            false => ScalarValue::Float64(results.next().flatten()),
        }
    }
}
