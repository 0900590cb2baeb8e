//! A recording: which segments a query reads, and what the user must know about them.

pub(crate) mod archive;
mod bucket;
mod cgroups;
mod directory;
mod disk_name;
pub(crate) mod export_layout;
mod filled;
mod follow;
mod lacks;
pub(crate) mod listing;
mod location;
pub(crate) mod names;
mod open;
mod pass;
mod pieces;
mod reopen;
mod segment;
pub(crate) mod stack;
mod timeline;
mod warnings;
mod work_unit;
pub(crate) mod workload;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use iorec_schema::rows::{Device, Loss};
use iorec_segment::ReadError;

pub use self::directory::Directory;
pub use self::disk_name::DiskName;
use self::filled::Filled;
pub use self::follow::Follower;
use self::listing::Listed;
pub(crate) use self::location::Location;
pub use self::open::Source;
pub use self::segment::Segment;
pub(crate) use self::work_unit::WorkUnit;
use super::stage::Stage;
use crate::environment::Environment;
use crate::error::Error;
use crate::time::{Moment, Period};

/// How much of the period a host recorded, and until when.
pub struct Coverage {
    pub recorded_ns: i64,
    pub end_ns: i64,
}

pub struct Recording {
    /// By start time. After those that the period touches come those in which its I/Os end.
    pub(crate) units: Vec<WorkUnit>,
    pub period: Period,
    damaged: Vec<ReadError>,
    pub(crate) environment: Environment,
    pub(crate) location: Location,
    /// Those that the period touches.
    pub(crate) summaries: Vec<Listed>,
    pub(crate) triggers: Vec<Listed>,
    /// Of all the segments, whatever the period.
    span: Period,
    /// The segments that ended shortly before the period, with their id bases.
    lead: Vec<(Listed, i64)>,
    /// All those of the thinned past, whatever the period.
    pieces: Arc<[Listed]>,
    past: OnceLock<Arc<Self>>,
    directory: OnceLock<Arc<Directory>>,
    cgroup_paths: OnceLock<BTreeSet<String>>,
    /// Changes with the listing that it was read from.
    listed: u64,
    /// Its units are pieces.
    pub(crate) is_thinned: bool,
    /// Empty unless it was opened as a timeline.
    pub(crate) filled: Filled,
}

impl Recording {
    /// For a part of it to be filled in.
    pub(crate) fn without_content(&self) -> Self {
        Self {
            units: Vec::new(),
            damaged: Vec::new(),
            environment: self.environment.clone(),
            location: self.location.clone(),
            summaries: Vec::new(),
            triggers: Vec::new(),
            lead: Vec::new(),
            pieces: Arc::clone(&self.pieces),
            past: OnceLock::new(),
            directory: OnceLock::new(),
            cgroup_paths: OnceLock::new(),
            filled: Filled::default(),
            ..*self
        }
    }

    /// Fails if the period has no segment, though it may have summaries or pieces.
    pub fn require_segments(&self) -> Result<(), Error> {
        if self.segments().next().is_some() {
            return Ok(());
        }
        let [start, end] = [self.span.start_ns, self.span.end_ns]
            .map(|ns| Moment::new(ns, &self.environment.zone));
        Err(match self.summaries.is_empty() {
            _ if self.has_pieces() => Error::OnlyThinned,
            true => Error::OutsideRecording { start, end },
            false => Error::OnlySummaries { start, end },
        })
    }

    /// Whether the period touches any of the thinned past.
    pub fn has_pieces(&self) -> bool {
        self.pieces
            .iter()
            .any(|Listed { name, .. }| self.period.touches(name.start_ns, name.end_ns))
    }

    /// Where a time of day in a query is looked for: what is recorded of the period, however thinly.
    pub(crate) fn span_for_times(&self) -> Period {
        let widen = |span: Period, Listed { name, .. }: &Listed| Period {
            start_ns: span.start_ns.min(name.start_ns),
            end_ns: span.end_ns.max(name.end_ns),
        };
        self.summaries.iter().chain(&*self.pieces).fold(self.span, widen).within(self.period)
    }

