//! The SQL aggregate `percentile(value, fraction)`. Given a list of fractions, it returns a list.

mod histogram;

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, ListArray, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Float64Type, Schema, UInt64Type};
use datafusion::common::{Result, ScalarValue, plan_err};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, ColumnarValue, Signature, Volatility,
};

use self::histogram::Histogram;

const USAGE: &str =
    "percentile takes a number and a constant fraction from 0 to 1, as in percentile(q2c_ns, 0.99)";

pub fn function() -> AggregateUDF {
    Percentile { signature: Signature::user_defined(Volatility::Immutable) }.into()
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Percentile {
    signature: Signature,
}

impl AggregateUDFImpl for Percentile {
    fn name(&self) -> &str {
        "percentile"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        let is_number = |found: &DataType| found.is_numeric() || found.is_null();
        match types {
            [value, DataType::List(_)] if is_number(value) => {
                Ok(vec![DataType::Float64, DataType::new_list(DataType::Float64, true)])
            }
            [value, fraction] if is_number(value) && is_number(fraction) => {
                Ok(vec![DataType::Float64; 2])
            }
            _ => plan_err!("{USAGE}"),
        }
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        types.get(1).map_or_else(|| plan_err!("{USAGE}"), |fractions| Ok(fractions.clone()))
    }

    fn accumulator(&self, arguments: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        if arguments.is_distinct {
            return plan_err!("percentile does not take DISTINCT");
        }
        let no_rows = RecordBatch::new_empty(Arc::new(Schema::empty()));
        let (fractions, is_list) =
            match arguments.exprs.get(1).map(|fractions| fractions.evaluate(&no_rows)) {
                Some(Ok(ColumnarValue::Scalar(ScalarValue::Float64(fraction)))) => {
                    (vec![fraction], false)
                }
                Some(Ok(ColumnarValue::Scalar(ScalarValue::List(list)))) => {
                    (list.value(0).as_primitive::<Float64Type>().iter().collect(), true)
                }
                _ => return plan_err!("{USAGE}"),
            };
        let in_range =
            |fraction: Option<f64>| fraction.filter(|fraction| (0.0..=1.0).contains(fraction));
        let Some(fractions) = fractions.into_iter().map(in_range).collect() else {
            return plan_err!("{USAGE}");
        };
        Ok(Box::new(PercentileAccumulator { histogram: Histogram::default(), fractions, is_list }))
    }

    fn create_sliding_accumulator(
        &self,
        _arguments: AccumulatorArgs,
    ) -> Result<Box<dyn Accumulator>> {
        plan_err!("percentile cannot slide; group by date_bin(INTERVAL '1 second', ts) instead")
    }

    fn state_fields(&self, arguments: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let words = DataType::new_list(DataType::UInt64, true);
        Ok(vec![Arc::new(Field::new(format!("{}[histogram]", arguments.name), words, true))])
    }
}

#[derive(Debug)]
struct PercentileAccumulator {
    histogram: Histogram,
    fractions: Vec<f64>,
    is_list: bool,
}

impl Accumulator for PercentileAccumulator {
    fn update_batch(&mut self, arguments: &[ArrayRef]) -> Result<()> {
        arguments[0]
            .as_primitive::<Float64Type>()
            .iter()
            .flatten()
            .for_each(|value| self.histogram.add(value));
        Ok(())
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let mut results =
            self.fractions.iter().map(|&fraction| self.histogram.percentile(fraction));
        Ok(match self.is_list {
            true => {
                ScalarValue::List(Arc::new(ListArray::from_iter_primitive::<Float64Type, _, _>([
                    Some(results),
                ])))
            }
            false => ScalarValue::Float64(results.next().flatten()),
        })
    }

    fn size(&self) -> usize {
        size_of_val(self) + self.histogram.allocated_bytes()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        let words = self.histogram.to_words().into_iter().map(Some);
        Ok(vec![ScalarValue::List(Arc::new(ListArray::from_iter_primitive::<UInt64Type, _, _>([
            Some(words),
        ])))])
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        for words in states[0].as_list::<i32>().iter().flatten() {
            self.histogram.merge_words(words.as_primitive::<UInt64Type>().values());
        }
        Ok(())
    }
}
