//! A recording as it was at one moment, with what has been read of it.

use std::sync::Arc;
use std::time::Duration;

use iorec_schema::lack;

use super::kept::ios::Ios;
use super::kept::spans::Spans;
use super::kept::store::{Cancel, Progress, Store};
use super::scope::Scope;
use crate::engine::Engine;
use crate::error::Error;
use crate::model::recording::{Recording, WorkUnit};
use crate::time::Period;
use crate::warning::{Warning, Warnings};

pub struct Explorer {
    pub engine: Engine,
    /// Its segments, and the pieces that fill in for the events that are gone.
    units: Vec<WorkUnit>,
    ios: Arc<Store<Ios>>,
    spans: Arc<Store<Spans>>,
}

impl Explorer {
    /// What it keeps takes at most the environment's memory.
    pub fn new(recording: Recording) -> Result<Self, Error> {
        let memory_bytes = recording.environment.memory_bytes;
        let stores = (Store::new(memory_bytes / 4 * 3), Store::new(memory_bytes / 4));
        Self::with_stores(recording, Arc::new(stores.0), Arc::new(stores.1))
    }

    /// `None` if a recorder has neither added nor deleted anything since.
    pub fn refreshed(&self) -> Result<Option<Self>, Error> {
        let with_stores = |new| Self::with_stores(new, self.ios.clone(), self.spans.clone());
        self.engine.recording.reopened()?.map(with_stores).transpose()
    }

    fn with_stores(
        recording: Recording,
        ios: Arc<Store<Ios>>,
        spans: Arc<Store<Spans>>,
    ) -> Result<Self, Error> {
        let recording = recording.with_past()?;
        recording.require_segments()?;
        recording.require(lack::TIMES, "anything on a time axis")?;
        let mut units = recording.units.clone();
        if !recording.filled.is_empty() {
            let fills_in = |unit: &&WorkUnit| {
                recording.filled.pieces.iter().any(|piece| Arc::ptr_eq(piece, &unit.segment))
            };
            units.extend(recording.past()?.units.iter().filter(fills_in).cloned());
        }
        ios.keep_only(&units, &recording);
        spans.keep_only(&units, &recording);
        Ok(Self { engine: Engine::over_copy(recording)?, units, ios, spans })
    }

    pub fn progress(&self) -> Progress {
        self.ios.progress()
    }

    /// Those since the last call, about files that could not be read for a picture.
    pub fn take_warnings(&self) -> Vec<Warning> {
        let mut all = self.engine.recording.environment.warnings.take();
        all.retain(|it| matches!(it, Warning::DeletedSegment { .. } | Warning::DamagedFile { .. }));
        all
    }

    /// For one question, with tables and warnings that no other sees.
    pub(super) fn engine_for(&self, period: Period) -> Result<(Engine, Warnings), Error> {
        self.engine_over(self.engine.recording.part(period))
    }

    /// The same with what lies outside `--since` and `--until`, which a finding's evidence reads too.
    pub fn engine_for_sql(&self) -> Result<(Engine, Warnings), Error> {
        match self.engine.recording.widened(Period::ALWAYS)? {
            Some(whole) => self.engine_over(whole.with_past()?.part(Period::ALWAYS)),
            None => self.engine_for(Period::ALWAYS),
        }
    }

    fn engine_over(&self, part: Recording) -> Result<(Engine, Warnings), Error> {
        let warnings = part.environment.warnings.clone();
        Ok((self.engine.over_part(part)?, warnings))
    }

    /// Reads for no longer than that. It gives the part that has been read, which is spread evenly over
    /// the period, and the times that are left.
    pub(super) fn read_for(
        &self,
        wait: Duration,
        (scope, period, cancel): (&Scope, Period, &Cancel),
    ) -> Result<(Self, Vec<Period>), Error> {
        let recording = &*self.engine.recording;
        let units = self.units_for(scope, period, |unit| unit.segment.oldest_open_ns());
        let mut spread = Vec::from_iter(units.iter().copied().enumerate());
        spread.sort_by_key(|(position, _)| position.reverse_bits());
        let spread = Vec::from_iter(spread.into_iter().map(|(_, unit)| unit));
        match self.ios.scan((recording, &spread, period), &cancel.or_after(wait), || (), |(), _| ())
        {
            Ok(_) | Err(Error::Cancelled) => {}
            Err(error) => return Err(error),
        }
        let (read, unread) = self.ios.divide(units, recording);
        let Self { engine, ios, spans, .. } = self;
        let (engine, units) = (engine.clone(), read.into_iter().cloned().collect());
        let part = Self { engine, units, ios: Arc::clone(ios), spans: Arc::clone(spans) };
        Ok((part, unread.iter().map(|unit| unit.segment.period()).collect()))
    }

    /// Over the segments that can have I/Os that were under way in the period.
    pub(super) fn scan_ios<Sum: Send>(
        &self,
        (scope, period, cancel): (&Scope, Period, &Cancel),
        nothing: impl Fn() -> Sum + Sync,
        add: impl Fn(&mut Sum, &Ios) + Sync,
    ) -> Result<Vec<Sum>, Error> {
        let units = self.units_for(scope, period, |unit| unit.segment.oldest_open_ns());
        self.ios.scan((&self.engine.recording, &units, period), cancel, nothing, add)
    }

    /// The same for what is above the block layer. A segment has the sleeps that ended in it, and
    /// its marker does not say when those began.
    pub(super) fn scan_spans<Sum: Send>(
        &self,
        (scope, period, cancel): (&Scope, Period, &Cancel),
        nothing: impl Fn() -> Sum + Sync,
        add: impl Fn(&mut Sum, &Spans) + Sync,
    ) -> Result<Vec<Sum>, Error> {
        let units = self.units_for(scope, period, |_| i64::MIN);
        self.spans.scan((&self.engine.recording, &units, period), cancel, nothing, add)
    }

    fn units_for(
        &self,
        scope: &Scope,
        period: Period,
        earliest_ns: impl Fn(&WorkUnit) -> i64,
    ) -> Vec<&WorkUnit> {
        /// A segment's first records can be a moment older than it is.
        const MARGIN_NS: i64 = 100_000_000;
        let is_needed = |unit: &&WorkUnit| {
            scope.has_host(unit.segment.host())
                && period
                    .widened(MARGIN_NS)
                    .touches(earliest_ns(unit), unit.segment.period().end_ns)
        };
        self.units.iter().filter(is_needed).collect()
    }
}
