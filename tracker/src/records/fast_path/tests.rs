//! The fast path against the slow one, on synthetic records.

use fastrand::Rng;
use iorec_abi::records::block::{
    Bio, BioComplete, BioMerge, Chained, Complete, Dispatch, GetRequest, Link, Plug, Queue, Remap,
    Request, RequestRemap, RequestStep, Split, Unplug,
};
use iorec_abi::records::task::Task;
use iorec_abi::records::throttle::{LimitPassed, QosWait, TagWait};
use iorec_abi::{Header, Record, RingSlot, kind};
use iorec_schema::operation;
use iorec_schema::rows::Device;

use crate::contexts::Namer;
use crate::tracker::Tracker;

/// From the records' clock to the run's.
const OFFSET_NS: i64 = 1000;

struct Names;

impl Namer for Names {
    fn operation(&self, op_flags: u32) -> (String, i64) {
        match op_flags {
            1 => (operation::WRITE.into(), operation::flag::PREFLUSH),
            2 => (operation::FLUSH.into(), 0),
            3 => (operation::PASSTHROUGH.into(), 0),
            _ => (operation::READ.into(), 0),
        }
    }

    fn cgroup(&self, _id: u32) -> Option<String> {
        None
    }

    fn device(&mut self, number: u32) -> Device {
        Device::unnamed(number)
    }
}

/// A record in a form in which any of its fields, and its kind, can be spoiled.
#[derive(Clone, Copy, Default)]
struct Step {
    kind: u8,
    flags: u8,
    cpu: u32,
    /// For a request's record, the request.
    bio: Bio,
    /// The record's second address, or its file.
    other: u64,
    /// Its cgroup, status or source device.
    number: u32,
    task: Task,
}

impl Step {
    fn slot(self, ts_ns: u64) -> RingSlot {
        let Self { bio, other, number, task, .. } = self;
        let Bio { address, sector, bytes, op_flags, disk, partition } = bio;
        let request =
            Request { address, sector, bytes, op_flags, disk, padding: 0, first_bio: other };
        let header = Header::new(self.kind, self.flags, self.cpu);
        let mut slot = RingSlot::default();
        slot.header = header;
        macro_rules! fill {
            ($kind:ident, $record:ident { $($fields:tt)* }) => {
                *slot.record_mut(kind::$kind) = $record { $($fields)*, ..$record::default() }
            };
        }
        match slot.record().expect("the kind exists") {
            Record::Queue(_) | Record::LimitMet(_) => {
                fill!(QUEUE, Queue { bio, task, cgroup: number, file: other })
            }
            Record::GetRequest(_) => fill!(GET_REQUEST, GetRequest { bio, tid: task.tid }),
            Record::BackMerge(_) | Record::FrontMerge(_) => fill!(BACK_MERGE, BioMerge { bio }),
            Record::Split(_) => fill!(SPLIT, Split { bio, parent: other }),
            Record::Remap(_) => {
                fill!(
                    REMAP,
                    Remap { bio, source_device: number, source_sector: other, chain: [other; 2] }
                )
            }
            Record::BioComplete(_) => {
                fill!(BIO_COMPLETE, BioComplete { bio, status: number, private: other })
            }
            Record::Chained(_) => fill!(CHAINED, Chained { disk, bio: address, later: other }),
            Record::Link(_) => fill!(LINK, Link { bio, request: other }),
            Record::Insert(_) | Record::Requeue(_) | Record::RequestMerge(_) => {
                fill!(INSERT, RequestStep { request })
            }
            Record::Dispatch(_) => fill!(DISPATCH, Dispatch { request, partition, cgroup: number }),
            Record::Complete(_) => fill!(COMPLETE, Complete { request, status: number }),
            Record::RequestRemap(_) => {
                let (clone, original, source_device) = (address, other, number);
                fill!(
                    REQUEST_REMAP,
                    RequestRemap { clone, sector, bytes, op_flags, disk, original, source_device }
                )
            }
            Record::Plug(_) => fill!(PLUG, Plug { disk, task }),
            Record::Unplug(_) => fill!(UNPLUG, Unplug { disk, task, requests: number }),
            Record::TagWait(_) => fill!(TAG_WAIT, TagWait { disk, task }),
            Record::LimitPassed(_) => fill!(LIMIT_PASSED, LimitPassed { bio: address }),
            Record::QosWait(_) => fill!(QOS_WAIT, QosWait { tid: task.tid, start_ns: other }),
            _ => {}
        }
        (slot.ts_ns, slot.header) = (ts_ns, header);
        slot
    }
}

/// One I/O's steps, last first.
fn life(random: &mut Rng, tag: u64) -> Vec<Step> {
    let bio = Bio {
        address: tag,
        sector: 8 * random.u64(..4),
        bytes: 4096,
        op_flags: random.u32(..20).min(4),
        disk: random.u32(1..3),
        partition: 0,
    };
    let task = Task { tid: random.u32(..3) << 8, ..Task::default() };
    let of_bio = |kind| Step { kind, cpu: tag as u32, bio, task, ..Step::default() };
    let of_request =
        |kind| Step { bio: Bio { address: 1000 + tag, ..bio }, other: tag, ..of_bio(kind) };
    let [queue, get_request] = [kind::QUEUE.code(), kind::GET_REQUEST.code()].map(of_bio);
    let [insert, dispatch, complete] =
        [kind::INSERT.code(), kind::DISPATCH.code(), kind::COMPLETE.code()].map(of_request);
    let get_request =
        Step { flags: GetRequest::AS_QUEUED.when(random.bool()).bits(), ..get_request };
    match random.u8(..4) {
        0 => vec![complete, Step { flags: Dispatch::REQUEST_ONLY.bits(), ..dispatch }],
        1 => vec![complete, dispatch, insert, get_request, queue],
        _ => vec![complete, dispatch, get_request, queue],
    }
}

