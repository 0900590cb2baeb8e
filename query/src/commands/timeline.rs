//! Events in blkparse's line formats.

use futures::TryStreamExt;
use iorec_analysis::analyses::events::event_rows;
use iorec_analysis::engine::Batches;
use iorec_analysis::error::Error as AnalysisError;
use iorec_analysis::text::for_terminal;
use iorec_analysis::time;
use iorec_blktrace::{ActionMask, EventRow, LineFormat};
use iorec_schema::operation;
use iorec_schema::rows::major_minor;
use jiff::tz::TimeZone;
use rustc_hash::FxHashMap;

use crate::cli::{EventsOptions, Format};
use crate::error::Error;
use crate::output::Output;
use crate::program::Program;

pub fn require_one_host(has_several: bool) -> Result<(), Error> {
    let advice = "blkparse's lines do not name a host; choose one with --host, or use --format csv";
    if has_several { Err(Error::usage(advice)) } else { Ok(()) }
}

pub struct Timeline<'a> {
    program: &'a Program,
    format: Option<LineFormat>,
    zone: TimeZone,
    /// As in blkparse, the events that it hides still count in times and sequence numbers.
    mask: ActionMask,
    first_ns: Option<i64>,
    /// Lines so far, by device and CPU.
    sequences: FxHashMap<(i64, i64), u64>,
}

impl<'a> Timeline<'a> {
    pub fn new(program: &'a Program, options: &EventsOptions) -> Result<Self, Error> {
        if options.line_format.is_some() && options.scope.source.format != Format::Table {
            return Err(Error::usage("a line format cannot go with --format"));
        }
        Ok(Self {
            program,
            format: options.line_format.clone(),
            zone: TimeZone::system(),
            mask: options.masks.iter().copied().collect(),
            first_ns: None,
            sequences: FxHashMap::default(),
        })
    }

    pub async fn print(&mut self, mut batches: Batches, output: &mut Output) -> Result<(), Error> {
        while let Some(batch) = batches.try_next().await.map_err(AnalysisError::from)? {
            let lines = event_rows(&batch)
                .filter_map(|row| Some(self.line(&row)).filter(|_| self.mask.matches(&row)));
            output.text(&lines.collect::<String>())?;
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.first_ns.is_none()
    }

    fn line(&mut self, event: &EventRow) -> String {
        let &EventRow { ts_ns, device_number, cpu, tid, action, rwbs, .. } = event;
        let first_ns = *self.first_ns.get_or_insert_with(|| {
            let start = time::zoned(event.ts_us * 1000, &self.program.environment.zone);
            self.program
                .messages
                .note(format!("times are seconds since {}", start.strftime("%F %T%.6f %Z")));
            ts_ns
        });
        if let Some(format) = &mut self.format {
            return format
                .render(&EventRow { comm: &for_terminal(event.comm), ..*event }, &self.zone);
        }
        let sequence =
            self.sequences.entry((device_number, cpu)).and_modify(|lines| *lines += 1).or_insert(1);
        let (major, minor) = major_minor(device_number as u32);
        let (seconds, nanoseconds) =
            ((ts_ns - first_ns) / 1_000_000_000, (ts_ns - first_ns) % 1_000_000_000);
        format!(
            "{major:3},{minor:<3} {cpu:2} {sequence:8} {seconds:5}.{nanoseconds:09} {tid:5} {action:>2} {rwbs:>3} {}\n",
            tail(event)
        )
    }
}

fn tail(event: &EventRow) -> String {
    let &EventRow { sector, bytes, .. } = event;
    let (sectors, comm, error) = (bytes >> 9, for_terminal(event.comm), -event.error);
    let is_passthrough = event.op == operation::PASSTHROUGH;
    match event.action {
        "C" | "R" if is_passthrough => format!("[{error}]"),
        "C" | "R" if sectors == 0 => format!("{sector} [{error}]"),
        "C" | "R" => format!("{sector} + {sectors} [{error}]"),
        "A" => {
            let (major, minor) = major_minor(event.source_number as u32);
            format!("{sector} + {sectors} <- ({major},{minor}) {}", event.source_sector)
        }
        "X" => format!("{sector} / {} [{comm}]", event.split_sector),
        "U" | "UT" => format!("[{comm}] {}", event.unplugged),
        _ if is_passthrough => format!("{bytes} [{comm}]"),
        _ if sectors == 0 => format!("[{comm}]"),
        _ => format!("{sector} + {sectors} [{comm}]"),
    }
}
