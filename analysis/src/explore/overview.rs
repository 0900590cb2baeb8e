//! What a recording holds, and what is wrong in it.

use std::collections::BTreeMap;

use iorec_schema::rows::words;
use iorec_schema::subject;
use serde_json::{Value, json};

use super::explorer::Explorer;
use super::grid::joined;
use super::scope::Scope;
use crate::diagnosis::{self, Place, diagnose};
use crate::error::Error;
use crate::model::recording::stack::Stacks;
use crate::model::recording::{DiskName, Recording, Segment};
use crate::model::selection::Selection;
use crate::report::{finding, health};
use crate::time::{self, Period};

const SNAPSHOTS: &str = "\
SELECT host, CAST(ts AS BIGINT) AS since_us, CAST(ts AS BIGINT) + dur_ns / 1000 AS until_us, snapshot AS name, rule, detail
FROM triggers ORDER BY ts DESC LIMIT 1000";

pub async fn overview(explorer: &Explorer) -> Result<Value, Error> {
    let (engine, recording) = (&explorer.engine, &*explorer.engine.recording);
    let period = Scope::default().period(recording);
    let start = time::zoned(period.start_ns, engine.zone());
    let mut hosts = BTreeMap::<_, Vec<_>>::new();
    recording.segments().for_each(|segment| hosts.entry(segment.host()).or_default().push(segment));
    let snapshots = match recording.triggers.is_empty() {
        true => Vec::new(),
        false => engine.answer(SNAPSHOTS).await?.rows()?,
    };
    Ok(json!({
        "zone": engine.zone().arrow_name(),
        "zone_abbreviation": start.strftime("%Z").to_string(),
        "offset_minutes": start.offset().seconds() / 60,
        "since_us": period.start_ns / 1000,
        "until_us": period.end_ns / 1000,
        "stage": recording.whole_stage().name().to_uppercase(),
        "hosts": Vec::from_iter(hosts.iter().map(|(name, own)| host(name, own, recording))),
        "has_cgroups": !recording.segments().all(Segment::is_imported),
        "disks": disks(recording),
        "snapshots": snapshots,
        "warnings": Vec::from_iter(recording.warnings(engine.zone()).iter().map(ToString::to_string)),
    }))
}

fn host(name: &str, segments: &[&Segment], recording: &Recording) -> Value {
    let has = |subjects: &[&str]| {
        let is_recorded =
            |one: &&Segment| subjects.iter().any(|it| one.files.marker.has_recorded(it));
        segments.iter().any(is_recorded)
    };
    let losses = recording.losses().filter(|(segment, _)| segment.host() == name);
    let lost = losses.map(|(segment, loss)| {
        let drift_ns = segment.files.marker.wall_drift_ns;
        Period { start_ns: loss.start_ts_ns + drift_ns, end_ns: loss.end_ts_ns + drift_ns + 1 }
    });
    json!({
        "name": name,
        "has": {
            "writeback": has(&[subject::WRITEBACK]),
            "throttle": has(&[subject::DIRTY, subject::IO_MAX, subject::QOS, subject::TAG]),
            "waits": has(&[subject::WAITS]),
            "pressure": has(&[subject::PRESSURE]),
        },
        "recorded": joined(segments.iter().map(|one| one.period().within(recording.period))),
        "thinned": joined(recording.filled.spans.get(name).into_iter().flatten().copied()),
        "lost": joined(lost),
    })
}

fn disks(recording: &Recording) -> Vec<Value> {
    let (stacks, mut disks) = (Stacks::of(recording), BTreeMap::new());
    for (segment, device) in recording.devices() {
        let (host, all) = (segment.host(), stacks.on(segment.host()));
        let name = DiskName { host: host.to_owned(), device: device.device.clone() };
        let disk_of = |name: &str| {
            let parent =
                all.iter().find(|other| other.device == name).and_then(|it| it.parent.clone());
            parent.unwrap_or_else(|| name.to_owned())
        };
        let scope = diagnosis::Scope::Disk(name.clone());
        // One chart has all the volumes that have had the name.
        let is_one = all.iter().filter(|other| other.device == name.device).count() == 1;
        let names = Place::of(&scope, device, all, recording.directory()).other_names();
        let disk = json!({
            "host": host,
            "device": device.device,
            "label": names.or(device.model.clone()).filter(|_| is_one),
            "lower": Vec::from_iter(words(&device.lower).map(disk_of)),
        });
        disks.extend((device.recorded && device.parent.is_none()).then_some((name, disk)));
    }
    disks.into_values().collect()
}

pub async fn findings(explorer: &Explorer) -> Result<Value, Error> {
    let engine = &explorer.engine;
    let diagnosis = diagnose(engine, &Selection::default()).await?;
    let findings = diagnosis.findings.iter().map(|one| finding::for_page(one, engine.zone()));
    let mut health = health::summary(engine, &diagnosis);
    if diagnosis.findings.is_empty() {
        health["usual"] = health::usual_latency(engine, &Selection::default()).await?;
    }
    Ok(json!({
        "findings": findings.collect::<Result<Vec<_>, Error>>()?,
        "health": health,
        "notes": Vec::from_iter(diagnosis.notes.iter().map(ToString::to_string)),
    }))
}
