//! Why events were lost, and what that does to results.

use iorec_schema::rows::{Loss, loss_source};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    MissingIos,
    MissingSegments,
    PartialIos,
    MissingPlugs,
    MissingCalls,
    MissingWaits,
    MissingPasses,
    MissingCommits,
    UnownedWrites,
    UnnamedFiles,
    UnnamedCgroups,
    MissingStacks,
    MissingLogLines,
    Unknown,
}

impl Effect {
    pub fn sentence(self) -> &'static str {
        match self {
            Self::MissingIos => "Counts may be too low, and the I/Os affected have no latency.",
            Self::MissingSegments => "Whole segments are missing, so counts are too low.",
            Self::PartialIos => "The I/Os affected are counted, but have no latency.",
            Self::MissingPlugs => "Some plugs and unplugs may have no event.",
            Self::MissingCalls => "Some file operations may be missing.",
            Self::MissingWaits => "Some waits may be missing or unmeasured.",
            Self::MissingPasses => "Some writeback passes may be missing.",
            Self::MissingCommits => "Some journal commits may be missing.",
            Self::UnownedWrites => "Some buffered writes may have no owner.",
            Self::UnnamedFiles => "Some files have no name, as happens to a path over 128 deep.",
            Self::UnnamedCgroups => "Some cgroups have no name.",
            Self::MissingStacks => "Some waits have no stack, and so no kind.",
            Self::MissingLogLines => "Some lines of the kernel's log are missing.",
            Self::Unknown => "Results may be incomplete.",
        }
    }
}

pub(crate) fn cause(source: &str) -> &'static str {
    match source {
        loss_source::RING_OVERFLOW => "the recorder fell behind; a larger --buffer helps",
        loss_source::PROBE_SKIPPED => {
            "the kernel skipped probe runs, possibly for devices that were not recorded"
        }
        loss_source::WRITE_FAILURE => "the recorder's folder was full or gone",
        loss_source::UNEXPLAINED => "the kernel did not report some completions",
        loss_source::CAPTURE_GAP => "the capture lacks them",
        loss_source::MAP_FAILURE => "they were past a limit of the recorder",
        _ => "a newer ioquery can say why",
    }
}

pub(crate) fn effects(loss: &Loss) -> Vec<Effect> {
    let of_kind = effects_of_kind(&loss.kind);
    match &*loss.source {
        // Whatever was dropped, no I/O that was open then is trusted.
        loss_source::RING_OVERFLOW => {
            let is_more = |effect: &Effect| {
                !matches!(effect, Effect::PartialIos | Effect::MissingPlugs | Effect::Unknown)
            };
            of_kind.iter().copied().filter(is_more).chain([Effect::MissingIos]).collect()
        }
        loss_source::CAPTURE_GAP => vec![Effect::MissingIos],
        loss_source::WRITE_FAILURE => vec![Effect::MissingSegments],
        _ => of_kind.to_vec(),
    }
}

/// A kind is what was lost, or the tracepoint or function whose probe did not run.
fn effects_of_kind(kind: &str) -> &'static [Effect] {
    use Effect::*;
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| kind.starts_with(prefix));
    match kind {
        "file_name" => &[UnnamedFiles],
        "cgroup_name" => &[UnnamedCgroups],
        "stack" => &[MissingStacks],
        Loss::OF_LOG_LINES => &[MissingLogLines],
        "dirtier" | "writeback_dirty_folio" => &[UnownedWrites],
        "open_io" | "completion" | "bio_link" => &[PartialIos],
        "open_call" => &[MissingCalls, MissingWaits, MissingCommits],
        "block_plug" | "block_unplug" => &[MissingPlugs],
        "block_rq_tag_wait"
        | "io_schedule"
        | "rq_qos_wait"
        | "ioc_rqos_throttle"
        | "__blk_throtl_bio"
        | "balance_dirty_pages"
        | "sleep"
        | "sched_waking"
        | "sched_switch" => &[MissingWaits],
        _ if starts(&["block_"]) => &[MissingIos],
        _ if starts(&["vfs", "sys_", "aio_", "io_uring_", "handle_mm_fault"]) => &[MissingCalls],
        _ if starts(&["writeback_"]) => &[MissingPasses],
        _ if starts(&["jbd2_"]) => &[MissingCommits],
        _ => &[Unknown],
    }
}

#[cfg(test)]
mod tests {
    use super::Effect::*;
    use super::*;

    #[test]
    fn each_kind_of_loss_has_its_own_effect() {
        let cases: [(_, _, &[Effect]); 12] = [
            ("map_failure", "file_name", &[UnnamedFiles]),
            ("map_failure", "cgroup_name", &[UnnamedCgroups]),
            ("map_failure", "dirtier", &[UnownedWrites]),
            ("map_failure", "open_io", &[PartialIos]),
            ("map_failure", "open_call", &[MissingCalls, MissingWaits, MissingCommits]),
            ("write_failure", "row", &[MissingSegments]),
            ("unexplained", "completion", &[PartialIos]),
            ("probe_skipped", "block_rq_complete", &[MissingIos]),
            ("probe_skipped", "sched_switch", &[MissingWaits]),
            ("ring_overflow", "vfs", &[MissingCalls, MissingIos]),
            ("capture_gap", "event", &[MissingIos]),
            ("from_the_future", "new_kind", &[Unknown]),
        ];
        for (source, kind, expected) in cases {
            let (source, kind) = (source.to_owned(), kind.to_owned());
            let loss = Loss { start_ts_ns: 0, end_ts_ns: 1, source, kind, events: 1 };
            assert_eq!(effects(&loss), expected, "{loss:?}");
        }
    }
}
