//! What is known of an incident, for its cause to put into words.

use std::collections::BTreeMap;

use iorec_schema::rows::{Device, Segment as Marker, words};
use serde_json::Value;

use super::cast::{Cast, Names};
use super::harm::{Harm, heaviest, total};
use super::incident::Incident;
use super::parties::Parties;
use super::place::Place;
use super::scope::Scope;
use super::stretches::{Stretch, in_windows, stretches};
use crate::model::owner::{Owner, Relation};
use crate::model::recording::Recording;
use crate::model::recording::stack::Stacks;

pub struct Case<'a> {
    pub incident: &'a Incident,
    pub recording: &'a Recording,
    pub scope: &'a Scope,
    /// Empty if the scope has none, or the recording does not describe it.
    pub device: Device,
    pub place: Place,
    pub culprit: Option<Owner>,
    /// The culprit's heaviest process.
    pub process: Option<Owner>,
    /// The one on which most time was lost.
    pub file: Option<String>,
    /// The one that was blocked longest.
    pub victim: Owner,
    pub other_victims: usize,
    pub cast: Cast,
    /// The total of that victim's part of the worst episode.
    pub suffered: Harm,
    /// The part of the worst episode that the evidence shows.
    pub stretches: Vec<Stretch>,
    /// The total of the victim's harms in that part.
    pub in_stretches: Harm,
    /// The total of the worst episode.
    pub worst: Harm,
    /// The total of all episodes.
    pub all: Harm,
    /// The rows of the evidence that has been run, by its SQL template.
    pub results: BTreeMap<&'static str, Vec<Value>>,
}

impl<'a> Case<'a> {
    pub fn of(
        incident: &'a Incident,
        recording: &'a Recording,
        stacks: &Stacks,
        parties: &Parties,
    ) -> Self {
        let (suspect, worst) = (&incident.suspect, incident.worst_episode());
        let (cast, names) = Cast::of(incident, parties);
        let Names { culprit, process, victim, other_victims } = names;
        let own = worst.iter().filter(|harm| cast.is_victim(&harm.victim));
        let stretches = match recording.is_thinned {
            true => in_windows(worst, recording, suspect.scope.host()),
            false => stretches(worst),
        };
        let shown = stretches[0].since_ns..=stretches[stretches.len() - 1].last_ns;
        let shown = own.clone().filter(|harm| shown.contains(&harm.since_ns));
        let (in_stretches, own) = (total(shown), total(own));
        let last = suspect.scope.device().and_then(|name| stacks.device(name));
        let present = devices_during(&total(worst), &suspect.scope, recording);
        let then = present.iter().find(|device| device.device == suspect.scope.name());
        // A name such as nvme1n1 passes to the next volume that is attached.
        let is_same = |last: &&Device| then.is_none_or(|then| then.identity() == last.identity());
        let device = last.filter(is_same).or(then).cloned().unwrap_or_default();
        Self {
            incident,
            recording,
            scope: &suspect.scope,
            place: Place::of(
                &suspect.scope,
                then.unwrap_or(&device),
                present,
                recording.directory(),
            ),
            device,
            file: heaviest(incident.harms(), |harm| harm.file.clone()).map(|(file, _)| file),
            other_victims,
            cast,
            suffered: if own.count > 0.0 { own } else { total(worst) },
            worst: total(worst),
            all: total(incident.own_harms()),
            results: BTreeMap::new(),
            stretches,
            in_stretches,
            culprit,
            process,
            victim,
        }
    }

    /// What the victim lost in the stretches to the culprit's other way of holding it up: a journal or
    /// a lock if this is at the disk, and the disk if not.
    pub fn joined_ns(&self) -> f64 {
        let is_shown = |harm: &&Harm| {
            self.cast.is_victim(&harm.victim)
                && self.stretches.iter().any(|it| harm.period().touches(it.since_ns, it.until_ns))
        };
        total(self.incident.consequences.iter().filter(is_shown)).joined_ns
    }

