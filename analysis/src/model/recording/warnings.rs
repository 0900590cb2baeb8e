//! Finds what could make an answer over a recording incomplete.

use std::collections::{BTreeMap, BTreeSet};

use iorec_schema::rows::{Device, Loss, Segment as Marker};
use jiff::tz::TimeZone;

use super::{Recording, Segment, WorkUnit};
use crate::loss;
use crate::time::{Moment, Period};
use crate::warning::Warning;

/// Warnings of one kind beyond this are only counted.
const MAX_OF_A_KIND: usize = 10;
/// An I/O that began this long before the period, and is open in it, is worth a word.
const LONG_IO_NS: i64 = 1_000_000_000;

impl Recording {
    /// Those that concern every result, with their times in `zone`.
    pub fn warnings(&self, zone: &TimeZone) -> Vec<Warning> {
        let others = self.warnings_by_kind(zone).into_iter().flat_map(shorten);
        others.chain(self.all_lacks()).chain(self.thinned_warning()).collect()
    }

    /// The same with every standing one, however many. What an import lacks is left to each analysis.
    pub fn warnings_to_sum_up(&self, zone: &TimeZone) -> Vec<Warning> {
        let shorten_others = |kind: Vec<Warning>| match kind.iter().all(Warning::is_standing) {
            true => kind,
            false => shorten(kind),
        };
        self.warnings_by_kind(zone).into_iter().flat_map(shorten_others).collect()
    }

    fn warnings_by_kind(&self, zone: &TimeZone) -> Vec<Vec<Warning>> {
        let scratch = &self.environment.scratch;
        let damaged = self.damaged.iter().map(|error| scratch.with_given_names(error.to_string()));
        vec![
            damaged.map(|cause| Warning::DamagedSegment { cause }).collect(),
            self.units.iter().filter_map(|unit| missing_after(unit, self, zone)).collect(),
            lite(self),
            reduced(self, zone),
            losses(self, zone),
            missing_cpus(self),
            concurrent_recorders(self),
            reused_names(self),
            earlier_io(self, zone),
            Vec::from_iter(self.without_events()),
        ]
    }

    fn without_events(&self) -> Option<Warning> {
        let what = if self.has_pieces() { Warning::OnlyThinned } else { Warning::OnlySummaries };
        (self.units.is_empty() && self.filled.is_empty()).then_some(what)
    }

    /// So that an empty table is not read as an uneventful one.
    pub(crate) fn not_recorded(&self, table: &'static str, needs: &[&'static str]) -> Vec<Warning> {
        let mut hosts = BTreeMap::<&str, BTreeSet<usize>>::new();
        for segment in self.segments() {
            let lacks = |&index: &usize| !segment.files.marker.has_recorded(needs[index]);
            hosts.entry(segment.host()).or_default().extend((0..needs.len()).filter(lacks));
        }
        hosts.retain(|_, lacking| !lacking.is_empty());
        let warning = |(host, lacking): (&str, BTreeSet<usize>)| Warning::NotRecorded {
            host: host.to_owned(),
            table,
            subjects: lacking.into_iter().map(|index| needs[index]).collect(),
        };
        hosts.into_iter().map(warning).collect()
    }
}

fn shorten(mut warnings: Vec<Warning>) -> Vec<Warning> {
    if warnings.len() > MAX_OF_A_KIND {
        let more = warnings.split_off(MAX_OF_A_KIND).len();
        warnings.push(Warning::More(more));
    }
    warnings
}

fn lite(recording: &Recording) -> Vec<Warning> {
    let was_asked = |marker: &Marker| {
        marker.is_lite() && marker.imported_from.is_none() && marker.reduced.is_none()
    };
    let segments = recording.segments().filter(|segment| was_asked(&segment.files.marker));
    let hosts: BTreeSet<_> = segments.map(Segment::host).collect();
    hosts.into_iter().map(|host| Warning::Lite { host: host.to_owned() }).collect()
}

/// One for each stretch at one level.
fn reduced(recording: &Recording, zone: &TimeZone) -> Vec<Warning> {
    let mut stretches = BTreeMap::<_, Vec<Period>>::new();
    for segment in recording.segments() {
        let (marker, period) = (&segment.files.marker, segment.period());
        let Some(to) = &marker.reduced else { continue };
        let own = stretches.entry((segment.host(), to, segment.is_thinned())).or_default();
        match own.last_mut() {
            Some(last) if last.end_ns >= period.start_ns => last.end_ns = period.end_ns,
            _ => own.push(period),
        }
    }
    let all = stretches.iter().flat_map(|(key, periods)| periods.iter().map(move |it| (it, key)));
    let mut all = Vec::from_iter(all);
    all.sort_by_key(|(period, _)| period.start_ns);
    let warnings = all.into_iter().map(|(period, &(host, to, is_thinned))| Warning::Reduced {
        host: host.to_owned(),
        to: to.clone(),
        since: Moment::new(period.start_ns, zone),
        until: Moment::new(period.end_ns, zone),
        is_thinned,
    });
    warnings.collect()
}

