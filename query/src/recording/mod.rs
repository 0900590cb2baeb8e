//! Opens a recording: which segments a query reads, and what the user must know about them.

mod bucket;
pub mod listing;
pub mod names;
mod pass;
pub mod stack;
mod warnings;
pub mod workload;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use iorec_schema::activity::Activity;
use iorec_schema::rows::{Device, Loss};
use iorec_segment::{ReadError, SegmentFiles};
use jiff::tz::TimeZone;

use self::listing::{Listed, Listing, Location};
use self::names::Names;
pub use self::pass::each_unit;
pub use self::warnings::{not_recorded, warnings};
use crate::cli::Stage;
use crate::error::Error;
use crate::time::{self, Period};

/// Bits of an id that hold the row's position in its run. Those above tell runs apart.
const ROW_BITS: u32 = 48;
/// How far before a period an analysis looks for what is usual.
const LEAD_NS: i64 = 120_000_000_000;

/// A segment whose files have been checked.
#[derive(Debug)]
pub struct Segment {
    pub files: SegmentFiles,
    /// Added to a row's position to make an id that is unique in the recording.
    pub id_base: i64,
    pub devices: Vec<Device>,
    pub losses: Vec<Loss>,
}

impl Segment {
    /// On the wall clock.
    pub fn period(&self) -> Period {
        let marker = &self.files.marker;
        Period {
            start_ns: marker.start_ts_ns + marker.wall_drift_ns,
            end_ns: marker.end_ts_ns + marker.wall_drift_ns,
        }
    }

    pub fn host(&self) -> &str {
        &self.files.marker.host
    }
}

/// A segment to pair, and the next readable one of its run, if that is needed too.
#[derive(Clone, Debug)]
pub struct Unit {
    pub segment: Arc<Segment>,
    pub next: Option<Arc<Segment>>,
    /// The run's segments around this one, and its position among them.
    chain: (Arc<[Arc<Segment>]>, usize),
}

impl Unit {
    /// The segments before it that were read, latest first.
    pub fn earlier(&self) -> impl Iterator<Item = &Segment> {
        let (chain, position) = &self.chain;
        chain[..*position].iter().rev().map(|segment| &**segment)
    }

    /// The rows of a table above the block layer that are this segment's to report. What was open
    /// at its end is the next one's.
    pub fn activity<R: Activity>(&self, names: &Names) -> Result<Vec<R>, ReadError> {
        let mut rows = self.segment.files.activity::<R>(names.contexts.len())?;
        if self.next.is_some() {
            rows.retain(|row| !row.is_open());
        }
        Ok(rows)
    }
}

/// How much of the period a host recorded, and until when.
pub struct Coverage {
    pub recorded_ns: i64,
    pub end_ns: i64,
}

#[derive(Debug)]
pub struct Recording {
    /// By start time. After those that the period touches come those in which its I/Os end.
    pub units: Vec<Unit>,
    pub period: Period,
    pub damaged: Vec<ReadError>,
    pub location: Location,
    /// Those that the period touches.
    pub summaries: Vec<Listed>,
    pub triggers: Vec<Listed>,
    /// Of all the segments, whatever the period.
    span: Period,
    /// The segments that ended shortly before the period, with their id bases.
    lead: Vec<(Listed, i64)>,
}

impl Recording {
    pub fn open(
        path: &Path,
        since: Option<&str>,
        until: Option<&str>,
        zone: &TimeZone,
    ) -> Result<Self, Error> {
        let mut location = Location::new(path)?;
        let listing = match Listing::read(&location) {
            Err(Error::Empty { .. } | Error::Missing(_)) if iorec_blktrace::is_capture(path) => {
                location = Location::new(&crate::import::into_scratch(path)?)?;
                Listing::read(&location)?
            }
            listing => listing?,
        };
        let cut = location.exported_period()?;
        let period = match (since, until) {
            (None, None) => cut,
            _ => Period::parse(since, until, listing.span(true).within(cut), zone)?.within(cut),
        };
        let mut recording = Self::read(&location, &listing, period, |_| true)?;
        if recording.segments().next().is_some() {
            return Ok(recording);
        }
        match recording.damaged.pop() {
            Some(last) if recording.damaged.is_empty() => Err(last.into()),
            Some(last) => {
                recording
                    .damaged
                    .iter()
                    .chain([&last])
                    .for_each(|error| crate::output::report("warning", error));
                Err(Error::AllDamaged(path.to_owned()))
            }
            None if recording.summaries.is_empty() => Err(recording.outside(zone)),
            None => Ok(recording),
        }
    }

    /// Reads those of the listed segments that are wanted, and that the period needs.
    pub fn read(
        location: &Location,
        listing: &Listing,
        period: Period,
        is_wanted: impl Fn(&Listed) -> bool,
    ) -> Result<Self, Error> {
        let touches = |listed: &&Listed| period.touches(listed.name.start_ns, listed.name.end_ns);
        let mut recording = Self {
            units: Vec::new(),
            period,
            damaged: Vec::new(),
            location: location.clone(),
            summaries: listing.summaries.iter().filter(touches).cloned().collect(),
            triggers: listing.triggers.iter().filter(touches).cloned().collect(),
            span: listing.span(false),
            lead: Vec::new(),
        };
        let runs = (0..).zip(&listing.runs).map(|(ordinal, run)| {
            (ordinal << ROW_BITS, run.iter().filter(|listed| is_wanted(listed)).collect::<Vec<_>>())
        });
        let runs: Vec<_> = runs.collect();
        let needed = runs.iter().flat_map(|(id_base, run)| {
            run.iter().copied().filter(touches).map(|listed| (listed, *id_base))
        });
        let loaded = location.in_parallel(&Vec::from_iter(needed), |&(listed, id_base)| {
            (&listed.name, load(location, listed, id_base))
        });
        let mut loaded: HashMap<_, _> = loaded.into_iter().collect();
        let lead = period.start_ns.saturating_sub(LEAD_NS)..period.start_ns;
        for (id_base, run) in runs {
            let earlier = run.iter().filter(|listed| lead.contains(&listed.name.end_ns));
            recording.lead.extend(earlier.map(|&listed| (listed.clone(), id_base)));
            recording.add_run(&run, |listed| {
                loaded.remove(&listed.name).unwrap_or_else(|| load(location, listed, id_base))
            })?;
        }
        recording.units.sort_by_key(|unit| {
            (unit.segment.files.marker.start_ts_ns, unit.segment.files.marker.sequence)
        });
        Ok(recording)
    }

