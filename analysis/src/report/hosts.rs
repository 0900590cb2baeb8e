//! The data behind a host's charts: blocked time, pressure, states and the kernel's log.

use iorec_schema::subject;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::source::Queries;
use super::spread::{self, Spread};
use crate::analyses::timeline::Timeline;
use crate::analyses::waits::IS_UNUSUAL_STATE;
use crate::diagnosis::Finding;
use crate::engine::Engine;
use crate::error::Error;
use crate::model::filter::Level;
use crate::model::owner::sql as owner;
use crate::model::selection::Selection;
use crate::sql::{fill, literal};
use crate::time::Bins;

const MAX_HOSTS: usize = 6;
/// Those of a host whose pressure is drawn.
const MAX_CGROUPS: usize = 3;
/// Of states, and of the log's lines.
const MAX_MARKS: usize = 300;
/// A cgroup's pressure includes that of those below it. It gives way to one that has this share.
const MOSTLY: f64 = 0.8;
const SUBJECTS: [&str; 4] =
    [subject::WAITS, subject::PRESSURE, subject::DEVICE_STATE, subject::KERNEL_LOG];

#[derive(Deserialize)]
struct Row {
    host: String,
    cgroup: Option<String>,
    name: String,
    #[serde(flatten)]
    spread: Spread,
}

#[derive(Deserialize)]
struct Pressed {
    host: String,
    cgroup: String,
    total_ns: f64,
}

#[derive(Deserialize, Serialize)]
struct Mark {
    #[serde(skip_serializing)]
    host: String,
    since_ms: i64,
    until_ms: Option<i64>,
    place: Option<String>,
    text: String,
    /// How many the host has, with those that are left out.
    #[serde(skip_serializing)]
    total: usize,
}

pub struct Hosts<'a> {
    engine: &'a Engine,
    selection: &'a Selection,
    shown: Vec<&'a str>,
    pub left_out: usize,
}

impl<'a> Hosts<'a> {
    /// Those that recorded any of it, and first those with a finding.
    pub fn new(engine: &'a Engine, selection: &'a Selection, findings: &[Finding]) -> Self {
        let mut shown = Vec::from_iter(selection.hosts_in(&engine.recording));
        shown.retain(|&host| {
            let mut own = engine.recording.segments().filter(|segment| segment.host() == host);
            own.any(|segment| SUBJECTS.iter().any(|name| segment.files.marker.has_recorded(name)))
        });
        shown.sort_by_key(|&host| findings.iter().all(|finding| finding.scope.host() != host));
        let left_out = shown.split_off(shown.len().min(MAX_HOSTS)).len();
        Self { engine, selection, shown, left_out }
    }

