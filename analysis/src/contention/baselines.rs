//! What is usual for each disk, learnt from the recording itself.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::RangeInclusive;
use std::sync::{Arc, OnceLock};

use iorec_schema::rows::Device;
use iorec_segment::ReadError;
use rustc_hash::FxHashMap;

use super::bursts::{self, InBurst};
use super::ceiling::{self, Ceiling};
use super::disk::{Disk, Request};
use super::kept_ios::KeptIos;
use super::load::History;
use super::progress::{Progress, ProgressLog};
use super::slowdown::{self, Slowdown, Wander};
use super::thinned::{Axis, Loads};
use super::thresholds::{BURST_EDGE_WINDOWS, SHORTEST_WINDOW_NS};
use super::traffic::Traffic;
use super::usual_times::UsualTimes;
use crate::error::Error;
use crate::model::recording::{DiskName, Recording, WorkUnit};

/// Windows grow beyond this many, so that memory does not.
const MAX_WINDOWS: i64 = 8192;

#[derive(Default)]
pub struct Baselines {
    pub window_ns: i64,
    pub is_thinned: bool,
    disks: FxHashMap<DiskName, Baseline>,
    unknown: Baseline,
}

/// Learnt when first needed, and then shared by every query.
pub struct LazyBaselines {
    pub recording: Arc<Recording>,
    learnt: OnceLock<Result<Baselines, Arc<ReadError>>>,
}

impl LazyBaselines {
    pub fn new(recording: Arc<Recording>) -> Self {
        Self { recording, learnt: OnceLock::new() }
    }

    pub fn get(&self) -> Result<&Baselines, Error> {
        self.get_or(|| Baselines::learn(&self.recording))
    }

    /// Learns them from the disks that `read` gives for each segment of events, and hands `fold` what else
    /// it gives. Returns false, having done neither, if they are known already.
    pub fn learn_beside<T: Send>(
        &self,
        read: impl Fn(&WorkUnit) -> Result<(Vec<Disk>, T), ReadError> + Sync,
        fold: impl FnMut(T),
    ) -> Result<bool, Error> {
        let mut is_now = false;
        self.get_or(|| {
            is_now = true;
            Baselines::learn_from_events(&self.recording, read, fold)
        })?;
        Ok(is_now)
    }

    fn get_or(
        &self,
        learn: impl FnOnce() -> Result<Baselines, ReadError>,
    ) -> Result<&Baselines, Error> {
        if self.learnt.get().is_none() {
            self.recording.require_memory_for(&self.recording.units)?;
        }
        let learnt = self.learnt.get_or_init(|| learn().map_err(Arc::new));
        learnt.as_ref().map_err(|error| Error::Baselines(Arc::clone(error)))
    }
}

/// What is usual for one disk, and when it was slower.
#[derive(Default)]
pub struct Baseline {
    pub usual: UsualTimes,
    pub progress: Progress,
    typical: Wander,
    slowdowns: FxHashMap<i64, Slowdown>,
    bursts: BTreeMap<i64, InBurst>,
    ceilings: FxHashMap<i64, Ceiling>,
    /// In the thinned past, where windows differ in length.
    axis: Option<Axis>,
}

impl Baseline {
    /// The number of the window that holds the moment.
    pub fn window_at(&self, ns: i64, window_ns: i64) -> i64 {
        self.axis.as_ref().map_or(ns.div_euclid(window_ns), |axis| axis.step_at(ns))
    }

    /// How many times longer the requests that ended in the window took than their load explains.
    pub fn slowdown(&self, window: i64) -> Slowdown {
        let typical = Slowdown { wander: self.typical, ..Slowdown::default() };
        let slowdown = self.slowdowns.get(&window).copied().unwrap_or(typical);
        // What passes for wandering at other times is a burst's doing in its own.
        if self.bursts.contains_key(&window) { slowdown.beyond(self.typical) } else { slowdown }
    }

    /// The burst of writes that accounts for the window's slowness, and for its flushes' time.
    pub fn burst(&self, window: i64) -> Option<&InBurst> {
        self.bursts.get(&window)
    }

