//! The SQL aggregate `percentile(value, fraction)`. Given a list of fractions, it returns a list.

mod fractions;
mod histogram;
pub mod of_buckets;

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, ListArray};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Float64Type, UInt64Type};
use datafusion::common::{Result, ScalarValue, plan_err};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, Signature, Volatility,
};

use self::fractions::{Fractions, is_number};
pub use self::histogram::Histogram;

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
        match types {
            [value, fractions] if is_number(value) => match Fractions::coerce(fractions) {
                Some(fractions) => Ok(vec![DataType::Float64, fractions]),
                None => plan_err!("{USAGE}"),
            },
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
        let Some(fractions) = arguments.exprs.get(1).and_then(|given| Fractions::of(&**given))
        else {
            return plan_err!("{USAGE}");
        };
        Ok(Box::new(PercentileAccumulator { histogram: Histogram::default(), fractions }))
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
    fractions: Fractions,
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
        Ok(self.fractions.answer(|fraction| self.histogram.percentile(fraction)))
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
