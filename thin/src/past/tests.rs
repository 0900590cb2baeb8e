use std::collections::BTreeMap;
use std::ops::Range;

use iorec_schema::activity::{Throttle, throttle_kind};
use iorec_schema::rows::Context;
use iorec_schema::thinned::{IoTotal, Window};
use tempfile::{TempDir, tempdir};

use super::*;
use crate::kept::Kept;
use crate::synthetic::{Plan, ts_ns};
use crate::{age_folder, stored_in};

const SECOND_NS: i64 = 1_000_000_000;
const HOUR: i64 = 3600;
const AMPLE_BYTES: u64 = 64 << 20;

fn small_host(seconds: Range<i64>) -> Plan {
    Plan { seconds, iops: 4000.0, cgroups: 8, ..Plan::default() }
}

/// Separate runs, each of which leaves one piece.
fn crowded_runs(cgroups: usize, runs: i64) -> impl Iterator<Item = Piece> {
    (0..runs).flat_map(move |run| {
        Plan { seconds: 60 * run..60 * run + 3, cgroups, ..Plan::default() }.pieces()
    })
}

/// What no thinning may change.
#[derive(Debug, Default, PartialEq)]
struct Sums {
    /// By disk and operation, each with its count in the histogram.
    io: BTreeMap<(i64, String), (IoTotal, i64)>,
    calls: i64,
    asleep_ns: i64,
    host_pressure_ns: i64,
    windows_ns: i64,
}

impl Sums {
    fn add(&mut self, piece: &Piece) {
        let key = |context: i64| {
            let Context { disk, op, .. } = &piece.contexts[context as usize];
            (*disk, op.clone())
        };
        for row in &piece.io_totals {
            self.io.entry(key(row.context)).or_default().0.add(row);
        }
        for row in &piece.io_counts {
            self.io.entry(key(row.context)).or_default().1 += row.count;
        }
        let of_host = piece.pressure.iter().filter(|row| row.cgroup.is_none());
        self.host_pressure_ns += of_host.filter_map(|row| row.io_some_ns).sum::<i64>();
        self.calls += piece.call_counts.iter().map(|row| row.count).sum::<i64>();
        self.asleep_ns += piece.wait_totals.iter().map(|it| it.short_ns + it.long_ns).sum::<i64>();
        self.windows_ns += piece.windows.iter().map(|window| window.dur_ns).sum::<i64>();
    }
}

struct Recording {
    folder: TempDir,
    past: Past,
    fed: Sums,
}

impl Recording {
    fn new(budget_bytes: u64, pieces: impl Iterator<Item = Piece>) -> Self {
        let folder = tempdir().unwrap();
        let past = Past::new(folder.path(), budget_bytes, i64::MAX, Vec::new());
        let mut recording = Self { folder, past, fed: Sums::default() };
        for piece in pieces {
            let now_ns = piece.marker.end_ts_ns;
            recording.fed.add(&piece);
            recording.past.add(piece);
            recording.age(now_ns);
        }
        recording
    }

    fn age(&mut self, now_ns: i64) {
        self.past.age(now_ns);
        for change in self.past.take_changes() {
            assert!(!matches!(change, Change::Failed(_)), "{change:?}");
        }
        assert_eq!(self.files(), stored_in(self.folder.path()).unwrap_or_default());
        assert!(self.past.bytes() <= self.past.budget_bytes);
    }

    fn restart(&mut self) {
        let root = self.folder.path();
        self.past = Past::new(root, AMPLE_BYTES, i64::MAX, stored_in(root).unwrap());
    }

    fn files(&self) -> Vec<Stored> {
        self.past.files().cloned().collect()
    }

    fn grades(&self) -> Vec<i64> {
        self.past.files().map(|file| file.name.sequence).collect()
    }

    fn path(&self, file: &Stored) -> PathBuf {
        self.folder.path().join(file.name.path(PIECE))
    }

    fn pieces(&self) -> Vec<Piece> {
        self.past.files().map(|file| Piece::read(self.folder.path(), &file.name).unwrap()).collect()
    }

