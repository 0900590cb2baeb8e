//! `ioquery compare`.

use std::collections::{BTreeMap, BTreeSet};

use datafusion::arrow::datatypes::DataType;
use iorec_schema::rows::words;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::fill;
use super::filter::{Filter, Level};
use crate::cli::{CompareOptions, Format, Recorded, Selection};
use crate::contention::DiskName;
use crate::engine::Engine;
use crate::error::Error;
use crate::output::answer::Answer;
use crate::output::table::TextTable;
use crate::output::text::{duration, for_terminal, size};
use crate::output::{self, Output};
use crate::recording::Segment;
use crate::sql::literal;
use crate::time;

/// A figure has changed if it moved by this factor, and rests on this many observations.
const FACTOR: f64 = 1.5;
const ENOUGH: i64 = 16;
/// A p99 needs a few observations beyond it.
const ENOUGH_FOR_A_TAIL: i64 = 300;

#[derive(Deserialize)]
struct Figure {
    host: String,
    device: String,
    /// What must have been recorded for the figure's absence to mean zero.
    needs: String,
    subject: String,
    samples: i64,
    metric: String,
    number: Option<f64>,
}

/// Host, device, subject and metric.
type Key = [String; 4];

#[derive(Default, Serialize)]
struct Change {
    host: String,
    device: Option<String>,
    subject: String,
    metric: String,
    before: Option<f64>,
    after: Option<f64>,
    ratio: Option<f64>,
    before_setting: Option<String>,
    after_setting: Option<String>,
    has_changed: bool,
}

struct Side {
    engine: Engine,
    sql: String,
    filter: Filter,
}

impl Side {
    /// With the error for a host or device that it lacks, which the other side may have.
    fn open(recorded: &Recorded, selection: &Selection) -> Result<(Self, Option<Error>), Error> {
        let engine = Engine::open(recorded)?;
        engine.require_segments()?;
        let (filter, unknown) = Filter::lenient(selection, &engine.recording, Level::Block);
        let above = Filter::lenient(selection, &engine.recording, Level::Above).0.every_layer();
        let hosts = engine.recording.coverage().into_iter().map(|(host, coverage)| {
            format!("({}, {:e})", literal(host), coverage.recorded_ns.max(1) as f64 / 1e9)
        });
        let is_by_process = !(selection.pids.is_empty() && selection.comms.is_empty());
        let sql = fill(
            include_str!("compare.sql"),
            &[
                ("recorded", &hosts.collect::<Vec<_>>().join(", ")),
                ("filter", &filter.every_layer()),
                ("counted", if is_by_process { "false" } else { &above }),
                ("above", &above),
            ],
        );
        Ok((Self { engine, sql, filter }, unknown))
    }

    fn hosts(&self) -> Vec<&str> {
        self.engine.recording.coverage().into_keys().collect()
    }

    /// Whether it would have shown such a figure, had there been anything to count.
    fn has_watched(&self, host: Option<&str>, figure: &Figure) -> bool {
        let is_on_host = |segment: &Segment| host.is_none_or(|host| segment.host() == host);
        let mut segments =
            self.engine.recording.segments().filter(|segment| is_on_host(segment)).peekable();
        let has_device = self
            .engine
            .recording
            .devices()
            .iter()
            .any(|(segment, device)| is_on_host(segment) && device.device == figure.device);
        segments.peek().is_some()
            && segments.all(|Segment { files, .. }| {
                files.marker.has_recorded(&figure.needs)
                    && (has_device || files.marker.device_filter.is_none())
            })
    }

