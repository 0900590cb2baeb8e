//! `iorec snapshot`: asks a recorder for one, or lists and deletes them, which needs no recorder.

use std::path::Path;

use bytesize::ByteSize;
use iorec_schema::layout::SNAPSHOTS;
use iorec_schema::terminal::{Spelling, escape};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::error::Error;
use super::flags::{DEFAULT_LAST, SnapshotAction, SnapshotFlags};
use super::terminal::{print, say};
use crate::control;
use crate::error::FileError;
use crate::store::snapshots::{self, Snapshot};

pub fn run(flags: &SnapshotFlags) -> Result<(), Error> {
    let out = &flags.out;
    let Some(action) = &flags.action else {
        let name =
            control::ask_snapshot(out, flags.last.unwrap_or(DEFAULT_LAST), flags.note.clone())?;
        if let Some(snapshot) = snapshots::list(out).iter().find(|snapshot| snapshot.name == name) {
            say!("iorec: kept {}", extent(snapshot));
        }
        print(&out.join(SNAPSHOTS).join(name).to_string_lossy());
        return Ok(());
    };
    std::fs::read_dir(out).map_err(FileError::at(out))?;
    let all = snapshots::list(out);
    match action {
        SnapshotAction::List => list(&all),
        SnapshotAction::Delete { snapshots } => {
            let chosen =
                snapshots.iter().map(|given| find(&all, given)).collect::<Result<Vec<_>, _>>()?;
            chosen.iter().try_for_each(|snapshot| {
                snapshot.remove().map_err(FileError::at(&snapshot.folder))
            })?;
        }
    }
    Ok(())
}

fn find<'a>(all: &'a [Snapshot], given: &str) -> Result<&'a Snapshot, Error> {
    let name = Path::new(given).file_name().unwrap_or_default();
    all.iter()
        .find(|snapshot| name == snapshot.name.as_str() || given.parse() == Ok(snapshot.number))
        .ok_or_else(|| Error::UnknownSnapshot(given.to_owned()))
}

fn list(all: &[Snapshot]) {
    if all.is_empty() {
        say!("iorec: there are no snapshots");
    }
    for snapshot in all {
        print(&format!("{}  {}", snapshot.name, extent(snapshot)));
        for trigger in snapshot.triggers() {
            let detail = trigger.detail.map(|detail| format!(": {detail}")).unwrap_or_default();
            let time = local(trigger.end_ts_ns + trigger.wall_drift_ns);
            print(&escape(&format!("  {time}  {}{detail}", trigger.rule), Spelling::Rust));
        }
    }
}

fn extent(snapshot: &Snapshot) -> String {
    let names = || snapshot.content.iter().filter(|set| set.is_segment()).map(|set| &set.name);
    let size = ByteSize(snapshots::bytes(std::slice::from_ref(snapshot)));
    match (names().map(|name| name.start_ns).min(), names().map(|name| name.end_ns).max()) {
        (Some(start_ns), Some(end_ns)) => {
            format!("{size} from {} to {}", local(start_ns), local(end_ns))
        }
        _ => "no segments".into(),
    }
}

fn local(ts_ns: i64) -> String {
    let time = Timestamp::from_nanosecond(ts_ns.into()).unwrap_or_default();
    time.to_zoned_datetime(TimeZone::system()).strftime("%F %T %Z").to_string()
}
