//! A period in the Trace Event Format, which the Perfetto UI opens.
//!
//! Slices on one thread must nest. So each device or process becomes a process, and each of its
//! tracks as many threads as it had slices at once.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::io::Write;

use futures::TryStreamExt;
use iorec_schema::lack;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::analyses::bearing;
use crate::engine::{Engine, Query, parse_rows};
use crate::error::{Error, ExportError};
use crate::model::filter::{Filter, Level};
use crate::model::owner::sql::{self as owner, Field};
use crate::model::selection::Selection;
use crate::sql::fill;
use crate::text::json_for_terminal;
use crate::time;

/// About 400 MB, beyond which a browser tab runs out of memory.
const MAX_SLICES: i64 = 1_000_000;

#[derive(Deserialize)]
struct Slice {
    host: String,
    place: String,
    track: String,
    name: Option<String>,
    wall_us: i64,
    ts_ns: i64,
    dur_ns: Option<i64>,
    q2d_ns: Option<i64>,
    #[serde(flatten)]
    details: serde_json::Map<String, Value>,
}

/// The lanes of one track.
#[derive(Default)]
struct Lanes {
    /// Thread ids, by when they come free.
    busy: BinaryHeap<Reverse<(i64, usize)>>,
    free: BTreeSet<usize>,
}

#[derive(Serialize)]
struct Event<'a> {
    ph: &'a str,
    name: &'a str,
    cat: &'a str,
    pid: usize,
    tid: usize,
    ts: f64,
    dur: f64,
    args: Value,
}

pub struct Trace {
    slices: Query,
    has_hosts: bool,
    /// Times count from here, as a double cannot hold the nanoseconds since 1970.
    origin_ns: i64,
}

impl Trace {
    /// Refuses more than the Perfetto UI holds.
    pub async fn new(engine: &Engine, selection: &Selection) -> Result<Self, Error> {
        engine.recording.require(lack::TIMES, "a timeline")?;
        engine.recording.warn_of_lacks(bearing::ON_STAGES);
        let above = engine.filter(selection, Level::Above)?;
        let (filter, _) = Filter::lenient(selection, &engine.recording, Level::Block);
        let has_waits = engine.recording.has_any(iorec_schema::subject::WAITS);
        let waits = if has_waits { include_str!("perfetto_waits.sql") } else { "" };
        let slices = fill(
            &[include_str!("perfetto.sql"), waits].concat(),
            &[
                ("filter", &filter.every_layer()),
                ("latency", engine.recording.whole_stage().column()),
                ("above", &above.every_layer()),
                ("stacks", &above.on_stacks()),
                ("sleeps", &above.on_sleeps()),
                ("process", &owner::process("comm", "pid")),
                ("comm", &owner::label(Field::Comm)),
                ("pid", &owner::label(Field::Pid)),
            ],
        );
        let count = format!(
            "SELECT count(*) AS slices FROM (SELECT 1 FROM ({slices}) LIMIT {})",
            MAX_SLICES + 1
        );
        if engine.answer(&count).await?.rows()?[0]["slices"].as_i64() > Some(MAX_SLICES) {
            return Err(ExportError::TooManySlices { most: MAX_SLICES }.into());
        }
        let in_order = format!("SELECT * FROM ({slices}) ORDER BY wall_us, ts_ns, track, id");
        Ok(Self {
            slices: Query::new(engine, in_order),
            has_hosts: above.has_several_hosts,
            origin_ns: engine.recording.recorded_period_on(&selection.hosts).start_ns,
        })
    }

    pub async fn write(&self, mut out: impl Write) -> Result<(), Error> {
        let about = json!({ "time zero": time::rfc_3339(self.origin_ns) });
        write!(out, r#"{{"displayTimeUnit":"ns","otherData":{about},"traceEvents":["#)?;
        let (processes, tracks) = Default::default();
        let mut writer = Writer { trace: self, out, processes, tracks, last_id: 0 };
        let mut batches = self.slices.stream().await?;
        while let Some(batch) = batches.try_next().await? {
            parse_rows::<Slice>(&[batch])?.into_iter().try_for_each(|slice| writer.add(slice))?;
        }
        Ok(writer.out.write_all(b"\n]}\n")?)
    }
}

struct Writer<'a, W> {
    trace: &'a Trace,
    out: W,
    processes: FxHashMap<(String, String), usize>,
    tracks: FxHashMap<(usize, String), Lanes>,
    last_id: usize,
}

impl<W: Write> Writer<'_, W> {
    fn emit(&mut self, event: &impl Serialize, is_first: bool) -> Result<(), Error> {
        let text = serde_json::to_string(event).map_err(std::io::Error::from)?;
        let separator = if is_first { "\n" } else { ",\n" };
        Ok(write!(self.out, "{separator}{}", json_for_terminal(&text))?)
    }

    /// Numbers a new process or, within one, a thread.
    fn introduce(&mut self, pid: Option<usize>, name: &str) -> Result<usize, Error> {
        self.last_id += 1;
        let (id, kind) = (self.last_id, if pid.is_some() { "thread_name" } else { "process_name" });
        let event = json!({ "ph": "M", "name": kind, "pid": pid.unwrap_or(id), "tid": id, "args": { "name": name } });
        self.emit(&event, id == 1).map(|()| id)
    }

    fn add(&mut self, slice: Slice) -> Result<(), Error> {
        let key = (slice.host, slice.place);
        let pid = match self.processes.get(&key) {
            Some(&pid) => pid,
            None => {
                let name = if self.trace.has_hosts {
                    format!("{} of {}", key.1, key.0)
                } else {
                    key.1.clone()
                };
                let pid = self.introduce(None, &name)?;
                *self.processes.entry(key).or_insert(pid)
            }
        };
        // The wall clock's drift is whole microseconds at best, and the steady clock has the rest.
        let start_ns = slice.wall_us * 1000 + slice.ts_ns.rem_euclid(1000) - self.trace.origin_ns;
        let length_ns = slice.dur_ns.unwrap_or(0);
        let track = (pid, slice.track.clone());
        let mut lanes = self.tracks.remove(&track).unwrap_or_default();
        while let Some(&Reverse((_, tid))) =
            lanes.busy.peek().filter(|lane| lane.0.0 < start_ns - 1000)
        {
            lanes.busy.pop();
            lanes.free.insert(tid);
        }
        let tid = match lanes.free.pop_first() {
            Some(tid) => tid,
            None => self.introduce(Some(pid), &slice.track)?,
        };
        lanes.busy.push(Reverse((start_ns + length_ns, tid)));
        self.tracks.insert(track, lanes);

        let name = slice.name.unwrap_or_default();
        let name = if slice.dur_ns.is_some() { name } else { format!("{name} (length unknown)") };
        let mut parts = vec![(&*name, 0, length_ns, Value::Object(slice.details))];
        // A nanosecond inside their parent, as rounding must not make them stick out.
        if let Some(q2d_ns) = slice.q2d_ns.filter(|&ns| 2 < ns && ns < length_ns - 2) {
            parts.push(("queue", 1, q2d_ns - 2, json!({})));
            parts.push(("device", q2d_ns, length_ns - q2d_ns - 1, json!({})));
        }
        parts.into_iter().try_for_each(|(name, offset_ns, length_ns, args)| {
            let [ts, dur] = [start_ns + offset_ns, length_ns].map(|ns| ns as f64 / 1000.0);
            self.emit(&Event { ph: "X", name, cat: &slice.track, pid, tid, ts, dur, args }, false)
        })
    }
}