    fn settings(&self) -> Vec<(Key, String)> {
        let (recording, mut settings) = (&self.engine.recording, Vec::new());
        let mut add = |host: &str, device: &str, name: &str, value: Option<String>| {
            settings.extend(
                value.map(|value| ([host, device, "setting", name].map(str::to_owned), value)),
            );
        };
        for segment in recording.segments() {
            let marker = &segment.files.marker;
            add(segment.host(), "", "kernel", Some(marker.kernel.clone()));
            for (name, value) in
                words(&marker.dirty_settings).filter_map(|word| word.split_once('='))
            {
                add(segment.host(), "", name, Some(value.to_owned()));
            }
        }
        for (segment, device) in recording.devices() {
            let disk = DiskName { host: segment.host().to_owned(), device: device.device.clone() };
            let text = |number: Option<i64>| number.map(|number| number.to_string());
            let values = [
                ("model", device.model.clone()),
                ("firmware", device.firmware.clone()),
                ("serial", device.serial.clone()),
                ("scheduler", device.scheduler.clone()),
                ("nr_requests", text(device.nr_requests)),
                ("max_request_bytes", text(device.max_request_bytes)),
                ("write_cache", device.write_cache.map(|is_on| is_on.to_string())),
            ];
            for (name, value) in values.into_iter().filter(|_| self.filter.has_disk(&disk)) {
                add(&disk.host, &disk.device, name, value);
            }
        }
        settings
    }
}

fn periods(options: &CompareOptions) -> Result<[Recorded; 2], Error> {
    let given = &options.scope.source.recorded;
    let (since, until) = (options.before_since.clone(), options.before_until.clone());
    Ok(match (&options.after, &options.at) {
        (Some(after), _) => [
            Recorded { since, until, ..given.clone() },
            Recorded { recording: after.clone(), ..given.clone() },
        ],
        (None, at @ Some(_)) => [
            Recorded { until: at.clone(), ..given.clone() },
            Recorded { since: at.clone(), ..given.clone() },
        ],
        (None, None) => {
            let until = until.or(given.since.clone()).ok_or_else(|| {
                Error::Usage("give a second recording, or say with --at or --since where the later period begins".into())
            })?;
            let later =
                Recorded { since: given.since.clone().or(Some(until.clone())), ..given.clone() };
            [Recorded { since, until: Some(until), ..given.clone() }, later]
        }
    })
}

pub async fn run(options: &CompareOptions) -> Result<(), Error> {
    let scope = &options.scope;
    let [before, after] = periods(options)?.map(|recorded| Side::open(&recorded, &scope.selection));
    let sides = match (before?, after?) {
        ((_, Some(unknown)), (_, Some(_))) => return Err(unknown),
        ((before, _), (after, _)) => [before, after],
    };
    let mut output =
        Output::stdout(if scope.show_sql { Format::Table } else { scope.source.format })?;
    if scope.show_sql {
        for (name, side) in ["Before", "After"].into_iter().zip(&sides) {
            output.line(&format!("-- {name}: {}", describe(side)))?;
            output.lines(format!("{};", side.sql.trim_end()).lines().map(for_terminal))?;
        }
        return Ok(());
    }
    let changes = changes(&sides).await?;
    if output.format != Format::Table {
        let kind = |name| match name {
            "before" | "after" | "ratio" => DataType::Float64,
            "has_changed" => DataType::Boolean,
            _ => DataType::Utf8,
        };
        let columns = [
            "host",
            "device",
            "subject",
            "metric",
            "before",
            "after",
            "ratio",
            "before_setting",
            "after_setting",
            "has_changed",
        ];
        return output
            .print_answer(Answer::of(&columns.map(|name| (name, kind(name))), &changes)?)
            .await;
    }
    output.lines([
        format!("Before: {}", describe(&sides[0])),
        format!("After:  {}\n", describe(&sides[1])),
    ])?;
    print(&changes, sides.iter().any(|side| side.hosts().len() > 1), &mut output)
}

fn describe(side: &Side) -> String {
    let period = side.engine.recording.recorded_period();
    let start = time::display(period.start_ns, &TimeZone::system());
    let length = duration((period.end_ns - period.start_ns) as f64);
    for_terminal(&format!("{start} for {length}, on {}", side.hosts().join(", "))).into_owned()
}

