//! Seeded property tests: the model's records go through the recorder's tracker, onto disk,
//! and through pairing, and must come out as the model's truth.

mod model;

use std::collections::HashMap;
use std::ops::{ControlFlow, Range};

use fastrand::Rng;
use iorec_abi::records::block::{
    Bio, BioComplete, Complete, Dispatch, GetRequest, Queue, Request, Split,
};
use iorec_abi::{Flags, Header, RingSlot, kind};
use iorec_schema::operation::{self, flag};
use iorec_schema::rows::{Device, Segment, loss_source};
use iorec_tracker::{Namer, RunWriter};
use tempfile::TempDir;

use self::model::{Model, Truth};
use super::pair_segment;
use super::rows::{EventRow, IoRow, Outcome, RequestRow, Sink};
use crate::environment::Environment;
use crate::model::recording::{Recording, Source};
use crate::model::stage::Stage;

const SEEDS: Range<u64> = 0..60;
const IOS: usize = 150;

struct ModelNames;

impl Namer for ModelNames {
    fn operation(&self, op_flags: u32) -> (String, i64) {
        let op = [operation::READ, operation::WRITE, operation::FLUSH][op_flags as usize & 0xff];
        let flags = [(model::PREFLUSH, flag::PREFLUSH), (model::FUA, flag::FUA)];
        (
            op.to_owned(),
            flags.iter().filter(|(mask, _)| op_flags & mask != 0).map(|(_, flag)| flag).sum(),
        )
    }

    fn cgroup(&self, _id: u32) -> Option<String> {
        Some("/".to_owned())
    }

    fn device(&mut self, number: u32) -> Device {
        Device { recorded: true, ..Device::unnamed(number) }
    }
}

#[derive(Clone, Copy, Default)]
struct Faults<'a> {
    /// Records that are lost.
    drops: &'a [usize],
    /// Whether the recorder learns of it only at the end, as with skipped probes.
    are_skips: bool,
}

/// Writes the records, sealing a segment after about every `segment_records`.
fn record(records: &[RingSlot], segment_records: usize, faults: Faults) -> TempDir {
    let folder = TempDir::new().unwrap();
    let first = Segment { host: "synthetic".into(), run: "model".into(), ..Segment::default() };
    let mut writer = RunWriter::new(folder.path(), first, ModelNames);
    let mut random = Rng::with_seed(records.len() as u64);
    let time = |index: usize| records[index].ts_ns as i64;
    let seal = |writer: &mut RunWriter<_>, end_ns| {
        if faults.are_skips {
            let (probe, runs) = ("block_rq_complete", records.len() as i64);
            writer.count_loss(loss_source::PROBE_SKIPPED, probe, (0, end_ns), runs);
        }
        writer.seal(end_ns).unwrap();
    };
    for (index, record) in records.iter().enumerate() {
        if !faults.are_skips && faults.drops.first() == Some(&index) {
            writer.mark_gap(time(index), time(faults.drops[faults.drops.len() - 1]));
        }
        if !faults.drops.contains(&index) {
            writer.push(record, time(index));
        }
        if random.usize(..segment_records) == 0 {
            seal(&mut writer, time(index));
        }
    }
    if faults.are_skips {
        writer.mark_skip(time(records.len() - 1));
    }
    writer.marker().is_last = true;
    seal(&mut writer, time(records.len() - 1));
    folder
}

/// Each row with its submitting thread.
fn pair<R>(folder: &TempDir, context: fn(&mut R) -> &mut u32) -> Vec<(R, Option<i64>)>
where
    Vec<R>: Sink,
{
    let mut all = Vec::new();
    for unit in
        Recording::open(&Source::whole(folder.path()), &Environment::for_tests()).unwrap().units
    {
        let finished = pair_segment(&unit, |rows: &mut Vec<R>, names| {
            // Context numbers are the one thing that differs from segment to segment.
            all.extend(rows.drain(..).map(|mut row| {
                let tid = names.context(std::mem::take(context(&mut row))).row.tid;
                (row, tid)
            }));
            ControlFlow::Continue(())
        });
        assert!(finished.unwrap().is_continue());
    }
    all
}

fn ios(folder: &TempDir) -> Vec<(IoRow, Option<i64>)> {
    pair(folder, |io: &mut IoRow| &mut io.extent.context)
}

