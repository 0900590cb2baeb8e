//! What `explain` says of one I/O.

use serde_json::{Value, json};

use super::explorer::Explorer;
use crate::analyses::explain::{Step, Target, explain};
use crate::error::Error;
use crate::model::selection::Selection;
use crate::sql::timestamp;
use crate::time::Period;
use crate::warning::Warning;

/// Its time spares the search of other segments.
pub async fn chain(
    explorer: &Explorer,
    id: i64,
    ts_us: i64,
) -> Result<(Value, Vec<Warning>), Error> {
    let start_ns = ts_us.saturating_mul(1000);
    let (engine, warnings) =
        explorer.engine_for(Period { start_ns, end_ns: start_ns.saturating_add(1000) })?;
    let engine = engine.events_only()?;
    engine.recording.require_segments().or(Err(Error::UnknownIo(id)))?;
    let mut explanation = explain(&engine, &Selection::default(), Target::Io(id)).await?;
    explanation.name_cgroups(explorer.engine.recording.directory());
    let file = format!("SELECT file FROM io WHERE io_id = {id}");
    let file = engine.answer(&file).await?.rows()?.pop().map(|mut row| row["file"].take());
    let steps = &explanation.steps;
    let those = |is_wanted: fn(&Step) -> bool| {
        let each = steps.iter().filter(|step| is_wanted(step)).map(|step| {
            json!({
                "step": step.step,
                "depth": step.depth,
                "device": step.device,
                "offset_ns": step.offset_ns,
                "dur_ns": step.dur_ns,
                "is_open": step.is_open,
                "owner": step.owner,
                "detail": step.detail,
                "ios": step.ios,
                "bytes": step.bytes,
                "io_id": step.io_id.map(|id| id.to_string()),
            })
        });
        Vec::from_iter(each)
    };
    let chain = json!({
        "title": steps.first().map(|step| step.title(engine.zone())),
        "file": file,
        "steps": those(Step::is_in_waterfall),
        "others": those(|step| step.is_of_others() || step.is_at_root()),
        "chain": Vec::from_iter(steps.iter().filter_map(|step| step.sentence.as_deref())),
        "sql": format!("SELECT * FROM io WHERE ts = {} AND io_id = {id}", timestamp(start_ns)),
        "queries": explanation.queries,
    });
    Ok((chain, warnings.take()))
}
