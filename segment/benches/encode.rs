//! How fast one core turns probe records into segments. The records are synthetic: random 4 KiB
//! reads, each with Q, G, D and C, completing in random order.
//!
//!     cargo bench -p iorec-segment -- [IOS [DEPTH]]
//!
//! Given a folder, it writes a synthetic recording there instead, in segments of ten seconds. The
//! disk is eight times slower for ten seconds in the middle.
//!
//!     cargo bench -p iorec-segment -- IOS DEPTH CGROUPS SEGMENTS FOLDER

use std::error::Error;
use std::path::Path;
use std::time::Instant;

use iorec_schema::probe::{Record, kind};
use iorec_schema::rows::{Device, Segment};
use iorec_segment::{Namer, Sealed, SegmentWriter, WriteError};

const START_NS: i64 = 1_767_225_600_000_000_000;
const SEGMENT_NS: i64 = 10_000_000_000;
/// From one I/O to the next, on average.
const PACE_NS: f64 = 7600.0;

struct Reads;

impl Namer for Reads {
    fn operation(&self, _op_flags: u32) -> (String, i64) {
        ("read".to_owned(), 0)
    }

    fn cgroup(&self, id: u32) -> Option<String> {
        Some(format!("/synthetic-{id}"))
    }

    fn device(&mut self, number: u32) -> Device {
        Device { recorded: true, nr_requests: Some(1024), ..Device::unnamed(number) }
    }
}

fn generate(ios: usize, depth: usize, cgroups: u32, mut sink: impl FnMut(Record)) {
    let (mut random, mut ts_ns) = (fastrand::Rng::with_seed(1), 0);
    let mut sectors = vec![None; depth];
    for number in 0..ios + depth {
        // The last rounds only complete what is left.
        let tag = number.checked_sub(ios).unwrap_or_else(|| random.usize(..depth));
        let (sector, owner) = (8 * random.u64(..1 << 24), random.u32(1..=cgroups));
        let (bio, request) =
            (0xffff_8880_0000_0000 + 256 * tag as u64, 0xffff_8890_0000_0000 + 512 * tag as u64);
        let finished =
            sectors[tag].replace(sector).map(|sector| (kind::COMPLETE, request, sector, 4000));
        let begun = [
            (kind::QUEUE, bio, sector, 3000),
            (kind::GET_REQUEST, bio, sector, 300),
            (kind::DISPATCH, request, sector, 300),
        ];
        let begun = begun.into_iter().filter(|_| number < ios);
        for (kind, object, sector, typical_ns) in finished.into_iter().chain(begun) {
            ts_ns += random.u64(typical_ns / 2..typical_ns * 3 / 2);
            sink(Record {
                ts_ns,
                object,
                peer: if kind == kind::QUEUE { 0 } else { bio },
                sector,
                bytes: 4096,
                disk: 8 << 20,
                partition: 8 << 20,
                detail: if kind == kind::QUEUE { owner } else { 0 },
                header: Record::header(kind, 0, 0),
                tid: owner,
                pid: owner,
                ..Record::default()
            });
        }
    }
}

fn writer(folder: &Path) -> SegmentWriter<Reads> {
    let (host, run) = ("synthetic".into(), "bench".into());
    SegmentWriter::new(
        folder,
        Segment { host, run, start_ts_ns: START_NS, ..Segment::default() },
        Reads,
    )
}

#[inline(never)]
fn encode(records: &[Record], folder: &Path) -> Result<Sealed, WriteError> {
    let mut writer = writer(folder);
    // As the recorder takes them from a ring.
    for mut run in records.chunks(256) {
        while let [record, rest @ ..] = &run[writer.push_plain(run, START_NS)..] {
            writer.push_unusual(record, START_NS + record.ts_ns as i64);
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