/// Every table, in a form that can be compared.
fn tables(folder: &TempDir) -> Vec<String> {
    let ios = ios(folder).into_iter().map(|row| format!("{row:?}"));
    let requests = pair(folder, |request: &mut RequestRow| &mut request.extent.context);
    let events = pair(folder, |row: &mut EventRow| {
        row.event.extent = None;
        row.event.value = row.event.value.filter(|_| row.event.action.letters() != Some("Q"));
        &mut row.extent.context
    });
    let mut rows: Vec<_> = ios.chain(requests.iter().map(|row| format!("{row:?}"))).collect();
    rows.extend(events.iter().map(|row| format!("{row:?}")));
    rows.sort();
    rows
}

/// Checks that each queued I/O has exactly one row, and that what a row claims is true. Returns
/// the rows that have no Q, and each truth's outcome.
fn check(
    seed: u64,
    truths: &[Truth],
    ios: &[(IoRow, Option<i64>)],
) -> (Vec<IoRow>, Vec<Option<Outcome>>) {
    let queue_times: HashMap<_, _> = ios.iter().map(|(io, _)| (io.id, io.queue_ns)).collect();
    assert_eq!(queue_times.len(), ios.len(), "seed {seed}: an id is used twice");
    let outcome = |truth: &Truth| {
        let mut rows = ios.iter().filter(|(io, _)| io.queue_ns == Some(truth.queue_ns));
        let (io, tid) = rows.next()?;
        let case = format!("seed {seed}: {io:?} for {truth:?}");
        assert!(rows.next().is_none(), "{case}");
        assert_eq!((io.extent.bytes, *tid), (truth.bytes, Some(truth.tid.into())), "{case}");
        if io.outcome == Outcome::Complete {
            let steps = io.steps;
            assert_eq!(steps.complete_ns, truth.complete_ns, "{case}");
            let is_unseen_flush = io.is_empty_flush && steps.dispatch_ns.is_none();
            assert!(is_unseen_flush || steps.dispatch_ns == truth.dispatch_ns, "{case}");
            assert_eq!(
                (io.error, io.splits),
                (Some(if truth.failed { 5 } else { 0 }), truth.splits),
                "{case}"
            );
            assert!(steps.flush_ns.is_none() || steps.flush_ns == truth.flush_ns, "{case}");
            assert!(steps.device_ns <= steps.complete_ns.map(|ns| ns - truth.queue_ns), "{case}");
            let parent_queue_ns = io.parent_id.and_then(|id| *queue_times.get(&id)?);
            assert!(
                parent_queue_ns.is_none() || parent_queue_ns == truth.parent_queue_ns,
                "{case}"
            );
        } else {
            assert_eq!(io.steps.complete_ns, None, "{case}");
        }
        Some(io.outcome)
    };
    (
        ios.iter().map(|(io, _)| *io).filter(|io| io.queue_ns.is_none()).collect(),
        truths.iter().map(outcome).collect(),
    )
}

#[test]
fn the_model_takes_every_path() {
    let records: Vec<_> = SEEDS.flat_map(|seed| Model::run(seed, IOS).records).collect();
    for kind in (kind::QUEUE.code()..=kind::COMPLETE.code()).chain([kind::LINK.code()]) {
        assert!(
            records.iter().filter(|record| record.header.kind() == kind).count() > 50,
            "kind {kind}"
        );
    }
}

#[test]
fn every_io_is_what_the_model_did() {
    for seed in SEEDS {
        let model = Model::run(seed, IOS);
        let folder = record(&model.records, 200, Faults::default());
        let ios = ios(&folder);
        let (_, outcomes) = check(seed, &model.truths, &ios);
        assert_eq!(ios.len(), model.truths.len(), "seed {seed}");
        assert!(outcomes.iter().all(|&outcome| outcome == Some(Outcome::Complete)), "seed {seed}");
        let requests = pair(&folder, |request: &mut RequestRow| &mut request.extent.context);
        let dispatched: u32 = requests.iter().map(|(request, _)| request.extent.bytes).sum();
        let served =
            ios.iter().filter(|(io, _)| io.steps.dispatch_ns.is_some() && io.error == Some(0));
        assert!(dispatched >= served.map(|(io, _)| io.extent.bytes).sum(), "seed {seed}");
        let count =
            |has: fn(&Truth) -> bool| model.truths.iter().filter(|truth| has(truth)).count();
        assert_eq!(
            ios.iter().filter(|(io, _)| io.parent_id.is_some()).count(),
            count(|truth| truth.parent_queue_ns.is_some())
        );
        assert_eq!(
            ios.iter().filter(|(io, _)| io.steps.flush_ns.is_some()).count(),
            count(|truth| truth.flush_ns.is_some())
        );
    }
}

