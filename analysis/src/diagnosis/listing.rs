//! Every episode, a line each, with hosts together that suffered from one LUN or server.

use std::collections::{BTreeMap, BTreeSet};

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use iorec_schema::lack;
use iorec_schema::readings::{DeviceState, state};
use serde_json::json;

use super::case::Case;
use super::causes;
use super::describe::{culprit, with_beyond};
use super::finding::Culprit;
use super::focus::Focus;
use super::harm::{Harm, total};
use super::incident::Incident;
use super::judgement::{Judgement, Question};
use super::profile::Class;
use super::ranking::Ranked;
use super::scope::Scope;
use super::thresholds::{EPISODES_APART_NS, REACHES_NS};
use super::timeline;
use crate::analyses::bearing;
use crate::engine::{Answer, Engine};
use crate::error::Error;
use crate::model::selection::Selection;
use crate::time::{self, Period};

struct Line {
    scope: Scope,
    cause: &'static str,
    culprit: String,
    victim: Option<String>,
    /// The culprit's and the victim's.
    workloads: [Option<String>; 2],
    period: Period,
    blocked_ns: i64,
    is_thinned: bool,
    /// What it rests on that other hosts can use too.
    shareable: BTreeSet<String>,
}

/// In order of time, but that the lines of one group follow its first.
pub fn list(engine: &Engine, selection: &Selection) -> Result<Answer, Error> {
    engine.recording.require(lack::TIMES, "incidents")?;
    engine.recording.warn_of_lacks(bearing::ON_BLAME);
    let question = Question::new(causes::ALL, engine, selection, Focus::Within)?;
    let mut lines = Vec::new();
    for judgement in timeline::judge(&question, engine, &REACHES_NS)? {
        for ranked in &judgement.ranked {
            lines.extend(lines_of(ranked, &judgement)?);
        }
    }
    engine.recording.warn_of_thinned_past();
    lines.sort_by(|one, other| {
        (one.period.start_ns, &one.scope).cmp(&(other.period.start_ns, &other.scope))
    });
    let groups = groups(&lines);
    let mut order = Vec::from_iter(0..lines.len());
    order.sort_by_key(|&position| groups.get(&position).map_or(position, |group| group.first));
    let firsts = BTreeSet::from_iter(groups.values().map(|group| group.first));
    let rows = order.into_iter().map(|position| {
        let (line, group) = (&lines[position], groups.get(&position));
        json!({
            "since": time::rfc_3339(line.period.start_ns),
            "length_ns": line.period.length_ns(),
            "host": line.scope.host(),
            "cause": line.cause,
            "device": line.scope.device().map(|name| &name.device),
            "culprit": line.culprit,
            "victim": line.victim,
            "blocked_ns": line.blocked_ns,
            "detail": if line.is_thinned { "thinned" } else { "events" },
            "group": group.map(|group| firsts.range(..=group.first).count()),
            "hosts": group.map(|group| group.hosts),
            "shared": group.map(|group| group.shared),
            "culprit_workload": line.workloads[0],
            "victim_workload": line.workloads[1],
        })
    });
    let kind = |name| match name {
        "since" => engine.zone().timestamp_type(TimeUnit::Microsecond),
        "length_ns" | "blocked_ns" | "group" | "hosts" => DataType::Int64,
        _ => DataType::Utf8,
    };
    let columns = "since length_ns host cause device culprit victim blocked_ns detail group hosts shared \
         culprit_workload victim_workload";
    Answer::of(
        &Vec::from_iter(columns.split(' ').map(|name| (name, kind(name)))),
        &Vec::from_iter(rows),
    )
}

fn lines_of(ranked: &Ranked, judgement: &Judgement) -> Result<Vec<Line>, Error> {
    let (Ranked { incident, beyond, .. }, Judgement { engine, stacks, observed, .. }) =
        (ranked, judgement);
    let (scope, mut lines) = (&incident.suspect.scope, Vec::<Line>::new());
    for harms in &incident.episodes {
        let own = total(harms);
        let is_then = |harm: &&Harm| own.period().touches(harm.since_ns, harm.until_ns);
        let alone = Incident {
            episodes: vec![harms.clone()],
            consequences: incident.consequences.iter().filter(is_then).cloned().collect(),
            suspect: incident.suspect.clone(),
            joined: Vec::new(),
            symptoms: BTreeMap::new(),
            symptom_devices: BTreeSet::new(),
            ..*incident
        };
        let whole = with_beyond(&Harm { blocked_ns: alone.blocked_ns(), ..own }, beyond);
        // Two snapshots of one long episode.
        if let Some(last) = lines.last_mut().filter(|last| last.period.end_ns > whole.since_ns) {
            last.blocked_ns += alone.blocked_ns() as i64;
            last.period.end_ns = last.period.end_ns.max(whole.until_ns);
            continue;
        }
        let case = Case::of(&alone, &engine.recording, stacks, &observed.parties);
        let mount = mount_of(&case)?;
        let source = mount.as_ref().and_then(|mount| mount.source.as_deref());
        let blamed = culprit(&*observed.causes[incident.cause].0, &case);
        let workloads = [blamed.cgroup(scope), case.victim.cgroup.as_deref()]
            .map(|path| engine.recording.directory().workload_name(path?));
        let blamed = match (blamed, &mount) {
            (Culprit::Scope, Some(DeviceState { mount_point: Some(path), value, .. })) => {
                format!("{path} ({})", source.unwrap_or(value))
            }
            (blamed, _) => blamed.name(scope),
        };
        let is_of_disk = matches!(incident.profile.class, Class::Fault | Class::DiskDelay);
        let beneath = scope.device().filter(|_| is_of_disk).map(|disk| stacks.beneath(disk));
        let luns = beneath.iter().flatten().filter_map(|disk| stacks.device(disk)?.wwid.as_deref());
        let luns = luns.filter(|wwid| is_unique(wwid)).map(|wwid| format!("LUN {wwid}"));
        lines.push(Line {
            scope: scope.clone(),
            cause: incident.profile.name,
            culprit: blamed,
            victim: case.victim.is_known().then(|| case.victim.to_string()),
            workloads,
            period: whole.period(),
            blocked_ns: whole.blocked_ns as i64,
            is_thinned: engine.recording.is_thinned,
            shareable: luns
                .chain(source.and_then(server_of).map(|name| format!("server {name}")))
                .collect(),
        });
    }
    Ok(lines)
}

