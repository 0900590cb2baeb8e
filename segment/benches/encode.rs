//! How fast one core turns probe records into segments. The records are synthetic: random 4 KiB
//! reads, each with Q, G, D and C, completing in random order.
//!
//!     cargo bench -p iorec-segment -- [IOS [DEPTH]]

use std::time::Instant;

use iorec_schema::probe::{Record, kind};
use iorec_schema::rows::{Device, Segment};
use iorec_segment::{Namer, SegmentWriter};

struct Reads;

impl Namer for Reads {
    fn operation(&self, _op_flags: u32) -> (String, i64) {
        ("read".to_owned(), 0)
    }

    fn cgroup(&self, _id: u32) -> Option<String> {
        None
    }

    fn device(&mut self, number: u32) -> Device {
        Device::unnamed(number)
    }
}

#[inline(never)]
fn records(ios: usize, depth: usize) -> Vec<Record> {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut records, mut ts_ns) = (Vec::with_capacity(4 * ios), 0);
    let mut sectors = vec![None; depth];
    for _ in 0..ios {
        let (tag, sector) = (random.usize(..depth), 8 * random.u64(..1 << 24));
        let (bio, request) =
            (0xffff_8880_0000_0000 + 256 * tag as u64, 0xffff_8890_0000_0000 + 512 * tag as u64);
        let finished =
            sectors[tag].replace(sector).map(|sector| (kind::COMPLETE, request, sector, 4000));
        let begun = [
            (kind::QUEUE, bio, sector, 3000),
            (kind::GET_REQUEST, bio, sector, 300),
            (kind::DISPATCH, request, sector, 300),
        ];
        for (kind, object, sector, typical_ns) in finished.into_iter().chain(begun) {
            ts_ns += random.u64(typical_ns / 2..typical_ns * 3 / 2);
            let header = Record::header(kind, 0, 0);
            records.push(Record {
                ts_ns,
                object,
                peer: bio,
                sector,
                bytes: 4096,
                disk: 1,
                partition: 1,
                header,
                tid: 1,
                ..Record::default()
            });
        }
    }
    records
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut numbers = std::env::args().filter_map(|argument| argument.parse().ok());
    let (ios, depth) = (numbers.next().unwrap_or(1_000_000), numbers.next().unwrap_or(32));
    let (records, folder) = (records(ios, depth), tempfile::tempdir_in("/dev/shm")?);

    let start = Instant::now();
    let mut writer = SegmentWriter::new(
        folder.path(),
        Segment { run: "bench".into(), ..Segment::default() },
        Reads,
    );
    for record in &records {
        writer.push(record, record.ts_ns as i64);
    }
    let sealed = writer.seal(0)?;
    let rate = records.len() as f64 / start.elapsed().as_secs_f64() / 1e6;

    let size = |table: &&str| Ok(folder.path().join(sealed.name.path(table)).metadata()?.len());
    let bytes = sealed.tables.iter().map(size).sum::<std::io::Result<u64>>()?;
    println!(
        "depth {depth}: {rate:.1} million events a second, {:.2} bytes an I/O",
        bytes as f64 / ios as f64
    );
    Ok(())
}
