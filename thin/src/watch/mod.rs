//! Looks through each segment's piece for what should be pinned.

mod departures;
mod normal;
mod sign;
mod signals;
mod stalls;

use self::departures::Departures;
pub use self::sign::{Sign, SignKind};
use crate::piece::Piece;

#[derive(Clone, Copy)]
pub struct WatchLimits {
    /// `i64::MAX` is no limit.
    pub stall_ns: i64,
    pub on_full: bool,
    pub on_departure: bool,
}

pub struct Watch {
    limits: WatchLimits,
    departures: Departures,
}

impl Watch {
    pub fn new(limits: WatchLimits) -> Self {
        Self { limits, departures: Departures::default() }
    }

    /// The worst of each kind. The piece must not have been reduced.
    pub fn look(&mut self, piece: &Piece) -> Vec<Sign> {
        let WatchLimits { stall_ns, on_full, on_departure } = self.limits;
        let full = on_full.then(|| stalls::lack_of_space(piece)).flatten();
        let departure = on_departure.then(|| self.departures.worst_in(piece)).flatten();
        [full, stalls::longest(piece, stall_ns), departure].into_iter().flatten().collect()
    }
}

#[cfg(test)]
mod tests;
