//! Unusual states of devices, and lines of the kernel's log.

use iorec_schema::subject;
use serde::{Deserialize, Serialize};

use crate::analyses::timeline::Timeline;
use crate::analyses::waits::IS_UNUSUAL_STATE;
use crate::error::Error;
use crate::explore::explorer::Explorer;
use crate::explore::scope::{Scope, all_of, begun_in};
use crate::model::owner::sql as owner;
use crate::sql::{fill, timestamp};
use crate::time::Period;

#[derive(Deserialize, Serialize)]
pub struct Notice {
    #[serde(skip_serializing)]
    pub host: String,
    since_us: i64,
    #[serde(skip_serializing)]
    dur_ns: Option<i64>,
    until_us: Option<i64>,
    source: String,
    place: Option<String>,
    text: String,
}

/// With their SQL.
pub async fn notices(explorer: &Explorer, scope: &Scope) -> Result<(Vec<Notice>, String), Error> {
    let period = scope.period(&explorer.engine.recording);
    // A state has its row in the segment in which it ends.
    let (engine, _) = explorer.engine_for(Period { end_ns: i64::MAX, ..period })?;
    let recording = &engine.recording;
    let all = Timeline::of(recording).filter(|_| recording.filled.touches(None, period));
    let table = |name: &str| all.as_ref().map_or(name.to_owned(), |all| all.table(name));
    let on_devices = scope.on_devices().map(|any| format!("(device IS NULL OR {any})"));
    let terms = [
        ("device_state", &*table("device_state")),
        ("kernel_log", &table("kernel_log")),
        ("process", &owner::process("comm", "pid")),
        ("unusual", IS_UNUSUAL_STATE),
        ("begun", &begun_in(period)),
        ("since_ns", &period.start_ns.to_string()),
        ("until", &timestamp(period.end_ns)),
        ("filter", &all_of([scope.on_hosts(), on_devices])),
    ];
    let sql = fill(include_str!("notices.sql"), &terms);
    if !recording.has_any(subject::DEVICE_STATE) && !recording.has_any(subject::KERNEL_LOG) {
        return Ok((Vec::new(), sql));
    }
    let mut notices: Vec<Notice> = engine.answer(&sql).await?.parse()?;
    for notice in &mut notices {
        notice.until_us = notice.dur_ns.map(|ns| notice.since_us + ns / 1000);
    }
    notices.sort_by_key(|notice| notice.since_us);
    Ok((notices, sql))
}
