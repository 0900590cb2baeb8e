//! What the user should know before trusting an import.

use std::collections::{BTreeMap, BTreeSet};

use iorec_schema::lack;
use iorec_schema::terminal::{Spelling, escape};

use crate::input::cpu_file_name;
use crate::lacks::Lacks;
use crate::matcher::Tally;
use crate::names::Names;
use crate::silences::Silences;
use crate::survey::{DeviceSurvey, FileSurvey, MAX_NAMES, Survey};
use crate::tool::Tool;
use crate::trace::{Kind, seconds};

/// Files and devices that are named in one sentence. The rest are counted.
const MAX_LISTED: usize = 8;

pub fn warnings(
    survey: &Survey,
    tally: &Tally,
    repeats: u64,
    silences: &Silences,
    names: &Names,
    lacks: &Lacks,
) -> Vec<String> {
    let (mut all, is_blktrace) = (Vec::new(), survey.origin.tool == Tool::Blktrace);
    if survey.wall_offset_ns().is_none() && !lacks.contains(lack::TIMES) {
        all.push("The capture has no wall clock, so its time starts at 0 (1970-01-01 UTC).".into());
    }
    all.extend(wrapped_times(survey).filter(|_| is_blktrace));
    all.extend(misplaced_time(survey, names));
    all.extend(silences.warning(survey.last_ns - survey.first_ns));
    all.extend(cut_files(survey));
    all.extend(unknown_lines(&survey.files));
    all.extend(missing_cpus(&survey.files));
    if !lacks.contains(lack::BIOS) {
        all.extend(missing_actions(survey, names));
    }
    all.extend(survey.origin.remarks.iter().cloned());

    let tool = survey.origin.tool.name();
    let dropped = format!("Events that {tool} says it dropped: #. Counts are too low.");
    let in_gaps = match is_blktrace {
        true => "Events missing from the sequence: #.".to_owned(),
        false => format!("Events of any kind that {tool} says it lost or overwrote: at least #."),
    } + " The I/Os that were open then have no latencies.";
    let counted = [
        (survey.dropped(), &*dropped),
        (survey.gaps.events(), &in_gaps),
        (
            if survey.is_filtered { survey.skips } else { 0 },
            "Places at which the sequence skips: #. That looks like a filter's work, and is not counted as loss.",
        ),
        (
            tally.unpaired,
            "I/Os that lack their start, a step or their end in mid-capture: #. Events were dropped or \
             left out, so counts may be too low and queue depths too high.",
        ),
        (repeats, "Events that were there more than once, and are counted once: #."),
        (
            tally.unseen_requeues,
            "Dispatches that repeat one with no completion between: #. They are taken for requeues.",
        ),
        (
            tally.twins,
            "Completions that fit more than one I/O, with the same sector and size: #. Their latencies may be swapped.",
        ),
        (tally.evicted, "I/Os given up because too many were open at once: #."),
        (
            if survey.notes.is_full() { MAX_NAMES as u64 } else { 0 },
            "Only the first # threads have names.",
        ),
    ];
    let counted = counted.into_iter().filter(|&(count, _)| count > 0);
    all.extend(counted.map(|(count, sentence)| sentence.replace('#', &count.to_string())));
    // A file's name can hold anything.
    all.into_iter().map(|sentence| escape(&sentence, Spelling::Space).into_owned()).collect()
}

fn list(items: impl IntoIterator<Item = String>) -> Option<String> {
    let mut items = Vec::from_iter(items);
    if items.len() > MAX_LISTED {
        let more = items.split_off(MAX_LISTED).len();
        items.push(format!("{more} more"));
    }
    let last = items.pop()?;
    Some(if items.is_empty() { last } else { format!("{} and {last}", items.join(", ")) })
}

fn wrapped_times(survey: &Survey) -> Option<String> {
    (survey.first_ns < 0).then(|| {
        format!(
            "The capture begins {} before blkparse's time 0, where its times wrap around. \
             Those events are put in their place.",
            seconds(-survey.first_ns)
        )
    })
}

fn misplaced_time(survey: &Survey, names: &Names) -> Option<String> {
    let [early, late] = survey.misplaced?;
    Some(format!(
        "Event {} of {} on CPU {} is {} later than event {}, so a time is damaged. \
         Latencies and rates may be wrong.",
        late.sequence,
        names.name(late.device),
        late.cpu,
        seconds(late.time_ns - early.time_ns),
        early.sequence
    ))
}

fn cut_files(survey: &Survey) -> Option<String> {
    let describe = |file: &FileSurvey| {
        let (name, offset) = (file.name.display(), file.flaws.cut_at?);
        let last_ns = file.span.map_or(0, |span| span.1 - survey.first_ns);
        Some(format!("{name} (offset {offset}, at {})", seconds(last_ns)))
    };
    let files = list(survey.files.iter().filter_map(describe))?;
    Some(format!("The capture is cut short in {files}. What came before is imported."))
}

fn unknown_lines(files: &[FileSurvey]) -> Option<String> {
    let count: u64 = files.iter().map(|file| file.flaws.unknown_lines).sum();
    let (name, (line, text)) = files
        .iter()
        .find_map(|file| Some((file.name.display(), file.flaws.first_unknown.as_ref()?)))?;
    Some(format!("Lines not understood: {count}. The first is line {line} of {name}: \"{text}\"."))
}

/// blktrace makes a file for every CPU that is online, however idle.
pub fn missing_cpus(files: &[FileSurvey]) -> Option<String> {
    let mut present = BTreeMap::<_, BTreeSet<_>>::new();
    for (base, cpu) in files.iter().filter_map(|file| cpu_file_name(&file.name)) {
        present.entry(base).or_default().insert(cpu.min(u16::MAX.into()));
    }
    let absent = present.iter().flat_map(|(base, cpus)| {
        let absent = (0..cpus.last().copied().unwrap_or(0)).filter(|cpu| !cpus.contains(cpu));
        absent.map(|cpu| format!("{}.blktrace.{cpu}", String::from_utf8_lossy(base)))
    });
    Some(format!("The input lacks {}. Any events of those CPUs are missing.", list(absent)?))
}

fn missing_actions(survey: &Survey, names: &Names) -> Vec<String> {
    type Lack<'a> = (&'a dyn Fn(&DeviceSurvey) -> bool, &'a str);
    let lacks: [Lack; 4] = [
        (
            &|seen| !seen.has(Kind::Queue) && seen.request_sources.is_empty(),
            "no Q events of #, so Q2C and the submitters are unknown, and each I/O is a whole request",
        ),
        (
            &|seen| seen.takes_requests() && !seen.has(Kind::Dispatch),
            "no D events of #, so Q2D, D2C and queue depths are unknown",
        ),
        (
            &|seen| !survey.shows_completions(seen),
            "no C events of #, so every I/O there is partial, with no latencies",
        ),
        (
            &DeviceSurvey::hides_flush_ends,
            "no ends of flushes on #, so a write that asks for one ends with its data",
        ),
    ];
    let describe = |(is_lacking, what): Lack| {
        let lacking = survey.devices.iter().filter(|(_, seen)| seen.has_io() && is_lacking(seen));
        let devices = list(lacking.map(|(&number, _)| names.name(number)))?;
        Some(format!("The capture has {}.", what.replace('#', &devices)))
    };
    lacks.into_iter().filter_map(describe).collect()
}
