//! What could make an answer over this recording incomplete.

use std::collections::{BTreeMap, BTreeSet};

use iorec_schema::rows::{Device, Segment as Marker, loss_source};
use iorec_schema::subject;
use jiff::tz::TimeZone;

use super::{Recording, Segment, Unit};
use crate::time;

/// Warnings of one kind beyond this are only counted.
const MAX_OF_A_KIND: usize = 10;
/// An I/O that began this long before the period, and is open in it, is worth a word.
const LONG_IO_NS: i64 = 1_000_000_000;

pub fn warnings(recording: &Recording, zone: &TimeZone) -> Vec<String> {
    let damaged = recording.damaged.iter().map(|error| format!("skipping a segment: {error}"));
    let holes = recording.units.iter().filter_map(|unit| hole(recording, unit, zone));
    let by_kind = [
        damaged.collect(),
        holes.collect(),
        lite(recording),
        losses(recording, zone),
        overlaps(recording),
        reused_names(recording),
        earlier_io(recording, zone),
        Vec::from_iter(
            recording
                .units
                .is_empty()
                .then(|| "only the summaries table covers that period".to_owned()),
        ),
    ];
    by_kind.into_iter().flat_map(shorten).collect()
}

/// So that an empty table is not read as an uneventful one.
pub fn not_recorded(recording: &Recording, table: &str, subjects: &[&str]) -> Vec<String> {
    let mut hosts = BTreeMap::<&str, BTreeSet<usize>>::new();
    for segment in recording.segments() {
        let lacks = |&index: &usize| !segment.files.marker.has_recorded(subjects[index]);
        let lacking = (0..subjects.len()).filter(lacks);
        hosts.entry(segment.host()).or_default().extend(lacking);
    }
    let describe = |(host, lacking): (&str, BTreeSet<usize>)| {
        let meanings: Vec<_> =
            lacking.iter().map(|&index| subject::meaning(subjects[index])).collect();
        let lacking = meanings.join("; ");
        (!meanings.is_empty())
            .then(|| format!("not recorded on {host}, and so missing from {table}: {lacking}"))
    };
    shorten(hosts.into_iter().filter_map(describe).collect())
}

fn shorten(mut warnings: Vec<String>) -> Vec<String> {
    if warnings.len() > MAX_OF_A_KIND {
        let more = warnings.split_off(MAX_OF_A_KIND).len();
        warnings.push(format!("and {more} more like these"));
    }
    warnings
}

fn lite(recording: &Recording) -> Vec<String> {
    let hosts =
        recording.segments().filter(|segment| segment.files.marker.is_lite()).map(Segment::host);
    let describe = |host| {
        format!(
            "{host} was recorded with --detail lite: an I/O is a whole request, with no process and no time before the driver"
        )
    };
    hosts.collect::<BTreeSet<_>>().into_iter().map(describe).collect()
}

fn hole(
    recording: &Recording,
    Unit { segment, next, .. }: &Unit,
    zone: &TimeZone,
) -> Option<String> {
    let next = next.as_ref()?;
    let missing = next.files.marker.sequence - segment.files.marker.sequence - 1;
    let (start_ns, end_ns) = (segment.period().end_ns, next.period().start_ns);
    (missing > 0 && recording.period.touches(start_ns, end_ns)).then(|| {
        let (host, start, end) = (segment.host(), time::display(start_ns, zone), time::display(end_ns, zone));
        format!("{host} has no data from {start} to {end}: {missing} of its segments are missing or unreadable")
    })
}

fn losses(recording: &Recording, zone: &TimeZone) -> Vec<String> {
    let mut totals = BTreeMap::new();
    for (segment, loss) in recording.losses() {
        let drift_ns = segment.files.marker.wall_drift_ns;
        let (events, start_ns, end_ns) =
            totals.entry((segment.host(), loss.source.as_str())).or_insert((0, i64::MAX, i64::MIN));
        *events += loss.events;
        *start_ns = (loss.start_ts_ns + drift_ns).min(*start_ns);
        *end_ns = (loss.end_ts_ns + drift_ns).max(*end_ns);
    }
    let describe =
        |((host, source), (events, start_ns, end_ns)): ((&str, &str), (i64, i64, i64))| {
            let cause = match source {
                loss_source::RING_OVERFLOW => "the recorder fell behind; a larger --buffer helps",
                loss_source::PROBE_SKIPPED => {
                    "the kernel skipped probe runs, possibly for devices that were not recorded"
                }
                loss_source::WRITE_FAILURE => "the recorder's folder was full or gone",
                loss_source::UNEXPLAINED => "the kernel did not report some completions",
                loss_source::CAPTURE_GAP => "the capture lacks them",
                _ => "a table in the recorder was full",
            };
            let (start, end) = (time::display(start_ns, zone), time::display(end_ns, zone));
            format!(
                "{host} lost {events} events between {start} and {end} ({source}: {cause}). \
             Counts may be too low, and the I/Os affected have no latency. See the loss table."
            )
        };
    totals.into_iter().map(describe).collect()
}

/// Two recorders that ran at once on a host saw the same I/Os.
fn overlaps(recording: &Recording) -> Vec<String> {
    let mut latest = BTreeMap::<(&str, &str), &Marker>::new();
    let mut overlaps = BTreeMap::new();
    for segment in recording.segments() {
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
    let describe = |(host, device)| {
        format!(
            "two recorders ran at once on {host}, so I/O on {device} may count twice; query one's folder"
        )
    };
    overlaps.into_iter().map(describe).collect()
}

fn reused_names(recording: &Recording) -> Vec<String> {
    let devices = recording.devices();
    let same_name = devices.chunk_by(|a, b| (a.0.host(), &a.1.device) == (b.0.host(), &b.1.device));
    let describe = |holders: &[(&Segment, &Device)]| {
        let (host, name, count) = (holders[0].0.host(), &holders[0].1.device, holders.len());
        format!(
            "{name} on {host} was {count} different devices; a mapper name or a period tells them apart"
        )
    };
    same_name.filter(|holders| holders.len() > 1).map(describe).collect()
}

/// `--since` selects by when an I/O began, which would hide one that is stuck all through the period.
fn earlier_io(recording: &Recording, zone: &TimeZone) -> Vec<String> {
    let (since_ns, mut oldest) = (recording.period.start_ns, BTreeMap::new());
    for Unit { segment, .. } in &recording.units {
        let marker = &segment.files.marker;
        if let Some(began_ns) = marker.oldest_open_ts_ns.map(|ns| ns + marker.wall_drift_ns)
            && began_ns.saturating_add(LONG_IO_NS) < since_ns
            && segment.period().start_ns >= since_ns
        {
            oldest.entry(segment.host()).or_insert(began_ns);
        }
    }
    let describe = |(host, began_ns)| {
        let began = time::display(began_ns, zone);
        format!(
            "an I/O or a call on {host} that began at {began} had not been seen to end; an earlier --since shows it"
        )
    };
    oldest.into_iter().map(describe).collect()
}
