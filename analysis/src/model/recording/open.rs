//! Opens a recording, and reads the segments that a period needs.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use iorec_segment::{ReadError, SegmentFiles};

use super::listing::{Listed, Listing};
use super::{Location, Recording, Segment, WorkUnit};
use crate::environment::Environment;
use crate::error::Error;
use crate::import;
use crate::time::{Moment, Period, TimeError};
use crate::warning::Warning;

/// Bits of an id that hold the row's position in its run. Those above tell runs apart.
pub(super) const ROW_BITS: u32 = 48;
/// How far before a period an analysis looks for what is usual.
const LEAD_NS: i64 = 120_000_000_000;

/// A period of a recording.
#[derive(Clone, Debug, Default)]
pub struct Source {
    /// A recording's folder, a folder of several, an export, a bundle, a blktrace capture, or
    /// `s3://BUCKET/PREFIX`.
    pub path: PathBuf,
    /// As people type times. Their meaning can depend on when the recording ends.
    pub since: Option<String>,
    pub until: Option<String>,
}

impl Source {
    pub fn whole(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), ..Self::default() }
    }
}

impl Recording {
    /// It has a segment, a summary or a piece in the period.
    pub fn open(source: &Source, environment: &Environment) -> Result<Self, Error> {
        let (since, until) = (source.since.as_deref(), source.until.as_deref());
        Self::open_period(&source.path, environment, |recorded| match (since, until) {
            (None, None) => Ok(Period::ALWAYS),
            _ => Period::parse(since, until, recorded, &environment.zone),
        })
    }

    /// The same for the moment that `--at` gives.
    pub fn open_at(path: &Path, at: &str, environment: &Environment) -> Result<Self, Error> {
        Self::open_period(path, environment, |recorded| {
            Period::parse_moment(at, recorded, &environment.zone)
        })
    }

    /// The same recording over a wider period. `None` if there is nothing outside its own.
    pub(crate) fn widened(&self, period: Period) -> Result<Option<Self>, Error> {
        let period = period.within(self.location.exported_period()?);
        if period == self.period {
            return Ok(None);
        }
        let listing = Listing::read(&self.location)?;
        Self::read(&self.location, &listing, period, &self.environment, |_| true).map(Some)
    }

    fn open_period(
        path: &Path,
        environment: &Environment,
        choose: impl FnOnce(Period) -> Result<Period, TimeError>,
    ) -> Result<Self, Error> {
        let mut location = Location::new(path, environment)?;
        let listing = match Listing::read(&location) {
            Err(Error::Empty { .. } | Error::Missing(_)) if import::is_capture(path) => {
                location = Location::of_capture(path, environment)?;
                Listing::read(&location)?
            }
            listing => listing?,
        };
        let exported = location.exported_period()?;
        let period = choose(listing.span(true).within(exported))?.within(exported);
        let mut recording = Self::read(&location, &listing, period, environment, |_| true)?;
        let Err(mut no_segments) = recording.require_segments() else { return Ok(recording) };
        if let Error::OutsideRecording { start, .. } = &mut no_segments
            && let Some(first_ns) = listing.pieces.iter().map(|piece| piece.name.start_ns).min()
        {
            *start = Moment::new(first_ns.min(recording.span.start_ns), &environment.zone);
        }
        match recording.damaged.len() {
            0 if recording.summaries.is_empty() && !recording.has_pieces() => Err(no_segments),
            0 => Ok(recording),
            1 => Err(recording.damaged.remove(0).into()),
            _ => {
                let causes = recording.damaged.iter().map(ReadError::to_string);
                environment.warnings.add(causes.map(|cause| Warning::UnreadableSegment { cause }));
                Err(Error::AllDamaged(path.to_owned()))
            }
        }
    }

    /// Reads those of the listed segments that are wanted, and that the period needs.
    pub(crate) fn read(
        location: &Location,
        listing: &Listing,
        period: Period,
        environment: &Environment,
        is_wanted: impl Fn(&Listed) -> bool,
    ) -> Result<Self, Error> {
        let load =
            |listed: &Listed, id_base| Segment::load(location, listed, id_base).map(Arc::new);
        Self::read_with(location, listing, period, environment, is_wanted, load)
    }

