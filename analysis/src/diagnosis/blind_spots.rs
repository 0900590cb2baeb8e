//! Says which causes could not be found, from what each needs and what was recorded.

use std::collections::{BTreeMap, BTreeSet};

use iorec_schema::rows::words;
use iorec_schema::subject;

use super::need::{Need, Without};
use super::note::Note;
use crate::model::recording::Recording;

/// Notes on these come first, in this order. Those on any other subject follow.
const NOTE_ORDER: [&str; 8] = [
    subject::BLOCK,
    subject::VFS,
    subject::OWNERS,
    subject::DIRTY,
    subject::IO_MAX,
    subject::QOS,
    subject::FAULTS,
    subject::LIBAIO,
];
/// These are of no use without file operations, so the note on those covers them.
const WITHIN_VFS: [&str; 3] = [subject::FAULTS, subject::LIBAIO, subject::JOURNAL];
/// And these come with waits.
const WITHIN_WAITS: [&str; 3] = [subject::PRESSURE, subject::DEVICE_STATE, subject::KERNEL_LOG];
/// No cause depends on these, but a finding says less without them. They get a note only if the kernel
/// could not give them.
const LESSER: [(&str, &str); 3] = [
    (subject::IO_URING, "only their I/O is seen"),
    (subject::TAG, "such waits look like any other before the driver"),
    (subject::EXITS, "such a process is known only by its thread's name"),
];

pub fn blind_spots<'a>(recording: &Recording, needs: impl Iterator<Item = &'a Need>) -> Vec<Note> {
    let mut by_subject = BTreeMap::<_, BTreeSet<_>>::new();
    for need in needs {
        by_subject.entry(need.subject).or_default().insert(need.without);
    }
    let mut notes = BTreeSet::new();
    for segment in recording.segments() {
        let (marker, host) = (&segment.files.marker, segment.host());
        let mut add = |rank: Option<usize>, note| {
            notes.insert((host, rank.unwrap_or(NOTE_ORDER.len()), note));
        };
        for (&subject, without) in &by_subject {
            let is_implied = (WITHIN_VFS.contains(&subject) && !marker.has_recorded(subject::VFS))
                || (WITHIN_WAITS.contains(&subject) && !marker.has_recorded(subject::WAITS));
            if !marker.has_recorded(subject) && !is_implied {
                let rank = NOTE_ORDER.iter().position(|&other| other == subject);
                add(rank, Note::NotRecorded { host: host.into(), subject, effect: join(without) });
            }
        }
        for (subject, effect) in LESSER {
            if words(&marker.not_recorded).any(|name| name == subject) {
                add(None, Note::NotRecorded { host: host.into(), subject, effect: effect.into() });
            }
        }
        if let Some(path) = &marker.cgroup_filter {
            add(None, Note::OnlyCgroup { host: host.into(), path: path.clone() });
        }
        for device in segment.devices.iter().filter(|device| device.parent.is_some()) {
            if words(&marker.device_filter).any(|name| name == device.device) {
                let partition = device.device.clone();
                add(None, Note::OnlyPartition { host: host.into(), partition });
            }
        }
    }
    notes.into_iter().map(|(.., note)| note).collect()
}

fn join(all: &BTreeSet<Without>) -> String {
    let (mut not_found, mut clauses) = (Vec::new(), Vec::new());
    for without in all {
        match *without {
            Without::NotFound(what) => not_found.push(what),
            Without::Effect(clause) => clauses.push(clause.to_owned()),
        }
    }
    match not_found.as_slice() {
        [] => {}
        [only] => clauses.push(format!("{only} cannot be found")),
        [most @ .., last] => {
            clauses.push(format!("{} and {last} cannot be found", most.join(", ")));
        }
    }
    clauses.join("; ")
}
