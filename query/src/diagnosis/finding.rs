//! An incident as the user sees it, with the queries that bear it out.

use std::collections::BTreeMap;

use iorec_schema::activity::throttle_kind;
use iorec_schema::rows::Device;
use serde_json::Value;

use super::faults::{HARMLESS_ERRORS, STUCK_NS};
use super::harm::{Cause, Harm};
use super::incidents::{Incident, heaviest, total};
use super::{advice, summary};
use crate::contention::{DiskName, Owner, Relation};
use crate::engine::Engine;
use crate::error::Error;
use crate::output::table::TextTable;
use crate::recording::stack::Stacks;
use crate::sql::{fill, literal, timestamp};

/// Evidence covers this much of an incident, and as much on either side.
const EVIDENCE_NS: i64 = 60_000_000_000;

pub struct Finding {
    pub cause: &'static str,
    pub disk: DiskName,
    pub culprit: String,
    /// The culprit's heaviest process.
    pub process: Option<String>,
    /// Cgroups do not tell the culprit from the victim.
    pub is_told_by_process: bool,
    pub victim: Option<String>,
    pub since_ns: i64,
    pub until_ns: i64,
    pub blocked_ns: i64,
    /// Causes that this one produced.
    pub symptoms: Vec<&'static str>,
    /// This and the advice are safe on a terminal. A line of advice that is indented is a command.
    pub summary: String,
    pub advice: String,
    pub evidence: Vec<Evidence>,
}

pub struct Evidence {
    pub text: &'static str,
    pub sql: String,
    pub rows: Vec<Value>,
    pub table: TextTable,
}

/// What is known of an incident, for its summary and advice.
pub struct Case<'a> {
    pub incident: &'a Incident,
    pub device: Device,
    pub culprit: Option<Owner>,
    pub process: Option<Owner>,
    pub file: Option<String>,
    pub victim: Owner,
    pub other_victims: usize,
    /// The main victim's part of the worst episode, and all of that episode.
    pub suffered: Harm,
    pub worst: Harm,
    pub results: BTreeMap<&'static str, Vec<Value>>,
}

impl<'a> Case<'a> {
    fn of(incident: &'a Incident, stacks: &Stacks) -> Self {
        let (subject, worst) = (&incident.subject, incident.worst());
        let process = heaviest(incident.episodes.iter().flatten(), |harm| harm.process.clone());
        let (process, mut culprit) = (process.map(|(owner, _)| owner), subject.culprit.clone());
        // A victim in the culprit's cgroup, or in none, needs its process to be told apart.
        let name = |harm: &Harm| {
            let relation = process.as_ref().map(|process| harm.victim.relation_to(process));
            let is_housemate = matches!(relation, Some(Relation::Name | Relation::Process));
            Some(if is_housemate && subject.cause != Cause::CgroupLimit {
                harm.victim.clone()
            } else {
                harm.victim.group()
            })
        };
        let victim = heaviest(incident.harms(), name).map(|(owner, _)| owner).unwrap_or_default();
        let mut victims: Vec<_> =
            incident.harms().filter(|harm| harm.blocked_ns > 0.0).filter_map(name).collect();
        victims.sort();
        victims.dedup();
        let has_housemate = victims.iter().any(|victim| victim.pid.is_some());
        if culprit.as_ref().is_some_and(|owner| owner.comm.is_some() || has_housemate) {
            culprit = process.clone().or(culprit);
        }
        let own = total(worst.iter().filter(|harm| name(harm).as_ref() == Some(&victim)));
        Self {
            incident,
            device: stacks.device(&subject.disk).cloned().unwrap_or_default(),
            file: heaviest(incident.harms(), |harm| harm.file.clone()).map(|(file, _)| file),
            other_victims: victims.len().saturating_sub(1),
            suffered: if own.count > 0.0 { own } else { total(worst) },
            worst: total(worst),
            results: BTreeMap::new(),
            culprit,
            process,
            victim,
        }
    }

    pub fn cause(&self) -> Cause {
        self.incident.subject.cause
    }

    /// A figure from the first row of a piece of evidence.
    pub fn figure(&self, query: &str, column: &str) -> Option<f64> {
        self.results.get(query)?.first()?[column].as_f64()
    }

