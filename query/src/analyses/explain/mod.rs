//! `ioquery explain`.

mod steps;

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use jiff::tz::TimeZone;

use self::steps::{Step, Tracer};
use super::Analysis;
use super::filter::{Filter, Level};
use crate::cli::ExplainOptions;
use crate::error::Error;
use crate::output::answer::Answer;
use crate::output::table::TextTable;
use crate::output::text::{duration, for_terminal, size};
use crate::output::{self, Output};
use crate::time;

pub async fn run(options: &ExplainOptions) -> Result<(), Error> {
    let mut analysis = Analysis::open_at(&options.scope, Level::Above)?;
    let (on_ios, _) =
        Filter::lenient(&options.scope.selection, &analysis.engine.recording, Level::Block);
    let mut tracer = Tracer::new(&analysis.engine);
    match (options.io_id, options.vfs_id) {
        (Some(id), _) => tracer.explain_io(id).await?,
        (_, Some(id)) => tracer.explain_call(id).await?,
        _ => {
            tracer.explain_slowest(&analysis.filter.every_layer(), &on_ios.for_top_layer()).await?
        }
    }
    let Tracer { steps, queries, .. } = tracer;
    if options.scope.show_sql {
        return analysis.print_plainly(&(queries.join(";\n\n") + ";")).await.map(drop);
    }
    if analysis.is_for_people() {
        return print(&steps, &mut analysis.output);
    }
    let kind = |name| match name {
        "host" | "step" | "device" | "owner" | "detail" => DataType::Utf8,
        "ts" => DataType::Timestamp(TimeUnit::Nanosecond, Some(time::SQL_ZONE.clone())),
        "is_open" => DataType::Boolean,
        _ => DataType::Int64,
    };
    let columns = [
        "host",
        "depth",
        "step",
        "device",
        "ts",
        "offset_ns",
        "dur_ns",
        "is_open",
        "owner",
        "ios",
        "bytes",
        "detail",
        "vfs_id",
        "io_id",
    ];
    analysis.output.print_answer(Answer::of(&columns.map(|name| (name, kind(name))), &steps)?).await
}

fn print(steps: &[Step], output: &mut Output) -> Result<(), Error> {
    let Some(first) = steps.first() else {
        output::report("note", "no call or I/O matches");
        return Ok(());
    };
    let id = match (first.vfs_id, first.io_id) {
        (Some(id), _) => format!("--call {id}"),
        (_, id) => format!("--io {}", id.unwrap_or_default()),
    };
    let title = format!(
        "{} by {} on {}, at {} ({id})",
        first.step,
        first.owner.as_deref().unwrap_or("the kernel"),
        first.host,
        time::display(first.ts, &TimeZone::system()),
    );
    output.line(&format!("{}\n", for_terminal(&title)))?;

    let (ahead, timed): (Vec<_>, Vec<_>) = steps.iter().partition(|step| step.is_of_others());
    let columns = output::width().saturating_sub(70).clamp(10, 40);
    let mut table = TextTable::with_headings(["step", "device", "", "detail"], [])
        .with_numbers(2, ["at", "took"]);
    for step in &timed {
        let took = step.dur_ns.map(|ns| {
            format!("{}{}", if step.is_open { "over " } else { "" }, duration(ns as f64))
        });
        table.push([
            Some(format!("{}{}", "  ".repeat(step.depth), step.step)),
            step.device.clone(),
            Some(duration(step.offset_ns as f64)),
            took,
            Some(bar(step, first.dur_ns.unwrap_or(0), columns)),
            Some(step.detail.clone().unwrap_or_default()),
        ]);
    }
    output.lines(table.take_lines(true))?;
    let Some(device) = ahead.first().and_then(|step| step.device.as_deref()) else { return Ok(()) };
    output.line(&format!("\nOther I/O on {} while that one was there:", for_terminal(device)))?;
    let mut table = TextTable::with_headings(["where", "owner", "what"], ["ios", "bytes"]);
    for step in ahead {
        let [ios, bytes] =
            [step.ios.map(|ios| ios.to_string()), step.bytes.map(|bytes| size(bytes as f64))];
        table.push([Some(step.step.clone()), step.owner.clone(), step.detail.clone(), ios, bytes]);
    }
    output.lines(table.take_lines(true))
}

fn bar(step: &Step, whole_ns: i64, columns: usize) -> String {
    let column = |ns: i64| {
        (ns as f64 / whole_ns.max(1) as f64 * columns as f64).round().clamp(0.0, columns as f64)
            as usize
    };
    let start = column(step.offset_ns).min(columns - 1);
    let end = column(step.offset_ns + step.dur_ns.unwrap_or(0));
    " ".repeat(start) + &if end > start { "█".repeat(end - start) } else { "▏".into() }
}