    /// The result of the evidence that was made from that template.
    pub fn rows(&self, template: &str) -> &[Value] {
        self.results.get(template).map_or(&[], Vec::as_slice)
    }

    /// A figure from the first of those rows.
    pub fn figure(&self, template: &str, column: &str) -> Option<f64> {
        self.rows(template).first()?[column].as_f64()
    }

    /// The host's last segment, for its settings.
    pub fn marker(&self) -> Option<&'a Marker> {
        let on_host = self.recording.segments().filter(|one| one.host() == self.scope.host());
        on_host.last().map(|segment| &segment.files.marker)
    }

    /// One of the host's `vm` settings for dirty pages, unless it is zero and so not in force.
    pub fn dirty_setting(&self, name: &str) -> Option<f64> {
        let mut settings = words(&self.marker()?.dirty_settings);
        let value = settings.find_map(|word| word.strip_prefix(name)?.strip_prefix('='))?;
        value.parse().ok().filter(|&value| value > 0.0)
    }

    /// As people know it.
    pub fn name(&self, owner: &Owner) -> String {
        owner.name(self.recording.directory())
    }

    pub fn cgroup_name(&self, path: &str) -> String {
        self.recording.directory().name(path)
    }

    pub fn phrases(&self) -> Phrases {
        let victim = match &self.victim {
            victim if !victim.is_known() => "the kernel".into(),
            _ if self.cast.victim_pids.len() > 1 => self.name(&self.cast.victim),
            victim => self.name(victim),
        };
        Phrases {
            place: self.place.in_full(),
            culprit: match (&self.culprit, &self.process) {
                (_, Some(process)) if process.is_known() => self.name(process),
                (Some(culprit), _) if culprit.is_known() => self.name(culprit),
                _ => "an unknown writer".into(),
            },
            whole_culprit: match (&self.incident.suspect.culprit, &self.process) {
                (Some(group), Some(process)) if group.comm.is_some() => {
                    match &self.cast.culprit_pids[..] {
                        [_, _, ..] => {
                            let parent = self.cast.culprits_parent.as_ref();
                            let parent = parent.map(|parent| format!(", started by {parent}"));
                            format!(
                                "several processes of {}{}",
                                self.name(&process.at(Relation::Name)),
                                parent.unwrap_or_default()
                            )
                        }
                        _ => self.name(process),
                    }
                }
                (Some(group), Some(process)) if group.is_known() && group != process => {
                    let most = process.process().map(|name| format!(", mostly {name}"));
                    format!("{}{}", self.name(group), most.unwrap_or_default())
                }
                (Some(culprit), _) if culprit.is_known() => self.name(culprit),
                _ => "an unknown writer".into(),
            },
            file: self.file.as_deref().unwrap_or("a file").to_owned(),
            victim,
        }
    }
}

/// Those of the segment nearest to the harm's middle that describes the scope's device.
fn devices_during<'a>(harm: &Harm, scope: &Scope, recording: &'a Recording) -> &'a [Device] {
    let Some(disk) = scope.device() else { return &[] };
    let middle_ns = harm.since_ns.midpoint(harm.until_ns);
    let describing = recording.segments().filter(|segment| {
        segment.host() == disk.host && segment.devices.iter().any(|it| it.device == disk.device)
    });
    let nearest = describing.min_by_key(|segment| {
        let period = segment.period();
        period.start_ns.saturating_sub(middle_ns).max(middle_ns.saturating_sub(period.end_ns))
    });
    nearest.map_or(&[], |segment| &segment.devices)
}

/// The names in a summary, so that all causes word them alike. Figures come from the evidence.
pub struct Phrases {
    /// The scope.
    pub place: String,
    pub victim: String,
    /// Its heaviest process.
    pub culprit: String,
    /// All that is blamed, and then that process.
    pub whole_culprit: String,
    pub file: String,
}
