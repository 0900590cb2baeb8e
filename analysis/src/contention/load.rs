//! What a disk was asked to do in a stretch of time, and how long that took.

use std::collections::BTreeMap;

use iorec_schema::rows::Device;

use super::by_window::ByWindow;
use super::disk::Disk;
use super::interval_union::IntervalUnion;
use super::pacing::{self, Pacing};
use super::request_kind::{Op, RequestKind};
use super::thresholds::{HOSTS_DELAY_NS, LARGEST_PIECE_BYTES, LEAST_DELAY_NS, MOST_QUICK_SHARE};
use super::written::Written;

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub count: f64,
    pub total_ns: f64,
}

impl Tally {
    pub fn add(&mut self, other: Self) {
        self.count += other.count;
        self.total_ns += other.total_ns;
    }

    pub fn mean_ns(self) -> Option<f64> {
        (self.count > 0.0).then(|| self.total_ns / self.count)
    }
}

impl FromIterator<Tally> for Tally {
    fn from_iter<I: IntoIterator<Item = Tally>>(tallies: I) -> Self {
        let mut sum = Self::default();
        tallies.into_iter().for_each(|tally| sum.add(tally));
        sum
    }
}

#[derive(Clone, Copy, Debug)]
pub struct OfKind {
    pub kind: RequestKind,
    pub all: Tally,
    /// Those that found the driver empty.
    pub unloaded: Tally,
    /// How many took less than any delay that counts.
    pub quick: f64,
}

/// The requests that ended in a window, or in several.
#[derive(Clone, Debug, Default)]
pub struct Load {
    pub kinds: Vec<OfKind>,
    /// Without those of discards, which are not transferred.
    pub bytes: f64,
    /// Time for which the driver held at least one.
    pub busy_ns: f64,
    pub pacing: Pacing,
}

impl Load {
    fn by_window(disk: &Disk, window_ns: i64) -> BTreeMap<i64, Self> {
        let (mut windows, mut busy) = (ByWindow::new(window_ns), IntervalUnion::default());
        let mut pieces_until_ns = i64::MIN;
        for request in &disk.requests {
            let length_ns = request.end_ns - request.start_ns;
            let busy_ns = busy.add(request.start_ns, request.end_ns);
            if request.is_measured {
                let load = windows.at(request.end_ns, |_| Self::default());
                let all = Tally { count: 1.0, total_ns: length_ns as f64 };
                let is_unloaded = busy_ns == length_ns && request.depth <= 1;
                let unloaded = if is_unloaded { all } else { Tally::default() };
                let quick = f64::from(all.total_ns < LEAST_DELAY_NS);
                let is_in_pieces = disk.device.nr_requests.is_none()
                    && request.bytes > LARGEST_PIECE_BYTES
                    && request.moved_much();
                if is_in_pieces {
                    pieces_until_ns = pieces_until_ns.max(request.end_ns);
                }
                // Beside pieces that are not judged, a sync that queued behind them would seem the slow one.
                let is_behind_pieces = request.kind.op.is_for_sync()
                    && pieces_until_ns > request.start_ns + length_ns / 2;
                let op = if is_in_pieces || is_behind_pieces { Op::Other } else { request.kind.op };
                load.add_kind(OfKind {
                    kind: RequestKind { op, ..request.kind },
                    all,
                    unloaded,
                    quick,
                });
                if request.kind.op != Op::Other {
                    load.bytes += f64::from(request.bytes);
                }
                load.busy_ns += busy_ns as f64;
            }
        }
        let mut windows = windows.into_map();
        for (window, pacing) in pacing::measure(disk, window_ns) {
            windows.entry(window).and_modify(|load| load.pacing = pacing);
        }
        windows
    }

    #[inline]
    pub fn add_kind(&mut self, added: OfKind) {
        match self.kinds.iter_mut().find(|known| known.kind == added.kind) {
            Some(known) => {
                known.all.add(added.all);
                known.unloaded.add(added.unloaded);
                known.quick += added.quick;
            }
            None => self.kinds.push(added),
        }
    }

    pub fn add(&mut self, other: &Self) {
        other.kinds.iter().for_each(|&added| self.add_kind(added));
        self.bytes += other.bytes;
        self.busy_ns += other.busy_ns;
        self.pacing.add(other.pacing);
    }

    pub fn of(&self, is_wanted: impl Fn(Op) -> bool) -> Tally {
        self.kinds.iter().filter(|of| is_wanted(of.kind.op)).map(|of| of.all).collect()
    }

    /// Whether so much added to each of those requests is more than a busy host would add.
    pub fn is_disks_delay(&self, is_wanted: impl Fn(Op) -> bool, delay_ns: f64) -> bool {
        let kinds = self.kinds.iter().filter(|of| is_wanted(of.kind.op));
        // Each kind counts by its time. A cache can keep writes quick on a disk whose reads all crawl.
        let beyond_ns =
            |of: &OfKind| (of.quick / of.all.count - MOST_QUICK_SHARE) * of.all.total_ns;
        let is_even = kinds.map(beyond_ns).sum::<f64>() <= 0.0;
        delay_ns >= if is_even { LEAST_DELAY_NS } else { HOSTS_DELAY_NS }
    }

    pub fn total(&self) -> Tally {
        self.of(|_| true)
    }

    /// The mean number in the driver while there was any.
    pub fn depth(&self) -> f64 {
        (self.total().total_ns / self.busy_ns.max(1.0)).max(1.0)
    }

    pub fn mean_ns(&self, kind: RequestKind) -> Option<f64> {
        self.kinds.iter().find(|of| of.kind == kind)?.all.mean_ns()
    }
}

/// A disk's load over the whole recording, by window.
pub struct History {
    pub device: Device,
    pub windows: BTreeMap<i64, Load>,
    pub written: BTreeMap<i64, Written>,
    /// From the thinned past, so that many windows in a row are alike whatever the disk did.
    pub is_evened: bool,
}

impl History {
    pub fn of(disk: &Disk, window_ns: i64) -> Self {
        Self {
            device: disk.device.clone(),
            windows: Load::by_window(disk, window_ns),
            written: Written::by_window(disk, window_ns),
            is_evened: false,
        }
    }

    pub fn evened(device: Device) -> Self {
        Self { device, windows: BTreeMap::new(), written: BTreeMap::new(), is_evened: true }
    }

    pub fn add(&mut self, next: Self) {
        for (window, load) in next.windows {
            self.windows.entry(window).or_default().add(&load);
        }
        for (window, written) in next.written {
            self.written.entry(window).or_default().add(written);
        }
    }
}
