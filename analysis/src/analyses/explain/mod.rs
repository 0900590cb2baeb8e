//! Follows one slow call, I/O or sleep through the layers, with what was ahead of it.

mod chain;
mod lookup;
mod root;
mod root_lookup;
mod sleep_lookup;
mod step;
mod steps;
mod surroundings;
mod tracer;
mod words;

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use iorec_schema::lack;

pub use self::step::Step;
use self::steps::Steps;
use self::tracer::Tracer;
use super::bearing;
use crate::engine::{Answer, Engine};
use crate::error::Error;
use crate::model::filter::{Filter, Layer, Level};
use crate::model::recording::stack::Stacks;
use crate::model::recording::{Directory, DiskName};
use crate::model::selection::Selection;
use crate::sql::timestamp;
use crate::time::{Period, Zone};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// The slowest call, I/O or sleep outside a call that is selected.
    Slowest,
    /// The same among those that were under way in the period, whenever they began.
    UnderWay,
    /// By its `io_id`.
    Io(i64),
    /// By its `vfs_id`.
    Call(i64),
    /// By its `wait_id`.
    Wait(i64),
}

pub struct Explanation {
    /// Empty if nothing is selected.
    pub steps: Vec<Step>,
    /// The queries that gave them.
    pub queries: Vec<String>,
}

pub async fn explain(
    engine: &Engine,
    selection: &Selection,
    target: Target,
) -> Result<Explanation, Error> {
    engine.recording.require(lack::TIMES, "what an I/O waited for")?;
    engine.recording.warn_of_lacks(bearing::ON_BLAME);
    let above = engine.filter(selection, Level::Above)?;
    let (on_calls, since) = (above.every_layer(), engine.recording.period.start_ns.max(0));
    let on_waits = format!("{} AND ts >= {}", above.on_sleeps(), timestamp(since));
    let on_ios =
        Filter::lenient(selection, &engine.recording, Level::Block).0.one_layer(Layer::Top);
    let mut tracer = Tracer { steps: Steps::new(engine) };
    match target {
        Target::Slowest => tracer.explain_slowest(&on_calls, &on_ios, &on_waits).await?,
        Target::UnderWay => {
            tracer.steps.leave_period()?;
            let Period { start_ns, end_ns } = engine.recording.period;
            let lasting = |length: &str, or_else: &str| {
                let ended = format!("CAST(ts AS BIGINT) * 1000 + {length} >= {start_ns}");
                format!("ts < {} AND ({ended}{or_else})", timestamp(end_ns))
            };
            let then = lasting("coalesce(dur_ns, open_ns)", "");
            let on_ios = format!(
                "{on_ios} AND {}",
                lasting(engine.recording.whole_stage().column(), " OR state = 'in_flight'")
            );
            let [on_calls, on_waits] =
                [on_calls, above.on_sleeps()].map(|on| format!("{on} AND {then}"));
            tracer.explain_slowest(&on_calls, &on_ios, &on_waits).await?
        }
        Target::Io(id) => tracer.explain_io(id).await?,
        Target::Call(id) => tracer.explain_call(id).await?,
        Target::Wait(id) => tracer.explain_wait(id).await?,
    }
    let Steps { around, all: steps, queries, .. } = tracer.steps;
    if let Some(around) = &around {
        surroundings::warn(around, engine.recording.period, &steps);
    }
    Ok(Explanation { steps, queries })
}

impl Explanation {
    /// The same recording over the life of what is explained, and the selection of its task.
    pub fn subject(&self, engine: &Engine) -> Result<Option<(Engine, Selection)>, Error> {
        let Some(Step { host, ts, dur_ns, pid, .. }) = self.steps.first() else { return Ok(None) };
        let period = Period { start_ns: *ts, end_ns: ts + dur_ns.unwrap_or(0) + 1 };
        let life =
            engine.recording.widened(period)?.map(|life| engine.over_part(life)).transpose()?;
        let pids = Vec::from_iter(pid.and_then(|pid| pid.try_into().ok()));
        let selection = Selection { hosts: vec![host.clone()], pids, ..Selection::default() };
        Ok(Some((life.unwrap_or_else(|| engine.clone()), selection)))
    }

    /// Whether what is explained is on that disk or above it, or may be.
    pub fn may_rest_on(&self, disk: &DiskName, engine: &Engine) -> bool {
        let device = self.steps.first().and_then(|step| step.device.clone());
        let own = device.map(|device| DiskName { host: disk.host.clone(), device });
        own.is_none_or(|own| Stacks::of(&engine.recording).beneath(&own).contains(disk))
    }

    /// Gives cgroups the names that people know.
    pub fn name_cgroups(&mut self, directory: &Directory) {
        // An owner is a cgroup, or a process in one. A finding's may be anything.
        let steps = self.steps.iter().filter(|step| !step.is_finding());
        let cgroups = steps.filter_map(|step| step.owner.as_deref()?.rsplit(" in ").next());
        let directory = directory.knowing(cgroups);
        for Step { owner, detail, sentence, .. } in &mut self.steps {
            let texts = [owner, detail, sentence].into_iter().flatten();
            texts.for_each(|text| directory.put_names_in(text));
        }
    }

    /// Ends it with what the diagnosis says of that.
    pub fn add_finding(&mut self, cause: &str, culprit: String, sentence: String) {
        let Some(Step { host, ts, .. }) = self.steps.first() else { return };
        self.steps.push(Step {
            host: host.clone(),
            ts: *ts,
            depth: 1,
            step: "finding".into(),
            owner: Some(culprit),
            detail: Some(cause.to_owned()),
            sentence: Some(sentence),
            is_fact: true,
            ..Step::default()
        });
    }

    pub fn to_answer(&self, zone: &Zone) -> Result<Answer, Error> {
        let kind = |name| match name {
            "host" | "step" | "device" | "owner" | "detail" | "waker" | "holder" | "stack" => {
                DataType::Utf8
            }
            "ts" => zone.timestamp_type(TimeUnit::Nanosecond),
            "is_open" => DataType::Boolean,
            _ => DataType::Int64,
        };
        let columns = [
            "host",
            "depth",
            "step",
            "device",
            "ts",
            "offset_ns",
            "dur_ns",
            "is_open",
            "owner",
            "ios",
            "bytes",
            "detail",
            "vfs_id",
            "io_id",
            "wait_id",
            "waker",
            "holder",
            "stack",
        ];
        Answer::of(&columns.map(|name| (name, kind(name))), &self.steps)
    }
}
