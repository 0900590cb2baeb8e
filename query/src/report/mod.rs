//! `ioquery report`: a page with its style, script and data inside it.

mod charts;

use std::cmp::Reverse;
use std::collections::BTreeSet;

use jiff::tz::TimeZone;
use serde::Deserialize;
use serde_json::{Value, json};

use self::charts::{OfDisk, of_disk};
use crate::analyses::filter::{Filter, Level};
use crate::analyses::neighbours::{find_waits, waits_sql};
use crate::cli::{PartyKind, ReportOptions, Selection};
use crate::contention::DiskName;
use crate::diagnosis::{Diagnosis, Finding, Waited, diagnose};
use crate::engine::Engine;
use crate::error::Error;
use crate::output::file::OutputFile;
use crate::output::table::TextTable;
use crate::recording::stack::Stacks;
use crate::sql::{fill, literal};
use crate::time::{self, Bins};

const MAX_BYTES: usize = 5 << 20;
const MAX_BINS: usize = 1200;
const MAX_DEVICES: usize = 12;
const MAX_LISTED: usize = 100;
/// Those shown for each disk.
const MAX_VICTIMS: usize = 10;
/// Longer texts, which only hostile names make, are cut.
const MAX_TEXT_BYTES: usize = 4096;
const SCRIPTS: [&str; 5] = [
    include_str!("script/format.js"),
    include_str!("script/axis.js"),
    include_str!("script/charts.js"),
    include_str!("script/tables.js"),
    include_str!("script/main.js"),
];

pub async fn run(options: &ReportOptions) -> Result<(), Error> {
    let engine = Engine::open(&options.recorded)?;
    engine.require_segments()?;
    let mut file = OutputFile::create(&options.out)?;
    file.put(page(&engine, &options.selection).await?.as_bytes())?;
    file.finish()
}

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
    devices: Vec<Device>,
    /// Titles and SQL.
    queries: Vec<(&'static str, String)>,
}

