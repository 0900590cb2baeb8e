//! Findings as SQL, JSON, Arrow and text.

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use serde_json::{Value, json};

use super::advice::Advice;
use super::finding::{Evidence, Finding};
use super::run::Diagnosis;
use crate::engine::Answer;
use crate::error::Error;
use crate::formats::table::TextTable;
use crate::model::owner::Owner;
use crate::time::{self, Zone};

/// The evidence's queries, each under a comment that names it.
pub fn script(findings: &[Finding]) -> String {
    let queries = (1..).zip(findings).flat_map(|(rank, finding)| {
        let cause = finding.cause;
        let query = move |evidence: &Evidence| {
            format!("-- {rank}. {cause}: {}\n{};\n", evidence.caption, evidence.sql)
        };
        finding.evidence.iter().map(query)
    });
    queries.collect::<Vec<_>>().join("\n")
}

/// The findings and the notes.
pub fn document(diagnosis: &Diagnosis) -> Result<Value, Error> {
    Ok(json!({ "findings": objects(&diagnosis.findings)?, "notes": diagnosis.caveats() }))
}

fn objects(findings: &[Finding]) -> Result<Vec<Value>, Error> {
    findings.iter().map(object).collect()
}

fn object(finding: &Finding) -> Result<Value, Error> {
    let evidence = finding.evidence.iter().map(|piece| {
        Ok(json!({ "text": piece.caption, "sql": piece.sql, "rows": piece.answer.rows()? }))
    });
    Ok(json!({
        "cause": finding.cause,
        "confidence": finding.confidence.name(),
        "culprit": finding.culprit_name(),
        "process": finding.process.as_ref().and_then(Owner::process),
        "victim": finding.victim.as_ref().map(Owner::to_string),
        "culprit_workload": finding.culprit_workload(),
        "victim_workload": finding.victim_workload(),
        "place": finding.place.in_full(),
        "runner_up": finding.runner_up.as_ref().map(|it| json!({ "cause": it.cause, "culprit": it.culprit })),
        "culprit_pids": finding.culprit_pids,
        "victim_pids": finding.victim_pids,
        "other_victims": finding.other_victims,
        "episodes": finding.episodes,
        "host": finding.scope.host(),
        "device": finding.scope.device().map(|name| &name.device),
        "since": time::rfc_3339(finding.since_ns),
        "until": time::rfc_3339(finding.until_ns.saturating_add(999)),
        "blocked_ns": finding.blocked_ns,
        "estimated_ns": finding.estimated_ns,
        "is_thinned": finding.is_thinned,
        "summary": finding.summary,
        "symptoms": finding.symptoms,
        "advice": advice_text(&finding.advice),
        "evidence": evidence.collect::<Result<Vec<_>, Error>>()?,
    }))
}

/// A line for each piece, in which commands are indented.
pub fn advice_text(advice: &[Advice]) -> String {
    let lines = advice.iter().map(|advice| match advice {
        Advice::Text(text) => text.clone(),
        Advice::Command(command) => format!("  {command}"),
    });
    lines.collect::<Vec<_>>().join("\n")
}

/// In human units, with names for cgroups, and without the columns that are all NULL.
pub fn evidence_table(
    finding: &Finding,
    evidence: &Evidence,
    zone: &Zone,
) -> Result<TextTable, Error> {
    let mut table = TextTable::of(&evidence.answer, zone)?;
    table.name_cgroups(&finding.directory);
    table.remove_empty_columns();
    Ok(table)
}

/// A row for each finding, without the evidence.
pub fn flat(findings: &[Finding], zone: &Zone) -> Result<Answer, Error> {
    let kind = |name| match name {
        "since" | "until" => zone.timestamp_type(TimeUnit::Microsecond),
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
        "confidence",
        "culprit_workload",
        "victim_workload",
        "place",
    ];
    Answer::of(&columns.map(|name| (name, kind(name))), &objects(findings)?)
}