    /// What the evidence's placeholders stand for.
    fn terms(&self, stacks: &Stacks, window_ns: i64) -> Vec<(&'static str, String)> {
        let disk = &self.incident.subject.disk;
        let Harm { mut since_ns, mut until_ns, .. } = self.worst;
        if until_ns - since_ns > EVIDENCE_NS {
            let peak = self.incident.worst().iter().max_by_key(|harm| harm.excess_ns as i64);
            since_ns = since_ns.max(peak.map_or(since_ns, |harm| harm.since_ns) - EVIDENCE_NS / 2);
            until_ns = until_ns.min(since_ns + EVIDENCE_NS);
        }
        let between = |since_ns, until_ns| {
            format!("ts BETWEEN {} AND {}", timestamp(since_ns), timestamp(until_ns))
        };
        let all = total(self.incident.episodes.iter().flatten());
        let host = format!("host = {}", literal(&disk.host));
        let above = stacks
            .on(&disk.host)
            .iter()
            .map(|device| DiskName { device: device.device.clone(), ..disk.clone() });
        let above =
            above.filter(|other| stacks.beneath(other).contains(disk)).chain([disk.clone()]);
        let mut stack: Vec<_> = above.map(|other| literal(&other.device)).collect();
        stack.sort();
        stack.dedup();
        let of_io = ["cgroup", "coalesce(owner_comm, comm)", "coalesce(owner_pid, pid)"];
        let is_of_disk =
            matches!(self.cause(), Cause::SlowDevice | Cause::SlowFlush | Cause::SlowJournal);
        let calls = match self.cause() {
            Cause::CacheMiss => {
                "op IN ('read', 'fault') AND NOT is_direct AND waited_for = 'device'"
            }
            Cause::FilesystemWait => "coalesce(waited_for, 'neither') = 'neither'",
            _ => "(op LIKE '%sync%' OR journal_ns > 0)",
        };
        let kind = match self.cause() {
            Cause::CgroupLimit => throttle_kind::IO_MAX,
            Cause::HeldByQos => throttle_kind::QOS,
            Cause::DirtyThrottle => throttle_kind::DIRTY,
            _ => throttle_kind::TAG,
        };
        vec![
            ("since", format!("TIMESTAMPTZ {}", timestamp(since_ns))),
            ("until", format!("TIMESTAMPTZ {}", timestamp(until_ns))),
            ("during", between(since_ns, until_ns)),
            ("windows", between(since_ns - since_ns.rem_euclid(window_ns), until_ns)),
            ("around", between(since_ns - EVIDENCE_NS, until_ns + EVIDENCE_NS)),
            ("whole", between(all.since_ns, all.until_ns)),
            ("disk", format!("{host} AND device = {}", literal(&disk.device))),
            ("stack", format!("{host} AND device IN ({})", stack.join(", "))),
            ("host", host),
            ("who", if is_of_disk { "true".into() } else { condition(&self.victim, of_io) }),
            ("victims", condition(&self.victim, ["victim", "victim_comm", "victim_pid"])),
            ("victim_cgroup", condition(&self.victim.at(Relation::Cgroup), of_io)),
            (
                "culprit",
                condition(self.incident.subject.culprit.as_ref().unwrap_or(&self.victim), of_io),
            ),
            ("calls", calls.into()),
            ("kind", literal(kind)),
            ("harmless", HARMLESS_ERRORS.map(|errno| errno.raw_os_error().to_string()).join(", ")),
            ("stuck", STUCK_NS.to_string()),
            ("block", self.device.physical_block_size.unwrap_or(512).to_string()),
            ("offset", self.device.alignment_offset_bytes.unwrap_or(0).to_string()),
        ]
    }
}

/// The columns are those of the cgroup, name and process id.
fn condition(owner: &Owner, columns: [&str; 3]) -> String {
    let values = [
        owner.cgroup.as_deref().map(literal),
        owner.comm.as_deref().map(literal),
        owner.pid.map(|pid| pid.to_string()),
    ];
    let known = columns
        .iter()
        .zip(values)
        .filter_map(|(column, value)| Some(format!("{column} = {}", value?)));
    let known: Vec<_> = known.collect();
    if known.is_empty() { "true".into() } else { known.join(" AND ") }
}

