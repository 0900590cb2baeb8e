//! Makes a piece coarser, until it fits.

mod chains;
mod grain;
mod labels;
mod owners;
mod readings;
mod samples;
mod sums;
mod totals;
mod windows;

pub use self::grain::Grain;
pub use self::labels::Label;
use crate::piece::Piece;

/// The owners that a window tells apart: this many if they fit, and then half as many.
const MOST_OWNERS: usize = 320;
const FEWEST_OWNERS: usize = 8;
/// Owners are merged before there are fewer windows than this, or an incident would have none.
const FEWEST_WINDOWS: usize = 8;
/// What a row that is kept whole takes, with the rows that explain it.
const SAMPLE_BYTES: u64 = 120;

impl Piece {
    pub fn reduce(&mut self, grain: Grain) {
        let (room, mut owners) = (grain.bytes * 7 / 10, MOST_OWNERS);
        let mut most_windows = usize::MAX;
        loop {
            windows::join(self, grain, most_windows);
            totals::regroup(self, owners);
            self.renumber();
            let (bytes, windows) = (totals::bytes(self), self.windows.len());
            if bytes <= room {
                break;
            } else if windows > FEWEST_WINDOWS {
                let fitting = (windows as u64 * room / bytes) as usize;
                most_windows = fitting.clamp(FEWEST_WINDOWS, windows - 1);
            } else if owners > FEWEST_OWNERS {
                owners /= 2;
            } else if windows > 1 {
                most_windows = windows / 2;
            } else {
                break;
            }
        }
        let labels = labels::labels(&self.contexts);
        self.keep_samples(&labels, (grain.bytes / 4 / SAMPLE_BYTES) as usize);
        readings::shorten(self, grain.bytes / 20);
        self.renumber();
    }
}
