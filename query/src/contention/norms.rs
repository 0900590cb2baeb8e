//! What is usual for each disk, learnt from the recording itself.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use iorec_schema::rows::Device;
use iorec_segment::ReadError;
use rustc_hash::FxHashMap;

use super::DiskName;
use super::kind::{Kind, Op};
use super::load::{Load, Tally};
use super::slowdown::{self, Slowdown};
use super::traffic::Traffic;
use crate::error::Error;
use crate::recording::{Recording, each_unit};

const SHORTEST_WINDOW_NS: i64 = 250_000_000;
/// Windows grow beyond this many, so that memory does not.
const MAX_WINDOWS: i64 = 8192;
/// Requests that make a mean worth comparing with.
pub const ENOUGH_REQUESTS: f64 = 16.0;

#[derive(Default)]
pub struct Norms {
    pub window_ns: i64,
    disks: FxHashMap<DiskName, DeviceNorms>,
    unknown: DeviceNorms,
}

/// Learnt when first needed, and then shared by every query.
pub struct LazyNorms {
    pub recording: Arc<Recording>,
    learnt: OnceLock<Result<Norms, Arc<ReadError>>>,
}

impl LazyNorms {
    pub fn new(recording: Arc<Recording>) -> Self {
        Self { recording, learnt: OnceLock::new() }
    }

    pub fn get(&self) -> Result<&Norms, Error> {
        let learnt = self.learnt.get_or_init(|| Norms::learn(&self.recording).map_err(Arc::new));
        learnt.as_ref().map_err(|error| Error::Norms(Arc::clone(error)))
    }
}

#[derive(Clone, Copy)]
pub struct Usual {
    /// In the driver, at a good time.
    pub time_ns: f64,
    /// The same, if any request of the kind found the driver empty. Otherwise it includes queueing.
    pub unloaded_ns: Option<f64>,
}

#[derive(Default)]
pub struct DeviceNorms {
    pub(super) usual: FxHashMap<Kind, Usual>,
    /// At the highest throughput seen.
    ns_per_byte: f64,
    cheapest_ns: Option<f64>,
    slowdowns: FxHashMap<i64, Slowdown>,
}

pub(super) struct History {
    pub device: Device,
    pub windows: BTreeMap<i64, Load>,
}

impl Norms {
    fn learn(recording: &Recording) -> Result<Self, ReadError> {
        let recorded_ns = recording.coverage().values().map(|host| host.recorded_ns).max();
        let multiple = (recorded_ns.unwrap_or(0) / (SHORTEST_WINDOW_NS * MAX_WINDOWS) + 1) as u64;
        let window_ns = SHORTEST_WINDOW_NS * multiple.next_power_of_two() as i64;
        let mut histories = BTreeMap::<DiskName, History>::new();
        each_unit(
            &recording.with_lead(),
            |unit| {
                let disks = Traffic::read(unit, false)?.disks.into_iter();
                let loads = disks.map(|disk| {
                    (Load::by_window(&disk.services, window_ns), disk.name, disk.device)
                });
                Ok(loads.collect::<Vec<_>>())
            },
            |loads| {
                for (windows, name, device) in loads {
                    let history = History { device, windows: BTreeMap::new() };
                    let all = &mut histories.entry(name).or_insert(history).windows;
                    for (window, load) in windows {
                        all.entry(window).or_default().add(&load);
                    }
                }
            },
        )?;
        Ok(Self::of(&histories, window_ns))
    }

    pub(super) fn of(histories: &BTreeMap<DiskName, History>, window_ns: i64) -> Self {
        let learn = |(name, history): (&DiskName, &History)| {
            let twins = histories.iter().filter(|(other, twin)| {
                other.host == name.host
                    && *other != name
                    && are_twins(&history.device, &twin.device)
            });
            let mut norms = DeviceNorms::of(history, window_ns);
            let twins: Vec<_> = twins.map(|(_, twin)| twin).collect();
            norms.slowdowns = slowdown::by_window(history, &twins, &norms, window_ns);
            (name.clone(), norms)
        };
        Self { window_ns, disks: histories.iter().map(learn).collect(), ..Self::default() }
    }

    pub fn has_measured_nothing(&self) -> bool {
        self.disks.values().all(|disk| disk.usual.is_empty())
    }

