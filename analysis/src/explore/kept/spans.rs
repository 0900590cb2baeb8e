//! A segment's passes, throttles, sleeps and pressure, all as weighted intervals.

use std::hash::Hash;
use std::sync::Arc;

use iorec_schema::activity::{Pass, Throttle};
use iorec_schema::readings::Pressure;
use iorec_schema::thinned::Sample;
use iorec_segment::ReadError;
use rustc_hash::FxHashMap;

use super::store::Kept;
use crate::explore::scope::Scope;
use crate::model::owner::Owner;
use crate::model::recording::names::Names;
use crate::model::recording::{Recording, WorkUnit};
use crate::model::sampled;
use crate::model::waits::{self, Place, Task};
use crate::time::Period;

/// A label with its names, as measured.
const BYTES_PER_LABEL: usize = 500;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Panel {
    Writeback,
    Throttle,
    Waits,
    Pressure,
}

/// What many spans have in common.
pub struct Label {
    pub panel: Panel,
    /// A pass's reason, a wait's kind, or a resource.
    pub name: String,
    pub owner: Owner,
    pub device: Option<String>,
    pub place: Option<Arc<Place>>,
    pub is_kernel_thread: bool,
}

struct Span {
    /// Its row's start, which says whether the events or the thinned past stand for it.
    ts_ns: i64,
    period: Period,
    /// How many were under way during it, on average.
    weight: f32,
    label: u32,
}

pub struct Spans {
    pub host: String,
    pub labels: Vec<Label>,
    spans: Vec<Span>,
    extent: Option<Period>,
    is_thinned: bool,
}

impl Label {
    /// The host's pressure is everyone's, and no disk's.
    pub fn is_selected(&self, scope: &Scope) -> bool {
        let is_on_device = || self.device.as_deref().is_some_and(|name| scope.has_device(name));
        match self.panel {
            Panel::Pressure => self.owner.cgroup.is_none() || scope.has_owner(&self.owner),
            _ => (scope.devices.is_empty() || is_on_device()) && scope.has_owner(&self.owner),
        }
    }
}

impl Kept for Spans {
    fn read(unit: &WorkUnit, _: &Recording) -> Result<Self, ReadError> {
        let names = Names::read(&unit.segment)?;
        let mut all = Self {
            host: names.host.clone(),
            labels: Vec::new(),
            spans: Vec::new(),
            extent: None,
            is_thinned: unit.segment.is_thinned(),
        };
        all.add_passes_and_throttles(unit, &names)?;
        all.add_sleeps(unit, &names)?;
        all.add_pressure(unit, &names)?;
        Ok(all)
    }

    fn bytes(&self) -> usize {
        self.labels.len() * BYTES_PER_LABEL + size_of_val(&*self.spans)
    }
}

impl Spans {
    /// Each that counts and touches the period, with its label's number and its weight.
    pub fn each(
        &self,
        recording: &Recording,
        period: Period,
    ) -> impl Iterator<Item = (usize, Period, f64)> {
        let thinned = recording.filled.spans.get(&self.host).map_or(&[][..], Vec::as_slice);
        let touches = move |own: Period| period.touches(own.start_ns, own.end_ns);
        let spans = if self.extent.is_some_and(touches) { &self.spans[..] } else { &[] };
        let counts = move |span: &&Span| {
            touches(span.period)
                && thinned.iter().any(|it| it.contains(span.ts_ns)) == self.is_thinned
        };
        spans.iter().filter(counts).map(|it| (it.label as usize, it.period, it.weight.into()))
    }

    fn number<K: Hash + Eq>(
        &mut self,
        known: &mut FxHashMap<K, u32>,
        key: K,
        label: impl FnOnce() -> Label,
    ) -> u32 {
        *known.entry(key).or_insert_with(|| {
            self.labels.push(label());
            self.labels.len() as u32 - 1
        })
    }

    /// A row of the thinned past gives the time and sum of all that it stands for.
    fn add(&mut self, label: u32, own: Period, total_ns: i64, sample: Option<&Sample>) {
        let period = sample.map_or(own, |sample| sampled::span(sample, own.start_ns));
        let total_ns = sample.map_or(total_ns, |sample| sample.total_ns);
        if period.length_ns() > 0 && total_ns > 0 {
            let weight = (total_ns as f64 / period.length_ns() as f64) as f32;
            self.spans.push(Span { ts_ns: own.start_ns, period, weight, label });
            self.extent = Some(self.extent.map_or(period, |extent| extent.hull(period)));
        }
    }

