//! The I/Os that a pass sets aside, as any that the page lists is among them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::engine::Engine;
use crate::engine::tables::{InMemory, Shape};
use crate::error::Error;
use crate::model::pair::rows::IoRow;
use crate::model::recording::WorkUnit;
use crate::model::recording::names::Names;

/// About a fifth of the page.
pub const MOST_LISTED: usize = 10_000;

/// The latency, and the id with its sign turned, so that the first of equals is the largest.
pub type Rank = (Option<i64>, i64);

pub struct Ranked {
    pub rank: Rank,
    /// The position of its segment among those that were read.
    pub unit: usize,
    pub io: Box<IoRow>,
}

/// The slowest that it was given, as many as the page can list.
pub struct Foremost {
    all: Vec<Ranked>,
    /// No quicker one is among them.
    pub least_ns: i64,
}

impl Foremost {
    pub fn new(least_ns: i64) -> Self {
        Self { all: Vec::new(), least_ns }
    }

    #[inline(never)]
    pub fn add(&mut self, ranked: Ranked) {
        self.all.push(ranked);
        if self.all.len() > 2 * MOST_LISTED {
            self.cut();
        }
    }

    pub fn merge(&mut self, next: Self, unit: usize) {
        next.all.into_iter().for_each(|ranked| self.add(Ranked { unit, ..ranked }));
    }

    fn cut(&mut self) {
        if self.all.len() > MOST_LISTED {
            let (_, next, _) =
                self.all.select_nth_unstable_by_key(MOST_LISTED, |it| Reverse(it.rank));
            self.least_ns = self.least_ns.max(next.rank.0.unwrap_or(0));
            self.all.truncate(MOST_LISTED);
        }
    }
}

pub struct Slowest {
    pub units: Vec<WorkUnit>,
    pub of_cells: Vec<Ranked>,
    pub of_all: Foremost,
}

impl Slowest {
    /// The rows of `io` for the slowest of all, and for those cells' that are `chosen`.
    pub fn into_table(
        mut self,
        engine: &Engine,
        chosen: &BTreeSet<i64>,
    ) -> Result<InMemory, Error> {
        self.of_all.cut();
        let mut by_unit = BTreeMap::<usize, BTreeMap<i64, IoRow>>::new();
        let of_cells = self.of_cells.into_iter().filter(|ranked| chosen.contains(&ranked.io.id));
        for Ranked { unit, io, .. } in of_cells.chain(self.of_all.all) {
            by_unit.entry(unit).or_default().insert(io.id, *io);
        }
        let address = |unit: &WorkUnit| Arc::as_ptr(&unit.segment) as usize;
        let units = Vec::from_iter(by_unit.keys().map(|&unit| self.units[unit].clone()));
        let rows = BTreeMap::from_iter(units.iter().map(address).zip(by_unit.into_values()));
        let shape = Shape::<IoRow>::new(engine.zone());
        let piece_of = |unit: &WorkUnit| {
            let rows = Vec::from_iter(rows[&address(unit)].values().copied());
            Ok(shape.piece(&rows, &Names::read(&unit.segment)?))
        };
        let (mut table, mut failure) = (shape.table(), Ok(()));
        engine.recording.each_unit(&units, piece_of, |piece| {
            if failure.is_ok() {
                failure = piece.and_then(|piece| table.add(piece));
            }
        })?;
        Ok(failure.map(|()| table)?)
    }
}