    pub fn bursts_in(&self, windows: RangeInclusive<i64>) -> impl Iterator<Item = &InBurst> {
        self.bursts.range(windows).map(|(_, burst)| burst)
    }

    /// The ceiling that its rate sat on in the window.
    pub fn ceiling(&self, window: i64) -> Option<Ceiling> {
        self.ceilings.get(&window).copied()
    }

    /// Whether a request that took seconds had that much to do: a flush with a burst to write out, or
    /// a volume's I/O, which can be of any size.
    fn is_at_work(&self, request: &Request, is_volume: bool, window_ns: i64) -> bool {
        let Request { start_ns, end_ns, kind, is_measured, .. } = *request;
        let [first, last] = [start_ns, end_ns].map(|ns| self.window_at(ns, window_ns));
        let mut bursts = self.bursts_in(first - BURST_EDGE_WINDOWS..=first);
        is_measured
            && ((is_volume && request.moved_much() && kind.op.is_data())
                || (kind.op.is_for_sync() && bursts.any(|burst| last <= burst.lingers_until)))
    }

    pub fn has_a_ceiling(&self) -> bool {
        !self.ceilings.is_empty()
    }
}

impl Baselines {
    pub fn learn(recording: &Recording) -> Result<Self, ReadError> {
        if recording.is_thinned {
            return Self::learn_from_pieces(recording);
        }
        let read = |unit: &WorkUnit| Ok((Traffic::read(unit, KeptIos::None)?.disks, ()));
        Self::learn_from_events(recording, read, |()| {})
    }

    fn learn_from_events<T: Send>(
        recording: &Recording,
        read: impl Fn(&WorkUnit) -> Result<(Vec<Disk>, T), ReadError> + Sync,
        mut fold: impl FnMut(T),
    ) -> Result<Self, ReadError> {
        let recorded_ns = recording.coverage().values().map(|host| host.recorded_ns).max();
        let multiple = (recorded_ns.unwrap_or(0) / (SHORTEST_WINDOW_NS * MAX_WINDOWS) + 1) as u64;
        let window_ns = SHORTEST_WINDOW_NS * multiple.next_power_of_two() as i64;
        let mut histories = BTreeMap::<DiskName, History>::new();
        let (mut logs, units) = (BTreeMap::<DiskName, ProgressLog>::new(), recording.with_lead());
        recording.each_unit(
            &units,
            |unit| {
                let (disks, beside) = read(unit)?;
                let loads = disks.into_iter().map(|disk| {
                    let log = ProgressLog::of(&disk.requests);
                    (History::of(&disk, window_ns), log, disk.name)
                });
                Ok((loads.collect::<Vec<_>>(), beside))
            },
            |(loads, beside)| {
                fold(beside);
                for (history, log, name) in loads {
                    logs.entry(name.clone()).or_default().add(log);
                    match histories.entry(name) {
                        Entry::Occupied(known) => known.into_mut().add(history),
                        Entry::Vacant(new) => _ = new.insert(history),
                    }
                }
            },
        )?;
        Ok(Self::of(&histories, window_ns).with_progress(logs, &histories, &units))
    }

    fn learn_from_pieces(past: &Recording) -> Result<Self, ReadError> {
        let (mut histories, mut axes) = (BTreeMap::new(), BTreeMap::<_, Axis>::new());
        let mut logs = BTreeMap::<DiskName, ProgressLog>::new();
        let read = |unit: &WorkUnit| {
            let disks = Traffic::read(unit, KeptIos::None)?.disks.into_iter();
            let each =
                |it: Disk| (Loads::of(&it), ProgressLog::of(&it.requests), it.name, it.device);
            Ok(Vec::from_iter(disks.map(each)))
        };
        past.each_unit(&past.units, read, |disks| {
            for (loads, log, name, device) in disks {
                logs.entry(name.clone()).or_default().add(log);
                let history = histories.entry(name.clone()).or_insert(History::evened(device));
                loads.add_to(history, axes.entry(name).or_default());
            }
        })?;
        let mut baselines = Self { is_thinned: true, ..Self::of(&histories, SHORTEST_WINDOW_NS) };
        for (name, axis) in axes {
            baselines.disks.entry(name).or_default().axis = Some(axis);
        }
        Ok(baselines.with_progress(logs, &histories, &past.units))
    }