#[test]
fn where_segments_are_cut_changes_nothing() {
    for seed in SEEDS {
        let records = Model::run(seed, IOS).records;
        let mut random = Rng::with_seed(seed);
        let records = &records[random.usize(..100)..records.len() - random.usize(..100)];
        let gap = random.usize(..records.len() - 60);
        let drops: Vec<_> = (gap..gap + 60).filter(|_| seed % 2 == 0 && random.bool()).collect();
        let faults = Faults { drops: &drops, are_skips: seed % 4 == 0 };
        let (whole, cut) =
            (tables(&record(records, usize::MAX, faults)), tables(&record(records, 25, faults)));
        assert_eq!(whole.iter().zip(&cut).find(|(whole, cut)| whole != cut), None, "seed {seed}");
        assert_eq!(whole.len(), cut.len(), "seed {seed}");
    }
}

#[test]
fn io_in_flight_at_the_start_or_end_is_marked() {
    for seed in SEEDS {
        let model = Model::run(seed, IOS);
        let records = &model.records[model.records.len() / 3..model.records.len() * 2 / 3];
        let (start_ns, end_ns) = (records[0].ts_ns as i64, records[records.len() - 1].ts_ns as i64);
        let (unqueued, outcomes) =
            check(seed, &model.truths, &ios(&record(records, 100, Faults::default())));
        for (truth, outcome) in model.truths.iter().zip(outcomes) {
            let expected = if truth.complete_ns <= Some(end_ns) {
                Outcome::Complete
            } else {
                Outcome::InFlight
            };
            assert_eq!(
                outcome,
                (start_ns..=end_ns).contains(&truth.queue_ns).then_some(expected),
                "seed {seed}: {truth:?}"
            );
            if truth.queue_ns < start_ns
                && truth.complete_ns.is_some_and(|ns| (start_ns..=end_ns).contains(&ns))
            {
                let is_its_row = |io: &IoRow| {
                    io.steps.complete_ns >= truth.complete_ns
                        || io.outcome == Outcome::InFlightThroughout
                };
                assert!(unqueued.iter().any(is_its_row), "seed {seed}: dropped {truth:?}");
            }
        }
        assert!(
            unqueued.iter().all(|io| io.outcome.missing() == Some("start")),
            "seed {seed}: {unqueued:?}"
        );
    }
}

#[test]
fn an_overflow_invents_nothing_and_spares_the_rest() {
    for seed in SEEDS {
        let model = Model::run(seed, IOS);
        let mut random = Rng::with_seed(seed);
        let (start, kept_share) = (random.usize(..model.records.len() - 150), random.f64());
        let drops: Vec<_> = (start..start + 150)
            .filter(|&index| index == start || random.f64() > kept_share)
            .collect();
        let folder = record(&model.records, 200, Faults { drops: &drops, are_skips: false });
        let (from_ns, until_ns) =
            (model.records[start].ts_ns as i64, model.records[drops[drops.len() - 1]].ts_ns as i64);
        let (_, outcomes) = check(seed, &model.truths, &ios(&folder));
        assert!(
            !outcomes.contains(&Some(Outcome::InFlight)),
            "seed {seed}: a lost completion looks like a stuck I/O"
        );
        let ended_before = model
            .truths
            .iter()
            .zip(&outcomes)
            .filter(|(truth, _)| truth.complete_ns < Some(from_ns) && !truth.ended_early);
        assert!(
            ended_before.clone().all(|(_, &outcome)| outcome == Some(Outcome::Complete)),
            "seed {seed}"
        );
        let later: Vec<_> = model
            .truths
            .iter()
            .zip(&outcomes)
            .filter(|(truth, _)| truth.queue_ns > until_ns)
            .collect();
        let spoiled =
            later.iter().filter(|(_, outcome)| **outcome != Some(Outcome::Complete)).count();
        // What the gap itself cost is not counted again.
        let recording =
            Recording::open(&Source::whole(folder.path()), &Environment::for_tests()).unwrap();
        let unexplained: i64 = recording.losses().map(|(_, loss)| loss.events).sum();
        assert!(unexplained as usize <= spoiled, "seed {seed}");
        assert!(spoiled <= 10, "seed {seed}: {spoiled} of {}", later.len());
    }
}

