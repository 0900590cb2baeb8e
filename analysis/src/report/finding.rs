//! A finding as a page shows it.

use serde_json::{Value, json};

use super::causes;
use crate::diagnosis::{Culprit, Evidence, Finding, output};
use crate::error::Error;
use crate::model::owner::Owner;
use crate::time::Zone;

pub fn for_page(finding: &Finding, zone: &Zone) -> Result<Value, Error> {
    let evidence = finding.evidence.iter().map(|one| evidence(finding, one, zone));
    let cause = causes::named(finding.cause);
    let (culprit, victim) = (culprit_of(finding), finding.victim.as_ref());
    let is_same_name =
        culprit.zip(victim).is_some_and(|(one, other)| one != other && one.comm == other.comm);
    Ok(json!({
        "cause": finding.cause,
        "title": cause.map_or(finding.cause, |cause| cause.title),
        "panels": cause.map_or(&["heat"][..], |cause| cause.panels),
        "confidence": finding.confidence.name(),
        "host": finding.scope.host(),
        "device": finding.scope.device().map(|name| &name.device),
        "culprit": finding.culprit_in_words(),
        "victim": finding.victim_in_words(),
        "culprit_key": culprit.and_then(|owner| key(owner, is_same_name)),
        "victim_key": victim.and_then(|owner| key(owner, is_same_name)),
        "by": if finding.culprit_is_a_process() { "process" } else { "cgroup" },
        "other_victims": finding.other_victims,
        "episodes": finding.episodes,
        "since_us": finding.since_ns / 1000,
        "until_us": finding.until_ns.saturating_add(999) / 1000,
        "blocked_ns": Some(finding.blocked_ns).filter(|&ns| ns > 0),
        "summary": finding.summary,
        "advice": output::advice_text(&finding.advice),
        "evidence": evidence.collect::<Result<Vec<_>, Error>>()?,
    }))
}

/// `None` if it is a disk, a file or the like.
pub(super) fn culprit_of(finding: &Finding) -> Option<&Owner> {
    match &finding.culprit {
        Culprit::Owner(owner) => Some(owner),
        _ => None,
    }
}

/// By pid only if it must be: a program's processes come and go, and its threads share one.
fn key(owner: &Owner, needs_pid: bool) -> Option<String> {
    match (&owner.comm, owner.pid, &owner.cgroup) {
        // A title, as "postgres: checkpointer", is no thread's name.
        (comm, Some(pid), _) if needs_pid || comm.as_ref().is_none_or(|it| it.contains(": ")) => {
            Some(format!("pid:{pid}"))
        }
        (Some(comm), ..) => Some(format!("comm:{comm}")),
        (None, _, cgroup) => Some(format!("cgroup:{}", cgroup.as_ref()?)),
    }
}

fn evidence(finding: &Finding, evidence: &Evidence, zone: &Zone) -> Result<Value, Error> {
    let table = output::evidence_table(finding, evidence, zone)?;
    let columns = Vec::from_iter(table.names());
    Ok(
        json!({ "text": evidence.caption, "sql": evidence.sql, "columns": columns, "cells": table.rows }),
    )
}