    pub fn disk(&self, name: &DiskName) -> &DeviceNorms {
        self.disks.get(name).unwrap_or(&self.unknown)
    }
}

/// Members of one array that are of one make should be equally fast.
fn are_twins(one: &Device, other: &Device) -> bool {
    one.upper.as_deref().is_some_and(|upper| upper.starts_with("md"))
        && (&one.upper, &one.model, one.rotational)
            == (&other.upper, &other.model, other.rotational)
}

impl DeviceNorms {
    fn of(history: &History, window_ns: i64) -> Self {
        let mut by_kind = BTreeMap::<Kind, [Vec<Tally>; 2]>::new();
        for of in history.windows.values().flat_map(|load| &load.kinds) {
            let [all, first] = by_kind.entry(of.kind).or_default();
            all.push(of.all);
            first.push(of.first);
        }
        let mut usual = FxHashMap::default();
        for (&kind, [all, first]) in &by_kind {
            let (loaded_ns, unloaded_ns) = (good_mean(all).unwrap_or(0.0), good_mean(first));
            // One or two could have been luck, such as a hit in the drive's cache.
            let is_trusted = first.iter().copied().collect::<Tally>().count >= 3.0;
            let time_ns = unloaded_ns.filter(|_| is_trusted).unwrap_or(loaded_ns).min(loaded_ns);
            let unloaded_ns = unloaded_ns.map(|ns| ns.min(time_ns));
            usual.insert(kind, Usual { time_ns, unloaded_ns });
        }
        // No request should take longer than a larger one, or than the same bytes in smaller ones.
        let measured = usual.clone();
        for (kind, usual) in &mut usual {
            for (other, Usual { time_ns, .. }) in &measured {
                if (Kind { size: kind.size, ..*other }) == *kind {
                    let pieces = 1u64 << kind.size.saturating_sub(other.size);
                    usual.time_ns = usual.time_ns.min(time_ns * pieces as f64);
                }
            }
        }
        let most_bytes = history.windows.values().map(|load| load.bytes).fold(1.0, f64::max);
        let data = usual.iter().filter(|(kind, _)| kind.op.is_data());
        Self {
            cheapest_ns: data.filter_map(|(_, usual)| usual.unloaded_ns).reduce(f64::min),
            ns_per_byte: window_ns as f64 / most_bytes,
            usual,
            slowdowns: FxHashMap::default(),
        }
    }

    pub fn usual_ns(&self, kind: Kind) -> Option<f64> {
        Some(self.usual.get(&kind)?.time_ns)
    }

    /// The longest that a small request of those operations usually takes.
    pub fn usual_small_ns(&self, is_wanted: impl Fn(Op) -> bool) -> Option<f64> {
        let small = self.usual.iter().filter(|(kind, _)| kind.is_small() && is_wanted(kind.op));
        small.map(|(_, usual)| usual.time_ns).reduce(f64::max)
    }

    /// The device time that a request takes from others: its time alone, or its bytes' at full speed.
    pub fn cost_ns(&self, kind: Kind, bytes: u32) -> i64 {
        let usual = self.usual.get(&kind);
        let alone_ns = usual.and_then(|usual| usual.unloaded_ns).or(self.cheapest_ns);
        let alone_ns = alone_ns.or(usual.map(|usual| usual.time_ns)).unwrap_or(0.0);
        (alone_ns.max(f64::from(bytes) * self.ns_per_byte) as i64).max(1)
    }

    /// How many times longer the requests that ended in the window took than their load explains.
    pub fn slowdown(&self, window: i64) -> Slowdown {
        self.slowdowns.get(&window).copied().unwrap_or_default()
    }
}

/// The mean at a good time: among runs of enough requests, the one at the 5th percentile.
fn good_mean(windows: &[Tally]) -> Option<f64> {
    let (mut means, mut run) = (Vec::new(), Tally::default());
    for &window in windows {
        run.add(window);
        if run.count >= ENOUGH_REQUESTS {
            means.extend(std::mem::take(&mut run).mean_ns());
        }
    }
    means.sort_by(f64::total_cmp);
    means.get(means.len() / 20).copied().or(run.mean_ns())
}
