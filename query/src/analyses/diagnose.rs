//! `ioquery diagnose`.

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use super::Analysis;
use super::filter::Level;
use crate::cli::{Format, Scope};
use crate::diagnosis::{Diagnosis, Finding, diagnose};
use crate::error::Error;
use crate::output::answer::Answer;
use crate::output::text::{duration, for_terminal, json_for_terminal, wrap};
use crate::output::{self, Output};
use crate::time;

const INDENT: &str = "   ";

pub async fn run(scope: &Scope) -> Result<(), Error> {
    let mut analysis = Analysis::open_at(scope, Level::Above)?;
    let Diagnosis { findings, notes, .. } =
        diagnose(&analysis.engine, &scope.selection, &analysis.filter).await?;
    if scope.show_sql {
        return analysis.print_plainly(&script(&findings)).await.map(drop);
    }
    let output = &mut analysis.output;
    match output.format {
        Format::Json => {
            let findings: Vec<_> = findings.iter().map(object).collect();
            let whole = json!({ "findings": findings, "notes": notes.all() });
            output.lines(format!("{whole:#}").lines().map(json_for_terminal))
        }
        Format::Csv | Format::Parquet => {
            notes.on_diagnosis.iter().for_each(|note| output::report("note", note));
            output.print_answer(flat(&findings)?).await
        }
        Format::Table => {
            if findings.is_empty() {
                output.line(
                    "No finding: nothing that was recorded matches a known cause of slow I/O.",
                )?;
            }
            for (rank, finding) in (1..).zip(findings) {
                print(rank, finding, analysis.filter.has_several_hosts, output)?;
            }
            let notes = notes.all().into_iter().map(|note| for_terminal(note).into_owned());
            let lines: Vec<_> = notes.flat_map(|note| paragraph(&note, " - ")).collect();
            output.lines(lines.first().map(|_| "\nNotes:".to_owned()).into_iter().chain(lines))
        }
    }
}

fn script(findings: &[Finding]) -> String {
    let queries = (1..).zip(findings).flat_map(|(rank, finding)| {
        let cause = finding.cause;
        let query = move |evidence: &crate::diagnosis::Evidence| {
            format!("-- {rank}. {cause}: {}\n{};\n", evidence.text, evidence.sql)
        };
        finding.evidence.iter().map(query)
    });
    queries.collect::<Vec<_>>().join("\n")
}

fn object(finding: &Finding) -> Value {
    let evidence = finding.evidence.iter();
    let evidence =
        evidence.map(|piece| json!({ "text": piece.text, "sql": piece.sql, "rows": piece.rows }));
    json!({
        "cause": finding.cause,
        "culprit": finding.culprit,
        "process": finding.process,
        "victim": finding.victim,
        "host": finding.disk.host,
        "device": finding.disk.device,
        "since": time::rfc_3339(finding.since_ns),
        "until": time::rfc_3339(finding.until_ns.saturating_add(999)),
        "blocked_ns": finding.blocked_ns,
        "summary": finding.summary,
        "symptoms": finding.symptoms,
        "advice": finding.advice,
        "evidence": evidence.collect::<Vec<_>>(),
    })
}

fn flat(findings: &[Finding]) -> Result<Answer, Error> {
    let kind = |name| match name {
        "since" | "until" => {
            DataType::Timestamp(TimeUnit::Microsecond, Some(time::SQL_ZONE.clone()))
        }
        "blocked_ns" => DataType::Int64,
        _ => DataType::Utf8,
    };
    let columns = [
        "cause",
        "culprit",
        "process",
        "victim",
        "host",
        "device",
        "since",
        "until",
        "blocked_ns",
        "summary",
        "advice",
    ];
    Answer::of(
        &columns.map(|name| (name, kind(name))),
        &Vec::from_iter(findings.iter().map(object)),
    )
}

fn paragraph(text: &str, first_indent: &'static str) -> Vec<String> {
    let lines = wrap(text, output::width().clamp(30, 100) - INDENT.len()).into_iter().enumerate();
    lines
        .map(|(index, line)| [if index == 0 { first_indent } else { INDENT }, &line].concat())
        .collect()
}

fn print(rank: usize, finding: Finding, has_host: bool, output: &mut Output) -> Result<(), Error> {
    let Finding { cause, disk, culprit, since_ns, until_ns, .. } = &finding;
    let host = if has_host { format!(" of {}", disk.host) } else { String::new() };
    let title = format!("{rank}. {cause} on {}{host}", disk.device);
    output.line(&format!("{}{}", if rank > 1 { "\n" } else { "" }, for_terminal(&title)))?;

    let process = finding.process.as_ref().filter(|process| !culprit.contains(*process));
    let period = format!(
        "{} for {}",
        time::display(*since_ns, &TimeZone::system()),
        duration((until_ns - since_ns) as f64)
    );
    let facts = [
        (
            "Culprit",
            Some(process.map_or(culprit.clone(), |process| format!("{culprit}, mostly {process}"))),
        ),
        ("Victim", finding.victim.clone()),
        ("From", Some(period)),
        ("Blocked", (finding.blocked_ns > 0).then(|| duration(finding.blocked_ns as f64))),
    ];
    output.lines(facts.iter().filter_map(|(name, value)| {
        Some(format!("{INDENT}{name:<9}{}", for_terminal(value.as_ref()?)))
    }))?;
    output.line("")?;
    output.lines(paragraph(&finding.summary, INDENT))?;
    for mut evidence in finding.evidence {
        output.line(&format!("\n{INDENT}{}:", evidence.text))?;
        output.lines(
            evidence.table.take_lines(true).iter().map(|line| format!("{INDENT}  {line}")),
        )?;
    }
    output.line("")?;
    // A command stays on one line, to be pasted.
    output.lines(finding.advice.lines().flat_map(|line| match line.starts_with(' ') {
        true => vec![format!("{INDENT}{line}")],
        false => paragraph(line, INDENT),
    }))
}