async fn changes(sides: &[Side; 2]) -> Result<Vec<Change>, Error> {
    // One host may be set against another, but in a fleet each only against itself.
    let is_single = sides.iter().all(|side| side.hosts().len() == 1);
    let host = |own: &str| if is_single { sides[1].hosts()[0] } else { own }.to_owned();
    let (mut figures, mut settings) =
        (BTreeMap::<Key, [Option<Figure>; 2]>::new(), BTreeMap::<Key, [Option<String>; 2]>::new());
    for (number, side) in sides.iter().enumerate() {
        for figure in side.engine.answer(&side.sql).await?.parse::<Figure>()? {
            let key = [
                host(&figure.host),
                figure.device.clone(),
                figure.subject.clone(),
                figure.metric.clone(),
            ];
            figures.entry(key).or_default()[number] = Some(figure);
        }
        for (mut key, value) in side.settings() {
            key[0] = host(&key[0]);
            settings.entry(key).or_default()[number] = Some(value);
        }
    }
    let named = |[host, device, subject, metric]: Key| Change {
        host,
        device: Some(device).filter(|name| !name.is_empty()),
        subject,
        metric,
        ..Change::default()
    };
    let settings = settings.into_iter().map(|(key, [before, after])| Change {
        has_changed: before.is_some() && after.is_some() && before != after,
        before_setting: before,
        after_setting: after,
        ..named(key)
    });
    let mut unmatched = BTreeSet::new();
    let figures = figures.into_iter().map(|(key, pair)| {
        let is_rate = !(key[3].ends_with("_ns") || key[3] == "mean_bytes");
        let known = pair.iter().flatten().next().expect("one side made the entry");
        let [before, after] = [0, 1].map(|side| match &pair[side] {
            Some(figure) => figure.number,
            None if sides[side].has_watched((!is_single).then_some(&key[0]), known) => {
                is_rate.then_some(0.0)
            }
            None => {
                unmatched.insert(format!("{} on {}", known.needs, known.device));
                None
            }
        });
        let samples = pair.iter().map(|figure| figure.as_ref().map_or(0, |figure| figure.samples));
        let is_enough = match &*key[3] {
            "errors" => true,
            "p99_ns" => samples.min() >= Some(ENOUGH_FOR_A_TAIL),
            _ if is_rate => samples.max() >= Some(ENOUGH),
            _ => samples.min() >= Some(ENOUGH),
        };
        let both = before.zip(after);
        let has_moved = both.is_some_and(|(a, b)| a != b && a.max(b) >= FACTOR * a.min(b));
        let ratio = both.filter(|&(before, _)| before > 0.0).map(|(before, after)| after / before);
        Change { before, after, ratio, has_changed: is_enough && has_moved, ..named(key) }
    });
    let changes = settings.chain(figures).collect();
    if !unmatched.is_empty() {
        output::report(
            "note",
            format!("recorded on one side only: {}", Vec::from_iter(unmatched).join(", ")),
        );
    }
    Ok(changes)
}

fn print(changes: &[Change], has_host: bool, output: &mut Output) -> Result<(), Error> {
    let mut table = TextTable::with_headings(
        ["host", "device", "subject", "metric"],
        ["before", "after", "change"],
    );
    for change in changes.iter().filter(|change| change.has_changed) {
        let in_units = |number: f64| match &*change.metric {
            name if name.ends_with("_ns") => duration(number),
            "mean_bytes" => size(number),
            "bytes_per_s" => size(number) + "/s",
            "waiting_pct" => format!("{number:.1}%"),
            "errors" => number.to_string(),
            _ => format!("{number:.1}"),
        };
        let factor = change.ratio.filter(|&ratio| ratio > 0.0).map(|ratio| match ratio >= 1.0 {
            true => format!("×{ratio:.1}"),
            false => format!("÷{:.1}", 1.0 / ratio),
        });
        table.push([
            Some(change.host.clone()),
            change.device.clone(),
            Some(change.subject.clone()),
            Some(change.metric.trim_end_matches("_ns").to_owned()),
            change.before.map(in_units).or(change.before_setting.clone()),
            change.after.map(in_units).or(change.after_setting.clone()),
            factor,
        ]);
    }
    if table.rows.is_empty() {
        return output.line("No setting differs, and no figure moved by half or more.");
    }
    if !has_host {
        table.remove("host");
    }
    output.lines(table.take_lines(true))
}
