//! The findings and charts, as one page that works offline.

mod causes;
mod charts;
pub mod felt;
pub mod finding;
pub mod health;
mod hosts;
mod page;
mod syncs;
mod timeline;

use std::cmp::Reverse;
use std::collections::BTreeSet;

use iorec_schema::subject;
use serde::Deserialize;
use serde_json::{Value, json};

use self::charts::{OfDisk, of_disk};
use self::hosts::Hosts;
use self::page::{assemble, shorten};
use crate::analyses::neighbours::{PartyKind, find_waits, waits_sql};
use crate::analyses::timeline::Timeline;
use crate::diagnosis::{Diagnosis, Finding, Place, Scope, Waited, diagnose};
use crate::engine::{Answer, Engine};
use crate::error::Error;
use crate::formats::table::TextTable;
use crate::model::filter::{Filter, Layer, Level};
use crate::model::owner::sql::{self as owner, Field};
use crate::model::recording::DiskName;
use crate::model::recording::stack::Stacks;
use crate::model::selection::Selection;
use crate::model::unmatched::Unmatched;
use crate::sql::fill;
use crate::time::{self, Bins};

const MAX_BYTES: usize = 5 << 20;
const MAX_BINS: usize = 1200;
const MAX_DEVICES: usize = 12;
const MAX_LISTED: usize = 100;
/// Those shown for each disk.
const MAX_VICTIMS: usize = 10;
/// Longer texts, which only hostile names make, are cut.
const MAX_TEXT_BYTES: usize = 4096;

const ONLY_EVENTS: &str = "who waited for whom, the syncs and the lanes of writeback and throttling \
    are drawn only where there are events, and are empty over the thinned past";

#[derive(Deserialize)]
struct Device {
    host: String,
    device: String,
    mapper_name: Option<String>,
    ios: i64,
}

impl Device {
    fn name(&self) -> DiskName {
        DiskName { host: self.host.clone(), device: self.device.clone() }
    }
}

struct Report<'a> {
    engine: &'a Engine,
    filter: Filter,
    /// The condition on calls, unless they are chosen by process, which short ones cannot be.
    on_calls: Option<String>,
    devices: Vec<Device>,
    /// Titles and SQL.
    queries: Vec<(&'static str, String)>,
}