/// For a file system that has no disk.
fn mount_of(case: &Case) -> Result<Option<DeviceState>, Error> {
    let Scope::FileSystem(name) = case.scope else { return Ok(None) };
    let (since_ns, until_ns) = (case.worst.since_ns, case.worst.until_ns);
    for segment in case.recording.segments().filter(|one| one.host() == name.host) {
        if segment.period().touches(since_ns, until_ns) {
            let mut states = segment.files.rows::<DeviceState>()?.into_iter();
            if let Some(mount) =
                states.find(|row| row.name == state::MOUNT && row.device == name.device)
            {
                return Ok(Some(mount));
            }
        }
    }
    Ok(None)
}

/// Hypervisors give every guest's first disk the same name, which is not of a registered form.
fn is_unique(wwid: &str) -> bool {
    ["naa.", "eui.", "uuid.", "0x"].iter().any(|form| wwid.starts_with(form))
}

/// From `server:/export` or `//server/share`. Each host's loopback is its own.
fn server_of(source: &str) -> Option<&str> {
    let server = match source.strip_prefix("//") {
        Some(rest) => rest.split('/').next()?,
        None => source.rsplit_once(":/")?.0,
    };
    let is_own = server.starts_with("127.") || ["", "localhost", "[::1]"].contains(&server);
    (!is_own).then_some(server)
}

#[derive(Clone, Copy)]
struct Group<'a> {
    /// The position of its first line.
    first: usize,
    hosts: usize,
    shared: &'a str,
}

/// By the position of each line that is in one. The lines are in order of their start.
fn groups(lines: &[Line]) -> BTreeMap<usize, Group<'_>> {
    let mut users = BTreeMap::<&str, Vec<usize>>::new();
    for (position, line) in lines.iter().enumerate() {
        line.shareable.iter().for_each(|name| users.entry(name).or_default().push(position));
    }
    let mut groups = BTreeMap::new();
    for (shared, positions) in users {
        let mut until_ns = i64::MIN;
        let are_together = |&one: &usize, &next: &usize| {
            until_ns = until_ns.max(lines[one].period.end_ns);
            lines[next].period.start_ns <= until_ns + EPISODES_APART_NS
        };
        for together in positions.chunk_by(are_together) {
            let hosts =
                BTreeSet::from_iter(together.iter().map(|&at| lines[at].scope.host())).len();
            for &position in together.iter().filter(|_| hosts > 1) {
                groups.entry(position).or_insert(Group { first: together[0], hosts, shared });
            }
        }
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From each line's host, its start in minutes, and what it rests on. Each lasts a minute.
    fn firsts(lines: &[(&str, i64, &str)]) -> Vec<Option<usize>> {
        const MINUTE_NS: i64 = 60_000_000_000;
        let lines = Vec::from_iter(lines.iter().map(|&(host, minute, shared)| Line {
            scope: Scope::Host(host.into()),
            cause: "slow_device",
            culprit: String::new(),
            victim: None,
            workloads: [None, None],
            period: Period { start_ns: minute * MINUTE_NS, end_ns: (minute + 1) * MINUTE_NS },
            blocked_ns: 1,
            is_thinned: false,
            shareable: [shared.to_owned()].into(),
        }));
        let groups = groups(&lines);
        (0..lines.len()).map(|position| groups.get(&position).map(|group| group.first)).collect()
    }

    #[test]
    fn hosts_are_together_only_at_one_time_on_one_thing() {
        let lines = [("a", 0, "x"), ("b", 0, "y"), ("c", 1, "x"), ("b", 1, "y"), ("d", 30, "x")];
        assert_eq!(firsts(&lines), [Some(0), None, Some(0), None, None]);
    }

    #[test]
    fn a_server_is_named_by_any_of_its_exports() {
        let sources = ["filer:/a", "//filer/b", "[fd00::1]:/a", "127.0.0.1:/a", "bindfs", ":/"];
        let servers = [Some("filer"), Some("filer"), Some("[fd00::1]"), None, None, None];
        assert_eq!(sources.map(server_of), servers);
    }
}
