//! `ioquery explain`.

use iorec_analysis::analyses::explain::{Explanation, Step, Target, explain};
use iorec_analysis::diagnosis::{Finding, diagnose_briefly};
use iorec_analysis::engine::Engine;
use iorec_analysis::formats::table::TextTable;
use iorec_analysis::text::{duration, for_terminal, size};

use super::run::Run;
use crate::cli::ExplainOptions;
use crate::error::Error;
use crate::output;
use crate::program::Program;

pub async fn run(program: &Program, options: &ExplainOptions) -> Result<(), Error> {
    let mut run = Run::start_at(program, &options.scope, options.at.as_deref())?;
    let target = match (options.io_id, options.vfs_id, options.wait_id) {
        (Some(id), ..) => Target::Io(id),
        (_, Some(id), _) => Target::Call(id),
        (.., Some(id)) => Target::Wait(id),
        _ if options.at.is_some() => Target::UnderWay,
        _ => Target::Slowest,
    };
    let mut explanation = explain(&run.engine, &run.selection, target).await?;
    if options.scope.show_sql {
        return run.print_sql(&(explanation.queries.join(";\n\n") + ";"));
    }
    // The steps stand without it, as when a segment is too large to judge.
    if let Err(error) = add_finding(&mut explanation, &run.engine).await {
        run.messages.note(format!("it could not be diagnosed: {error}"));
    }
    if run.is_for_people() {
        explanation.name_cgroups(run.engine.recording.directory());
        print(&explanation.steps, &mut run)
    } else {
        run.output.print_answer(explanation.to_answer(run.engine.zone())?).await
    }
}

async fn add_finding(explanation: &mut Explanation, engine: &Engine) -> Result<(), Error> {
    let Some((life, task)) = explanation.subject(engine)? else { return Ok(()) };
    let is_beneath = |finding: &&Finding| {
        finding.scope.device().is_none_or(|disk| explanation.may_rest_on(disk, &life))
    };
    let findings = diagnose_briefly(&life, &task).await?.findings;
    if let Some(finding) = findings.iter().find(is_beneath) {
        let (cause, culprit) = (finding.cause, finding.culprit_name());
        let sentence = format!(
            "`ioquery diagnose` finds {cause} at that time, with {} as the culprit and {} confidence.",
            finding.culprit_in_words(),
            finding.confidence.name()
        );
        explanation.add_finding(cause, culprit, sentence);
    }
    Ok(())
}

fn print(steps: &[Step], run: &mut Run) -> Result<(), Error> {
    let Some(first) = steps.first() else {
        run.note_none("call or I/O");
        return Ok(());
    };
    let id = match (first.wait_id, first.vfs_id, first.io_id) {
        (Some(id), ..) => format!("--wait {id}"),
        (_, Some(id), _) => format!("--call {id}"),
        (.., id) => format!("--io {}", id.unwrap_or_default()),
    };
    let title = format!("{} ({id})", first.title(run.engine.zone()));
    run.output.line(&format!("{}\n", for_terminal(&title)))?;

    let timed = steps.iter().filter(|step| step.is_in_waterfall());
    let columns = output::width().saturating_sub(70).clamp(10, 40);
    let mut table = TextTable::with_headings(["step", "device", "", "detail"], [])
        .with_numbers(2, ["at", "took"]);
    for step in timed {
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
    run.output.table(table)?;
    print_ahead(&Vec::from_iter(steps.iter().filter(|step| step.is_of_others())), run)?;
    let (findings, steps): (Vec<_>, Vec<_>) = steps.iter().partition(|step| step.is_finding());
    print_chain(&steps, run)?;
    for sentence in findings.iter().filter_map(|step| step.sentence.as_deref()) {
        run.output.line("")?;
        run.output.lines(output::wrap(&for_terminal(sentence), output::width().clamp(30, 100)))?;
    }
    Ok(())
}

fn print_chain(steps: &[&Step], run: &mut Run) -> Result<(), Error> {
    let mut lines = Vec::new();
    for sentence in steps.iter().filter_map(|step| step.sentence.as_deref()) {
        let wrapped = output::wrap(&for_terminal(sentence), output::width().clamp(30, 100) - 3);
        let indents = std::iter::once(" - ").chain(std::iter::repeat("   "));
        lines.extend(indents.zip(wrapped).map(|(indent, line)| format!("{indent}{line}")));
    }
    run.output.lines(lines.first().map(|_| "\nThe chain:".to_owned()).into_iter().chain(lines))?;
    let at_root: Vec<_> = steps.iter().copied().filter(|step| step.is_at_root()).collect();
    let Some(device) = at_root.first().and_then(|step| step.device.as_deref()) else {
        return Ok(());
    };
    run.output.line(&format!("\nI/O on {} during the last sleep:", for_terminal(device)))?;
    let mut table = others(&at_root);
    table.remove("where");
    run.output.table(table)
}

fn print_ahead(ahead: &[&Step], run: &mut Run) -> Result<(), Error> {
    let Some(device) = ahead.first().and_then(|step| step.device.as_deref()) else { return Ok(()) };
    run.output
        .line(&format!("\nOther I/O on {} while that one was there:", for_terminal(device)))?;
    run.output.table(others(ahead))
}

fn others(steps: &[&Step]) -> TextTable {
    let mut table = TextTable::with_headings(["where", "owner", "what"], ["ios", "bytes"]);
    for step in steps {
        let [ios, bytes] =
            [step.ios.map(|ios| ios.to_string()), step.bytes.map(|bytes| size(bytes as f64))];
        table.push([Some(step.step.clone()), step.owner.clone(), step.detail.clone(), ios, bytes]);
    }
    table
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
