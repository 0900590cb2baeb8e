//! Who waited for whom in a period.

use serde_json::{Value, json};

use super::explorer::Explorer;
use super::party::Grouping;
use super::scope::{Scope, all_of, begun_in};
use crate::analyses::bearing;
use crate::analyses::neighbours::{PartyKind, find_waits};
use crate::error::Error;
use crate::model::filter::{Filter, Level};
use crate::model::selection::Selection;
use crate::time::Period;
use crate::warning::Warning;

pub async fn blame(explorer: &Explorer, scope: &Scope) -> Result<(Value, Vec<Warning>), Error> {
    let whole = &explorer.engine;
    let (asked, window_ns) = (scope.period(&whole.recording), whole.baselines.get()?.window_ns);
    // Waits are shared out window by window.
    let period = Period {
        start_ns: asked.start_ns - asked.start_ns % window_ns,
        end_ns: (asked.end_ns as u64).next_multiple_of(window_ns as u64) as i64,
    };
    let (engine, warnings) = explorer.engine_for(period)?;
    engine.recording.warn_of_lacks(bearing::ON_BLAME);
    let chosen = [Some(begun_in(period)), scope.on_hosts(), scope.on_devices(), scope.on_tasks()];
    let (everyone, _) = Filter::lenient(&Selection::default(), &engine.recording, Level::Above);
    let kind = match scope.grouping {
        Grouping::Cgroup => PartyKind::Cgroup,
        Grouping::Process => PartyKind::Process,
    };
    let waits_sql = find_waits(&engine, &everyone.and_who(all_of(chosen)), kind).await?;
    let mut rows = engine.answer(include_str!("blame.sql")).await?.rows()?;
    for row in &mut rows {
        for party in ["victim", "aggressor"] {
            let path = row[party].as_str().filter(|_| kind == PartyKind::Cgroup);
            let name = path.map(|path| whole.recording.directory().name(path));
            row[party] = name.map_or(row[party].take(), Value::from);
        }
    }
    let mut warnings = warnings.take();
    if engine.recording.filled.touches(None, period) {
        warnings.push(Warning::NotInThinned("shares of blame"));
    }
    let sql = format!("{waits_sql}\n{}", include_str!("blame.sql"));
    let [since_us, until_us] = [period.start_ns, period.end_ns].map(|ns| ns / 1000);
    Ok((json!({ "rows": rows, "since_us": since_us, "until_us": until_us, "sql": sql }), warnings))
}