pub async fn page(engine: &Engine, selection: &Selection) -> Result<String, Error> {
    let above = engine.filter(selection, Level::Above)?;
    let mut diagnosis = diagnose(engine, selection).await?;
    let unmatched = Unmatched::find(&engine.recording, selection);
    diagnosis.warnings.splice(..0, unmatched.warnings());
    let Diagnosis { findings, waited_ns, .. } = &diagnosis;
    let (filter, _) = Filter::lenient(selection, &engine.recording, Level::Block);
    let latency = ("latency", engine.recording.whole_stage().column());
    let (top_layer, comm) = (filter.one_layer(Layer::Top), owner::label(Field::Comm));
    let (every_layer, terms) =
        (filter.every_layer(), [("top_layer", &*top_layer), ("comm", &comm), latency]);
    let (devices_sql, slowest_sql) = match Timeline::of(&engine.recording) {
        Some(all) => (timeline::devices(&all, &every_layer), timeline::slowest(&all, &terms)),
        None => (
            fill(include_str!("devices.sql"), &[("filter", &every_layer), latency]),
            fill(include_str!("slowest.sql"), &terms),
        ),
    };
    let (devices, slowest) = answer_both(engine, &devices_sql, &slowest_sql).await?;
    let mut devices: Vec<Device> = devices.parse()?;
    let has_finding =
        |disk: DiskName| findings.iter().any(|finding| finding.scope.device() == Some(&disk));
    devices.sort_by_key(|device| !has_finding(device.name()));
    let more_devices = devices.split_off(devices.len().min(MAX_DEVICES)).len();
    let on_calls = (!selection.is_by_process()).then(|| above.every_layer());
    let mut report = Report { engine, filter, on_calls, devices, queries: Vec::new() };

    let period = engine.recording.recorded_period_on(&selection.hosts);
    let start = time::zoned(period.start_ns, engine.zone());
    let hosts = selection.hosts_in(&engine.recording);
    let host_charts = Hosts::new(engine, selection, findings);
    let only_events = (!engine.recording.filled.is_empty()).then(|| ONLY_EVENTS.to_owned());
    let mut data = json!({
        "hosts": hosts.into_iter().take(MAX_LISTED).collect::<Vec<_>>(),
        "zone": start.strftime("%Z").to_string(),
        "offset_minutes": start.offset().seconds() / 60,
        "notes": diagnosis.caveats().into_iter().take(MAX_LISTED).chain(only_events).collect::<Vec<_>>(),
        "selects_nothing": unmatched.selects_nothing,
        "stage": engine.recording.whole_stage().name().to_uppercase(),
        "more_devices": more_devices,
        "more_hosts": host_charts.left_out,
        "blame": report.blame(&above, findings, waited_ns).await?,
        "slowest": report.slowest(TextTable::of(&slowest, engine.zone())?, slowest_sql),
        "findings": findings.iter().map(|one| finding::for_page(one, engine.zone())).collect::<Result<Vec<_>, _>>()?,
    });
    // With only an I/O or two in each bin, the charts would be noise.
    let ios = report.devices.iter().map(|device| device.ios as usize).max().unwrap_or(0);
    let (mut most_bins, mut most_text) =
        ((ios / 20).clamp(MAX_BINS / 10, MAX_BINS), MAX_TEXT_BYTES);
    let other_queries = report.queries.len();
    loop {
        let bins = Bins::over(period, most_bins);
        report.queries.truncate(other_queries);
        data["devices"] = report.charts(bins, period).await?.into();
        data["host_charts"] = host_charts.charts(bins, &mut report.queries).await?.into();
        data["start_ms"] = (bins.start_ns / 1_000_000).into();
        data["bin_ms"] = (bins.bin_ns / 1_000_000).into();
        data["bins"] = bins.count.into();
        data["sql"] = report
            .queries
            .iter()
            .map(|(title, sql)| json!({ "title": title, "sql": sql }))
            .collect();
        shorten(&mut data, most_text);
        let page = assemble(&data);
        if page.len() < MAX_BYTES {
            return Ok(page);
        }
        (most_bins, most_text) = (most_bins / 2, most_text / 2);
    }
}

/// In one pass over `io`, if that is all that they read.
async fn answer_both(
    engine: &Engine,
    first: &str,
    second: &str,
) -> Result<(Answer, Answer), Error> {
    match engine.recording.filled.is_empty() {
        true => engine.answer_both(first, second).await,
        false => Ok((engine.answer(first).await?, engine.answer(second).await?)),
    }
}

fn cells(table: &TextTable) -> Value {
    json!({ "columns": table.names().collect::<Vec<_>>(), "cells": table.rows })
}