    /// The same for a caller that has some of them already. `load` is given an id base.
    pub(super) fn read_with(
        location: &Location,
        listing: &Listing,
        period: Period,
        environment: &Environment,
        is_wanted: impl Fn(&Listed) -> bool,
        load: impl Fn(&Listed, i64) -> Result<Arc<Segment>, ReadError> + Sync,
    ) -> Result<Self, Error> {
        let touches = |listed: &&Listed| period.touches(listed.name.start_ns, listed.name.end_ns);
        let mut recording = Self {
            units: Vec::new(),
            period,
            damaged: Vec::new(),
            environment: environment.clone(),
            location: location.clone(),
            summaries: listing.summaries.iter().filter(touches).cloned().collect(),
            triggers: listing.triggers.iter().filter(touches).cloned().collect(),
            span: listing.span(false),
            lead: Vec::new(),
            pieces: listing.pieces.as_slice().into(),
            past: Default::default(),
            directory: Default::default(),
            cgroup_paths: Default::default(),
            listed: listing.fingerprint(),
            is_thinned: false,
            filled: Default::default(),
        };
        let runs = (0..).zip(&listing.runs).map(|(ordinal, run)| {
            (ordinal << ROW_BITS, run.iter().filter(|listed| is_wanted(listed)).collect::<Vec<_>>())
        });
        let runs: Vec<_> = runs.collect();
        let needed = runs.iter().flat_map(|(id_base, run)| {
            run.iter().copied().filter(touches).map(|listed| (listed, *id_base))
        });
        let loaded = location.in_parallel(&Vec::from_iter(needed), |&(listed, id_base)| {
            (&listed.name, load(listed, id_base))
        });
        let mut loaded: HashMap<_, _> = loaded.into_iter().collect();
        let lead = period.start_ns.saturating_sub(LEAD_NS)..period.start_ns;
        for (id_base, run) in runs {
            let earlier = run.iter().filter(|listed| lead.contains(&listed.name.end_ns));
            recording.lead.extend(earlier.map(|&listed| (listed.clone(), id_base)));
            recording.add_run(&run, |listed| {
                loaded.remove(&listed.name).unwrap_or_else(|| load(listed, id_base))
            })?;
        }
        recording.units.sort_by_key(|unit| {
            (unit.segment.files.marker.start_ts_ns, unit.segment.files.marker.sequence)
        });
        Ok(recording)
    }

    fn add_run(
        &mut self,
        run: &[&Listed],
        mut load: impl FnMut(&Listed) -> Result<Arc<Segment>, ReadError>,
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
                        segments.push(segment);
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

    pub(super) fn add_chain(&mut self, segments: Vec<Arc<Segment>>) {
        let chain: Arc<[_]> = segments.into();
        self.units.extend(chain.iter().enumerate().map(|(position, segment)| WorkUnit {
            segment: Arc::clone(segment),
            next: chain.get(position + 1).cloned(),
            chain: (Arc::clone(&chain), position),
        }));
    }

    /// The units, after those of the readable segments just before the period.
    pub(crate) fn with_lead(&self) -> Vec<WorkUnit> {
        let load = |(listed, id_base): &(Listed, i64)| {
            Segment::load(&self.location, listed, *id_base).ok()
        };
        let lead = self.location.in_parallel(&self.lead, load).into_iter().flatten().map(Arc::new);
        let mut segments: Vec<_> = lead.collect();
        let count = segments.len();
        segments.extend(self.units.iter().map(|unit| Arc::clone(&unit.segment)));
        let unit = |(position, segment): (usize, &Arc<Segment>)| WorkUnit {
            segment: Arc::clone(segment),
            next: segments[position + 1..]
                .iter()
                .find(|next| next.id_base == segment.id_base)
                .cloned(),
            chain: (Arc::default(), 0),
        };
        segments[..count].iter().enumerate().map(unit).chain(self.units.iter().cloned()).collect()
    }
}

fn is_gone(location: &Location, listed: &Listed) -> bool {
    let open = |folder: &Path| SegmentFiles::open(location.source(), folder, &listed.name);
    listed.read(open).is_err_and(|error| error.is_not_found())
}
