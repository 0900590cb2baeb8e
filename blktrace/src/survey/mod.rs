//! The first pass over a capture: what it holds, what it lacks, and whether it is one capture.

mod device;
mod notes;
mod sequence;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use iorec_schema::rows::Device;
use rustc_hash::FxHashMap;

pub use self::device::DeviceSurvey;
use self::device::MAX_SOURCES;
pub use self::notes::{MAX_NAMES, Notes};
pub use self::sequence::Repeats;
use self::sequence::{Sequences, is_misplaced};
use crate::error::Error;
use crate::gaps::Gaps;
use crate::input::{Flaws, Input, Merge, Origin, cpu_file_name};
use crate::tool::Tool;
use crate::trace::{Kind, SECOND_NS, Trace};

const MAX_DEVICES: usize = 1 << 12;
/// Pairs of a device and a CPU.
const MAX_LANES: usize = 1 << 17;
/// No host has been up since 2001, so such a time is a date, as `trace-cmd record --date` makes it.
const DATED_NS: i64 = 1_000_000_000 * SECOND_NS;
const PROGRESS_EVENTS: u64 = 1 << 16;

pub struct FileSurvey {
    pub name: PathBuf,
    pub is_text: bool,
    pub flaws: Flaws,
    pub events: u64,
    /// The times of its first and last events.
    pub span: Option<(i64, i64)>,
}

#[derive(Default)]
pub struct Survey {
    pub files: Vec<FileSurvey>,
    pub devices: BTreeMap<u32, DeviceSurvey>,
    pub notes: Notes,
    /// By start.
    pub gaps: Gaps,
    pub origin: Origin,
    /// Places at which the sequence skips.
    pub skips: u64,
    /// The skips are the work of a filter, and no loss.
    pub is_filtered: bool,
    /// The first two events, by time, whose numbers say that they came the other way round.
    pub misplaced: Option<[Trace; 2]>,
    pub events: u64,
    pub first_ns: i64,
    pub last_ns: i64,
    pub cpus: u32,
    /// For each device and CPU, the time and sector of event number 1, and its file.
    beginnings: FxHashMap<(u32, u16), (i64, u64, usize)>,
}

impl Survey {
    /// Sorts, into `scratch`, the inputs that need it.
    pub fn of(inputs: &mut [Input], scratch: &Path, tick: &mut dyn FnMut()) -> Result<Self, Error> {
        let mut survey = Self::default();
        for (index, input) in inputs.iter_mut().enumerate() {
            let mut reader = input.read()?;
            let (name, is_text) = (input.name.clone(), reader.is_text());
            survey.files.push(FileSurvey {
                name,
                is_text,
                flaws: Flaws::default(),
                events: 0,
                span: None,
            });
            survey.files[index].flaws = if survey.add_file(|| reader.next(), tick)? {
                reader.flaws
            } else {
                let flaws = input.sort(&scratch.join(format!("sorted-{index}")))?;
                let mut sorted = Merge::new(input.read_in_order()?)?;
                survey.add_file(|| sorted.next(), tick)?;
                flaws
            };
        }
        survey.conclude()?;
        Ok(survey)
    }

    /// Returns false at the first event that is out of order. The file can then be added again.
    fn add_file(
        &mut self,
        mut next: impl FnMut() -> Result<Option<Trace>, Error>,
        tick: &mut dyn FnMut(),
    ) -> Result<bool, Error> {
        let (mut sequences, mut events, mut span) = (Sequences::default(), 0, None);
        while let Some(trace) = next()? {
            if trace.kind.is_note() {
                self.notes.add(&trace);
                continue;
            }
            let (_, last_ns) = span.get_or_insert((trace.time_ns, trace.time_ns));
            if trace.time_ns < std::mem::replace(last_ns, trace.time_ns) {
                return Ok(false);
            }
            let previous = sequences.add(&trace);
            if is_misplaced(&previous, &trace) {
                self.misplaced.get_or_insert([previous, trace]);
            }
            // The numbers also begin again when they have used up their 32 bits.
            if trace.sequence == 1 && events < u32::MAX.into() {
                self.add_beginning(&trace)?;
            }
            let seen = self.devices.entry(trace.device).or_default();
            seen.add(&trace, &previous);
            at_most(
                seen.sources.len() + seen.request_sources.len(),
                MAX_SOURCES,
                "sources of remaps",
            )?;
            at_most(self.devices.len(), MAX_DEVICES, "devices")?;
            at_most(sequences.lanes(), MAX_LANES, "pairs of a device and a CPU")?;
            self.cpus = self.cpus.max(u32::from(trace.cpu) + 1);
            events += 1;
            if events % PROGRESS_EVENTS == 0 {
                tick();
            }
        }
        self.skips += sequences.skips;
        sequences.into_gaps().for_each(|gap| self.gaps.add(gap));
        self.events += events;
        let file = self.files.last_mut().expect("the file is listed before it is read");
        (file.events, file.span) = (events, span);
        Ok(true)
    }