fn missing_after(unit: &WorkUnit, recording: &Recording, zone: &TimeZone) -> Option<Warning> {
    let (segment, next) = (&unit.segment, unit.next.as_ref()?);
    let count = next.files.marker.sequence - segment.files.marker.sequence - 1;
    let (start_ns, end_ns) = (segment.period().end_ns, next.period().start_ns);
    let is_filled = recording
        .filled
        .covers(segment.host(), Period { start_ns, end_ns }.within(recording.period));
    (count > 0 && recording.period.touches(start_ns, end_ns) && !is_filled).then(|| {
        Warning::MissingSegments {
            host: segment.host().to_owned(),
            since: Moment::new(start_ns, zone),
            until: Moment::new(end_ns, zone),
            count,
        }
    })
}

fn losses(recording: &Recording, zone: &TimeZone) -> Vec<Warning> {
    let mut totals = BTreeMap::new();
    for (segment, loss) in recording.losses().filter(|(_, loss)| loss.kind != Loss::OF_WHOLE_CPU) {
        let drift_ns = segment.files.marker.wall_drift_ns;
        let (events, effects, start_ns, end_ns) = totals
            .entry((segment.host(), loss.source.as_str()))
            .or_insert((0, BTreeSet::new(), i64::MAX, i64::MIN));
        *events += loss.events;
        effects.extend(loss::effects(loss));
        *start_ns = (loss.start_ts_ns + drift_ns).min(*start_ns);
        *end_ns = (loss.end_ts_ns + drift_ns).max(*end_ns);
    }
    let warnings =
        totals.into_iter().map(|((host, source), (events, effects, start_ns, end_ns))| {
            Warning::LostEvents {
                host: host.to_owned(),
                source: source.to_owned(),
                events,
                effects,
                since: Moment::new(start_ns, zone),
                until: Moment::new(end_ns, zone),
            }
        });
    warnings.collect()
}

fn missing_cpus(recording: &Recording) -> Vec<Warning> {
    let missing = recording.losses().filter(|(_, loss)| loss.kind == Loss::OF_WHOLE_CPU);
    missing.map(|(segment, _)| Warning::MissingCpu { host: segment.host().to_owned() }).collect()
}

/// Two recorders that ran at once on a host saw the same I/Os.
fn concurrent_recorders(recording: &Recording) -> Vec<Warning> {
    let mut latest = BTreeMap::<(&str, &str), &Marker>::new();
    let mut overlaps = BTreeMap::new();
    for segment in recording.event_segments() {
        let marker = &segment.files.marker;
        for device in segment.devices.iter().filter(|device| device.recorded) {
            if let Some(earlier) = latest.insert((segment.host(), &device.device), marker)
                && earlier.run != marker.run
                && earlier.end_ts_ns > marker.start_ts_ns
            {
                overlaps.insert(segment.host(), &device.device);
            }
        }
    }
    let warning = |(host, device): (&str, &String)| Warning::ConcurrentRecorders {
        host: host.to_owned(),
        device: device.clone(),
    };
    overlaps.into_iter().map(warning).collect()
}

fn reused_names(recording: &Recording) -> Vec<Warning> {
    let devices = recording.devices();
    let same_name = devices.chunk_by(|a, b| (a.0.host(), &a.1.device) == (b.0.host(), &b.1.device));
    let warning = |holders: &[(&Segment, &Device)]| Warning::ReusedName {
        host: holders[0].0.host().to_owned(),
        device: holders[0].1.device.clone(),
        holders: holders.len(),
    };
    same_name.filter(|holders| holders.len() > 1).map(warning).collect()
}

/// A period selects by when an I/O began, which would hide one that is stuck all through it.
fn earlier_io(recording: &Recording, zone: &TimeZone) -> Vec<Warning> {
    let (since_ns, mut oldest) = (recording.period.start_ns, BTreeMap::new());
    for WorkUnit { segment, .. } in &recording.units {
        let marker = &segment.files.marker;
        if let Some(began_ns) = marker.oldest_open_ts_ns.map(|ns| ns + marker.wall_drift_ns)
            && began_ns.saturating_add(LONG_IO_NS) < since_ns
            && segment.period().start_ns >= since_ns
        {
            oldest.entry(segment.host()).or_insert(began_ns);
        }
    }
    let warning = |(host, began_ns): (&str, i64)| Warning::EarlierOpenIo {
        host: host.to_owned(),
        began: Moment::new(began_ns, zone),
    };
    oldest.into_iter().map(warning).collect()
}
