//! `ioquery diagnose`.

use iorec_analysis::diagnosis::output::{document, evidence_table, flat, script};
use iorec_analysis::diagnosis::{self, Advice, Diagnosis, Finding, diagnose, diagnose_under_way};
use iorec_analysis::text::{duration, for_terminal, json_for_terminal};
use iorec_analysis::time::Moment;
use iorec_analysis::warning::Warning;
use serde_json::json;

use super::run::Run;
use crate::cli::{Format, Scope};
use crate::error::Error;
use crate::output::{self, wrap};
use crate::program::Program;

const INDENT: &str = "   ";
/// JSON has more.
const MAX_PIDS: usize = 8;
fn no_finding(run: &Run) -> &'static str {
    match run.engine.recording.may_hide_causes() {
        true => "No finding, but this trace cannot rule out slow I/O: see the notes.",
        false => "No finding: nothing that was recorded matches a known cause of slow I/O.",
    }
}

pub async fn run(program: &Program, scope: &Scope, at: Option<&str>) -> Result<(), Error> {
    let mut run = Run::on_timeline(program, scope, at)?;
    let mut diagnosis = match at {
        Some(_) => diagnose_under_way(&run.engine, &run.selection).await?,
        None => diagnose(&run.engine, &run.selection).await?,
    };
    diagnosis.warnings.splice(..0, run.unmatched.warnings());
    let findings = &diagnosis.findings;
    if scope.show_sql {
        // Evidence names its own times, and looks beyond the period.
        return run.output.lines(script(findings).lines().map(for_terminal));
    }
    match run.output.format {
        Format::Json => {
            let whole = document(&diagnosis)?;
            run.output.lines(format!("{whole:#}").lines().map(json_for_terminal))
        }
        Format::Arrow => send(&diagnosis, &mut run).await,
        Format::Csv | Format::Parquet => {
            warn_of_lesser_detail(&diagnosis, &run);
            diagnosis.notes.iter().for_each(|note| run.messages.note(note));
            run.output.print_answer(flat(findings, run.engine.zone())?).await
        }
        Format::Table if findings.is_empty() && run.unmatched.selects_nothing => {
            run.output.lines(run.unmatched.misses.iter().map(|miss| format!("{miss}.")))
        }
        Format::Table => {
            if findings.is_empty() {
                run.output.line(no_finding(&run))?;
            }
            for (rank, finding) in (1..).zip(findings) {
                print(rank, finding, &mut run)?;
            }
            let notes = diagnosis.caveats().into_iter();
            let lines: Vec<_> =
                notes.flat_map(|note| paragraph(&for_terminal(&note), " - ")).collect();
            run.output.lines(lines.first().map(|_| "\nNotes:".to_owned()).into_iter().chain(lines))
        }
    }
}

fn warn_of_lesser_detail(diagnosis: &Diagnosis, run: &Run) {
    let is_unsaid = |it: &&Warning| matches!(it, Warning::Thinned { .. } | Warning::Lacks { .. });
    diagnosis.warnings.iter().filter(is_unsaid).for_each(|warning| run.messages.warn(warning));
}

/// The JSON, with each finding as people read it. Then the findings' table, and each of evidence.
async fn send(diagnosis: &Diagnosis, run: &mut Run) -> Result<(), Error> {
    warn_of_lesser_detail(diagnosis, run);
    let (findings, zone) = (&diagnosis.findings, run.engine.zone().clone());
    let mut whole = document(diagnosis)?;
    whole["if_none"] = json!(match run.unmatched.selects_nothing {
        true => "The filters select nothing, so nothing was diagnosed.",
        false => no_finding(run),
    });
    for (index, finding) in findings.iter().enumerate() {
        let object = &mut whole["findings"][index];
        object["title"] = json!(title(finding, run));
        object["facts"] = json!(facts(finding, run));
        for (index, evidence) in finding.evidence.iter().enumerate() {
            let table = evidence_table(finding, evidence, &zone)?;
            object["evidence"][index]["headings"] = json!(Vec::from_iter(table.names()));
            object["evidence"][index]["cells"] = json!(table.rows);
        }
    }
    run.output.line(&whole.to_string())?;
    run.output.print_answer(flat(findings, &zone)?).await?;
    for evidence in findings.iter().flat_map(|finding| &finding.evidence) {
        run.output.print_answer(evidence.answer.clone()).await?;
    }
    Ok(())
}

