//! `ioquery events`: the timeline, in blkparse's default line format.

use datafusion::arrow::array::{Array, AsArray, RecordBatch};
use datafusion::arrow::datatypes::{Int64Type, TimestampMicrosecondType};
use datafusion::execution::SendableRecordBatchStream;
use futures::TryStreamExt;
use iorec_schema::operation;
use iorec_schema::rows::major_minor;
use jiff::tz::TimeZone;
use rustc_hash::FxHashMap;

use super::Analysis;
use super::filter::Filter;
use crate::cli::Scope;
use crate::error::Error;
use crate::output::{self, Output, text::for_terminal};
use crate::time;

pub async fn run(scope: &Scope) -> Result<(), Error> {
    let mut analysis = Analysis::open(scope)?;
    let sql = query(&analysis.filter);
    if analysis.print_plainly(&sql).await? {
        return Ok(());
    }
    require_one_host(analysis.filter.has_several_hosts)?;
    let mut timeline = Timeline::default();
    timeline.print(analysis.engine.run_script(&sql).await?, &mut analysis.output).await?;
    if timeline.first_ns.is_none() {
        output::report("note", "no event matches");
    }
    Ok(())
}

pub(super) fn query(filter: &Filter) -> String {
    format!("SELECT * FROM events\nWHERE {}\nORDER BY ts_ns, event_id", filter.every_layer())
}

pub(super) fn require_one_host(has_several: bool) -> Result<(), Error> {
    let advice = "blkparse's lines do not name a host; choose one with --host, or use --format csv";
    if has_several { Err(Error::Usage(advice.into())) } else { Ok(()) }
}

struct Cells<'a> {
    batch: &'a RecordBatch,
    row: usize,
}

impl Cells<'_> {
    /// blkparse prints zero for what it does not know.
    fn number(&self, name: &str) -> i64 {
        let column = self.batch[name].as_primitive::<Int64Type>();
        if column.is_valid(self.row) { column.value(self.row) } else { 0 }
    }

    fn text(&self, name: &str) -> &str {
        let column = self.batch[name].as_string::<i32>();
        if column.is_valid(self.row) { column.value(self.row) } else { "" }
    }
}

#[derive(Default)]
pub(super) struct Timeline {
    first_ns: Option<i64>,
    /// Lines so far, by device and CPU.
    sequences: FxHashMap<(i64, i64), u64>,
}

impl Timeline {
    pub async fn print(
        &mut self,
        mut batches: SendableRecordBatchStream,
        output: &mut Output,
    ) -> Result<(), Error> {
        while let Some(batch) = batches.try_next().await? {
            output
                .lines((0..batch.num_rows()).map(|row| self.line(&Cells { batch: &batch, row })))?;
        }
        Ok(())
    }

    fn line(&mut self, event: &Cells) -> String {
        let ts_ns = event.number("ts_ns");
        let first_ns = *self.first_ns.get_or_insert_with(|| {
            let micros =
                event.batch["ts"].as_primitive::<TimestampMicrosecondType>().value(event.row);
            let start = time::zoned(micros * 1000, &TimeZone::system());
            output::report(
                "note",
                format!("times are seconds since {}", start.strftime("%F %T%.6f %Z")),
            );
            ts_ns
        });
        let (device, cpu) = (event.number("device_number"), event.number("cpu"));
        let sequence =
            self.sequences.entry((device, cpu)).and_modify(|lines| *lines += 1).or_insert(1);
        let (major, minor) = major_minor(device as u32);
        let (seconds, nanoseconds) =
            ((ts_ns - first_ns) / 1_000_000_000, (ts_ns - first_ns) % 1_000_000_000);
        let (tid, action, rwbs) = (event.number("tid"), event.text("action"), event.text("rwbs"));
        format!(
            "{major:3},{minor:<3} {cpu:2} {sequence:8} {seconds:5}.{nanoseconds:09} {tid:5} {action:>2} {rwbs:>3} {}",
            tail(event)
        )
    }
}

fn tail(event: &Cells) -> String {
    let (sector, bytes) = (event.number("sector"), event.number("bytes"));
    let (sectors, comm, error) =
        (bytes >> 9, for_terminal(event.text("comm")), -event.number("error"));
    let is_passthrough = event.text("op") == operation::PASSTHROUGH;
    match event.text("action") {
        "C" | "R" if is_passthrough => format!("[{error}]"),
        "C" | "R" if sectors == 0 => format!("{sector} [{error}]"),
        "C" | "R" => format!("{sector} + {sectors} [{error}]"),
        "A" => {
            let (major, minor) = major_minor(event.number("source_number") as u32);
            format!("{sector} + {sectors} <- ({major},{minor}) {}", event.number("source_sector"))
        }
        "X" => format!("{sector} / {} [{comm}]", event.number("split_sector")),
        "U" | "UT" => format!("[{comm}] {}", event.number("unplugged")),
        _ if is_passthrough => format!("{bytes} [{comm}]"),
        _ if sectors == 0 => format!("[{comm}]"),
        _ => format!("{sector} + {sectors} [{comm}]"),
    }
}
