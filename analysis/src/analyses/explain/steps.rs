//! The steps so far, and the queries that gave them.

use serde::de::DeserializeOwned;

use super::lookup::{Other, Span};
use super::step::Step;
use super::surroundings::engine_around;
use crate::engine::Engine;
use crate::error::Error;

/// Of one kind under one call, only the longest are listed.
pub const MAX_LISTED: usize = 4;
const OUTSIDE_PERIOD: &str = "-- Run this one without --since and --until.\n";

pub struct Steps<'a> {
    in_period: &'a Engine,
    /// Takes over once it is known what to explain.
    pub around: Option<Engine>,
    pub all: Vec<Step>,
    pub queries: Vec<String>,
    /// Where the first step began, on the steady clock.
    origin_ns: i64,
}

impl<'a> Steps<'a> {
    pub fn new(engine: &'a Engine) -> Self {
        Self { in_period: engine, around: None, all: Vec::new(), queries: Vec::new(), origin_ns: 0 }
    }

    pub fn engine(&self) -> &Engine {
        self.around.as_ref().unwrap_or(self.in_period)
    }

    pub fn has(&self, subject: &str) -> bool {
        self.engine().recording.has_any(subject)
    }

    /// Whether there is more to see from here on than the period.
    pub fn leave_period(&mut self) -> Result<bool, Error> {
        self.around = engine_around(self.in_period)?;
        Ok(self.around.is_some())
    }

    pub async fn query<T: DeserializeOwned>(&mut self, sql: String) -> Result<Vec<T>, Error> {
        let rows = self.engine().answer(&sql).await?.parse();
        let note = if self.around.is_some() { OUTSIDE_PERIOD } else { "" };
        self.queries.push(format!("{note}{}", sql.trim_end()));
        rows
    }

    /// Adds a step for the span, and returns it for its details.
    pub fn add(&mut self, depth: usize, step: &str, span: &Span) -> &mut Step {
        if self.all.is_empty() {
            self.origin_ns = span.ts_ns;
        }
        self.all.push_mut(Step {
            host: span.host.clone(),
            depth,
            step: step.to_owned(),
            device: span.device.clone(),
            ts: span.wall_us * 1000,
            offset_ns: span.ts_ns - self.origin_ns,
            dur_ns: span.length_ns,
            is_open: span.is_open,
            ..Step::default()
        })
    }

    /// The I/O that was on the span's device during it.
    pub fn add_others(&mut self, depth: usize, span: &Span, others: Vec<Other>) {
        let span = Span { length_ns: None, is_open: false, ..span.clone() };
        for other in others {
            let step = self.add(depth, &other.place, &span);
            (step.owner, step.detail) = (other.who.name(), other.op);
            (step.ios, step.bytes) = (Some(other.ios), other.bytes);
        }
    }
}