fn paragraph(text: &str, first_indent: &'static str) -> Vec<String> {
    let lines = wrap(text, output::width().clamp(30, 100) - INDENT.len()).into_iter().enumerate();
    lines
        .map(|(index, line)| [if index == 0 { first_indent } else { INDENT }, &line].concat())
        .collect()
}

fn title(finding: &Finding, run: &Run) -> String {
    let Finding { cause, scope, .. } = finding;
    let place = match scope {
        diagnosis::Scope::Host(host) => host.clone(),
        // Its device is only a number.
        diagnosis::Scope::FileSystem(_)
            if matches!(finding.culprit, diagnosis::Culprit::Place(_)) =>
        {
            finding.culprit_name()
        }
        _ => run.device_name(scope.host(), &finding.place.brief()),
    };
    for_terminal(&format!("{cause} on {place}")).into_owned()
}

fn facts(finding: &Finding, run: &Run) -> Vec<(&'static str, String)> {
    let Finding { since_ns, until_ns, .. } = finding;
    let culprit = finding.culprit_in_words();
    let process = finding.process.as_ref().and_then(|owner| owner.process());
    let process = process.filter(|process| !culprit.contains(process));
    let period = format!(
        "{} for {}{}",
        Moment::new(*since_ns, run.engine.zone()),
        duration((until_ns - since_ns) as f64),
        match finding.episodes {
            0 | 1 => String::new(),
            episodes => format!(", the worst of {episodes} episodes"),
        }
    );
    let others = match finding.other_victims {
        0 => String::new(),
        1 => ", and one other".into(),
        others => format!(", and {others} others"),
    };
    let several = |pids: &[i64]| {
        let listed = Vec::from_iter(pids.iter().take(MAX_PIDS).map(i64::to_string)).join(", ");
        (pids.len() > 1).then(|| listed + if pids.len() > MAX_PIDS { " and more" } else { "" })
    };
    let parent = finding.culprits_parent.as_ref().map(|parent| format!(", started by {parent}"));
    let estimated = match finding.estimated_ns {
        0 => String::new(),
        ns => format!(", of which {} estimated", duration(ns as f64)),
    };
    let facts = [
        (
            "Culprit",
            Some(process.map_or(culprit.clone(), |process| format!("{culprit}, mostly {process}"))),
        ),
        ("  pids", several(&finding.culprit_pids).map(|pids| pids + &parent.unwrap_or_default())),
        ("Victim", finding.victim_in_words().map(|victim| format!("{victim}{others}"))),
        ("  pids", several(&finding.victim_pids)),
        ("From", Some(period)),
        (
            "Blocked",
            (finding.blocked_ns > 0).then(|| duration(finding.blocked_ns as f64) + &estimated),
        ),
        ("Confidence", Some(finding.confidence.name().to_owned())),
        (
            "Runner-up",
            finding.runner_up.as_ref().map(|it| format!("{}: {}", it.cause, it.in_words)),
        ),
    ];
    let safe =
        |(name, value): (_, Option<String>)| Some((name, for_terminal(&value?).into_owned()));
    facts.into_iter().filter_map(safe).collect()
}

fn print(rank: usize, finding: &Finding, run: &mut Run) -> Result<(), Error> {
    let (title, facts) = (title(finding, run), facts(finding, run));
    run.output.line(&format!("{}{rank}. {title}", if rank > 1 { "\n" } else { "" }))?;
    run.output.lines(facts.iter().map(|(name, value)| format!("{INDENT}{name:<12}{value}")))?;
    run.output.line("")?;
    run.output.lines(paragraph(&finding.summary, INDENT))?;
    for evidence in &finding.evidence {
        let mut table = evidence_table(finding, evidence, run.engine.zone())?;
        run.output.line(&format!("\n{INDENT}{}:", evidence.caption))?;
        run.output.lines(table.take_lines(true).iter().map(|line| format!("{INDENT}  {line}")))?;
    }
    run.output.line("")?;
    // A command stays on one line, to be pasted.
    run.output.lines(finding.advice.iter().flat_map(|advice| match advice {
        Advice::Command(command) => vec![format!("{INDENT}  {command}")],
        Advice::Text(text) => paragraph(text, INDENT),
    }))
}
