//! Follows one slow call or I/O through the layers, with what was ahead of it.

mod lookup;
mod step;
mod surroundings;
mod tracer;

use datafusion::arrow::datatypes::{DataType, TimeUnit};

pub use self::step::Step;
use self::tracer::Tracer;
use crate::engine::{Answer, Engine};
use crate::error::Error;
use crate::model::filter::{Filter, Layer, Level};
use crate::model::selection::Selection;
use crate::time::Zone;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// The slowest call or I/O that is selected.
    Slowest,
    /// By its `io_id`.
    Io(i64),
    /// By its `vfs_id`.
    Call(i64),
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
    let on_calls = engine.filter(selection, Level::Above)?.every_layer();
    let on_ios =
        Filter::lenient(selection, &engine.recording, Level::Block).0.one_layer(Layer::Top);
    let mut tracer = Tracer::new(engine);
    match target {
        Target::Slowest => tracer.explain_slowest(&on_calls, &on_ios).await?,
        Target::Io(id) => tracer.explain_io(id).await?,
        Target::Call(id) => tracer.explain_call(id).await?,
    }
    if let Some(around) = &tracer.around {
        surroundings::warn(around, engine.recording.period, &tracer.steps);
    }
    Ok(Explanation { steps: tracer.steps, sql: tracer.queries.join(";\n\n") + ";" })
}

impl Explanation {
    pub fn to_answer(&self, zone: &Zone) -> Result<Answer, Error> {
        let kind = |name| match name {
            "host" | "step" | "device" | "owner" | "detail" => DataType::Utf8,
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
        ];
        Answer::of(&columns.map(|name| (name, kind(name))), &self.steps)
    }
}