    fn with_progress(
        mut self,
        logs: BTreeMap<DiskName, ProgressLog>,
        histories: &BTreeMap<DiskName, History>,
        units: &[WorkUnit],
    ) -> Self {
        let window_ns = self.window_ns;
        for (name, log) in logs {
            let on_host = units.iter().filter(|unit| unit.segment.host() == name.host);
            let recorded = Vec::from_iter(on_host.map(|unit| unit.segment.period()));
            let is_volume = histories[&name].device.nr_requests.is_none();
            let baseline = self.disks.entry(name).or_default();
            baseline.progress =
                log.finish(&recorded, |request| baseline.is_at_work(request, is_volume, window_ns));
        }
        self
    }

    pub(super) fn of(histories: &BTreeMap<DiskName, History>, window_ns: i64) -> Self {
        let learn = |(name, history): (&DiskName, &History)| {
            let peers = histories.iter().filter(|(other, peer)| {
                other.host == name.host
                    && *other != name
                    && are_peers(&history.device, &peer.device)
            });
            let usual = UsualTimes::of(history, window_ns);
            let peers: Vec<_> = peers.map(|(_, peer)| peer).collect();
            let bursts = bursts::find(history, window_ns);
            let is_in_burst = |window| bursts.iter().any(|burst| burst.touches(window));
            let (typical, mut slowdowns) =
                slowdown::by_window(history, &peers, &usual, is_in_burst, window_ns);
            let ceilings = ceiling::by_window(history, &usual, window_ns);
            // At a ceiling, it is the load that makes requests wait.
            slowdowns.retain(|window, _| !ceilings.contains_key(window));
            let bursts = bursts::by_window(&bursts, history, &slowdowns, window_ns);
            (
                name.clone(),
                Baseline { usual, typical, slowdowns, bursts, ceilings, ..Baseline::default() },
            )
        };
        Self { window_ns, disks: histories.iter().map(learn).collect(), ..Self::default() }
    }

    pub fn traffic_of(&self, unit: &WorkUnit) -> Result<Traffic, ReadError> {
        let mut traffic = Traffic::read(unit, KeptIos::All)?;
        self.add_burst_writers(&mut traffic.disks);
        Ok(traffic)
    }

    /// They are parties too, though they may have been done before the segment began.
    pub fn add_burst_writers(&self, disks: &mut [Disk]) {
        for disk in disks {
            let of_ios =
                disk.ios.first().zip(disk.ios.last()).map(|(a, b)| [a.queue_ns, b.queue_ns]);
            let of_sums = disk.sums.first().zip(disk.sums.last());
            let of_sums = of_sums.map(|(first, last)| [first.window.start_ns, last.window.end_ns]);
            let (Some(edges), baseline) = (of_sums.or(of_ios), self.disk(&disk.name)) else {
                continue;
            };
            let [first, last] = edges.map(|ns| baseline.window_at(ns, self.window_ns));
            let bursts = baseline.bursts_in(first..=last.max(first));
            for (party, _) in bursts.flat_map(|burst| burst.writers.iter()) {
                if disk.parties.find(party).is_none() {
                    disk.parties.number(party.clone());
                }
            }
        }
    }

    pub fn has_measured_nothing(&self) -> bool {
        self.disks.values().all(|disk| disk.usual.is_empty())
    }

    pub fn disk(&self, name: &DiskName) -> &Baseline {
        self.disks.get(name).unwrap_or(&self.unknown)
    }
}

/// Members of one array that are of one make should be equally fast.
fn are_peers(one: &Device, other: &Device) -> bool {
    one.upper.as_deref().is_some_and(|upper| upper.starts_with("md"))
        && (&one.upper, &one.model, one.rotational)
            == (&other.upper, &other.model, other.rotational)
}
