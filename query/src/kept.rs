//! A recording that stays open from one command to the next.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use iorec_analysis::engine::Engine;
use iorec_analysis::environment::Environment;
use iorec_analysis::error::Error;
use iorec_analysis::warning::{Warning, Warnings};

use crate::opening::{Opening, Purpose};
use crate::output::{Feed, Messages};

/// Of other periods than the first, the least lately used are closed beyond this many.
const MOST_OTHERS: usize = 8;

pub struct Kept {
    /// The parent of the scratch folders of this recording, and of no others.
    scratch_parent: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    first: Option<First>,
    /// The most lately used is last.
    engines: Vec<Opened>,
}

#[derive(Clone)]
struct First {
    given: PathBuf,
    /// Another path if it had to be unpacked or imported. The first engine keeps that copy.
    readable: PathBuf,
    opening: Opening,
    /// From the making of that copy.
    warnings: Vec<Warning>,
}

#[derive(Clone)]
struct Opened {
    opening: Opening,
    engine: Engine,
    /// Those that arose as it was opened, which each answer must repeat.
    warnings: Vec<Warning>,
    later_warnings: Feed,
}

impl Kept {
    pub fn new(scratch_parent: PathBuf) -> Self {
        Self { scratch_parent, state: Mutex::default() }
    }

    /// It keeps the first path that it is asked for, and no other, such as a comparison's second.
    pub fn is_for(&self, path: &Path) -> bool {
        self.state().first.as_ref().is_none_or(|first| first.given == path)
    }

    pub fn engine(
        &self,
        path: &Path,
        opening: Opening,
        environment: Environment,
        messages: &Messages,
    ) -> Result<Engine, Error> {
        let opened = match self.reuse(&opening) {
            Some(opened) => opened,
            None => self.open(path, opening, environment, messages)?,
        };
        messages.add(opened.warnings);
        messages.listen_to(&opened.later_warnings);
        Ok(opened.engine)
    }

    pub fn close(&self) {
        self.state().engines.clear();
    }

    fn reuse(&self, wanted: &Opening) -> Option<Opened> {
        let engines = &mut self.state().engines;
        let position = engines.iter().position(|opened| opened.serves(wanted))?;
        engines[position..].rotate_left(1);
        engines.last().cloned()
    }

    /// Nothing is locked meanwhile, as this can take long.
    fn open(
        &self,
        path: &Path,
        opening: Opening,
        environment: Environment,
        messages: &Messages,
    ) -> Result<Opened, Error> {
        let environment = Environment { warnings: Warnings::default(), ..environment };
        let (first, arising) = (self.state().first.clone(), environment.warnings.clone());
        let recording = opening
            .recording(first.as_ref().map_or(path, |first| &first.readable), &environment)
            .inspect_err(|_| messages.add(arising.take()))?;
        let first = first.unwrap_or_else(|| First {
            given: path.to_owned(),
            readable: self.only_scratch_folder().unwrap_or_else(|| path.to_owned()),
            opening: opening.clone(),
            warnings: arising.take(),
        });
        let engine = opening.engine(recording)?;
        let warnings = [first.warnings.clone(), arising.take()].concat();
        let opened = Opened { opening, engine, warnings, later_warnings: Feed::new(arising) };

        let is_other = |opened: &Opened| !opened.opening.has_period_of(&first.opening);
        let mut state = self.state();
        state.engines.push(opened.clone());
        if state.engines.iter().filter(|opened| is_other(opened)).count() > MOST_OTHERS
            && let Some(oldest) = state.engines.iter().position(is_other)
        {
            state.engines.remove(oldest);
        }
        state.first = Some(first);
        Ok(opened)
    }

    /// Before there is an engine, only a bundle's or a capture's copy has one.
    fn only_scratch_folder(&self) -> Option<PathBuf> {
        let entries = self.scratch_parent.read_dir().ok()?.flatten();
        entries.map(|entry| entry.path()).find(|path| path.is_dir())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Opened {
    fn serves(&self, wanted: &Opening) -> bool {
        let purposes = [self.opening.purpose, wanted.purpose];
        let are_alike = !purposes.contains(&Purpose::Sql) && !self.engine.recording.has_pieces();
        self.opening.has_period_of(wanted) && (purposes[0] == purposes[1] || are_alike)
    }
}