    /// The segments that the period touches, after the pieces that fill in a timeline.
    pub fn segments(&self) -> impl Iterator<Item = &Segment> {
        self.filled.pieces.iter().map(|piece| &**piece).chain(self.event_segments())
    }

    /// Those of its own units.
    pub(crate) fn event_segments(&self) -> impl Iterator<Item = &Segment> {
        self.units.iter().map(|unit| &*unit.segment).filter(|segment| {
            let Period { start_ns, end_ns } = segment.period();
            self.period.touches(start_ns, end_ns)
        })
    }

    /// The part of the period that has segments.
    pub fn recorded_period(&self) -> Period {
        self.recorded_period_on(&[])
    }

    /// The same for those hosts or, if none is given, for all.
    pub fn recorded_period_on(&self, hosts: &[String]) -> Period {
        let is_chosen = |segment: &&Segment| {
            hosts.is_empty() || hosts.iter().any(|host| host == segment.host())
        };
        let periods: Vec<_> = self.segments().filter(is_chosen).map(Segment::period).collect();
        let start_ns = periods.iter().map(|period| period.start_ns).min().unwrap_or(0);
        let end_ns = periods.iter().map(|period| period.end_ns).max().unwrap_or(0);
        Period { start_ns, end_ns }.within(self.period)
    }

    /// The longest stage that every segment measures.
    pub fn whole_stage(&self) -> Stage {
        if self.segments().any(|segment| segment.files.marker.is_lite()) {
            Stage::D2c
        } else {
            Stage::Q2c
        }
    }

    /// Whether any segment recorded the subject.
    pub fn has_any(&self, subject: &str) -> bool {
        self.segments().any(|segment| segment.files.marker.has_recorded(subject))
    }

    /// The losses that the period touches, and later ones that its I/Os were open during.
    pub fn losses(&self) -> impl Iterator<Item = (&Segment, &Loss)> {
        let all = self
            .units
            .iter()
            .flat_map(|unit| unit.segment.losses.iter().map(|loss| (&*unit.segment, loss)));
        // A piece repeats the losses of its segments.
        let thinned = self.filled.pieces.iter().flat_map(|piece| {
            let events = self.with_events(piece.host());
            let own = piece.losses.iter().filter(move |loss| {
                let start_ns = loss.start_ts_ns + piece.files.marker.wall_drift_ns;
                events.within(start_ns, start_ns + 1) == 0
            });
            own.map(|loss| (&**piece, loss))
        });
        thinned.chain(all).filter(|(segment, loss)| {
            let drift_ns = segment.files.marker.wall_drift_ns;
            let is_later = segment.period().start_ns >= self.period.end_ns;
            is_later || self.period.touches(loss.start_ts_ns + drift_ns, loss.end_ts_ns + drift_ns)
        })
    }

    /// Each device with a segment of its host, as last described.
    pub fn devices(&self) -> Vec<(&Segment, &Device)> {
        let mut latest = BTreeMap::new();
        for segment in self.filled.pieces.iter().chain(self.units.iter().map(|unit| &unit.segment))
        {
            for device in &segment.devices {
                // An upgrade of the recorder does not make two disks of one.
                latest.remove(&(segment.host(), device.identity().without_cloud_volume()));
                latest.insert((segment.host(), device.identity()), (&**segment, device));
            }
        }
        latest.into_values().collect()
    }

    pub fn coverage(&self) -> BTreeMap<&str, Coverage> {
        let mut hosts = BTreeMap::new();
        let mut periods: Vec<_> =
            self.segments().map(|segment| (segment.host(), segment.period())).collect();
        periods.sort_by_key(|(_, period)| period.start_ns);
        for (host, Period { start_ns, end_ns }) in periods {
            let coverage = hosts
                .entry(host)
                .or_insert(Coverage { recorded_ns: 0, end_ns: self.period.start_ns });
            let end_ns = end_ns.min(self.period.end_ns);
            coverage.recorded_ns += (end_ns - start_ns.max(coverage.end_ns)).max(0);
            coverage.end_ns = end_ns.max(coverage.end_ns);
        }
        hosts
    }
}