    fn kept(&self) -> Sums {
        let mut sums = Sums::default();
        self.pieces().iter().for_each(|piece| sums.add(piece));
        sums
    }

    /// Returns what the file now holds.
    fn damage(&self, file: &Stored) -> Vec<u8> {
        let mut content = fs::read(self.path(file)).unwrap();
        content[100] ^= 1;
        fs::write(self.path(file), &content).unwrap();
        content
    }
}

#[test]
fn sums_are_the_same_in_every_tier() {
    let plan = Plan { flood: HOUR - 5..HOUR + 5, ..small_host(HOUR - 120..HOUR + 60) };
    let mut recording = Recording::new(AMPLE_BYTES, plan.pieces());
    for (hours, grades) in [(0, &[0, 0, 0][..]), (1, &[200, 100]), (2, &[200, 200]), (30, &[300])] {
        recording.age(ts_ns(plan.seconds.end + hours * HOUR));
        assert_eq!(recording.grades(), grades);
        assert_eq!(recording.kept(), recording.fed, "after {hours} hours");
    }
}

#[test]
fn within_a_day_pieces_are_halved_and_their_sums_stay() {
    let mut recording = Recording::new(AMPLE_BYTES, crowded_runs(600, 2));
    recording.past.budget_bytes = recording.past.bytes() * 2 / 3;
    recording.age(ts_ns(120));
    assert!(recording.grades().iter().any(|&grade| grade > 0));
    assert_eq!(recording.kept(), recording.fed);
}

#[test]
fn after_a_day_the_oldest_piece_goes_and_the_others_keep_their_detail() {
    let mut recording = Recording::new(AMPLE_BYTES, crowded_runs(600, 2));
    recording.age(ts_ns(25 * HOUR));
    let newest = recording.files()[1].clone();
    recording.past.budget_bytes = recording.past.bytes() - 1;
    recording.age(ts_ns(25 * HOUR));
    assert_eq!(recording.files(), [newest]);
}

#[test]
fn thousands_of_cgroups_fit_a_small_budget_and_the_heaviest_keeps_its_name() {
    let recording = Recording::new(512 << 10, crowded_runs(3000, 4));
    assert_eq!(recording.kept(), recording.fed);
    for piece in recording.pieces() {
        let cgroup = |total: &IoTotal| piece.contexts[total.context as usize].owners_cgroup();
        let mut totals = piece.io_totals.iter();
        assert!(totals.clone().any(|it| cgroup(it) == Some("/system.slice/app-000.service")));
        assert!(totals.any(|it| it.has(IoTotal::OF_OTHERS) && cgroup(it).is_none()));
    }
}

#[test]
fn a_bad_second_keeps_its_window_and_its_slowest_io() {
    let plan = Plan { slow_disk: 97..98, ..small_host(0..180) };
    let ios = plan.pieces().flat_map(|piece| piece.slow_ios);
    let longest_ns = ios.filter_map(|kept| kept.row.dur_ns).max();
    let mut recording = Recording::new(AMPLE_BYTES, plan.pieces());
    recording.age(ts_ns(48 * HOUR));
    let [piece] = &recording.pieces()[..] else { panic!("{:?}", recording.grades()) };
    assert!(piece.windows.contains(&Window { ts_ns: ts_ns(97), dur_ns: SECOND_NS }));
    assert!(piece.windows.len() < 8, "{:?}", piece.windows);
    assert_eq!(piece.slow_ios.iter().filter_map(|kept| kept.row.dur_ns).max(), longest_ns);
}

#[test]
fn a_reading_longer_than_its_window_starts_in_it_at_every_age() {
    let plan = Plan { slow_disk: 25..26, ..small_host(0..60) };
    let pieces = plan.pieces().map(|mut piece| {
        piece.pressure.retain(|row| row.ts_ns / SECOND_NS == ts_ns(24) / SECOND_NS);
        piece.pressure.iter_mut().for_each(|row| {
            (row.ts_ns, row.dur_ns) = (ts_ns(23), 5 * SECOND_NS);
        });
        piece
    });
    let mut recording = Recording::new(AMPLE_BYTES, pieces);
    for hours in [1, 3, 48] {
        recording.age(ts_ns(hours * HOUR));
        let pressure = &recording.pieces()[0].pressure;
        assert_eq!(pressure.len(), plan.cgroups + 1);
        assert!(pressure.iter().all(|row| (row.ts_ns, row.dur_ns) == (ts_ns(25), 5 * SECOND_NS)));
    }
}

