use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use iorec_tracker::import::Importer;

use crate::destination::Destination;
use crate::error::Error;
use crate::input::{EMPTY_FILE, Input, Merge, StandardInput, find};
use crate::lacks::lacks;
use crate::matcher::{Matcher, Tally};
use crate::names::Names;
use crate::rows::Rows;
use crate::run::describe_run;
use crate::silences::Silences;
use crate::survey::{Repeats, Survey};
use crate::tool::IosnoopStart;
use crate::trace::Trace;
use crate::warnings::{missing_cpus, warnings};

const PROGRESS_EVENTS: u64 = 1 << 16;

#[derive(Clone, Debug)]
pub struct Options {
    /// What to call the host, which a capture does not name.
    pub host: String,
    /// What to call devices, by number. The others are called by their numbers, as in `8,0`.
    pub device_names: BTreeMap<u32, String>,
    /// `None` if the user has not said.
    pub iosnoop_start: Option<IosnoopStart>,
    /// The most events in one segment. Segments are queried in parallel.
    pub segment_events: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            host: "imported".into(),
            device_names: BTreeMap::new(),
            iosnoop_start: None,
            segment_events: 1 << 19,
        }
    }
}

/// How far an import is. `done` never decreases, and ends at `total`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    pub done: u64,
    pub total: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    /// The name of the tool that traced.
    pub tool: &'static str,
    pub files: usize,
    pub events: u64,
    /// The names of those that were traced.
    pub devices: Vec<String>,
    pub segments: u64,
    /// The times of the first and last events in the recording.
    pub start_ns: i64,
    pub end_ns: i64,
    /// Without one, the recording starts at 0.
    pub has_wall_clock: bool,
    /// What the loss table counts.
    pub lost_events: i64,
    /// Whole sentences, each safe to print.
    pub warnings: Vec<String>,
}

/// How a capture's events are given to their I/Os.
enum Pairing<'a> {
    BySector(Matcher<'a>),
    ByRow(Rows<'a>),
}

impl Pairing<'_> {
    #[inline]
    fn push(&mut self, trace: &Trace, importer: &mut Importer) {
        match self {
            Self::BySector(matcher) => matcher.push(trace, importer),
            Self::ByRow(rows) => rows.push(trace, importer),
        }
    }

    fn finish(self, importer: &mut Importer) -> Tally {
        match self {
            Self::BySector(matcher) => matcher.finish(importer),
            Self::ByRow(rows) => {
                rows.finish(importer);
                Tally::default()
            }
        }
    }
}

/// Writes one capture as a recording at `out`, which must be absent or an empty folder.
///
/// Each input is a file, a folder, the base name of per-CPU files, or `-` for `standard_input`.
pub fn import(
    inputs: &[PathBuf],
    out: &Path,
    options: &Options,
    standard_input: Option<StandardInput>,
    progress: &mut dyn FnMut(Progress),
) -> Result<Report, Error> {
    let mut paths = inputs.iter().map(|input| find(input)).collect::<Result<Vec<_>, _>>()?.concat();
    paths.sort();
    paths.dedup();
    let destination = Destination::new(out)?;
    let bytes_read = Rc::new(Cell::new(0));
    let open = |(index, path): (usize, &PathBuf)| {
        let copy = destination.scratch().join(format!("copy-{index}"));
        Input::new(path, &copy, &bytes_read, standard_input)
    };
    let mut inputs = paths.iter().enumerate().map(open).collect::<Result<Vec<_>, _>>()?;

    // Each pass counts for the size of the input.
    let size: u64 = inputs.iter().map(|input| input.bytes).sum();
    if let ([only], 0) = (&inputs[..], size) {
        return Err(Error::Foreign { path: only.name.clone(), why: EMPTY_FILE.into() });
    }
    let mut report_progress = |done: u64| progress(Progress { done, total: 2 * size });
    let mut tick = || report_progress(bytes_read.get().min(size));
    let survey = Survey::of(&mut inputs, destination.scratch(), &mut tick)?;

    let offset_ns = survey.wall_offset_ns().unwrap_or(-survey.first_ns);
    let names = Names::new(&survey, &options.device_names);
    let lacks = lacks(&survey, options.iosnoop_start);
    let run = describe_run(&survey, &options.host, &names, &lacks, offset_ns);
    let mut importer =
        Importer::new(&destination.recording(), run, names.for_importer(), options.segment_events);
    let mut matcher = match survey.origin.tool.is_snooper() {
        true => Pairing::ByRow(Rows::new(&survey, &lacks, offset_ns)),
        false => Pairing::BySector(Matcher::new(&survey, &names, &lacks, offset_ns)),
    };
    let readers = inputs.iter().map(Input::read_in_order).collect::<Result<Vec<_>, _>>()?;
    let mut merge = Merge::new(readers.into_iter().flatten().collect())?;
    let (mut repeats, mut silences, mut read) = (Repeats::default(), Silences::default(), 0);
    while let Some(trace) = merge.next()? {
        if trace.kind.is_note() {
            continue;
        }
        if !repeats.is_repeat(&trace) {
            silences.add(&trace)?;
            importer.make_room(trace.time_ns + offset_ns)?;
            matcher.push(&trace, &mut importer);
        }
        read += 1;
        if read % PROGRESS_EVENTS == 0 {
            let share = u128::from(size) * u128::from(read) / u128::from(survey.events.max(read));
            report_progress(size + share as u64);
        }
    }
    let tally = matcher.finish(&mut importer);
    let end_ns = survey.last_ns + offset_ns;
    if missing_cpus(&survey.files).is_some() {
        importer.note_missing_cpu((survey.first_ns + offset_ns, end_ns));
    }
    let imported = importer.finish(end_ns + 1)?;
    destination.publish()?;
    report_progress(2 * size);

    Ok(Report {
        tool: survey.origin.tool.name(),
        files: inputs.len(),
        events: read - repeats.count,
        devices: survey.devices.keys().map(|&number| names.name(number)).collect(),
        segments: imported.segments,
        start_ns: survey.first_ns + offset_ns,
        end_ns,
        has_wall_clock: survey.wall_offset_ns().is_some(),
        lost_events: imported.lost_events,
        warnings: warnings(&survey, &tally, repeats.count, &silences, &names, &lacks),
    })
}
