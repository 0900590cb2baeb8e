//! Takes snapshots, and keeps one open for the time after its trigger.

use std::path::PathBuf;

use iorec_schema::layout::{SNAPSHOTS, SegmentName};
use iorec_schema::rows::{Segment, Trigger};
use iorec_schema::table::Row;
use iorec_segment::write_standalone;

use super::stored::Stored;
use super::{Store, snapshots};
use crate::error::Error;

/// The rule of a snapshot that someone asked for.
pub const MANUAL: &str = "manual";
/// How far the summaries in a snapshot reach back from its start.
const SUMMARIES_NS: i64 = 3_600_000_000_000;
/// Set aside for the files that say what fired.
const TRIGGER_BYTES: u64 = 32 << 10;

pub struct Wish {
    pub trigger: Trigger,
    pub since_ns: i64,
    pub until_ns: i64,
}

/// A snapshot that still takes each new segment.
pub struct OpenSnapshot {
    name: String,
    pub until_ns: i64,
    room: u64,
}

impl Store {
    /// Call it right after a seal. Returns the snapshot's folder.
    pub fn pin(&mut self, wish: Wish, marker: &Segment) -> Result<PathBuf, Error> {
        if self.is_suspended() {
            return Err(Error::Other(format!("{} is gone", self.path().display())));
        }
        let is_manual = wish.trigger.rule == MANUAL;
        let open = self
            .open_snapshot
            .as_ref()
            .filter(|open| !is_manual && self.snapshot_folder(&open.name).exists());
        let name = match open {
            Some(open) => open.name.clone(),
            None => self.take_snapshot(&wish, is_manual, marker.wall_drift_ns)?,
        };
        if let Some(open) = self.open_snapshot.as_mut().filter(|open| open.name == name) {
            open.until_ns = wish.until_ns.max(open.until_ns);
        }

        let (folder, drift_ns) = (self.snapshot_folder(&name), marker.wall_drift_ns);
        let trigger = Trigger {
            host: marker.host.clone(),
            wall_drift_ns: drift_ns,
            snapshot: name,
            ..wish.trigger
        };
        let file = SegmentName::new(
            trigger.start_ts_ns + drift_ns,
            trigger.end_ts_ns + drift_ns,
            &marker.run,
            self.next_number(),
        );
        write_standalone(&folder, &file, &[trigger])
            .map_err(|error| Error::Other(error.to_string()))?;
        self.upload(&Stored::new(&folder, file, &[Trigger::TABLE]), true);
        Ok(folder)
    }

    fn snapshot_folder(&self, name: &str) -> PathBuf {
        self.path().join(SNAPSHOTS).join(name)
    }

    /// What does not fit is cut from the start. A snapshot gets half of the budget, so that it leaves
    /// the one before it. A rule's keeps half of that for the time after its trigger, if it can.
    fn take_snapshot(
        &mut self,
        wish: &Wish,
        is_manual: bool,
        drift_ns: i64,
    ) -> Result<String, Error> {
        let budget = self.snapshot_bytes.saturating_sub(TRIGGER_BYTES);
        let whole = budget / 2;
        let before = if is_manual { whole } else { whole / 2 };
        let (mut chosen, mut bytes) = (Vec::new(), 0);
        for (shelf, since_ns) in [
            (&self.ring.segments, wish.since_ns),
            (&self.ring.summaries, wish.since_ns - SUMMARIES_NS),
        ] {
            for kept in shelf.items.iter().rev().take_while(|kept| kept.end_ns > since_ns) {
                let room = match kept.end_ns >= wish.trigger.start_ts_ns {
                    _ if chosen.is_empty() => budget,
                    true => whole,
                    false => before,
                };
                if bytes + kept.stored.bytes > room {
                    break;
                }
                if self.path().join(kept.stored.last_file()).exists() {
                    bytes += kept.stored.bytes;
                    chosen.push(kept.stored.clone());
                }
            }
            if chosen.is_empty() {
                return Err(Error::Other(
                    "no segment of that time has been written, or none fits --keep-snapshots"
                        .into(),
                ));
            }
        }
        chosen.reverse();
        let kind = wish.trigger.rule.split('=').next().unwrap_or_default();
        let name = snapshots::create(self.path(), kind, wish.trigger.end_ts_ns + drift_ns);
        let name = name.map_err(Error::file(&self.path().join(SNAPSHOTS)))?;
        self.add_to_snapshot(&name, &chosen)?;
        if !is_manual {
            let room = whole.saturating_sub(bytes);
            self.open_snapshot =
                Some(OpenSnapshot { name: name.clone(), until_ns: wish.until_ns, room });
        }
        Ok(name)
    }

    fn add_to_snapshot(&mut self, name: &str, items: &[Stored]) -> Result<(), Error> {
        let (root, folder) = (self.path(), self.snapshot_folder(name));
        snapshots::make_room(root, self.snapshot_bytes.saturating_sub(TRIGGER_BYTES), items, name)
            .and_then(|()| {
                items.iter().try_for_each(|stored| snapshots::link(root, stored, &folder))
            })
            .map_err(Error::file(&folder))?;
        if self.uploads_only_snapshots {
            items.iter().for_each(|stored| self.upload(stored, true));
        }
        Ok(())
    }

    pub(super) fn extend_snapshot(&mut self, segment: &Stored, end_ns: i64) {
        let Some(mut open) = self.open_snapshot.take() else { return };
        // Someone has deleted it, or something else has pushed it out.
        if !self.snapshot_folder(&open.name).exists() {
            return;
        }
        let Some(room) = open.room.checked_sub(segment.bytes) else {
            return say!(
                "iorec: snapshot {} ends early, as it has its share of --keep-snapshots",
                open.name
            );
        };
        open.room = room;
        match self.add_to_snapshot(&open.name, std::slice::from_ref(segment)) {
            Ok(()) => self.open_snapshot = Some(open).filter(|open| end_ns < open.until_ns),
            Err(error) => say!("iorec: warning: snapshot {} ends early: {error}", open.name),
        }
    }
}