    pub async fn charts(&self, bins: Bins, queries: &mut Queries) -> Result<Vec<Value>, Error> {
        if self.shown.is_empty() {
            return Ok(Vec::new());
        }
        let filter = self.engine.filter(self.selection, Level::Above)?;
        let Selection { cgroups, workloads, .. } = self.selection.clone();
        let by_cgroup = Selection { cgroups, workloads, ..Default::default() };
        let hosts = Vec::from_iter(self.shown.iter().map(|host| literal(host))).join(", ");
        let all = Timeline::of(&self.engine.recording);
        let table = |name: &str| all.as_ref().map_or(name.to_owned(), |all| all.table(name));
        let terms = [
            ("pressure", &*table("pressure")),
            ("device_state", &table("device_state")),
            ("kernel_log", &table("kernel_log")),
            ("hosts", &*format!("host IN ({hosts})")),
            ("filter", &filter.on_sleeps()),
            ("stacks", &filter.on_stacks()),
            ("cgroups", &self.engine.filter(&by_cgroup, Level::Above)?.on_who()),
            ("unusual", IS_UNUSUAL_STATE),
            ("process", &owner::process("comm", "pid")),
            ("limit", &MAX_MARKS.to_string()),
        ];
        let with = |template, term| fill(template, &[&terms[..], &[term]].concat());
        let spread = |spans: String| spread::query(&spans, "host, cgroup, name", bins);
        let of_events = include_str!("blocked.sql");
        let sql =
            spread(all.as_ref().map_or_else(
                || fill(of_events, &terms),
                |all| with_thinned(all, of_events, &terms),
            ));
        let blocked: Vec<Row> = self.rows(subject::WAITS, "Blocked time", sql, queries).await?;
        let sql = fill(include_str!("pressed.sql"), &terms);
        let all = self.rows(subject::PRESSURE, "Cgroups under pressure", sql, queries).await?;
        let pressed = worst(&all);
        let each = pressed.iter().map(|one| {
            format!(" OR host = {} AND cgroup = {}", literal(&one.host), literal(&one.cgroup))
        });
        let any = format!("false{}", String::from_iter(each));
        let sql = spread(with(include_str!("pressure.sql"), ("pressed", &any)));
        let pressure: Vec<Row> = self.rows(subject::PRESSURE, "Pressure", sql, queries).await?;
        let sql = fill(include_str!("states.sql"), &terms);
        let states = self.rows(subject::DEVICE_STATE, "States", sql, queries).await?;
        let sql = fill(include_str!("log.sql"), &terms);
        let log = self.rows(subject::KERNEL_LOG, "The kernel's log", sql, queries).await?;

        let chart = |&host: &&str| {
            let own = pressed.iter().filter(|one| one.host == host);
            let cgroups = [None].into_iter().chain(own.map(|one| Some(one.cgroup.as_str())));
            let pressure = cgroups.map(
                |cgroup| {
                    let name = cgroup.and_then(|path| self.engine.recording.directory().in_place_of(path));
                    json!({ "cgroup": name.as_deref().or(cgroup), "lanes": lanes(&pressure, host, cgroup, bins) })
                },
            );
            json!({
                "host": host,
                "blocked": lanes(&blocked, host, None, bins),
                "pressure": Vec::from_iter(pressure),
                "states": marks(&states, host),
                "log": marks(&log, host),
            })
        };
        Ok(self.shown.iter().map(chart).collect())
    }

    /// None of a subject that was not recorded.
    async fn rows<T: DeserializeOwned>(
        &self,
        subject: &str,
        title: &'static str,
        sql: String,
        queries: &mut Queries,
    ) -> Result<Vec<T>, Error> {
        if !self.engine.recording.has_any(subject) {
            return Ok(Vec::new());
        }
        let rows = self.engine.answer(&sql).await?.parse();
        queries.push((title, sql));
        rows
    }
}

/// They come by host, with the worst first.
fn worst(all: &[Pressed]) -> Vec<&Pressed> {
    let stands_for = |below: &Pressed, above: &Pressed| {
        below.cgroup.strip_prefix(&above.cgroup).is_some_and(|rest| rest.starts_with('/'))
            && below.total_ns >= MOSTLY * above.total_ns
    };
    let by_host = all.chunk_by(|a, b| a.host == b.host).flat_map(|own| {
        let telling = own.iter().filter(move |one| !own.iter().any(|other| stands_for(other, one)));
        telling.take(MAX_CGROUPS)
    });
    by_host.collect()
}

/// The spans of blocked time, from those of the events.
fn with_thinned(timeline: &Timeline, of_events: &str, terms: &[(&str, &str)]) -> String {
    let is_thinned = timeline.holds("ts_ns");
    let filter = terms.iter().find(|(name, _)| *name == "filter").map_or("true", |term| term.1);
    let [events, thinned] = ["NOT ", ""].map(|not| format!("{not}{is_thinned} AND {filter}"));
    let spans = |sql, filter: &str| fill(sql, &[&[("filter", filter)], terms].concat());
    spans(of_events, &events) + &spans(include_str!("thinned_blocked.sql"), &thinned)
}

fn lanes(all: &[Row], host: &str, cgroup: Option<&str>, bins: Bins) -> Vec<Value> {
    let own = all.iter().filter(|row| row.host == host && row.cgroup.as_deref() == cgroup);
    let lanes = spread::lanes(own.map(|row| (row.name.as_str(), &row.spread)), bins);
    let named = lanes.map(|(name, mut lane)| {
        lane["name"] = name.into();
        lane
    });
    named.collect()
}

fn marks(all: &[Mark], host: &str) -> Value {
    let mut own: Vec<_> = all.iter().filter(|mark| mark.host == host).collect();
    own.sort_by_key(|mark| mark.since_ms);
    json!({ "left_out": own.first().map_or(0, |mark| mark.total - own.len()), "notices": own })
}