    fn add_passes_and_throttles(
        &mut self,
        unit: &WorkUnit,
        names: &Names,
    ) -> Result<(), ReadError> {
        let mut known = FxHashMap::default();
        let mut add = |panel, context: i64, (ts_ns, ns): (i64, Option<i64>), sample: Option<&_>| {
            let label = self.number(&mut known, (panel, context), || {
                let context = names.context(context as u32);
                let cgroup = context.cgroup().map(str::to_owned);
                Label {
                    panel,
                    name: context.row.op.clone(),
                    owner: Owner { cgroup, ..Task::of(context).owner },
                    device: Some(context.device.clone()),
                    place: None,
                    is_kernel_thread: context.row.by_kernel,
                }
            });
            self.add(label, lasting(ts_ns, ns.unwrap_or(0), names), ns.unwrap_or(0), sample);
        };
        for pass in unit.sampled::<Pass>(names)?.iter().filter(|pass| pass.pages != Some(0)) {
            let time = (pass.ts_ns, pass.dur_ns.or(pass.open_ns));
            add(Panel::Writeback, pass.context, time, pass.sample.as_deref());
        }
        for wait in unit.sampled::<Throttle>(names)? {
            let time = (wait.ts_ns, wait.dur_ns.or(wait.planned_ns).or(wait.open_ns));
            add(Panel::Throttle, wait.context, time, wait.sample.as_deref());
        }
        Ok(())
    }

    fn add_sleeps(&mut self, unit: &WorkUnit, names: &Names) -> Result<(), ReadError> {
        let mut known = FxHashMap::default();
        let (sleeps, _) = waits::read(&unit.segment, names, unit.next.is_none())?;
        for sleep in &sleeps {
            let device = sleep.call.as_ref().and_then(|call| call.device.as_deref());
            let key = (sleep.row.context, sleep.place.as_ref().map(Arc::as_ptr), device);
            let label = self.number(&mut known, key, || Label {
                panel: Panel::Waits,
                name: sleep.kind().name().to_owned(),
                owner: sleep.task.owner.clone(),
                device: device.map(str::to_owned),
                place: sleep.place.clone(),
                is_kernel_thread: sleep.task.is_kernel_thread,
            });
            let (blocked_ns, end_ns) = (sleep.row.blocked_ns(), sleep.until_ns);
            // A sample stands for the short sleeps that its thread had before it.
            let start_ns = match sleep.is_short() && sleep.sample.is_none() {
                true => end_ns.saturating_sub(blocked_ns),
                false => sleep.since_ns,
            };
            self.add(label, Period { start_ns, end_ns }, blocked_ns, sleep.sample.as_deref());
        }
        Ok(())
    }

    fn add_pressure(&mut self, unit: &WorkUnit, names: &Names) -> Result<(), ReadError> {
        let (mut known, rows) = (FxHashMap::default(), unit.segment.files.rows::<Pressure>()?);
        for row in rows.iter().filter(|row| row.cgroup.as_deref() != Some("/")) {
            let resources = [
                ("io", row.io_some_ns),
                ("memory", row.memory_some_ns),
                ("cpu", row.cpu_some_ns),
                ("quota", row.cpu_throttled_ns),
            ];
            for (name, ns) in resources {
                let Some(ns) = ns.filter(|&ns| ns > 0) else { continue };
                let label = self.number(&mut known, (name, &row.cgroup), || Label {
                    panel: Panel::Pressure,
                    name: name.to_owned(),
                    owner: Owner { cgroup: row.cgroup.clone(), ..Owner::default() },
                    device: None,
                    place: None,
                    is_kernel_thread: false,
                });
                // A quota's time is summed over CPUs.
                self.add(label, lasting(row.ts_ns, row.dur_ns, names), ns.min(row.dur_ns), None);
            }
        }
        Ok(())
    }
}

/// From the steady clock to the wall clock.
fn lasting(ts_ns: i64, ns: i64, names: &Names) -> Period {
    let start_ns = ts_ns.saturating_add(names.wall_drift_ns);
    Period { start_ns, end_ns: start_ns.saturating_add(ns) }
}
