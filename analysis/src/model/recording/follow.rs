//! Follows a running recorder, segment by segment.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::listing::{Listed, Listing};
use super::{Location, Recording, Source};
use crate::environment::Environment;
use crate::error::Error;
use crate::time::Period;
use crate::warning::Warning;

const LOCAL_PAUSE: Duration = Duration::from_millis(100);
const REMOTE_PAUSE: Duration = Duration::from_secs(2);
/// Listing a large ring takes a while, and should leave the core mostly free.
const PAUSE_PER_LISTING: u32 = 4;

/// Begins at the source's `since`, or else with the newest segment. It has no end.
pub struct Follower {
    source: Source,
    environment: Environment,
    location: Location,
    period: Period,
    /// By run, the next segment to give.
    next: HashMap<String, i64>,
    has_begun: bool,
    listing_time: Duration,
}

impl Follower {
    pub fn new(source: &Source, environment: &Environment) -> Result<Self, Error> {
        Ok(Self {
            source: source.clone(),
            environment: environment.clone(),
            location: Location::new(&source.path, environment)?,
            period: Period::ALWAYS,
            next: HashMap::new(),
            has_begun: false,
            listing_time: Duration::ZERO,
        })
    }

    /// The segments that were sealed since the last call, if any were.
    pub fn poll(&mut self) -> Result<Option<Recording>, Error> {
        let (is_first, began) = (!std::mem::replace(&mut self.has_begun, true), Instant::now());
        let listing = Listing::read(&self.location);
        self.listing_time = began.elapsed();
        let listing = match listing {
            Err(Error::Empty { .. }) if is_first && self.source.path.is_dir() => return Ok(None),
            Err(Error::Empty { .. } | Error::Missing(_)) if !is_first => return Ok(None),
            listing => listing?,
        };
        let newest = || listing.runs.iter().filter_map(|run| run.last()).map(|listed| &listed.name);
        if is_first {
            let span = listing.span(false);
            match self.source.since.as_deref() {
                None => self.next.extend(newest().map(|name| {
                    (name.run.clone(), name.sequence + i64::from(name.end_ns < span.end_ns))
                })),
                since => self.period = Period::parse(since, None, span, &self.environment.zone)?,
            }
        }
        self.environment.warnings.add(listing.runs.iter().filter_map(|run| self.skipped(run)));
        let is_new = |listed: &Listed| self.is_new(listed);
        let new =
            Recording::read(&self.location, &listing, self.period, &self.environment, is_new)?;
        self.next.extend(newest().map(|name| (name.run.clone(), name.sequence + 1)));
        Ok(Some(new).filter(|new| new.segments().next().is_some()))
    }

    /// How long to wait before polling again.
    pub fn pause(&self) -> Duration {
        let least = if self.location.is_remote() { REMOTE_PAUSE } else { LOCAL_PAUSE };
        least.max(self.listing_time * PAUSE_PER_LISTING)
    }

    fn is_new(&self, listed: &Listed) -> bool {
        self.next.get(&listed.name.run).is_none_or(|&next| listed.name.sequence >= next)
    }

    fn skipped(&self, run: &[Listed]) -> Option<Warning> {
        let first = &run.iter().find(|listed| self.is_new(listed))?.name;
        let count = first.sequence - self.next.get(&first.run)?;
        (count > 0).then_some(Warning::SkippedSegments { count })
    }
}
