//! Finds the cgroups, workloads, pids and names of a selection that match nothing, so that an empty result is
//! not read as a quiet one.
//!
//! The search ends at the first match. Only a miss reads the contexts of every segment.

mod nearest;
mod presence;

use std::collections::BTreeSet;
use std::sync::Mutex;

use self::presence::{Presence, Task};
use super::recording::listing::{Listed, Listing};
use super::recording::{Directory, Recording, WorkUnit};
use super::selection::Selection;
use super::workload_filter::{By, WorkloadFilter};
use crate::miss::{Miss, Reason};
use crate::text::shell_word;
use crate::time::Moment;
use crate::warning::Warning;

const MOST_HOSTS: usize = 5;

#[derive(Clone, Debug, Default)]
pub struct Unmatched {
    pub misses: Vec<Miss>,
    /// Otherwise a flag was repeated, and another of its values matches.
    pub selects_nothing: bool,
}

impl Unmatched {
    pub fn find(recording: &Recording, selection: &Selection) -> Self {
        // An unknown host and an empty period are errors, of which the analysis tells.
        if selection.hosts_in(recording).is_empty() {
            return Self::default();
        }
        let (kinds, mut missing, mut selects_nothing) = (each_value(selection), Vec::new(), false);
        for values in &kinds {
            let before = missing.len();
            missing.extend(values.iter().filter(|value| !is_in_period(recording, value)));
            selects_nothing |= missing.len() - before == values.len();
        }
        if !selects_nothing && kinds.len() > 1 && !is_in_period(recording, selection) {
            missing.push(selection);
            selects_nothing = true;
        }
        if missing.is_empty() {
            return Self::default();
        }
        let whole = Whole::read(recording);
        let miss =
            |value: &Selection| Miss { filter: as_typed(value), reason: whole.reason(value) };
        Self { misses: missing.into_iter().map(miss).collect(), selects_nothing }
    }

    pub fn warnings(&self) -> impl Iterator<Item = Warning> {
        self.misses.iter().cloned().map(Warning::Unmatched)
    }
}

/// For each flag that was given, a selection for each of its values.
fn each_value(selection: &Selection) -> Vec<Vec<Selection>> {
    let all = || Selection { hosts: selection.hosts.clone(), ..Selection::default() };
    let kinds = [
        selection
            .cgroups
            .iter()
            .map(|path| Selection { cgroups: vec![path.clone()], ..all() })
            .collect(),
        selection.pids.iter().map(|&pid| Selection { pids: vec![pid], ..all() }).collect(),
        selection
            .comms
            .iter()
            .map(|name| Selection { comms: vec![name.clone()], ..all() })
            .collect(),
    ];
    let of_workloads = By::ALL.map(|by| {
        let one = |name: &String| Selection {
            workloads: WorkloadFilter(vec![(by, name.clone())]),
            ..all()
        };
        selection.workloads.given(by).map(one).collect()
    });
    kinds.into_iter().chain(of_workloads).filter(|values: &Vec<_>| !values.is_empty()).collect()
}

fn as_typed(selection: &Selection) -> String {
    let cgroups = selection.cgroups.iter().map(|path| format!("--cgroup {}", shell_word(path)));
    let pids = selection.pids.iter().map(|pid| format!("--pid {pid}"));
    let comms = selection.comms.iter().map(|name| format!("--comm {}", shell_word(name)));
    let workloads = selection
        .workloads
        .0
        .iter()
        .map(|(by, name)| format!("--{} {}", by.name(), shell_word(name)));
    cgroups.chain(workloads).chain(pids).chain(comms).collect::<Vec<_>>().join(" ")
}

/// What cannot be read may hold a match, and the analysis reports it.
fn is_in_period(recording: &Recording, selection: &Selection) -> bool {
    let (period, none) = (recording.period, Directory::default());
    let directory = if selection.workloads.is_empty() { &none } else { &**recording.directory() };
    let chosen = recording.units.iter().filter(|unit| selection.has_host(unit.segment.host()));
    let (inside, at_edges): (Vec<&WorkUnit>, Vec<_>) =
        chosen.partition(|unit| unit.segment.period().within(period) == unit.segment.period());
    let is_named = |unit: &&WorkUnit| {
        !matches!(Presence::of(&unit.segment.files, selection, directory), Ok(None))
    };
    let is_active = |unit: &&WorkUnit| match Presence::of(&unit.segment.files, selection, directory)
    {
        Ok(presence) => presence.is_some_and(|it| it.touches(unit, period).unwrap_or(true)),
        Err(_) => true,
    };
    let mut pieces =
        recording.filled.pieces.iter().filter(|piece| selection.has_host(piece.host()));
    pieces.any(|piece| !matches!(Presence::of(&piece.files, selection, directory), Ok(None)))
        || inside.iter().any(is_named)
        || at_edges.iter().any(is_active)
}

