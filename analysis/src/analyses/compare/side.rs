//! One of the two periods that are compared.

use iorec_schema::rows::words;
use iorec_schema::{errno, subject};
use serde::Deserialize;

use crate::analyses::group::Group;
use crate::analyses::only::Only;
use crate::analyses::timeline::{self, Timeline};
use crate::analyses::vfs::calls::Calls;
use crate::engine::{Engine, Query};
use crate::error::Error;
use crate::model::filter::{Filter, Level};
use crate::model::owner::sql::{self as owner, Field};
use crate::model::recording::{DiskName, Segment};
use crate::model::selection::Selection;
use crate::sql::{fill, literal, op_is_among};
use crate::time::Period;

/// The syncs that the kernel counts.
const SYNCS: &str = "fsync fdatasync sync_file_range syncfs";

#[derive(Deserialize)]
pub(super) struct Figure {
    pub host: String,
    pub device: String,
    /// What must have been recorded for the figure's absence to mean zero.
    pub needs: String,
    pub subject: String,
    pub samples: i64,
    pub metric: String,
    pub number: Option<f64>,
}

/// Host, device, subject and metric.
pub(super) type Key = [String; 4];

pub struct Side {
    engine: Engine,
    /// Its figures, one to a row.
    pub query: Query,
    /// Those of its syncs, which over the thinned past are among the others.
    pub syncs: Option<Query>,
    filter: Filter,
}

impl Side {
    /// With the error for a host or device that it lacks, which the other side may have.
    pub(super) fn new(
        engine: &Engine,
        selection: &Selection,
    ) -> Result<(Self, Option<Error>), Error> {
        engine.recording.require_segments()?;
        let (filter, unknown) = Filter::lenient(selection, &engine.recording, Level::Block);
        let above = Filter::lenient(selection, &engine.recording, Level::Above).0.every_layer();
        let hosts = engine.recording.coverage().into_iter().map(|(host, coverage)| {
            format!("({}, {:e})", literal(host), coverage.recorded_ns.max(1) as f64 / 1e9)
        });
        let recorded = ("recorded", &*hosts.collect::<Vec<_>>().join(", "));
        let counted = if selection.is_by_process() { "false" } else { &above };
        let comm = owner::label_candidates(Field::Comm);
        if let Some(timeline) = Timeline::of(&engine.recording) {
            let owner = format!(
                "CASE WHEN cgroup <> '/' THEN cgroup ELSE regexp_replace(coalesce({comm}, 'unknown'), '^kworker/.*', 'kworker') END AS owner"
            );
            let ios = |key| timeline.ios(&["host", "device", key], &filter.every_layer(), None);
            let terms = [
                recorded,
                ("of_ops", &ios("op")),
                ("of_owners", &ios(&owner)),
                ("p50", &timeline::percentile(0.5)),
                ("p99", &timeline::percentile(0.99)),
                ("calls", &timeline.table("vfs_histogram")),
                ("counted", counted),
            ];
            let query = Query::new(engine, fill(include_str!("../timeline/figures.sql"), &terms));
            return Ok((Self { engine: engine.clone(), query, syncs: None, filter }, unknown));
        }
        let only = Only { ops: SYNCS.split(' ').map(str::to_owned).collect(), files: Vec::new() };
        let by = &[Group::Device, Group::Op];
        let syncs = Calls { engine, places: counted, only: &only, by, intervals: None }
            .figures_in(include_str!("syncs.sql"), &[recorded])?;
        let sql = fill(
            include_str!("figures.sql"),
            &[
                recorded,
                ("filter", &filter.every_layer()),
                ("counted", counted),
                ("is_sync", &op_is_among(SYNCS)),
                ("above", &above),
                ("is_failure", &errno::is_failure_sql()),
                ("comm", &comm),
            ],
        );
        Ok((
            Self {
                engine: engine.clone(),
                query: Query::new(engine, sql),
                syncs: Some(syncs),
                filter,
            },
            unknown,
        ))
    }

    pub fn period(&self) -> Period {
        self.engine.recording.recorded_period()
    }

    pub(super) fn is_thinned(&self) -> bool {
        !self.engine.recording.filled.is_empty()
    }

    pub fn hosts(&self) -> Vec<&str> {
        self.engine.recording.coverage().into_keys().collect()
    }

    /// Whether it would have shown such a figure, had there been anything to count.
    pub(super) fn has_watched(&self, host: Option<&str>, figure: &Figure) -> bool {
        let is_on_host = |segment: &Segment| host.is_none_or(|host| segment.host() == host);
        let mut segments =
            self.engine.recording.segments().filter(|segment| is_on_host(segment)).peekable();
        let has_device = self
            .engine
            .recording
            .devices()
            .iter()
            .any(|(segment, device)| is_on_host(segment) && device.device == figure.device);
        // The thinned past keeps too few throttles to count them.
        let is_counted =
            !self.is_thinned() || [subject::BLOCK, subject::VFS].contains(&&*figure.needs);
        is_counted
            && segments.peek().is_some()
            && segments.all(|Segment { files, .. }| {
                files.marker.has_recorded(&figure.needs)
                    && (has_device || files.marker.device_filter.is_none())
            })
    }

    pub(super) fn settings(&self) -> Vec<(Key, String)> {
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
