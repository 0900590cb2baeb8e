//! How fast one core turns probe records into segments. The records are synthetic: random 4 KiB
//! reads, each with Q, G, D and C, completing in random order.
//!
//!     cargo bench -p iorec-tracker -- [IOS [DEPTH]]
//!
//! Given a folder, it writes a synthetic recording there instead, in segments of ten seconds. The
//! disk is eight times slower for ten seconds in the middle.
//!
//!     cargo bench -p iorec-tracker -- IOS DEPTH CGROUPS SEGMENTS FOLDER

use std::error::Error;
use std::path::Path;
use std::time::Instant;

use iorec_abi::records::block::{Bio, Complete, Dispatch, GetRequest, Queue, Request};
use iorec_abi::records::task::Task;
use iorec_abi::{Flags, RingSlot, kind};
use iorec_schema::rows::Segment;
use iorec_segment::{Sealed, WriteError};
use iorec_tracker::{RunWriter, SyntheticReads};

const DISK: u32 = 8 << 20;
const START_NS: i64 = 1_767_225_600_000_000_000;
const SEGMENT_NS: i64 = 10_000_000_000;
/// From one I/O to the next, on average.
const PACE_NS: f64 = 7600.0;

fn generate(ios: usize, depth: usize, cgroups: u32, mut sink: impl FnMut(RingSlot)) {
    let (mut random, mut ts_ns) = (fastrand::Rng::with_seed(1), 0);
    let mut sectors = vec![None; depth];
    for number in 0..ios + depth {
        // The last rounds only complete what is left.
        let tag = number.checked_sub(ios).unwrap_or_else(|| random.usize(..depth));
        let (sector, owner) = (8 * random.u64(..1 << 24), random.u32(1..=cgroups));
        let address = 0xffff_8880_0000_0000 + 256 * tag as u64;
        let bio = Bio { address, sector, bytes: 4096, op_flags: 0, disk: DISK, partition: DISK };
        let request = Request {
            address: 0xffff_8890_0000_0000 + 512 * tag as u64,
            first_bio: bio.address,
            sector,
            bytes: bio.bytes,
            disk: DISK,
            ..Request::default()
        };
        let mut send = |mut slot: RingSlot, typical_ns: u64| {
            ts_ns += random.u64(typical_ns / 2..typical_ns * 3 / 2);
            slot.ts_ns = ts_ns;
            sink(slot);
        };
        if let Some(sector) = sectors[tag].replace(sector) {
            let complete =
                Complete { request: Request { sector, ..request }, ..Complete::default() };
            send(RingSlot::new(kind::COMPLETE, Flags::NONE, 0, complete), 4000);
        }
        if number < ios {
            let task = Task { tid: owner, pid: owner, ..Task::default() };
            let queue = Queue { bio, cgroup: owner, task, ..Queue::default() };
            send(RingSlot::new(kind::QUEUE, Flags::NONE, 0, queue), 3000);
            let get_request = GetRequest { bio, tid: owner, ..GetRequest::default() };
            send(RingSlot::new(kind::GET_REQUEST, Flags::NONE, 0, get_request), 300);
            let dispatch = Dispatch { request, ..Dispatch::default() };
            send(RingSlot::new(kind::DISPATCH, Flags::NONE, 0, dispatch), 300);
        }
    }
}

fn writer(folder: &Path) -> RunWriter<SyntheticReads> {
    let (host, run) = ("synthetic".into(), "bench".into());
    RunWriter::new(
        folder,
        Segment { host, run, start_ts_ns: START_NS, ..Segment::default() },
        SyntheticReads,
    )
}

#[inline(never)]
fn encode(records: &[RingSlot], folder: &Path) -> Result<Sealed, WriteError> {
    let mut writer = writer(folder);
    // As the recorder takes them from a ring.
    for mut run in records.chunks(1024) {
        while let [record, rest @ ..] = &run[writer.push_fast(run, START_NS)..] {
            writer.push_slow(record, START_NS + record.ts_ns as i64);
            run = rest;
        }
    }
    writer.seal(0)
}

fn measure(ios: usize, depth: usize) -> Result<(), Box<dyn Error>> {
    let (mut records, folder) = (Vec::with_capacity(4 * ios), tempfile::tempdir_in("/dev/shm")?);
    generate(ios, depth, 1, |record| records.push(record));

    let start = Instant::now();
    let sealed = encode(&records, folder.path())?;
    let rate = records.len() as f64 / start.elapsed().as_secs_f64() / 1e6;

    let size = |table: &&str| Ok(folder.path().join(sealed.name.path(table)).metadata()?.len());
    let bytes = sealed.tables.iter().map(size).sum::<std::io::Result<u64>>()?;
    println!(
        "depth {depth}: {rate:.1} million events a second, {:.2} bytes an I/O",
        bytes as f64 / ios as f64
    );
    Ok(())
}

fn write_recording(
    [ios, depth, cgroups, segments]: [usize; 4],
    folder: &Path,
) -> Result<(), Box<dyn Error>> {
    std::fs::create_dir(folder)?;
    let length_ns = segments as i64 * SEGMENT_NS;
    let stretch = length_ns as f64 / (ios as f64 * PACE_NS);
    let (mut writer, mut result, mut sealed_ns) = (writer(folder), Ok(()), 0);
    generate(ios, depth, cgroups as u32, |record| {
        let even_ns = (record.ts_ns as f64 * stretch) as i64;
        let ts_ns = even_ns + 7 * (even_ns - length_ns / 2).clamp(0, SEGMENT_NS / 8);
        while ts_ns >= sealed_ns + SEGMENT_NS && result.is_ok() {
            sealed_ns += SEGMENT_NS;
            result = writer.seal(START_NS + sealed_ns).map(drop);
        }
        writer.push(&record, START_NS + ts_ns);
    });
    Ok(result.and_then(|()| writer.seal(0).map(drop))?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let words: Vec<_> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let numbers: Vec<usize> = words.iter().map_while(|word| word.parse().ok()).collect();
    match (<[usize; 4]>::try_from(&numbers[..]), words.get(4)) {
        (Ok(shape), Some(folder)) => write_recording(shape, Path::new(folder)),
        _ => measure(*numbers.first().unwrap_or(&1_000_000), *numbers.get(1).unwrap_or(&32)),
    }
}
