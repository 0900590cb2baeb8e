//! `iorec snapshot`: asks a recorder for one, or lists and deletes them, which needs no recorder.

use std::path::Path;

use bytesize::ByteSize;
use iorec_schema::layout::SNAPSHOTS;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::cli::{DEFAULT_LAST, SnapshotAction, SnapshotOptions};
use crate::control::{self, Reply, Request};
use crate::error::Error;
use crate::store::snapshots::{self, Snapshot};
use crate::terminal::{harmless, print};

pub fn run(options: &SnapshotOptions) -> Result<(), Error> {
    let out = &options.out;
    let Some(action) = &options.action else {
        let request = Request::Snapshot {
            last: options.last.unwrap_or(DEFAULT_LAST),
            note: options.note.clone(),
        };
        let Reply::Snapshot(name) = control::ask(out, &request)? else {
            return Err(Error::Other("the recorder's answer is not a snapshot".into()));
        };
        if let Some(snapshot) = snapshots::list(out).iter().find(|snapshot| snapshot.name == name) {
            say!("iorec: kept {}", extent(snapshot));
        }
        print(&out.join(SNAPSHOTS).join(name).to_string_lossy());
        return Ok(());
    };
    std::fs::read_dir(out).map_err(Error::file(out))?;
    let all = snapshots::list(out);
    match action {
        SnapshotAction::List => list(&all),
        SnapshotAction::Delete { snapshots } => {
            let chosen =
                snapshots.iter().map(|given| find(&all, given)).collect::<Result<Vec<_>, _>>()?;
            chosen.iter().try_for_each(|snapshot| {
                snapshot.remove().map_err(Error::file(&snapshot.folder))
            })?;
        }
    }
    Ok(())
}

fn find<'a>(all: &'a [Snapshot], given: &str) -> Result<&'a Snapshot, Error> {
    let name = Path::new(given).file_name().unwrap_or_default();
    all.iter()
        .find(|snapshot| name == snapshot.name.as_str() || given.parse() == Ok(snapshot.number))
        .ok_or_else(|| {
            Error::Other(format!(
                "there is no snapshot {given:?}; `iorec snapshot list` shows those that there are"
            ))
        })
}

fn list(all: &[Snapshot]) {
    if all.is_empty() {
        say!("iorec: there are no snapshots");
    }
    for snapshot in all {
        print(&format!("{}  {}", snapshot.name, extent(snapshot)));
        for trigger in snapshot.triggers() {
            let detail = trigger.detail.map(|detail| format!(": {detail}")).unwrap_or_default();
            print(&harmless(&format!(
                "  {}  {}{detail}",
                local(trigger.end_ts_ns + trigger.wall_drift_ns),
                trigger.rule
            )));
        }
    }
}

fn extent(snapshot: &Snapshot) -> String {
    let names =
        || snapshot.content.iter().filter(|stored| stored.is_segment()).map(|stored| &stored.name);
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
