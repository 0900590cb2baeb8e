//! Spares `report` a row for each I/O: most of what it asks about one follows from its context.

use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::{DFSchema, Result};
use datafusion::execution::SessionState;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::physical_expr::PhysicalExpr;

use super::column::{self, columns};
use super::scan::{Deliver, Reading, TableRow};
use crate::error::Error;
use crate::model::pair::each_io;
use crate::model::pair::rows::IoRow;
use crate::model::recording::WorkUnit;
use crate::model::recording::names::Names;
use crate::model::stage::Stage;
use crate::time::Zone;

/// The rows of `io` that have one context of one segment.
#[derive(Clone, Copy, Default)]
pub struct IoSum {
    context: u32,
    ts_ns: i64,
    ios: i64,
    /// The sum and the most, of Q2C and of D2C.
    latencies_ns: [Option<(i64, i64)>; 2],
}

impl IoSum {
    pub fn none_of_each(names: &Names) -> Vec<Self> {
        (0..names.contexts.len() as u32)
            .map(|context| Self { context, ..Self::default() })
            .collect()
    }

    #[inline(always)]
    pub fn add(&mut self, io: &IoRow) {
        (self.ts_ns, self.ios) = (io.ts_ns, self.ios + 1);
        for (known, stage) in self.latencies_ns.iter_mut().zip([Stage::Q2c, Stage::D2c]) {
            if let Some(ns) = io.time_in(stage) {
                let (total_ns, max_ns) = known.unwrap_or_default();
                *known = Some((total_ns.wrapping_add(ns), max_ns.max(ns)));
            }
        }
    }

    pub fn has_any(&self) -> bool {
        self.ios > 0
    }
}

impl TableRow for IoSum {
    const TABLE: &'static str = "io_sums";
    const MEANING: &'static str = "The I/Os of one sender to one disk in one segment.";
    const SUBJECTS: &'static [&'static str] = &[];

    fn read(
        unit: &WorkUnit,
        reading: &Reading,
        deliver: Deliver<'_, Self>,
    ) -> Result<ControlFlow<()>, Error> {
        let names = Names::read(&unit.segment)?;
        let mut sums = Self::none_of_each(&names);
        each_io(unit, &names, reading.period, |io| sums[io.extent.context as usize].add(io))?;
        sums.retain(Self::has_any);
        Ok(deliver(&mut sums, &names))
    }

    fn context(&self) -> u32 {
        self.context
    }

    fn ts_ns(&self) -> i64 {
        self.ts_ns
    }

    columns! { |sum, names, context|
        /// As in io, like the next nine.
        host: Text = Some(names.host.as_str()),
        /// The disk.
        device: Text = Some(context().device.as_str()),
        /// Its device-mapper name.
        mapper_name: Text = context().mapper_name.as_deref(),
        /// The partition.
        partition: Text = context().partition.as_deref(),
        ..owner,
        /// How many they are.
        ios: Integer = Some(sum.ios),
        /// The sum of their q2c_ns.
        total_q2c_ns: Integer = sum.latencies_ns[0].map(|ns| ns.0),
        /// The largest.
        max_q2c_ns: Integer = sum.latencies_ns[0].map(|ns| ns.1),
        /// The sum of their d2c_ns.
        total_d2c_ns: Integer = sum.latencies_ns[1].map(|ns| ns.0),
        /// The largest.
        max_d2c_ns: Integer = sum.latencies_ns[1].map(|ns| ns.1),
    }
}

/// SQL over the columns of `io` that [`IoSum`] has too, to work out once for each context.
pub struct ByContext {
    schema: SchemaRef,
    expression: Arc<dyn PhysicalExpr>,
}

impl ByContext {
    pub fn new(session: &SessionState, zone: &Zone, sql: &str) -> Result<Self> {
        let schema = column::schema(IoSum::COLUMNS, zone);
        let columns = DFSchema::try_from(Arc::clone(&schema))?;
        let parsed = session.create_logical_expr(sql, &columns)?;
        // Some functions exist only to be rewritten.
        let context = SimplifyContext::builder().with_schema(Arc::new(columns.clone())).build();
        let simplifier = ExprSimplifier::new(context);
        let plain = simplifier.simplify(simplifier.coerce(parsed, &columns)?)?;
        Ok(Self { schema, expression: session.create_physical_expr(plain, &columns)? })
    }

    pub fn values(&self, names: &Names) -> Result<ArrayRef> {
        let rows = IoSum::none_of_each(names);
        let batch =
            column::batch(&self.schema, rows.len(), |it| IoSum::column(it.name(), &rows, names))?;
        self.expression.evaluate(&batch)?.into_array(rows.len())
    }
}
