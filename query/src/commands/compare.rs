//! `ioquery compare`.

use iorec_analysis::analyses::compare::{self, Change, Side};
use iorec_analysis::engine::Engine;
use iorec_analysis::formats::table::TextTable;
use iorec_analysis::text::{duration, for_terminal, size};
use iorec_analysis::time::Moment;

use crate::cli::{CompareOptions, Format, Recorded};
use crate::error::Error;
use crate::output::Output;
use crate::program::Program;

pub async fn run(program: &Program, options: &CompareOptions) -> Result<(), Error> {
    let scope = &options.scope;
    let [before, after] = periods(options)?.map(|recorded| open(program, &recorded));
    let (before, after, selection) = (before?, after?, (&scope.selection).into());
    let sides = compare::sides(&before, &after, &selection)?;
    program.check_both(&before, &after, &selection);
    let mut output =
        program.output(if scope.show_sql { Format::Table } else { scope.source.format })?;
    let [before, after] = sides.each_ref().map(|side| describe(program, side));
    if scope.show_sql {
        for (title, side) in
            [format!("Before: {before}"), format!("After: {after}")].iter().zip(&sides)
        {
            output.line(&format!("-- {title}"))?;
            for query in [&side.query].into_iter().chain(&side.syncs) {
                output.lines(format!("{};", query.sql().trim_end()).lines().map(for_terminal))?;
            }
        }
        return Ok(());
    }
    let comparison = compare::compare(&sides).await?;
    if !comparison.on_one_side_only.is_empty() {
        let what = Vec::from_iter(comparison.on_one_side_only.iter().map(String::as_str));
        program.messages.note(format!("recorded on one side only: {}", what.join(", ")));
    }
    if !output.is_for_people() {
        return output.print_answer(comparison.to_answer()?).await;
    }
    output.lines([format!("Before: {before}"), format!("After:  {after}\n")])?;
    print(&comparison.changes, sides.iter().any(|side| side.hosts().len() > 1), &mut output)
}

fn periods(options: &CompareOptions) -> Result<[Recorded; 2], Error> {
    let given = &options.scope.source.recorded;
    let (since, until) = (options.before_since.clone(), options.before_until.clone());
    Ok(match (&options.after, &options.at) {
        (Some(after), _) => [
            Recorded { since, until, ..given.clone() },
            Recorded { recording: after.clone(), ..given.clone() },
        ],
        (None, at @ Some(_)) => [
            Recorded { until: at.clone(), ..given.clone() },
            Recorded { since: at.clone(), ..given.clone() },
        ],
        (None, None) => {
            let until = until.or(given.since.clone()).ok_or_else(|| {
                Error::usage("give a second recording, or say with --at or --since where the later period begins")
            })?;
            let later =
                Recorded { since: given.since.clone().or(Some(until.clone())), ..given.clone() };
            [Recorded { since, until: Some(until), ..given.clone() }, later]
        }
    })
}

fn open(program: &Program, recorded: &Recorded) -> Result<Engine, Error> {
    let engine = program.open_timeline(recorded, None)?;
    engine.recording.require_segments()?;
    Ok(engine)
}

fn describe(program: &Program, side: &Side) -> String {
    let period = side.period();
    let start = Moment::new(period.start_ns, &program.environment.zone);
    let length = duration((period.end_ns - period.start_ns) as f64);
    for_terminal(&format!("{start} for {length}, on {}", side.hosts().join(", "))).into_owned()
}

fn print(changes: &[Change], has_host: bool, output: &mut Output) -> Result<(), Error> {
    let mut table = TextTable::with_headings(
        ["host", "device", "subject", "metric"],
        ["before", "after", "change"],
    );
    for change in changes.iter().filter(|change| change.has_changed) {
        let in_units = |number: f64| match &*change.metric {
            name if name.ends_with("_ns") => duration(number),
            "mean_bytes" => size(number),
            "bytes_per_s" => size(number) + "/s",
            "waiting_pct" => format!("{number:.1}%"),
            "errors" => number.to_string(),
            _ => format!("{number:.1}"),
        };
        let factor = change.ratio.filter(|&ratio| ratio > 0.0).map(|ratio| match ratio >= 1.0 {
            true => format!("×{ratio:.1}"),
            false => format!("÷{:.1}", 1.0 / ratio),
        });
        table.push([
            Some(change.host.clone()),
            change.device.clone(),
            Some(change.subject.clone()),
            Some(change.metric.trim_end_matches("_ns").to_owned()),
            change.before.map(in_units).or(change.before_setting.clone()),
            change.after.map(in_units).or(change.after_setting.clone()),
            factor,
        ]);
    }
    if table.rows.is_empty() {
        return output.line("No setting differs, and no figure moved by half or more.");
    }
    if !has_host {
        table.remove("host");
    }
    output.table(table)
}
