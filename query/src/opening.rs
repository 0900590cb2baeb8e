//! Which part of a recording a command opens, and for what.

use std::path::Path;

use iorec_analysis::engine::Engine;
use iorec_analysis::environment::Environment;
use iorec_analysis::error::Error;
use iorec_analysis::model::recording::{Recording, Source};

use crate::cli::Recorded;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// A user's statements, which may put other tables in place of those that the analyses read.
    Sql,
    Events,
    /// The events, with the thinned past where they are gone.
    Timeline,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Opening {
    pub purpose: Purpose,
    since: Option<String>,
    until: Option<String>,
    at: Option<String>,
}

impl Opening {
    /// `at` is what `--at` gives.
    pub fn new(recorded: &Recorded, at: Option<&str>, purpose: Purpose) -> Self {
        let Recorded { since, until, .. } = recorded.clone();
        Self { purpose, since, until, at: at.map(str::to_owned) }
    }

    pub fn has_period_of(&self, other: &Self) -> bool {
        *self == Self { purpose: self.purpose, ..other.clone() }
    }

    pub fn recording(&self, path: &Path, environment: &Environment) -> Result<Recording, Error> {
        let Self { since, until, at, .. } = self.clone();
        match at {
            Some(at) => Recording::open_at(path, &at, environment),
            None => Recording::open(&Source { path: path.to_owned(), since, until }, environment),
        }
    }

    pub fn engine(&self, recording: Recording) -> Result<Engine, Error> {
        match self.purpose {
            Purpose::Timeline => Engine::over(recording.with_past()?),
            Purpose::Sql | Purpose::Events => Engine::over(recording),
        }
    }
}