pub async fn page(engine: &Engine, selection: &Selection) -> Result<String, Error> {
    let above = Filter::new(selection, &engine.recording, Level::Above)?;
    let Diagnosis { findings, notes, waited_ns } = diagnose(engine, selection, &above).await?;
    let (filter, _) = Filter::lenient(selection, &engine.recording, Level::Block);
    let latency = ("latency", engine.recording.whole_stage().column());
    let devices_sql =
        fill(include_str!("devices.sql"), &[("filter", &filter.every_layer()), latency]);
    let slowest_sql =
        fill(include_str!("slowest.sql"), &[("top_layer", &filter.for_top_layer()), latency]);
    let (devices, slowest) = engine.answer_both(&devices_sql, &slowest_sql).await?;
    let mut devices: Vec<Device> = devices.parse()?;
    devices.sort_by_key(|device| findings.iter().all(|finding| finding.disk != device.name()));
    let more_devices = devices.split_off(devices.len().min(MAX_DEVICES)).len();
    let mut report = Report { engine, filter, devices, queries: Vec::new() };

    let period = engine.recording.recorded_period_on(&selection.hosts);
    let start = time::zoned(period.start_ns, &TimeZone::system());
    let hosts = engine.recording.coverage().into_keys();
    let hosts = hosts.filter(|host| {
        selection.hosts.is_empty() || selection.hosts.iter().any(|chosen| chosen == host)
    });
    let mut data = json!({
        "hosts": hosts.take(MAX_LISTED).collect::<Vec<_>>(),
        "zone": start.strftime("%Z").to_string(),
        "offset_minutes": start.offset().seconds() / 60,
        "notes": notes.all().into_iter().take(MAX_LISTED).collect::<Vec<_>>(),
        "stage": engine.recording.whole_stage().column().trim_end_matches("_ns").to_uppercase(),
        "more_devices": more_devices,
        "blame": report.blame(&above, &findings, &waited_ns).await?,
        "slowest": report.slowest(slowest.table()?, slowest_sql),
        "findings": findings.iter().map(finding).collect::<Vec<_>>(),
    });
    // With only an I/O or two in each bin, the charts would be noise.
    let ios = report.devices.iter().map(|device| device.ios as usize).max().unwrap_or(0);
    let (mut most_bins, mut most_text) =
        ((ios / 20).clamp(MAX_BINS / 10, MAX_BINS), MAX_TEXT_BYTES);
    let other_queries = report.queries.len();
    loop {
        let bins = Bins::over(period, most_bins);
        report.queries.truncate(other_queries);
        data["devices"] = report.charts(bins).await?.into();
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

/// The data goes in last, so that no name is taken for a placeholder. Without `<`, nothing in it
/// can end its element.
fn assemble(data: &Value) -> String {
    let page = include_str!("page.html").replacen("/*STYLE*/", include_str!("page.css"), 1);
    let page = page.replacen("/*SCRIPT*/", &SCRIPTS.join("\n"), 1);
    page.replacen("/*DATA*/", &data.to_string().replace('<', "\\u003c"), 1)
}

fn shorten(value: &mut Value, most_bytes: usize) {
    match value {
        Value::String(text) if text.len() > most_bytes => {
            text.truncate(text.floor_char_boundary(most_bytes));
            text.push('…');
        }
        Value::Array(items) => items.iter_mut().for_each(|item| shorten(item, most_bytes)),
        Value::Object(fields) => fields.values_mut().for_each(|field| shorten(field, most_bytes)),
        _ => {}
    }
}

fn cells(table: &TextTable) -> Value {
    json!({ "columns": table.names().collect::<Vec<_>>(), "cells": table.rows })
}

fn finding(finding: &Finding) -> Value {
    let evidence = finding.evidence.iter().map(|evidence| {
        let mut object = cells(&evidence.table);
        (object["text"], object["sql"]) = (evidence.text.into(), evidence.sql.as_str().into());
        object
    });
    json!({
        "cause": finding.cause,
        "host": finding.disk.host,
        "device": finding.disk.device,
        "culprit": finding.culprit,
        "victim": finding.victim,
        "since_ms": finding.since_ns / 1_000_000,
        "until_ms": finding.until_ns / 1_000_000,
        "blocked_ns": Some(finding.blocked_ns).filter(|&ns| ns > 0),
        "summary": finding.summary,
        "advice": finding.advice,
        "evidence": evidence.collect::<Vec<_>>(),
    })
}

impl Report<'_> {
    fn shown(&self) -> String {
        let disks = self.devices.iter().map(|Device { host, device, .. }| {
            format!("(host = {} AND device = {})", literal(host), literal(device))
        });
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
        let is_by_process = findings.first().is_some_and(|finding| finding.is_told_by_process);
        let kind = if is_by_process { PartyKind::Process } else { PartyKind::Cgroup };
        // The result is the same without the other victims, whose shares are most of the work.
        let narrower = (!is_by_process).then(|| filter.among(&self.likely_victims(waited_ns)));
        find_waits(self.engine, narrower.as_ref().unwrap_or(filter), kind).await?;
        let (waits, victims) = (waits_sql(kind, filter), MAX_VICTIMS.to_string());
        let sql =
            fill(include_str!("blame.sql"), &[("shown", &self.shown()), ("victims", &victims)]);
        let mut rows = self.engine.answer(&sql).await?.rows()?;
        rows.iter_mut().for_each(|row| row["aggressor"] = row["aggressor"].take());
        self.queries.push(("Who waited for whom", format!("{waits}\n{sql}")));
        Ok(rows)
    }

    fn slowest(&mut self, mut table: TextTable, sql: String) -> Value {
        table.remove_empty_columns();
        if !self.filter.has_several_hosts {
            table.remove("host");
        }
        self.queries.push(("Slowest I/Os", sql));
        cells(&table)
    }

    async fn charts(&mut self, bins: Bins) -> Result<Vec<Value>, Error> {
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
        let queries = [
            ("Heat maps", fill(include_str!("heat.sql"), &terms)),
            ("Percentiles and stages", fill(include_str!("series.sql"), &terms)),
            ("Writeback and throttling", fill(include_str!("lanes.sql"), &terms)),
        ];
        let (heat, series) = self.engine.answer_both(&queries[0].1, &queries[1].1).await?;
        let (heat, series): (Vec<OfDisk<_>>, Vec<OfDisk<_>>) = (heat.parse()?, series.parse()?);
        let waits: Vec<OfDisk<_>> = self.engine.answer(&queries[2].1).await?.parse()?;
        self.queries.extend(queries);
        let stacks = Stacks::of(&self.engine.recording);
        let chart = |device: &Device| {
            let name = device.name();
            let model = stacks.device(&name).and_then(|device| device.model.as_ref());
            json!({
                "host": device.host,
                "device": device.device,
                "label": device.mapper_name.as_ref().or(model),
                "ios": device.ios,
                "heat": charts::heat(of_disk(&heat, &name)),
                "series": charts::series(of_disk(&series, &name)),
                "lanes": charts::lanes(of_disk(&waits, &name), bins),
            })
        };
        Ok(self.devices.iter().map(chart).collect())
    }
}