#[test]
fn skipped_completions_invent_nothing() {
    for seed in SEEDS {
        let model = Model::run(seed, IOS);
        let mut random = Rng::with_seed(seed);
        let is_completion =
            |record: &RingSlot| record.is(kind::COMPLETE) || record.is(kind::BIO_COMPLETE);
        let drops: Vec<_> = (0..model.records.len())
            .filter(|&index| is_completion(&model.records[index]) && random.u32(..30) == 0)
            .collect();
        // The links before a completion come from the same run of its probe.
        let is_link = |&index: &usize| model.records[index].is(kind::LINK);
        let drops: Vec<_> = drops
            .iter()
            .flat_map(|&last| (0..last).rev().take_while(is_link).chain([last]))
            .collect();
        let folder = record(&model.records, 200, Faults { drops: &drops, are_skips: true });
        let (_, outcomes) = check(seed, &model.truths, &ios(&folder));
        assert!(
            outcomes
                .iter()
                .all(|outcome| matches!(outcome, Some(Outcome::Complete | Outcome::EventsMissing))),
            "seed {seed}"
        );
    }
}

#[test]
fn a_missing_segment_counts_nothing_twice() {
    for seed in SEEDS {
        let model = Model::run(seed, IOS);
        let folder = record(&model.records, 30, Faults::default());
        let hour = folder.path().read_dir().unwrap().next().unwrap().unwrap().path();
        for file in hour.read_dir().unwrap().map(|file| file.unwrap().path()) {
            if file.to_str().unwrap().ends_with("05.segment.parquet") {
                std::fs::remove_file(file).unwrap();
            }
        }
        let (_, outcomes) = check(seed, &model.truths, &ios(&folder));
        assert!(!outcomes.contains(&Some(Outcome::InFlight)), "seed {seed}");
    }
}

#[test]
fn io_that_never_ends_is_given_up_and_counted() {
    let never_ends = |index: u64| {
        let bio = Bio { address: index + 1, bytes: 512, disk: model::DISK, ..Bio::default() };
        RingSlot::new(
            kind::QUEUE,
            Flags::NONE,
            0,
            Queue { ts_ns: index + 1, bio, ..Queue::default() },
        )
    };
    let folder =
        record(&(0..140_000).map(never_ends).collect::<Vec<_>>(), usize::MAX, Faults::default());
    let recording =
        Recording::open(&Source::whole(folder.path()), &Environment::for_tests()).unwrap();
    let lost: i64 = recording.losses().map(|(_, loss)| loss.events).sum();
    let ios = ios(&folder);
    assert_eq!(ios.len(), 140_000);
    assert!(lost > 0);
    assert_eq!(
        ios.iter().filter(|(io, _)| io.outcome == Outcome::EventsMissing).count() as i64,
        lost
    );
}

#[test]
fn completions_that_vanish_uncounted_are_counted_as_loss() {
    let (bytes, disk) = (512, model::DISK);
    let bio = Bio { address: 1, bytes, disk, ..Bio::default() };
    let request = Request { address: 2, first_bio: 1, bytes, disk, ..Request::default() };
    let life = [
        RingSlot::new(kind::QUEUE, Flags::NONE, 0, Queue { bio, ..Queue::default() }),
        RingSlot::new(
            kind::GET_REQUEST,
            Flags::NONE,
            0,
            GetRequest { bio, ..GetRequest::default() },
        ),
        RingSlot::new(kind::DISPATCH, Flags::NONE, 0, Dispatch { request, ..Dispatch::default() }),
        RingSlot::new(kind::COMPLETE, Flags::NONE, 0, Complete { request, ..Complete::default() }),
    ];
    let seen = |index| if index % 4 == 0 { &life[..3] } else { &life[..] };
    let mut records: Vec<_> = (0..10).flat_map(seen).copied().collect();
    records.iter_mut().zip(1..).for_each(|(record, ts_ns)| record.ts_ns = ts_ns);
    let folder = record(&records, usize::MAX, Faults::default());
    let recording =
        Recording::open(&Source::whole(folder.path()), &Environment::for_tests()).unwrap();
    let losses: Vec<_> =
        recording.losses().map(|(_, loss)| (loss.source.as_str(), loss.events)).collect();
    assert_eq!(losses, [("unexplained", 3)]);
    assert_eq!(ios(&folder).iter().filter(|(io, _)| io.outcome == Outcome::Complete).count(), 7);
}

