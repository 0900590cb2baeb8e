//! A column's values as text, in human units.

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Float64Type, TimeUnit, TimestampNanosecondType};
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use jiff::tz::TimeZone;

use crate::unit::Unit;
use crate::{text, time};

pub const NULL: &str = "-";
/// About thirty years. A larger `_ns` value is a point in time, and is shown as the number it is.
const LONGEST_NS: f64 = 1e18;

pub fn cells(
    unit: Option<Unit>,
    column: &ArrayRef,
    zone: &TimeZone,
) -> Result<Vec<String>, ArrowError> {
    let or_null = |cell: Option<String>| cell.unwrap_or_else(|| NULL.to_owned());
    if let DataType::Timestamp(_, Some(stored_zone)) = column.data_type() {
        let times =
            cast(column, &DataType::Timestamp(TimeUnit::Nanosecond, Some(stored_zone.clone())))?;
        let show = |ns| time::zoned(ns, zone).strftime("%F %T%.6f %Z").to_string();
        return Ok(times
            .as_primitive::<TimestampNanosecondType>()
            .iter()
            .map(|ns| or_null(ns.map(show)))
            .collect());
    }
    let as_is = ArrayFormatter::try_new(column, &FormatOptions::new().with_null(NULL))?;
    let as_is = |row| Ok(text::for_terminal(&as_is.value(row).try_to_string()?).into_owned());
    let in_units: fn(f64) -> Option<String> = match unit {
        Some(Unit::Duration) => |ns| (ns.abs() < LONGEST_NS).then(|| text::duration(ns)),
        Some(Unit::Bytes) => |bytes| Some(text::size(bytes)),
        Some(Unit::BytesPerSecond) => |bytes| Some(text::size(bytes) + "/s"),
        Some(Unit::Percent) => |percent| Some(format!("{percent:.1}%")),
        Some(Unit::Instant | Unit::Count) | None => return (0..column.len()).map(as_is).collect(),
    };
    if let Some(lists) = column.as_list_opt::<i32>().filter(|lists| lists.value_type().is_numeric())
    {
        let list = |items: ArrayRef| Ok(format!("[{}]", cells(unit, &items, zone)?.join(", ")));
        return lists.iter().map(|items| items.map(list).transpose().map(or_null)).collect();
    }
    if !column.data_type().is_numeric() {
        return (0..column.len()).map(as_is).collect();
    }
    let numbers = cast(column, &DataType::Float64)?;
    let numbers = numbers.as_primitive::<Float64Type>().iter().enumerate();
    numbers.map(|(row, number)| number.and_then(in_units).map_or_else(|| as_is(row), Ok)).collect()
}
