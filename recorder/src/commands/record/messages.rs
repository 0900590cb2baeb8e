//! The words for what a run reports.

use bytesize::ByteSize;
use iorec_schema::rows::reduced;
use iorec_schema::terminal::{Spelling, escape};

use crate::alert::Untold;
use crate::error::first_line;
use crate::status::Status;
use crate::upload::UploadState;
use crate::{session, store, upload};

/// It follows `iorec: `.
pub fn describe(notice: session::Notice) -> String {
    use session::Notice;
    match notice {
        Notice::MaySwapToRecorded { folder, chain } => format!(
            "note: {} is a tmpfs, which can swap to {chain}, a recorded device; mount it with noswap to prevent that",
            folder.display()
        ),
        Notice::MayRunOutOfMemory { needed, limit } => format!(
            "warning: this recorder may come to need {} of memory, but its cgroup may use only {}\n  \
             Raise MemoryMax or the pod's limit, or lower --keep, --keep-snapshots or --buffer.",
            ByteSize(needed),
            ByteSize(limit)
        ),
        Notice::HostRenamed { now, recorded } => format!(
            "warning: this host is now called {}; it is recorded as {} until iorec is restarted",
            escape(&now, Spelling::Rust),
            escape(&recorded, Spelling::Rust)
        ),
        Notice::WritesFailing(error) => {
            format!("warning: {error}\n  Events are counted as lost until that is mended.")
        }
        Notice::WritesRecovered => "segments are being written again".into(),
        Notice::LosingEvents => {
            "warning: events are being lost; `ioquery info` will show how many and why".into()
        }
        Notice::Stepped(level) => match level.name() {
            Some(name) => format!("to keep to --cpu-budget, now recording {}", reduced::meaning(name)),
            None => "recording all that was asked for again".into(),
        },
        Notice::CannotStepUp(error) => {
            format!("warning: cannot go back to more detail for now: {}", first_line(&error))
        }
        Notice::OverBudget => {
            "warning: recording costs more than --cpu-budget, and has no less detail to step down to".into()
        }
        Notice::RuleFired { rule, detail, snapshot } => {
            let fired = format!("{rule} fired: {}", escape(&detail, Spelling::Rust));
            match snapshot {
                Ok(folder) => format!("{fired}; snapshot {}", folder.display()),
                Err(error) => format!("warning: {fired}; no snapshot: {error}"),
            }
        }
        Notice::Untold(Untold { flag, snapshot, problem }) => {
            format!(
                "warning: {flag} failed for snapshot {snapshot}: {}",
                escape(&problem, Spelling::Rust)
            )
        }
        Notice::Store(notice) => describe_store(notice),
    }
}

fn describe_store(notice: store::Notice) -> String {
    use store::Notice;
    match notice {
        Notice::LimitTooSmall { least_bytes } => format!(
            "warning: --keep is under {}, so it holds few segments and may be passed",
            ByteSize(least_bytes)
        ),
        Notice::LimitsTooLarge { folder, size, asked, granted } => format!(
            "warning: --keep ({}) and --keep-snapshots ({}) come to more than the {} of the file system of {}\n  \
             They are cut to {} and {}, which can still fill it.",
            ByteSize(asked[0]),
            ByteSize(asked[1]),
            ByteSize(size),
            folder.display(),
            ByteSize(granted[0]),
            ByteSize(granted[1])
        ),
        Notice::OtherHosts { folder, bytes } => format!(
            "note: {} holds {} recorded under another host name, which --keep neither counts nor deletes",
            folder.display(),
            ByteSize(bytes)
        ),
        Notice::RingFull { folder } => {
            format!(
                "{} has reached --keep, so its oldest segments are being deleted",
                folder.display()
            )
        }
        Notice::Suspended(error) => format!("warning: {}", first_line(&error)),
        Notice::CannotDelete { file, cause } => {
            format!("cannot delete {}: {cause}", file.display())
        }
        Notice::SummaryLost(error) => format!("warning: a summary is lost: {error}"),
        Notice::PieceLost(Some(error)) => format!("warning: the thinned past may lack this time: {error}"),
        Notice::PieceLost(None) => "warning: thinning has fallen behind, so this time is neither watched nor kept in the thinned past".into(),
        Notice::SnapshotDeleted { name } => format!("deleted snapshot {name} to make room"),
        Notice::SnapshotFull { name } => {
            format!("snapshot {name} ends early, as it has its share of --keep-snapshots")
        }
        Notice::SnapshotCutShort { name, cause } => {
            format!("warning: snapshot {name} ends early: {cause}")
        }
        Notice::Upload(notice) => describe_upload(notice),
    }
}

fn describe_upload(notice: upload::Notice) -> String {
    use upload::Notice;
    match notice {
        Notice::Unencrypted { host } => {
            format!("warning: file names, and any token, go to {host} unencrypted; use https")
        }
        Notice::Refused { file, refusal } => {
            format!("warning: not uploading {}: {refusal}", file.display())
        }
        Notice::Outage { problem } => {
            format!("warning: cannot upload: {problem}\n  Segments wait in the ring.")
        }
        Notice::Recovered { dropped } => {
            format!("uploading again; {dropped} segments have been dropped so far")
        }
    }
}

pub fn upload_totals(UploadState { sent, dropped, backlog, error, .. }: &UploadState) -> String {
    let cause = error.as_ref().map(|error| format!(" ({error})")).unwrap_or_default();
    format!(
        "segments uploaded: {sent}; dropped: {dropped}; left for the next run: {backlog}{cause}"
    )
}

pub fn totals(Status { events, segments, written_bytes, lost_events, .. }: &Status) -> String {
    let (plural, size) = (if *segments == 1 { "" } else { "s" }, ByteSize(*written_bytes));
    format!("recorded {events} events in {segments} segment{plural} ({size}); {lost_events} lost")
}