impl Report<'_> {
    fn shown(&self) -> String {
        let disks = self.devices.iter().map(|device| format!("({})", device.name().condition()));
        let disks: Vec<_> = disks.collect();
        if disks.is_empty() { "false".into() } else { format!("({})", disks.join(" OR ")) }
    }

    /// The cgroups that can be among the victims shown, with a margin for ties and rounding.
    fn likely_victims<'w>(&self, waited_ns: &'w Waited) -> BTreeSet<Option<&'w str>> {
        let of_disk = |disk: DiskName| {
            let mut all: Vec<_> = waited_ns.iter().filter(|((of, _), _)| *of == disk).collect();
            all.sort_by_key(|&(_, ns)| Reverse(ns));
            all.into_iter().take(2 * MAX_VICTIMS).map(|((_, cgroup), _)| cgroup.as_deref())
        };
        self.devices.iter().map(Device::name).flat_map(of_disk).collect()
    }

    async fn blame(
        &mut self,
        filter: &Filter,
        findings: &[Finding],
        waited_ns: &Waited,
    ) -> Result<Vec<Value>, Error> {
        let is_by_process = findings.first().is_some_and(Finding::culprit_is_a_process);
        let kind = if is_by_process { PartyKind::Process } else { PartyKind::Cgroup };
        // The result is the same without the other victims, whose shares are most of the work.
        let narrower = (!is_by_process).then(|| filter.among(&self.likely_victims(waited_ns)));
        find_waits(self.engine, narrower.as_ref().unwrap_or(filter), kind).await?;
        let (waits, victims) = (waits_sql(kind, filter), MAX_VICTIMS.to_string());
        let sql =
            fill(include_str!("blame.sql"), &[("shown", &self.shown()), ("victims", &victims)]);
        let mut rows = self.engine.answer(&sql).await?.rows()?;
        let directory = self.engine.recording.directory();
        for row in &mut rows {
            for party in ["victim", "aggressor"] {
                let name = row[party].as_str().and_then(|path| directory.in_place_of(path));
                row[party] = name.map_or(row[party].take(), Value::from);
            }
        }
        self.queries.push(("Who waited for whom", format!("{waits}\n{sql}")));
        Ok(rows)
    }

    fn slowest(&mut self, mut table: TextTable, sql: String) -> Value {
        table.name_cgroups(self.engine.recording.directory());
        table.remove_empty_columns();
        if !self.filter.has_several_hosts {
            table.remove("host");
        }
        self.queries.push(("Slowest I/Os", sql));
        cells(&table)
    }

    async fn charts(&mut self, bins: Bins, period: time::Period) -> Result<Vec<Value>, Error> {
        let Bins { start_ns, bin_ns, count } = bins;
        let terms = [
            (
                "bin",
                format!(
                    "least(greatest((CAST(ts AS BIGINT) * 1000 - {start_ns}) / {bin_ns}, 0), {})",
                    count - 1
                ),
            ),
            ("latency", self.engine.recording.whole_stage().column().to_owned()),
            ("start", start_ns.to_string()),
            ("bin_ns", bin_ns.to_string()),
            ("shown", self.shown()),
            ("filter", self.filter.every_layer()),
            ("who", self.filter.on_who()),
        ];
        let terms: Vec<_> = terms.iter().map(|(name, value)| (*name, value.as_str())).collect();
        let shown = format!("{} AND {}", self.shown(), self.filter.every_layer());
        let [heat, series] = match Timeline::of(&self.engine.recording) {
            Some(all) => timeline::heat_and_series(&all, &shown, bins),
            None => {
                [include_str!("heat.sql"), include_str!("series.sql")].map(|sql| fill(sql, &terms))
            }
        };
        let queries = [
            ("Heat maps and throughput", heat),
            ("Percentiles and stages", series),
            ("Writeback and throttling", fill(include_str!("lanes.sql"), &terms)),
        ];
        let (heat, series) = answer_both(self.engine, &queries[0].1, &queries[1].1).await?;
        let (heat, series): (Vec<OfDisk<_>>, Vec<OfDisk<_>>) = (heat.parse()?, series.parse()?);
        let waits: Vec<OfDisk<_>> = self.engine.answer(&queries[2].1).await?.parse()?;
        self.queries.extend(queries);
        let mut synced: Vec<OfDisk<_>> = Vec::new();
        let events = self.engine.events_only()?;
        if let Some(on_calls) =
            self.on_calls.as_ref().filter(|_| events.recording.has_any(subject::VFS))
        {
            let query = syncs::query(&events, &format!("{} AND {on_calls}", self.shown()), bins)?;
            synced = query.answer().await?.parse()?;
            self.queries.push(("Syncs", query.sql().to_owned()));
        }
        let stacks = Stacks::of(&self.engine.recording);
        let chart = |device: &Device| {
            let name = device.name();
            let described = stacks.device(&name).cloned().unwrap_or_default();
            let (scope, directory) = (Scope::Disk(name.clone()), self.engine.recording.directory());
            let all = stacks.on(&name.host);
            // One chart has all the volumes that have had the name.
            let is_one = all.iter().filter(|other| other.device == name.device).count() == 1;
            let names = is_one.then(|| Place::of(&scope, &described, all, directory).other_names());
            json!({
                "host": device.host,
                "device": device.device,
                "label": names.flatten().or(device.mapper_name.clone()).or(described.model),
                "ios": device.ios,
                "heat": charts::heat(of_disk(&heat, &name)),
                "series": charts::series(of_disk(&series, &name)),
                "throughput": charts::throughput(of_disk(&heat, &name)),
                "syncs": syncs::series(of_disk(&synced, &name), bins, period),
                "lanes": charts::lanes(of_disk(&waits, &name), bins),
            })
        };
        Ok(self.devices.iter().map(chart).collect())
    }
}