fn spoil(random: &mut Rng, step: &mut Step) {
    let address = random.u64(1..6) + 1000 * random.u64(..2);
    match random.u8(..12) {
        0 => step.bio.address = address,
        1 => step.other = address * random.u64(..2),
        2 => step.bio.sector += 8,
        3 => step.bio.bytes = 512 * random.u32(..2),
        4 => step.bio.op_flags = random.u32(..6),
        5 => step.bio.disk = random.u32(1..4),
        6 => step.bio.partition = random.u32(4..6),
        7 => step.number = random.u32(1..4),
        8 => step.flags ^= 1 << random.u32(..8),
        9 => step.task.comm[random.usize(..2)] = 65,
        _ => {
            (step.kind, step.flags) = (random.u8(kind::QUEUE.code()..=kind::QOS_WAIT.code()), 0);
            (step.other, step.number) = (random.u64(1..6), random.u32(..3));
        }
    }
}

/// Contexts are given by their keys, as the two may number them in another order.
fn outcome(tracker: &mut Tracker<Names>) -> Vec<String> {
    let mut lines = Vec::new();
    tracker.rows.select(
        0,
        |_, _| true,
        |row, mut event| {
            let context = event.extent.as_mut().map(|extent| std::mem::take(&mut extent.context));
            let key = context.map(|context| tracker.contexts.get(context).key);
            lines.push(format!("{event:?} {key:?} {}", tracker.is_held(event.id, row)));
        },
    );
    let totals = tracker.totals.take().into_values();
    let sums = totals.fold([0; 3], |[count, bytes, ns], more| {
        [count + more.count, bytes + more.bytes, ns + more.total_ns]
    });
    lines.push(format!("{sums:?} {:?}", tracker.missed_ends));
    let mut all = iorec_schema::thinned::IoTotal::default();
    tracker.sums.take().for_each(|sums| all.add(&sums));
    lines.push(format!("{all:?}"));
    let slowest = tracker.slowest.take().into_iter().map(|io| (io.ts_ns, io.dur_ns));
    lines.push(format!("{:?}", std::collections::BTreeSet::from_iter(slowest)));
    lines
}

#[test]
fn it_gives_the_rows_of_the_slow_path() {
    compare(Traffic::Mixed);
}

#[test]
fn it_gives_them_for_a_series_of_one_thread() {
    compare(Traffic::OneAtATime);
}

#[derive(Clone, Copy, PartialEq)]
enum Traffic {
    Mixed,
    OneAtATime,
}

fn compare(traffic: Traffic) {
    let (mut refused, mut all) = (0, 0);
    let (switch_in, run_length) = if traffic == Traffic::Mixed { (2, 10) } else { (150, 50) };
    for seed in 0..600 {
        let mut random = Rng::with_seed(seed);
        let (mut fast, mut slow) = (Tracker::new(Names), Tracker::new(Names));
        let (mut lives, mut tag, mut run) = (vec![Vec::new(); 5], 0, Vec::new());
        for ts_ns in 1..=500 {
            if random.u32(..switch_in) == 0 {
                tag = random.usize(..lives.len());
            }
            if lives[tag].is_empty() {
                let mut alike = Rng::with_seed(seed + ts_ns / 100);
                let source = if traffic == Traffic::Mixed { &mut random } else { &mut alike };
                lives[tag] = life(source, tag as u64 + 1);
            }
            let mut step = lives[tag].pop().unwrap();
            if random.u64(..10 * run_length) < seed % 20 {
                // A record is replaced, or comes after a stray one.
                lives[tag].extend(random.bool().then_some(step));
                spoil(&mut random, &mut step);
            }
            let record = step.slot(ts_ns - 2 * u64::from(ts_ns > 2 && random.u32(..40) == 0));
            slow.push(&record, record.ts_ns as i64 + OFFSET_NS);
            run.push(record);
            if ts_ns % run_length != 0 {
                continue;
            }
            let mut rest = &run[..];
            while let [record, later @ ..] = &rest[fast.push_fast(rest, OFFSET_NS)..] {
                fast.push(record, record.ts_ns as i64 + OFFSET_NS);
                (rest, refused) = (later, refused + 1);
            }
            all += run.drain(..).len();
            if random.u32(..30) == 0 {
                let now_ns = ts_ns as i64 + OFFSET_NS;
                fast.gap(now_ns, now_ns + 5);
                slow.gap(now_ns, now_ns + 5);
            }
        }
        for (found, expected) in outcome(&mut fast).iter().zip(&outcome(&mut slow)) {
            assert_eq!(found, expected, "seed {seed}");
        }
    }
    assert!(refused < all * 3 / 4, "{refused} of {all} did not take the fast path");
}
