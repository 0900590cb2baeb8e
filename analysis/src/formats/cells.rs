//! A column's values as text, in human units.

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Float64Type, TimeUnit, TimestampNanosecondType};
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use jiff::tz::TimeZone;

use crate::{text, time};

pub const NULL: &str = "-";
/// About thirty years. A larger `_ns` value is a point in time, and is shown as the number it is.
const LONGEST_NS: f64 = 1e18;

/// The unit comes from the column's name.
pub fn cells(name: &str, column: &ArrayRef, zone: &TimeZone) -> Result<Vec<String>, ArrowError> {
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
    // A ratio such as `d2c_ns / q2c_ns` ends in a unit that it does not have.
    let is_expression = name.contains(|letter: char| !letter.is_alphanumeric() && letter != '_');
    let in_units: fn(f64) -> Option<String> = match name {
        _ if !column.data_type().is_numeric() || is_expression => {
            return (0..column.len()).map(as_is).collect();
        }
        _ if name.ends_with("_ns") && !name.ends_with("ts_ns") => {
            |ns| (ns.abs() < LONGEST_NS).then(|| text::duration(ns))
        }
        _ if name == "bytes" || name.ends_with("_bytes") => |bytes| Some(text::size(bytes)),
        _ if name.ends_with("bytes_per_s") => |bytes| Some(text::size(bytes) + "/s"),
        _ if name.ends_with("_pct") => |percent| Some(format!("{percent:.1}%")),
        _ => return (0..column.len()).map(as_is).collect(),
    };
    let numbers = cast(column, &DataType::Float64)?;
    let numbers = numbers.as_primitive::<Float64Type>().iter().enumerate();
    numbers.map(|(row, number)| number.and_then(in_units).map_or_else(|| as_is(row), Ok)).collect()
}
