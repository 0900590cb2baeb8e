use tempfile::{TempDir, tempdir};

use super::*;
use crate::store::UploadScope;
use crate::store::ring::Host;
use crate::store::ring::tests::{SECOND, write_segment};

const DAY: i64 = 86_400;
/// Each has one segment and one trigger.
const SNAPSHOT_BYTES: u64 = 76 << 10;

struct Recording {
    folder: TempDir,
    snapshotter: Snapshotter,
}

impl Recording {
    fn with_room_for(snapshots: u64) -> Self {
        let (folder, limit) = (tempdir().unwrap(), TRIGGER_BYTES + snapshots * SNAPSHOT_BYTES);
        Self { snapshotter: Snapshotter::new(folder.path(), limit, Notifier::new(drop)), folder }
    }

    fn restart(&mut self) {
        let limit = self.snapshotter.limit_bytes;
        self.snapshotter = Snapshotter::new(self.folder.path(), limit, Notifier::new(drop));
    }

    /// Times are in seconds. A snapshot with the subject `manual` is one that someone asked for.
    fn take(&mut self, at: i64, subject: &str, severity: i64) -> Result<(), SnapshotError> {
        let (root, since_ns, until_ns) = (self.folder.path(), at * SECOND, (at + 1) * SECOND);
        write_segment(root, at);
        let ring = Ring::adopt(root, &Host { name: "host".into(), boot_id: None }, until_ns);
        let trigger = Trigger {
            start_ts_ns: since_ns,
            end_ts_ns: until_ns,
            rule: if subject == MANUAL { MANUAL } else { "departure" }.into(),
            detail: Some(subject.into()),
            severity_ns: Some(severity * SECOND),
            signature: Some(subject.bytes().map(i64::from).sum()),
            ..Trigger::default()
        };
        let file = SegmentName::new(since_ns, until_ns, "run", at);
        let uploads = Uploads { uploader: None, scope: UploadScope::All };
        let request = SnapshotRequest { trigger, since_ns, until_ns };
        self.snapshotter.take(request, file, &ring, &uploads)?;
        self.snapshotter.take_completed(true);
        Ok(())
    }

    fn triggers(&self) -> Vec<Trigger> {
        snapshots::list(self.folder.path()).iter().flat_map(Snapshot::triggers).collect()
    }

    fn subjects(&self) -> Vec<String> {
        self.triggers().into_iter().filter_map(|trigger| trigger.detail).collect()
    }
}

#[test]
fn a_month_of_nightly_backups_leaves_the_one_outage_though_it_was_shorter() {
    let mut recording = Recording::with_room_for(3);
    recording.take(0, "outage", 300).unwrap();
    for night in 1..=30 {
        recording.take(night * DAY, "backup", 400 + night).unwrap();
        if night % 7 == 0 {
            recording.restart();
        }
        assert_eq!(recording.subjects()[0], "outage", "after night {night}");
    }
    assert_eq!(recording.subjects(), ["outage", "backup", "backup"]);
    assert_eq!(recording.triggers()[2].repeats, Some(29));
}

#[test]
fn the_mildest_goes_first_whatever_its_age() {
    let mut recording = Recording::with_room_for(3);
    for (at, subject, severity) in [(0, "a", 600), (10, "b", 30), (20, "c", 2), (30, "d", 20)] {
        recording.take(at, subject, severity).unwrap();
    }
    assert_eq!(recording.subjects(), ["a", "b", "d"]);
}

#[test]
fn an_outage_is_no_repeat_of_the_same_disk_s_hiccups() {
    let mut recording = Recording::with_room_for(3);
    for (night, severity) in (0..).zip([5, 5, 5, 100, 5, 5, 5, 5]) {
        recording.take(night * DAY, "sda", severity).unwrap();
    }
    let outage = &recording.triggers()[0];
    assert_eq!((outage.severity_ns, outage.repeats), (Some(100 * SECOND), Some(0)));
}

#[test]
fn a_mild_one_is_refused_the_room_of_far_worse_ones_until_they_are_old() {
    let mut recording = Recording::with_room_for(2);
    recording.take(0, "a", 600).unwrap();
    recording.take(10, "b", 700).unwrap();
    assert!(matches!(recording.take(20, "c", 10), Err(SnapshotError::WorseAreKept)));
    assert_eq!(recording.subjects(), ["a", "b"]);
    recording.take(60 * DAY, "d", 10).unwrap();
    assert_eq!(recording.subjects(), ["b", "d"]);
}

#[test]
fn manual_ones_outlast_the_worst_and_go_oldest_first() {
    let mut recording = Recording::with_room_for(2);
    for (at, subject, severity) in [(0, MANUAL, 0), (10, "outage", 600), (20, MANUAL, 0)] {
        recording.take(at, subject, severity).unwrap();
    }
    assert_eq!(recording.subjects(), [MANUAL, MANUAL]);
    recording.take(30, "mild", 1).unwrap();
    let starts = recording.triggers().into_iter().map(|trigger| trigger.start_ts_ns / SECOND);
    assert_eq!(Vec::from_iter(starts), [20, 30]);
}