/// Each has a name, a caption and its SQL.
fn queries(cause: Cause) -> Vec<(&'static str, &'static str, &'static str)> {
    macro_rules! queries {
        ($($name:literal $text:literal),+) => {
            vec![$(($name, $text, include_str!(concat!("evidence/", $name, ".sql")))),+]
        };
    }
    match cause {
        Cause::IoErrors => queries!("errors" "The I/Os that failed", "device" "The device"),
        Cause::StuckIo => {
            queries!("stuck" "The oldest I/Os that were outstanding", "device" "The device")
        }
        Cause::Misaligned => queries!("offsets" "I/Os that are off the physical block size"),
        Cause::SlowDevice => {
            queries!("periods" "The device's load and latency", "device" "The device")
        }
        Cause::SlowFlush => {
            queries!("periods" "Flushes beside the device's other I/O", "calls" "The syncs that waited")
        }
        Cause::SlowJournal => {
            queries!("calls" "The syncs that waited", "commits" "The commits", "periods" "The device's load and latency")
        }
        Cause::CgroupLimit | Cause::HeldByQos => {
            queries!("throttles" "Who was held", "load" "What was let through")
        }
        Cause::NoisyNeighbour => queries!(
            "periods" "The victim's latency with the neighbour and without",
            "shares" "Whose requests it waited for",
            "load" "The neighbour's load"
        ),
        Cause::WritebackBurst => queries!(
            "periods" "The victim's latency during the bursts and outside them",
            "shares" "Whose requests it waited for",
            "dirtiers" "Whose data was written",
            "passes" "The flushers' passes"
        ),
        Cause::FewRequests | Cause::QueueWait => queries!(
            "periods" "The victim's time before the driver (q2d) and in it",
            "shares" "Whose requests it waited for",
            "depth" "Requests in the driver",
            "device" "The queue's settings"
        ),
        Cause::DirtyThrottle => {
            queries!("throttles" "Who stalled", "dirtiers" "Whose data was written")
        }
        Cause::CacheMiss => {
            queries!("calls" "The reads that went to the disk", "hits" "The share of its cgroup's reads that were slow")
        }
        Cause::FilesystemWait => queries!("calls" "The calls that waited, and what explains them"),
    }
}

pub async fn describe(
    incident: &Incident,
    engine: &Engine,
    stacks: &Stacks,
) -> Result<Finding, Error> {
    let mut case = Case::of(incident, stacks);
    let mut terms = case.terms(stacks, engine.norms.get()?.window_ns);
    terms.push(("latency", engine.recording.whole_stage().column().to_owned()));
    let terms: Vec<_> = terms.iter().map(|(name, value)| (*name, value.as_str())).collect();
    let mut evidence = Vec::new();
    for (name, text, template) in queries(case.cause()) {
        let sql = fill(template, &terms).trim_end().to_owned();
        let answer = engine.answer(&sql).await?;
        let (rows, mut table) = (answer.rows()?, answer.table()?);
        table.remove_empty_columns();
        case.results.insert(name, rows.clone());
        if !rows.is_empty() {
            evidence.push(Evidence { text, sql, rows, table });
        }
    }
    let disk = &incident.subject.disk;
    let culprit = match case.cause() {
        Cause::CacheMiss | Cause::FilesystemWait => case.file.clone(),
        _ => case.culprit.as_ref().map(Owner::to_string),
    };
    Ok(Finding {
        cause: case.cause().name(),
        disk: disk.clone(),
        culprit: culprit.unwrap_or_else(|| disk.device.clone()),
        process: case.process.as_ref().and_then(Owner::process),
        is_told_by_process: case.culprit.as_ref().is_some_and(|owner| owner.comm.is_some()),
        victim: case.victim.is_known().then(|| case.victim.to_string()),
        since_ns: case.worst.since_ns,
        until_ns: case.worst.until_ns,
        blocked_ns: incident.blocked_ns() as i64,
        symptoms: incident.symptoms.iter().map(|cause| cause.name()).collect(),
        summary: summary::of(&case),
        advice: advice::of(&case, engine),
        evidence,
    })
}