#[test]
fn a_volumes_io_that_outlasts_a_step_to_lite_is_complete() {
    let (folder, bio) =
        (TempDir::new().unwrap(), Bio { address: 1, bytes: 4096, ..Bio::default() });
    let first = Segment { host: "synthetic".into(), run: "model".into(), ..Segment::default() };
    let mut writer = RunWriter::new(folder.path(), first, ModelNames);
    writer.push(&RingSlot::new(kind::QUEUE, Flags::NONE, 0, Queue { bio, ..Queue::default() }), 10);
    writer.seal(20).unwrap();
    writer.marker().detail = "lite".into();
    let end = BioComplete { bio, ..BioComplete::default() };
    writer.push(&RingSlot::new(kind::BIO_COMPLETE, Flags::NONE, 0, end), 30);
    writer.seal(40).unwrap();

    let found = ios(&folder).into_iter().map(|(io, _)| (io.outcome, io.time_in(Stage::Q2c)));
    assert_eq!(Vec::from_iter(found), [(Outcome::Complete, Some(20))]);
}

/// A sink that wants events gets every I/O by way of its slot.
#[derive(Default)]
struct Both<const BY_SLOTS: bool>(Vec<String>);

impl<const BY_SLOTS: bool> Sink for Both<BY_SLOTS> {
    const WANTS_EVENTS: bool = BY_SLOTS;

    fn io(&mut self, row: IoRow) {
        self.0.push(format!("{row:?}"));
    }

    fn request(&mut self, row: RequestRow) {
        self.0.push(format!("{row:?}"));
    }
}

fn assert_plain_ios_agree(folder: &TempDir, seed: u64) {
    fn rows<const BY_SLOTS: bool>(recording: &Recording) -> Vec<String> {
        let mut all = Vec::new();
        for unit in &recording.units {
            let finished = pair_segment(unit, |rows: &mut Both<BY_SLOTS>, _| {
                all.append(&mut rows.0);
                ControlFlow::Continue(())
            });
            assert!(finished.unwrap().is_continue());
        }
        all
    }
    let recording =
        Recording::open(&Source::whole(folder.path()), &Environment::for_tests()).unwrap();
    let (plain, by_slots) = (rows::<false>(&recording), rows::<true>(&recording));
    assert_eq!(plain.len(), by_slots.len(), "seed {seed}");
    plain.iter().zip(&by_slots).for_each(|(one, other)| assert_eq!(one, other, "seed {seed}"));
}

#[test]
fn the_usual_io_comes_out_as_it_would_of_a_slot() {
    for seed in SEEDS {
        let (records, mut random) = (Model::run(seed, IOS).records, Rng::with_seed(seed));
        let drops = Vec::from_iter((0..records.len()).filter(|_| random.u64(..200) < seed % 4));
        let faults = Faults { drops: &drops, are_skips: seed % 8 < 4 };
        assert_plain_ios_agree(&record(&records, 300, faults), seed);
    }
}

#[test]
fn records_in_any_order_are_survived() {
    for seed in SEEDS {
        let mut records = Model::run(seed, IOS).records;
        let mut random = Rng::with_seed(seed);
        for _ in 0..records.len() / 3 {
            let [to, from] = [(); 2].map(|()| random.usize(..records.len()));
            let (kind, flags) = (random.u8(..kind::COUNT as u8), random.u8(..) & random.u8(..));
            let mut record = records[from];
            record.ts_ns = records[to].ts_ns;
            match random.u32(..4) {
                0 => record.header = Header::new(kind, flags, 0),
                1 => {
                    // Every record of a bio or a request has its addresses where a split has.
                    let mut other = records[random.usize(..records.len())];
                    let Split { bio, .. } = *other.record_mut(kind::SPLIT);
                    record.record_mut(kind::SPLIT).parent = bio.address;
                }
                _ => {}
            }
            records[to] = record;
        }
        let folder = record(&records, 300, Faults::default());
        assert_plain_ios_agree(&folder, seed);
        let queued = records.iter().filter(|record| record.is(kind::QUEUE)).count();
        let events = pair(&folder, |row: &mut EventRow| &mut row.extent.context);
        let recorded = events.iter().filter(|(row, _)| row.event.action.letters() == Some("Q"));
        assert_eq!(recorded.count(), queued, "seed {seed}");
    }
}
