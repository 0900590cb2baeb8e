//! Finds who waited, at which layer and because of whom. docs/diagnosis.md explains the method.
//!
//! One pass collects the harm done in each window. Harms become incidents, and each incident a
//! finding, whose evidence is the result of the SQL that it shows.

mod advice;
mod at_disk;
mod calls;
mod charges;
mod faults;
mod finding;
mod harm;
mod incidents;
mod observe;
mod summary;
mod throttles;

use std::collections::BTreeSet;

use iorec_schema::subject;
use jiff::tz::TimeZone;

pub use self::finding::{Evidence, Finding};
pub use self::observe::Waited;
use crate::analyses::filter::{Filter, selects};
use crate::cli::Selection;
use crate::engine::Engine;
use crate::error::Error;
use crate::recording::stack::Stacks;
use crate::recording::{self, Recording};

/// Each costs queries, and nobody acts on more.
const MAX_FINDINGS: usize = 12;

pub struct Diagnosis {
    pub findings: Vec<Finding>,
    pub notes: Notes,
    pub waited_ns: Waited,
}

pub struct Notes {
    /// Opening the recording has printed these.
    on_recording: Vec<String>,
    pub on_diagnosis: Vec<String>,
}

impl Notes {
    pub fn all(&self) -> Vec<&str> {
        self.on_recording.iter().chain(&self.on_diagnosis).map(String::as_str).collect()
    }
}

pub async fn diagnose(
    engine: &Engine,
    selection: &Selection,
    filter: &Filter,
) -> Result<Diagnosis, Error> {
    let (recording, norms) = (&*engine.recording, engine.norms.get()?);
    let (stacks, is_chosen) = (Stacks::of(recording), |owner: &_| selects(selection, owner));
    let mut observed = observe::observe(recording, norms, &stacks, is_chosen)?;
    let waited_ns = std::mem::take(&mut observed.waited_ns);
    let mut incidents = incidents::incidents(observed, &stacks, norms.window_ns, is_chosen);
    incidents.retain(|incident| filter.has_disk(&incident.subject.disk));

    let mut notes = blind_spots(recording);
    if norms.has_measured_nothing() {
        notes.push(
            "no I/O was seen to go through a disk, so nothing can be said of its speed".into(),
        );
    }
    if incidents.len() > MAX_FINDINGS {
        let more = incidents.split_off(MAX_FINDINGS).len();
        notes.push(format!(
            "{more} lesser findings are left out; --device, --cgroup or a period shows them"
        ));
    }
    let mut findings = Vec::new();
    for incident in &incidents {
        findings.push(finding::describe(incident, engine, &stacks).await?);
    }
    let on_recording = recording::warnings(recording, &TimeZone::system());
    Ok(Diagnosis { findings, notes: Notes { on_recording, on_diagnosis: notes }, waited_ns })
}

/// So that no finding is not read as no problem.
fn blind_spots(recording: &Recording) -> Vec<String> {
    const NEEDS: [(&str, &str); 9] = [
        (subject::BLOCK, "nothing can be said of disks or neighbours"),
        (subject::VFS, "cache_miss, filesystem_wait and waits for the journal cannot be found"),
        (subject::OWNERS, "writeback is charged to its cgroup at best"),
        (subject::DIRTY, "dirty_throttle cannot be found"),
        (subject::IO_MAX, "cgroup_limit is estimated, or cannot be found"),
        (subject::QOS, "such waits look like any other before the driver"),
        (subject::FAULTS, "misses of mapped files cannot be found"),
        (subject::LIBAIO, "only their I/O is seen"),
        (subject::JOURNAL, "waits for the journal cannot be found"),
    ];
    let mut notes = BTreeSet::new();
    for segment in recording.segments() {
        let (marker, host) = (&segment.files.marker, segment.host());
        for (position, &(subject, effect)) in NEEDS.iter().enumerate() {
            let is_implied = [subject::FAULTS, subject::LIBAIO, subject::JOURNAL]
                .contains(&subject)
                && !marker.has_recorded(subject::VFS);
            if !marker.has_recorded(subject) && !is_implied {
                let meaning = subject::meaning(subject);
                notes.insert((
                    host,
                    position,
                    format!("not recorded on {host}: {meaning}; {effect}"),
                ));
            }
        }
        notes.extend(marker.cgroup_filter.as_ref().map(|path| {
            let note = format!("only {path} was recorded on {host}, so a neighbour outside it looks like a slow disk or queue");
            (host, NEEDS.len(), note)
        }));
        let partitions = segment.devices.iter().filter(|device| {
            device.parent.is_some()
                && iorec_schema::rows::words(&marker.device_filter)
                    .any(|name| name == device.device)
        });
        notes.extend(partitions.map(|device| {
            let name = &device.device;
            let note = format!("only the partition {name} was recorded on {host}, so a neighbour on another looks like a slow disk or queue");
            (host, NEEDS.len(), note)
        }));
    }
    notes.into_iter().map(|(.., note)| note).collect()
}