    fn add_beginning(&mut self, trace: &Trace) -> Result<(), Error> {
        let here = (trace.time_ns, trace.sector, self.files.len() - 1);
        let known = *self.beginnings.entry((trace.device, trace.cpu)).or_insert(here);
        if (known.0, known.1) == (here.0, here.1) {
            return Ok(());
        }
        let [first, second] = [known.2, here.2].map(|file| self.files[file].name.display());
        let (device, cpu) = (Device::unnamed(trace.device).device, trace.cpu);
        Err(Error::SeveralCaptures(format!(
            "the events of {device} on CPU {cpu} are numbered from 1 in {first}, and again in {second}"
        )))
    }

    fn conclude(&mut self) -> Result<(), Error> {
        let spans = self.files.iter().filter_map(|file| file.span);
        let span = spans.reduce(|all, one| (all.0.min(one.0), all.1.max(one.1)));
        (self.first_ns, self.last_ns) = span.ok_or(Error::Empty)?;
        if let Some(file) = self.files.iter().find(|file| file.flaws.origin.tool != Tool::Blktrace)
        {
            return self.conclude_as_text_of(file.flaws.origin.clone());
        }
        self.notes.align(self.first_ns);
        self.check_clocks()?;

        // The kernel filters events before it numbers them. blkparse and grep filter them after:
        // https://github.com/gregkh/linux/blob/v6.12.122/kernel/trace/blktrace.c#L249-L281
        let is_derived = self.first_ns <= 0 || self.notes.is_dump() || self.is_text();
        let lacks_action = !self.has(Kind::Queue)
            || !self.has(Kind::Complete)
            || (self.has(Kind::GetRequest) && !self.has(Kind::Dispatch));
        let skips_often = self.skips >= 4 && self.skips * 100 > self.events;
        self.is_filtered = is_derived && self.skips > 0 && (lacks_action || skips_often);
        if self.is_filtered {
            self.gaps = Gaps::default();
        }
        self.gaps.fit(self.first_ns, self.last_ns);
        Ok(())
    }

    /// Without sequence numbers, nothing would show that two files hold the same events.
    fn conclude_as_text_of(&mut self, mut origin: Origin) -> Result<(), Error> {
        if let [first, second, ..] = &self.files[..] {
            let (first, second) = (first.name.display(), second.name.display());
            return Err(Error::SeveralCaptures(format!("{first} and {second} are each one")));
        }
        self.gaps = std::mem::take(&mut origin.gaps);
        self.gaps.fit(self.first_ns, self.last_ns);
        self.devices.values_mut().for_each(DeviceSurvey::ignore_sizes_of_commands);
        self.origin = origin;
        Ok(())
    }

    /// Files can be merged only if their times count from the same moment.
    fn check_clocks(&self) -> Result<(), Error> {
        let files: Vec<_> = self.files.iter().filter(|file| file.events > 0).collect();
        let counts_from_zero = |file: &FileSurvey| {
            file.span.is_some_and(|span| span.0 <= 0) && cpu_file_name(&file.name).is_none()
        };
        let first = files.iter().copied().find(|file| counts_from_zero(file)).unwrap_or(files[0]);
        let clashes = |other: &FileSurvey| {
            other.is_text != first.is_text
                || (counts_from_zero(first) && (!other.is_text || counts_from_zero(other)))
        };
        if let Some(other) = files.iter().find(|other| other.name != first.name && clashes(other)) {
            let (first, other) = (first.name.display(), other.name.display());
            let reason = format!("the times in {first} and {other} count from different moments");
            return Err(Error::SeveralCaptures(reason));
        }
        if self.notes.clocks_disagree {
            return Err(Error::SeveralCaptures(
                "its clocks are of different hosts or boots".into(),
            ));
        }
        Ok(())
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.devices.values().any(|seen| seen.has(kind))
    }

    /// As blktrace's own summary says, if that was pasted in, or a snooper's messages.
    pub fn dropped(&self) -> u64 {
        self.files.iter().fold(0, |sum, file| file.flaws.dropped.saturating_add(sum))
    }

    /// Those that are cut short while others go on.
    pub fn files_cut_early(&self) -> u64 {
        let ends_early = |file: &FileSurvey| file.span.is_none_or(|span| span.1 < self.last_ns);
        self.files.iter().filter(|file| file.flaws.cut_at.is_some() && ends_early(file)).count()
            as u64
    }

    pub fn is_text(&self) -> bool {
        self.files.iter().any(|file| file.is_text)
    }

    /// Whether an I/O of this device that has no completion can be taken to be in flight.
    pub fn shows_completions(&self, seen: &DeviceSurvey) -> bool {
        let ends_requests =
            self.has(Kind::Complete) || (self.has(Kind::Done) && !self.has(Kind::Queue));
        seen.has(Kind::Complete) || (seen.takes_requests() && ends_requests)
    }

    /// What to add to an event's time to get Unix time, if the capture says.
    pub fn wall_offset_ns(&self) -> Option<i64> {
        let is_plausible = |offset_ns: &i64| {
            offset_ns + self.first_ns >= 0 && offset_ns.saturating_add(self.last_ns) < i64::MAX / 2
        };
        let is_dated = self.origin.tool != Tool::Blktrace && self.first_ns > DATED_NS;
        self.notes.wall_offset_ns().or(is_dated.then_some(0)).filter(is_plausible)
    }
}

#[inline]
fn at_most(count: usize, limit: usize, what: &'static str) -> Result<(), Error> {
    if count > limit { Err(Error::TooMany { what, limit }) } else { Ok(()) }
}