#[test]
fn releases_from_a_limit_outlast_ordinary_rows_and_gain_no_length() {
    let mut piece = small_host(0..1).pieces().next().unwrap();
    let context = piece.contexts.len() as i64;
    let op = throttle_kind::IO_MAX.into();
    piece.contexts.push(Context { context, op, ..piece.contexts[0].clone() });
    let release = |at_ms: i64| {
        Kept::new(Throttle { ts_ns: ts_ns(0) + at_ms * 1_000_000, context, ..Throttle::default() })
    };
    piece.throttles = (0..1000).map(release).collect();
    // Room for four rows.
    piece.reduce(Grain { bytes: 2000, ..TIERS[0].grain(AMPLE_BYTES) });
    let [Kept { row, sample }] = &piece.throttles[..] else { panic!("{:?}", piece.throttles) };
    assert_eq!((row.dur_ns, sample.count, sample.total_ns), (None, 1000, 0));
}

#[test]
fn a_piece_goes_once_all_of_it_is_older_than_it_is_kept_for() {
    let mut recording = Recording::new(AMPLE_BYTES, small_host(0..120).pieces());
    let files = recording.files();
    recording.past.keep_for_ns = 100 * SECOND_NS;
    for (now, gone) in [(160, 0), (161, 1), (221, 2)] {
        recording.age(ts_ns(now));
        assert_eq!(recording.files(), files[gone..]);
    }
}

#[test]
fn a_killed_run_s_open_piece_is_adopted() {
    let mut recording = Recording::new(AMPLE_BYTES, small_host(0..HOUR).pieces().take(8));
    recording.restart();
    assert_eq!(recording.kept(), recording.fed);
    recording.past = age_folder(recording.folder.path(), AMPLE_BYTES, DAY_NS / 2).unwrap();
    assert_eq!(recording.grades(), [200]);
    assert_eq!(recording.kept(), recording.fed);
}

#[test]
fn what_a_killed_run_had_replaced_and_not_deleted_is_not_counted_twice() {
    let mut recording = Recording::new(AMPLE_BYTES, small_host(0..120).pieces());
    let paths = Vec::from_iter(recording.files().iter().map(|file| recording.path(file)));
    let contents = Vec::from_iter(paths.iter().map(|path| fs::read(path).unwrap()));
    recording.age(ts_ns(HOUR));
    paths.iter().zip(contents).for_each(|(path, content)| fs::write(path, content).unwrap());
    recording.restart();
    assert!(!paths.iter().any(|path| path.exists()));
    assert_eq!(recording.kept(), recording.fed);
}

#[test]
fn a_damaged_piece_is_left_alone_while_those_around_it_age() {
    let mut recording = Recording::new(AMPLE_BYTES, small_host(0..180).pieces());
    let damaged = recording.files()[1].clone();
    let content = recording.damage(&damaged);
    assert!(Piece::read(recording.folder.path(), &damaged.name).is_err());
    recording.age(ts_ns(48 * HOUR));
    recording.restart();
    assert_eq!(recording.grades(), [300, 0, 300]);
    assert_eq!(fs::read(recording.path(&damaged)).unwrap(), content);
}

#[test]
fn a_damaged_piece_does_not_make_time_go_before_detail() {
    let mut recording = Recording::new(AMPLE_BYTES, crowded_runs(600, 3));
    recording.damage(recording.past.files().max_by_key(|file| file.bytes).unwrap());
    recording.past.budget_bytes = recording.past.bytes() - 1;
    recording.age(ts_ns(180));
    assert_eq!(recording.files().len(), 3);
}