/// Every readable segment, whatever the period, oldest first, with its host and tasks.
struct Whole<'a> {
    recording: &'a Recording,
    segments: Vec<(Listed, String, BTreeSet<Task>)>,
    directory: Directory,
}

impl<'a> Whole<'a> {
    fn read(recording: &'a Recording) -> Self {
        let location = &recording.location;
        let runs = Listing::read(location).map(|listing| listing.runs).unwrap_or_default();
        let mut listed: Vec<_> = runs.into_iter().flatten().collect();
        listed.sort_by_key(|listed| listed.name.start_ns);
        let directory = Mutex::<Directory>::default();
        let segments = location.in_parallel(&listed, |listed| {
            let files = presence::open(location, listed).ok()?;
            let names = Directory::read(&files).ok()?;
            directory.lock().ok()?.add(names);
            Some((listed.clone(), files.marker.host.clone(), presence::tasks(&files).ok()?))
        });
        let directory = directory.into_inner().unwrap_or_default();
        Self { recording, segments: segments.into_iter().flatten().collect(), directory }
    }

    fn reason(&self, value: &Selection) -> Reason {
        let naming = self.segments.iter().filter(|(.., tasks)| {
            tasks.iter().any(|task| value.selects(&task.owner, &self.directory))
        });
        let (chosen, others): (Vec<_>, Vec<_>) =
            naming.partition(|(_, host, _)| value.has_host(host));
        let span = |(listed, ..): &&(Listed, _, _)| {
            let files = presence::open(&self.recording.location, listed).ok()?;
            Presence::of(&files, value, &self.directory).ok()??.span().ok()?
        };
        if let Some((first, last)) =
            chosen.iter().find_map(span).zip(chosen.iter().rev().find_map(span))
        {
            let zone = &self.recording.environment.zone;
            let [first, last] = [first.start_ns, last.end_ns].map(|ns| Moment::new(ns, zone));
            return Reason::OutsidePeriod { first, last };
        }
        if !others.is_empty() {
            let hosts: BTreeSet<_> = others.iter().map(|(_, host, _)| shell_word(host)).collect();
            let more = (hosts.len() > MOST_HOSTS)
                .then(|| format!("and {} more", hosts.len() - MOST_HOSTS));
            return Reason::OnOtherHosts(hosts.into_iter().take(MOST_HOSTS).chain(more).collect());
        }
        let on_hosts = self.segments.iter().filter(|(_, host, _)| value.has_host(host));
        let tasks = || on_hosts.clone().flat_map(|(.., tasks)| tasks);
        let owners = tasks().map(|task| &task.owner);
        let nearest =
            match (&value.cgroups[..], &value.pids[..], &value.comms[..], &value.workloads.0[..]) {
                ([], [], [], [(by, given)]) => {
                    let paths =
                        BTreeSet::from_iter(owners.filter_map(|owner| owner.cgroup.as_deref()));
                    let names =
                        paths.into_iter().filter_map(|path| by.of(&self.directory.workload(path)));
                    nearest::workloads(given, &names.collect())
                }
                ([path], [], [], []) => nearest::cgroups(path, owners),
                ([], [], [name], []) => nearest::comms(name, owners),
                ([], &[pid], [], []) => {
                    let thread = tasks().find(|task| task.tid == Some(pid.into()));
                    match thread.and_then(|task| task.owner.pid).filter(|&of| of != i64::from(pid))
                    {
                        Some(pid) => return Reason::IsThreadOf { pid },
                        None => nearest::pids(pid, owners),
                    }
                }
                _ => return Reason::NotTogether,
            };
        Reason::Nowhere { nearest }
    }
}
