//! One short line for the warnings that every command would repeat for a recording.
//!
//! It keeps what each does to a result. Times, causes and remedies are left to `ioquery info`.

use std::collections::{BTreeMap, BTreeSet};

use iorec_analysis::loss::Effect;
use iorec_analysis::text::{duration, for_terminal};
use iorec_analysis::warning::Warning;
use iorec_schema::subject;

const MOST_NAMES: usize = 3;

/// The recordings that a command has opened, and what has been said of them.
#[derive(Default)]
pub struct Standing {
    hosts: BTreeSet<String>,
    recordings: usize,
    /// Each with the number of recordings that had been opened before it arose.
    pending: Vec<(usize, Warning)>,
    /// By host. Several tables may lack one subject.
    told_subjects: BTreeSet<(String, &'static str)>,
}

/// The parts of the line, in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Topic {
    /// These two are told apart for each side of a comparison.
    MissingSegments(usize),
    LostEvents(usize),
    MissingCpu,
    ConcurrentRecorders,
    ReusedName,
    Lite,
    NotRecorded,
}

type Parts = BTreeMap<Topic, Part>;

#[derive(Default)]
struct Part {
    hosts: BTreeSet<String>,
    count: i64,
    gaps_ns: i64,
    /// Sources of loss, devices or subjects.
    names: BTreeSet<String>,
    effects: BTreeSet<Effect>,
    first: Option<(i64, String)>,
}

impl Standing {
    pub fn opened<'a>(&mut self, hosts: impl IntoIterator<Item = &'a str>) {
        self.hosts.extend(hosts.into_iter().map(str::to_owned));
        self.recordings += 1;
    }

    pub fn add(&mut self, warning: Warning) {
        self.pending.push((self.recordings, warning));
    }

    /// For the warnings since the last call.
    pub fn take_line(&mut self) -> Option<String> {
        let mut parts = Parts::new();
        for (recording, warning) in std::mem::take(&mut self.pending) {
            self.sort_into(&mut parts, recording, warning);
        }
        let clauses: Vec<_> = parts.iter().map(|(&topic, part)| self.clause(topic, part)).collect();
        (!clauses.is_empty()).then(|| {
            for_terminal(&format!("{}; see `ioquery info`", clauses.join("; "))).into_owned()
        })
    }

    fn sort_into(&mut self, parts: &mut Parts, recording: usize, warning: Warning) {
        fn part(parts: &mut Parts, topic: Topic, host: String) -> &mut Part {
            let part = parts.entry(topic).or_default();
            part.hosts.insert(host);
            part
        }
        match warning {
            Warning::MissingSegments { host, since, until, count } => {
                let part = part(parts, Topic::MissingSegments(recording), host);
                part.count += count;
                part.gaps_ns += until.ns - since.ns;
                part.began(since.ns, since.to_string());
            }
            Warning::LostEvents { host, source, events, effects, since, .. } => {
                let part = part(parts, Topic::LostEvents(recording), host);
                part.count += events;
                part.names.insert(source);
                part.effects.extend(effects);
                part.began(since.ns, since.to_string());
            }
            Warning::MissingCpu { host } => _ = part(parts, Topic::MissingCpu, host),
            Warning::Lite { host } => _ = part(parts, Topic::Lite, host),
            Warning::ConcurrentRecorders { host, device } => {
                part(parts, Topic::ConcurrentRecorders, host).names.insert(device);
            }
            Warning::ReusedName { host, device, .. } => {
                part(parts, Topic::ReusedName, host).names.insert(device);
            }
            Warning::NotRecorded { host, subjects, .. } => {
                for subject in subjects {
                    if self.told_subjects.insert((host.clone(), subject)) {
                        part(parts, Topic::NotRecorded, host.clone()).names.insert(subject.into());
                    }
                }
            }
            _ => unreachable!("only standing warnings are added"),
        }
    }

    fn clause(&self, topic: Topic, part: &Part) -> String {
        let Part { count, names, .. } = part;
        let on = match self.hosts.len() {
            1 => String::new(),
            _ => format!(" on {}", few(&part.hosts)),
        };
        // In a comparison, the time tells which side it was.
        let first = part.first.as_ref().filter(|_| self.recordings > 1);
        let from = first.map(|(_, time)| format!(" from {time}")).unwrap_or_default();
        let plural = if *count == 1 { "" } else { "s" };
        match topic {
            Topic::MissingSegments(_) => {
                let gaps = duration(part.gaps_ns as f64);
                format!("no data for {gaps}{on}{from} ({count} segment{plural} missing)")
            }
            Topic::LostEvents(_) => {
                let effects = part.effects.iter().flat_map(|&effect| phrases(effect));
                let mut seen = BTreeSet::new();
                let effects: Vec<_> =
                    effects.copied().filter(|&phrase| seen.insert(phrase)).collect();
                format!(
                    "lost {count} event{plural}{on}{from} ({}): {}",
                    few(names),
                    effects.join(", ")
                )
            }
            Topic::MissingCpu => format!("a CPU's capture is missing{on}: counts may be too low"),
            Topic::ConcurrentRecorders => {
                format!("two recorders ran at once{on}: I/O on {} may count twice", few(names))
            }
            Topic::ReusedName => format!("different devices were called {}{on}", few(names)),
            Topic::Lite => format!(
                "--detail lite{on}: I/Os are whole requests, with no process or time before the driver"
            ),
            Topic::NotRecorded => {
                let lacking =
                    subject::ALL.iter().map(|(name, _)| *name).filter(|&name| names.contains(name));
                format!("not recorded{on}: {}", lacking.collect::<Vec<_>>().join(", "))
            }
        }
    }
}

impl Part {
    fn began(&mut self, ns: i64, time: String) {
        if self.first.as_ref().is_none_or(|(first_ns, _)| ns < *first_ns) {
            self.first = Some((ns, time));
        }
    }
}

fn few(names: &BTreeSet<String>) -> String {
    let listed = names.iter().take(MOST_NAMES).map(String::as_str).collect::<Vec<_>>().join(", ");
    match names.len().saturating_sub(MOST_NAMES) {
        0 => listed,
        more => format!("{listed} and {more} more"),
    }
}

fn phrases(effect: Effect) -> &'static [&'static str] {
    const LOW_COUNTS: &str = "counts may be too low";
    const NO_LATENCY: &str = "some I/Os have no latency";
    match effect {
        Effect::MissingIos => &[LOW_COUNTS, NO_LATENCY],
        Effect::MissingSegments => &["counts are too low"],
        Effect::PartialIos => &[NO_LATENCY],
        Effect::MissingPlugs => &["plugs may be missing"],
        Effect::MissingCalls => &["calls may be missing"],
        Effect::MissingWaits => &["waits may be missing"],
        Effect::MissingPasses => &["writeback passes may be missing"],
        Effect::MissingCommits => &["commits may be missing"],
        Effect::UnownedWrites => &["some writes have no owner"],
        Effect::UnnamedFiles => &["some files have no name"],
        Effect::UnnamedCgroups => &["some cgroups have no name"],
        Effect::MissingStacks => &["some waits have no kind"],
        Effect::MissingLogLines => &["log lines are missing"],
        Effect::Unknown => &["results may be incomplete"],
    }
}
