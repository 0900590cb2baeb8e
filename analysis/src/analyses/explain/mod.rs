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

pub use self::step::Step;
use self::steps::Steps;
use self::tracer::Tracer;
use crate::engine::{Answer, Engine};
use crate::error::Error;
use crate::model::filter::{Filter, Layer, Level};
use crate::model::selection::Selection;
use crate::sql::timestamp;
use crate::time::Zone;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// The slowest call, I/O or sleep outside a call that is selected.
    Slowest,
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
    pub sql: String,
}

pub async fn explain(
    engine: &Engine,
    selection: &Selection,
    target: Target,
) -> Result<Explanation, Error> {
    let above = engine.filter(selection, Level::Above)?;
    let (on_calls, since) = (above.every_layer(), engine.recording.period.start_ns.max(0));
    let on_waits = format!("{} AND ts >= {}", above.on_sleeps(), timestamp(since));
    let on_ios =
        Filter::lenient(selection, &engine.recording, Level::Block).0.one_layer(Layer::Top);
    let mut tracer = Tracer { steps: Steps::new(engine) };
    match target {
        Target::Slowest => tracer.explain_slowest(&on_calls, &on_ios, &on_waits).await?,
        Target::Io(id) => tracer.explain_io(id).await?,
        Target::Call(id) => tracer.explain_call(id).await?,
        Target::Wait(id) => tracer.explain_wait(id).await?,
    }
    let Steps { around, all: steps, queries, .. } = tracer.steps;
    if let Some(around) = &around {
        surroundings::warn(around, engine.recording.period, &steps);
    }
    Ok(Explanation { steps, sql: queries.join(";\n\n") + ";" })
}

impl Explanation {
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
