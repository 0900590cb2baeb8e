//! The SQL aggregates over rows that are a histogram's buckets, as those of `vfs_histogram` are:
//! `histogram_percentile(gt_ns, le_ns, count, fraction)` and `histogram_avg(gt_ns, le_ns, count)`.
//!
//! Both take a bucket's values to be spread evenly over it.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, ListArray};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Int64Type};
use datafusion::common::{Result, ScalarValue, exec_err, plan_err};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, Signature, Volatility,
};

use super::fractions::Fractions;

pub fn functions() -> [AggregateUDF; 2] {
    let signature = Signature::user_defined(Volatility::Immutable);
    [true, false]
        .map(|is_percentile| OfBuckets { signature: signature.clone(), is_percentile }.into())
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct OfBuckets {
    signature: Signature,
    is_percentile: bool,
}

impl OfBuckets {
    fn misused<T>(&self) -> Result<T> {
        match self.is_percentile {
            true => plan_err!(
                "histogram_percentile takes three whole numbers and a constant fraction from 0 to 1, \
                 as in histogram_percentile(gt_ns, le_ns, count, 0.99)"
            ),
            false => plan_err!(
                "histogram_avg takes three whole numbers, as in histogram_avg(gt_ns, le_ns, count)"
            ),
        }
    }
}

impl AggregateUDFImpl for OfBuckets {
    fn name(&self) -> &str {
        if self.is_percentile { "histogram_percentile" } else { "histogram_avg" }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        let is_whole = |kind: &DataType| kind.is_integer() || kind.is_null();
        let fractions = types.iter().skip(3).map(Fractions::coerce);
        let coerced: Option<_> =
            vec![Some(DataType::Int64); 3].into_iter().chain(fractions).collect();
        let fits =
            types.len() == 3 + usize::from(self.is_percentile) && types[..3].iter().all(is_whole);
        coerced.filter(|_| fits).map_or_else(|| self.misused(), Ok)
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        Ok(types.get(3).cloned().unwrap_or(DataType::Float64))
    }

    fn accumulator(&self, arguments: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        if arguments.is_distinct {
            return plan_err!("{} does not take DISTINCT", self.name());
        }
        let fractions = match arguments.exprs.get(3).map(|argument| Fractions::of(&**argument)) {
            Some(None) => return self.misused(),
            fractions => fractions.flatten(),
        };
        Ok(Box::new(Buckets { counts: BTreeMap::new(), fractions }))
    }

    fn create_sliding_accumulator(
        &self,
        _arguments: AccumulatorArgs,
    ) -> Result<Box<dyn Accumulator>> {
        plan_err!(
            "{} cannot slide; group by date_bin(INTERVAL '1 second', ts) instead",
            self.name()
        )
    }

    fn state_fields(&self, arguments: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let words = DataType::new_list(DataType::Int64, true);
        Ok(vec![Arc::new(Field::new(format!("{}[buckets]", arguments.name), words, true))])
    }
}

#[derive(Debug)]
struct Buckets {
    /// By lower and upper end.
    counts: BTreeMap<(i64, i64), i64>,
    /// `None` for the mean.
    fractions: Option<Fractions>,
}

impl Buckets {
    fn add(&mut self, above: i64, up_to: i64, count: i64) -> Result<()> {
        if above > up_to || count < 0 {
            return exec_err!(
                "there is no bucket of {count} values above {above} and up to {up_to}; \
                 give gt_ns, le_ns and count in that order"
            );
        }
        if count > 0 {
            let sum = self.counts.entry((above, up_to)).or_default();
            *sum = sum.saturating_add(count);
        }
        Ok(())
    }

    /// Each as its lower end, width and count.
    fn each(&self) -> impl Iterator<Item = (f64, f64, f64)> {
        let floats = |(&(above, up_to), &count): (&(i64, i64), &i64)| {
            (above as f64, up_to as f64 - above as f64, count as f64)
        };
        self.counts.iter().map(floats)
    }

    /// The result is in the bucket of the least value that has that fraction at or below it.
    fn percentile(&self, fraction: f64, total: f64) -> Option<f64> {
        // 0.07 * 100 is a little over 7.
        let mut rank = (fraction * total * (1.0 - 2.0 * f64::EPSILON)).ceil().max(1.0);
        self.each().find_map(|(above, width, count)| {
            let found = (rank <= count).then(|| above + width * (rank - 0.5) / count);
            rank -= count;
            found
        })
    }
}

impl Accumulator for Buckets {
    fn update_batch(&mut self, arguments: &[ArrayRef]) -> Result<()> {
        let [above, up_to, count] =
            [0, 1, 2].map(|index| arguments[index].as_primitive::<Int64Type>());
        above.iter().zip(up_to).zip(count).try_for_each(|row| match row {
            ((Some(above), Some(up_to)), Some(count)) => self.add(above, up_to, count),
            _ => Ok(()),
        })
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        // Buckets of two sizes, or arguments in another order, have no order to rank by.
        let mut pairs = self.counts.keys().zip(self.counts.keys().skip(1));
        if let Some((one, next)) = pairs.find(|(one, next)| one.1 > next.0) {
            return exec_err!(
                "the buckets {one:?} and {next:?} overlap; give gt_ns, le_ns and count of one table"
            );
        }
        let total: f64 = self.each().map(|(_, _, count)| count).sum();
        Ok(match &self.fractions {
            Some(fractions) => fractions.answer(|fraction| self.percentile(fraction, total)),
            None => {
                let sums = self.each().map(|(above, width, count)| (above + width / 2.0) * count);
                ScalarValue::Float64((total > 0.0).then(|| sums.sum::<f64>() / total))
            }
        })
    }

    fn size(&self) -> usize {
        // A tree's nodes may be half empty.
        size_of_val(self) + 2 * self.counts.len() * size_of::<[i64; 3]>()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        let words = self.counts.iter().flat_map(|(&(above, up_to), &count)| [above, up_to, count]);
        let list = ListArray::from_iter_primitive::<Int64Type, _, _>([Some(words.map(Some))]);
        Ok(vec![ScalarValue::List(Arc::new(list))])
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        for words in states[0].as_list::<i32>().iter().flatten() {
            for &[above, up_to, count] in words.as_primitive::<Int64Type>().values().as_chunks().0 {
                self.add(above, up_to, count)?;
            }
        }
        Ok(())
    }
}
