//! `overlaps('left', 'right', 'column'...)`: the pairs of rows whose intervals meet.
//!
//! DataFusion has no interval join. It sorts both tables as one by start, spilling if it must, and
//! a sweep then holds only the intervals that are open.

mod sweep;

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableFunctionArgs, TableFunctionImpl, TableProvider};
use datafusion::common::{Result, ScalarValue, plan_datafusion_err, plan_err};
use datafusion::datasource::provider_as_source;
use datafusion::execution::SessionState;
use datafusion::functions::expr_fn::coalesce;
use datafusion::logical_expr::{
    Expr, LogicalPlan, LogicalPlanBuilder, TableType, cast, ident, lit,
};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::streaming::StreamingTableExec;
use futures::FutureExt;

use self::sweep::{Sweep, Value};

pub const NAME: &str = "overlaps";
const USAGE: &str = "overlaps takes two table names and any columns to match, all in quotes: \
    overlaps('throttle', 'writeback', 'device')";
const PREFIXES: [&str; 2] = ["left_", "right_"];
/// The first of these that a table has gives an interval's length.
const LENGTHS: [&str; 3] = ["dur_ns", "q2c_ns", "d2c_ns"];

#[derive(Debug)]
pub struct Function;

impl TableFunctionImpl for Function {
    fn call_with_args(&self, arguments: TableFunctionArgs) -> Result<Arc<dyn TableProvider>> {
        let words = arguments.exprs().iter().map(|word| word.as_literal()?.try_as_str()?);
        let words: Option<Vec<_>> = words.collect();
        let Some([left, right, keys @ ..]) = words.as_deref() else { return plan_err!("{USAGE}") };
        let sides =
            [Side::find(left, arguments.session())?, Side::find(right, arguments.session())?];
        Ok(Arc::new(Overlaps::new(sides, keys)?))
    }
}

#[derive(Debug)]
struct Side {
    name: String,
    table: Arc<dyn TableProvider>,
    length: Expr,
}

impl Side {
    fn find(name: &str, session: &dyn Session) -> Result<Self> {
        let state = session.as_any().downcast_ref::<SessionState>();
        let tables = state.ok_or_else(|| plan_datafusion_err!("{USAGE}"))?.schema_for_ref(name)?;
        // Planning cannot wait, and tables in memory need not.
        let Some(table) = tables.table(name).now_or_never().transpose()?.flatten() else {
            return plan_err!(
                "overlaps: there is no table or view {name:?}; a WITH name is neither"
            );
        };
        let has = |column: &str| table.schema().index_of(column).is_ok();
        let Some(length) = LENGTHS.into_iter().find(|column| has("ts_ns") && has(column)) else {
            return plan_err!("overlaps: {name:?} needs the columns ts_ns and dur_ns");
        };
        let length = match has("open_ns") {
            true => coalesce(vec![ident(length), ident("open_ns")]),
            false => ident(length),
        };
        Ok(Self { name: name.to_owned(), table, length: cast(length, DataType::Int64) })
    }

    fn field(&self, name: &str) -> Option<Field> {
        self.table.schema().field_with_name(name).ok().cloned()
    }
}

#[derive(Debug)]
struct Overlaps {
    sides: [Side; 2],
    keys: Vec<String>,
    schema: SchemaRef,
    /// After the start and length: each column's side, and its name there.
    columns: Vec<(usize, String)>,
}

impl Overlaps {
    fn new(sides: [Side; 2], keys: &[&str]) -> Result<Self> {
        let is_shared = |key: &str| sides.iter().all(|side| side.field(key).is_some());
        if let Some(key) = keys.iter().find(|key| !is_shared(key)) {
            return plan_err!("overlaps: both tables need the column {key:?}");
        }
        let mut matched = Vec::from_iter(is_shared("host").then(|| "host".to_owned()));
        for &key in keys {
            if !matched.iter().any(|known| known == key) && !["ts_ns", "dur_ns"].contains(&key) {
                matched.push(key.to_owned());
            }
        }
        let mut fields =
            Vec::from(["ts_ns", "dur_ns"].map(|name| Field::new(name, DataType::Int64, true)));
        fields.extend(matched.iter().filter_map(|key| sides[0].field(key)));
        let mut columns: Vec<_> = matched.iter().map(|key| (0, key.clone())).collect();
        for (number, side) in sides.iter().enumerate() {
            for field in side.table.schema().fields() {
                let name = format!("{}{}", PREFIXES[number], field.name());
                fields.push(Field::new(name, field.data_type().clone(), true));
                columns.push((number, field.name().clone()));
            }
        }
        Ok(Self { sides, keys: matched, schema: Arc::new(Schema::new(fields)), columns })
    }

    /// One side's rows as the sweep takes them, with NULL for the other side's columns.
    fn rows(&self, number: usize, wanted: &[usize]) -> Result<LogicalPlan> {
        let side = &self.sides[number];
        let start = cast(ident("ts_ns"), DataType::Int64);
        let mut condition = side.length.clone().gt(lit(0i64)).and(start.clone().is_not_null());
        let mut columns = vec![start.clone(), start + side.length.clone(), lit(number == 1)];
        for key in &self.keys {
            condition = condition.and(ident(key).is_not_null());
            columns.push(cast(ident(key), DataType::Utf8));
        }
        for &column in wanted {
            let (of_side, name) = &self.columns[column];
            columns.push(match *of_side == number {
                true => ident(name),
                false => lit(ScalarValue::try_from(self.schema.field(column + 2).data_type())?),
            });
        }
        let columns = columns
            .into_iter()
            .enumerate()
            .map(|(index, column)| column.alias(format!("c{index}")));
        LogicalPlanBuilder::scan(
            side.name.as_str(),
            provider_as_source(Arc::clone(&side.table)),
            None,
        )?
        .filter(condition)?
        .project(columns)?
        .build()
    }
}

#[async_trait]
impl TableProvider for Overlaps {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&[usize]>,
        _filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let projection =
            projection.map_or_else(|| (0..self.schema.fields().len()).collect(), <[_]>::to_vec);
        let mut wanted = Vec::new();
        let values = projection.iter().map(|&column| match column {
            0 => Value::Start,
            1 => Value::Length,
            _ => {
                wanted.push(column - 2);
                Value::Of { side: self.columns[column - 2].0, column: wanted.len() - 1 }
            }
        });
        let values = values.collect();
        let sorted = LogicalPlanBuilder::from(self.rows(0, &wanted)?)
            .union(self.rows(1, &wanted)?)?
            .sort([ident("c0").sort(true, false)])?;
        let schema = Arc::new(self.schema.project(&projection)?);
        let input = session.create_physical_plan(&sorted.build()?).await?;
        let sweep = Sweep { input, keys: self.keys.len(), values, schema: Arc::clone(&schema) };
        Ok(Arc::new(StreamingTableExec::try_new(
            schema,
            vec![Arc::new(sweep)],
            None,
            None,
            false,
            limit,
        )?))
    }
}