    /// For a part of it to be filled in.
    pub fn without_content(&self) -> Self {
        Self {
            units: Vec::new(),
            damaged: Vec::new(),
            location: self.location.clone(),
            summaries: Vec::new(),
            triggers: Vec::new(),
            lead: Vec::new(),
            ..*self
        }
    }

    /// The error for a period that has no segment.
    pub fn outside(&self, zone: &TimeZone) -> Error {
        let (start, end) =
            (time::display(self.span.start_ns, zone), time::display(self.span.end_ns, zone));
        if self.summaries.is_empty() {
            Error::OutsideRecording { start, end }
        } else {
            Error::OnlySummaries { start, end }
        }
    }

    fn add_run(
        &mut self,
        run: &[&Listed],
        mut load: impl FnMut(&Listed) -> Result<Segment, ReadError>,
    ) -> Result<(), Error> {
        let mut segments: Vec<Arc<Segment>> = Vec::new();
        for listed in run {
            let touches = self.period.touches(listed.name.start_ns, listed.name.end_ns);
            // An I/O's row comes from the segment in which it ends, which may lie after the period.
            let follows = segments
                .last()
                .is_some_and(|last| last.files.marker.sequence < listed.name.sequence);
            if !touches && !follows {
                continue;
            }
            match load(listed) {
                Ok(segment) => {
                    let marker = &segment.files.marker;
                    let oldest_ns = marker.oldest_open_ts_ns.map(|ns| ns + marker.wall_drift_ns);
                    if touches || oldest_ns.is_some_and(|ns| ns < self.period.end_ns) {
                        segments.push(Arc::new(segment));
                    } else {
                        self.add_chain(std::mem::take(&mut segments));
                    }
                }
                Err(error @ ReadError::Newer { .. }) => return Err(error.into()),
                // A running recorder has just deleted it, marker first.
                Err(error) if error.is_not_found() && is_gone(&self.location, listed) => {}
                Err(error) => self.damaged.push(error),
            }
        }
        self.add_chain(segments);
        Ok(())
    }

    fn add_chain(&mut self, segments: Vec<Arc<Segment>>) {
        let chain: Arc<[_]> = segments.into();
        self.units.extend(chain.iter().enumerate().map(|(position, segment)| Unit {
            segment: Arc::clone(segment),
            next: chain.get(position + 1).cloned(),
            chain: (Arc::clone(&chain), position),
        }));
    }

    /// The units, after those of the readable segments just before the period.
    pub fn with_lead(&self) -> Vec<Unit> {
        let load = |(listed, id_base): &(Listed, i64)| load(&self.location, listed, *id_base).ok();
        let lead = self.location.in_parallel(&self.lead, load).into_iter().flatten().map(Arc::new);
        let mut segments: Vec<_> = lead.collect();
        let count = segments.len();
        segments.extend(self.units.iter().map(|unit| Arc::clone(&unit.segment)));
        let unit = |(position, segment): (usize, &Arc<Segment>)| Unit {
            segment: Arc::clone(segment),
            next: segments[position + 1..]
                .iter()
                .find(|next| next.id_base == segment.id_base)
                .cloned(),
            chain: (Arc::default(), 0),
        };
        segments[..count].iter().enumerate().map(unit).chain(self.units.iter().cloned()).collect()
    }

    /// The segments that the period touches.
    pub fn segments(&self) -> impl Iterator<Item = &Segment> {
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
        all.filter(|(segment, loss)| {
            let drift_ns = segment.files.marker.wall_drift_ns;
            let is_later = segment.period().start_ns >= self.period.end_ns;
            is_later || self.period.touches(loss.start_ts_ns + drift_ns, loss.end_ts_ns + drift_ns)
        })
    }

    /// Each device with a segment of its host, as last described.
    pub fn devices(&self) -> Vec<(&Segment, &Device)> {
        let mut latest = BTreeMap::new();
        for Unit { segment, .. } in &self.units {
            for device in &segment.devices {
                let identity = (segment.host(), &device.device, &device.mapper_name, &device.wwid);
                latest.insert(identity, (&**segment, device));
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

fn load(location: &Location, listed: &Listed, id_base: i64) -> Result<Segment, ReadError> {
    listed.read(|folder| {
        let files = SegmentFiles::open(location.source(), folder, &listed.name)?;
        // From afar, a file is fetched only if a query reads it, and is checked then.
        if !location.is_remote() {
            files.verify()?;
        }
        Ok(Segment { devices: files.rows()?, losses: files.rows()?, files, id_base })
    })
}

fn is_gone(location: &Location, listed: &Listed) -> bool {
    let open = |folder: &Path| SegmentFiles::open(location.source(), folder, &listed.name);
    listed.read(open).is_err_and(|error| error.is_not_found())
}
