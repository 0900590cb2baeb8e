//! The short way against the general one, on synthetic records.

use fastrand::Rng;
use iorec_schema::operation;
use iorec_schema::rows::Device;

use super::*;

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

/// One I/O's records, last first.
fn life(random: &mut Rng, tag: u64) -> Vec<Record> {
    use kind::*;
    let (bio, request) = (tag, 1000 + tag);
    let base = Record {
        sector: 8 * random.u64(..4),
        bytes: 4096,
        op_flags: random.u32(..20).min(4),
        disk: random.u32(1..3),
        tid: random.u32(..3) << 8,
        ..Record::default()
    };
    let kinds: &[u8] = match random.u8(..4) {
        0 => &[DISPATCH, COMPLETE],
        1 => &[QUEUE, GET_REQUEST, INSERT, DISPATCH, COMPLETE],
        _ => &[QUEUE, GET_REQUEST, DISPATCH, COMPLETE],
    };
    let record = |&kind: &u8| {
        let (object, peer) = if kind < INSERT { (bio, 0) } else { (request, bio) };
        let flags = if kind == DISPATCH && kinds.len() == 2 { flag::LONE } else { 0 };
        Record { object, peer, header: Record::header(kind, flags, tag as u32), ..base }
    };
    kinds.iter().rev().map(record).collect()
}

fn spoil(random: &mut Rng, record: &mut Record) {
    let address = random.u64(1..6) + 1000 * random.u64(..2);
    match random.u8(..11) {
        0 => record.object = address,
        1 => record.peer = address * random.u64(..2),
        2 => record.sector += 8,
        3 => record.bytes = 512 * random.u32(..2),
        4 => record.op_flags = random.u32(..6),
        5 => record.disk = random.u32(1..4),
        6 => record.detail = random.u32(1..4),
        7 => record.header ^= 0x100 << random.u32(..8),
        8 => record.comm[random.usize(..2)] = 65,
        _ => {
            record.header = Record::header(random.u8(kind::QUEUE..=kind::QOS_WAIT), 0, 0);
            (record.peer, record.detail) = (random.u64(1..6), random.u32(..3));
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
    lines
}

#[test]
fn it_gives_the_rows_of_the_general_way() {
    let (mut refused, mut all) = (0, 0);
    for seed in 0..600 {
        let mut random = Rng::with_seed(seed);
        let (mut short, mut general) = (Tracker::new(Names), Tracker::new(Names));
        let (mut lives, mut tag, mut run) = (vec![Vec::new(); 5], 0, Vec::new());
        for ts_ns in 1..=500 {
            if random.bool() {
                tag = random.usize(..lives.len());
            }
            if lives[tag].is_empty() {
                lives[tag] = life(&mut random, tag as u64 + 1);
            }
            let mut record = Record { ts_ns, ..lives[tag].pop().unwrap() };
            if random.u64(..100) < seed % 20 {
                // A record is replaced, or comes after a stray one.
                lives[tag].extend(random.bool().then_some(record));
                spoil(&mut random, &mut record);
            }
            general.push(&record, ts_ns as i64);
            run.push(record);
            if ts_ns % 10 != 0 {
                continue;
            }
            let mut rest = &run[..];
            while let [record, later @ ..] = &rest[short.push_plain(rest, 0)..] {
                short.push(record, record.ts_ns as i64);
                (rest, refused) = (later, refused + 1);
            }
            all += run.drain(..).len();
            if random.u32(..30) == 0 {
                short.gap(ts_ns as i64, ts_ns as i64 + 5);
                general.gap(ts_ns as i64, ts_ns as i64 + 5);
            }
        }
        for (found, expected) in outcome(&mut short).iter().zip(&outcome(&mut general)) {
            assert_eq!(found, expected, "seed {seed}");
        }
    }
    assert!(refused < all * 3 / 4, "{refused} of {all} did not go the short way");
}
