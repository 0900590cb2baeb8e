//! Holds to the memory limit the functions whose result can be far larger than their arguments.
//!
//! DataFusion's own limit covers only sorts, joins and groups.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::compute::kernels::length::length;
use datafusion::arrow::datatypes::{
    DataType, FieldRef, Float64Type, IntervalMonthDayNano, IntervalMonthDayNanoType, TimeUnit,
};
use datafusion::common::{Result, resources_err};
use datafusion::execution::FunctionRegistry;
use datafusion::logical_expr::{
    ColumnarValue, Documentation, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl,
    Signature,
};
use datafusion::prelude::SessionContext;

use crate::text::size;

const DAY_NS: f64 = 86_400e9;
const RANGE_ITEM_BYTES: f64 = 8.0;

/// What decides the size of a function's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Growth {
    /// The first argument, as many times as the second says.
    Repeated,
    /// As many characters as the second argument says.
    Padded,
    /// As many items as the second argument says.
    Resized,
    /// An item for each step from the first argument to the second.
    Range,
    /// The third argument, for each time that the second fits in the first.
    Replaced,
    /// The third argument, for each byte of the first.
    Matched,
    /// The second argument, for each item of the first.
    Joined,
}

const FUNCTIONS: [(&str, Growth); 10] = [
    ("repeat", Growth::Repeated),
    ("array_repeat", Growth::Repeated),
    ("lpad", Growth::Padded),
    ("rpad", Growth::Padded),
    ("array_resize", Growth::Resized),
    ("range", Growth::Range),
    ("generate_series", Growth::Range),
    ("replace", Growth::Replaced),
    ("regexp_replace", Growth::Matched),
    ("array_to_string", Growth::Joined),
];

pub fn limit(session: &SessionContext, most_bytes: u64) -> Result<()> {
    for (name, growth) in FUNCTIONS {
        session.register_udf(Limited { function: session.udf(name)?, growth, most_bytes }.into());
    }
    Ok(())
}

impl Growth {
    /// About the bytes of the result. It is NaN for a row whose result is NULL.
    fn row_bytes(self, amounts: &[f64], item_bytes: f64) -> f64 {
        match (self, amounts) {
            (Self::Repeated, [_, count]) | (Self::Resized, [_, count, ..]) => item_bytes * count,
            (Self::Padded, [_, length, ..]) => *length,
            (Self::Range, [stop]) => RANGE_ITEM_BYTES * stop,
            (Self::Range, [start, stop]) => RANGE_ITEM_BYTES * (stop - start),
            (Self::Range, [start, stop, step]) if *step != 0.0 => {
                RANGE_ITEM_BYTES * (stop - start) / step
            }
            (Self::Replaced, [text, old, new]) => text / old.max(1.0) * new,
            (Self::Matched, [text, _, new, ..]) => text * new,
            (Self::Joined, [items, separator, ..]) => items * separator,
            _ => 0.0,
        }
    }

    fn bytes(self, arguments: &[ColumnarValue]) -> Result<f64> {
        let arrays = arguments.iter().map(|value| match value {
            ColumnarValue::Array(array) => Ok(Arc::clone(array)),
            ColumnarValue::Scalar(scalar) => scalar.to_array(),
        });
        let arrays = arrays.collect::<Result<Vec<_>>>()?;
        let columns: Vec<_> = arrays.iter().map(amounts).collect();
        let Some(repeated) = arrays.get(2).filter(|_| self == Self::Resized).or(arrays.first())
        else {
            return Ok(0.0);
        };
        let mut item_bytes = mean_bytes(repeated)?;
        if self == Self::Resized && arrays.len() < 3 {
            item_bytes /= columns[0].iter().copied().fold(1.0, f64::max);
        }
        let rows = columns.iter().map(Vec::len).max().unwrap_or(0);
        let mut row = Vec::new();
        let of_row = |index: usize| {
            row.clear();
            // A constant has one value for all rows.
            let at = |column: &Vec<f64>| column.get(index).or(column.first()).copied();
            row.extend(columns.iter().filter_map(at));
            self.row_bytes(&row, item_bytes).max(0.0)
        };
        Ok((0..rows).map(of_row).sum())
    }
}

/// The lengths of texts and lists, times and intervals in nanoseconds, and numbers as they are.
fn amounts(array: &ArrayRef) -> Vec<f64> {
    if let Some(intervals) = array.as_primitive_opt::<IntervalMonthDayNanoType>() {
        let ns = |IntervalMonthDayNano { months, days, nanoseconds }| {
            (30.0 * f64::from(months) + f64::from(days)) * DAY_NS + nanoseconds as f64
        };
        return intervals.iter().map(|interval| interval.map_or(f64::NAN, ns)).collect();
    }
    let unit = match array.data_type() {
        DataType::Date32 => DAY_NS,
        DataType::Timestamp(TimeUnit::Second, _) => 1e9,
        DataType::Date64 | DataType::Timestamp(TimeUnit::Millisecond, _) => 1e6,
        DataType::Timestamp(TimeUnit::Microsecond, _) => 1e3,
        _ => 1.0,
    };
    let whole = length(array).or_else(|_| cast(array, &DataType::Int64));
    let Ok(numbers) = whole.and_then(|whole| cast(&whole, &DataType::Float64)) else {
        return vec![f64::NAN; array.len()];
    };
    let numbers = numbers.as_primitive::<Float64Type>().iter();
    numbers.map(|number| number.map_or(f64::NAN, |number| number * unit)).collect()
}

fn mean_bytes(array: &ArrayRef) -> Result<f64> {
    let bytes = match array.data_type().is_string() {
        true => amounts(array).into_iter().filter(|length| !length.is_nan()).sum(),
        false => array.to_data().get_slice_memory_size()?.max(array.len()) as f64,
    };
    Ok(bytes / array.len().max(1) as f64)
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Limited {
    function: Arc<ScalarUDF>,
    growth: Growth,
    most_bytes: u64,
}

impl ScalarUDFImpl for Limited {
    fn invoke_with_args(&self, arguments: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let bytes = self.growth.bytes(&arguments.args)?;
        if bytes > self.most_bytes as f64 {
            return resources_err!("{} would make about {} at once", self.name(), size(bytes));
        }
        self.function.inner().invoke_with_args(arguments)
    }

    fn name(&self) -> &str {
        self.function.name()
    }

    fn aliases(&self) -> &[String] {
        self.function.aliases()
    }

    fn signature(&self) -> &Signature {
        self.function.signature()
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        self.function.coerce_types(types)
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.function.return_type(types)
    }

    fn return_field_from_args(&self, arguments: ReturnFieldArgs) -> Result<FieldRef> {
        self.function.return_field_from_args(arguments)
    }

    fn documentation(&self) -> Option<&Documentation> {
        self.function.documentation()
    }
}
