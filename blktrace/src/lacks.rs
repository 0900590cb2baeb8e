//! What a trace cannot say, going by its tool and by the events that it has.

use std::collections::BTreeSet;

use iorec_schema::lack;

use crate::survey::Survey;
use crate::tool::{IosnoopStart, Tool};
use crate::trace::Kind;

/// Words of [`iorec_schema::lack`].
pub type Lacks = BTreeSet<&'static str>;

/// In a trace without bios, the earliest event of a request. Each comes in the task that submits it.
pub fn first_step(survey: &Survey) -> Option<Kind> {
    [Kind::Start, Kind::GetRequest, Kind::Insert].into_iter().find(|&kind| survey.has(kind))
}

pub fn lacks(survey: &Survey, iosnoop_start: Option<IosnoopStart>) -> Lacks {
    let (tool, has) = (survey.origin.tool, |kind| survey.has(kind));
    if tool == Tool::Blktrace {
        return Lacks::new();
    }
    let is_iosnoop = tool == Tool::Iosnoop;
    let starts_at_insert = is_iosnoop && iosnoop_start == Some(IosnoopStart::Insert);
    let has_queue = has(Kind::Queue) || first_step(survey).is_some() || starts_at_insert;
    let has_bios = has(Kind::Queue) && !tool.is_snooper();
    let ends_by_done = !has_bios && has(Kind::Done) && !has(Kind::Complete);
    let found = [
        (lack::BIOS, !has_bios),
        (lack::QUEUE, !has_queue),
        (lack::DISPATCHES, !has(Kind::Dispatch) || starts_at_insert),
        (lack::COMPLETIONS, !has(Kind::Complete) && !ends_by_done),
        (lack::STAGE, is_iosnoop && iosnoop_start.is_none()),
        (lack::MERGED_BYTES, ends_by_done && !has(Kind::Dispatch)),
        (lack::SUBMITTERS, !has_queue && tool != Tool::Biosnoop),
        (lack::ERRORS, ends_by_done),
        (lack::DEVICE_SETTINGS, true),
    ];
    let found = found.into_iter().filter(|lack| lack.1).map(|lack| lack.0);
    found.chain(survey.origin.lacks.iter().copied()).collect()
}
