//! Writes the `block` and `open` tables.

use std::io;
use std::path::Path;

use iorec_schema::event::{BLOCK_COLUMNS, BLOCK_TABLE, Event, OPEN_COLUMNS, OPEN_TABLE, OpenEvent};

use crate::event_rows::{GROUP_ROWS, Group};
use crate::integer_file::IntegerFile;
use crate::parquet_file::Fingerprint;

pub struct EventWriter {
    file: IntegerFile,
}

impl EventWriter {
    pub fn create(path: &Path) -> io::Result<Self> {
        Ok(Self { file: IntegerFile::create(path, BLOCK_TABLE, BLOCK_COLUMNS, true)? })
    }

    pub fn write_group(&mut self, group: &Group) -> io::Result<()> {
        self.file.write_group(&group.columns(&[]), group.len())
    }

    pub fn write_events(&mut self, events: &[Event]) -> io::Result<()> {
        let mut group = Group::new();
        events.chunks(GROUP_ROWS).try_for_each(|events| {
            group.clear();
            events.iter().for_each(|&event| group.push(event));
            self.write_group(&group)
        })
    }

    pub fn bytes_written(&self) -> u64 {
        self.file.bytes_written()
    }

    pub fn finish(self) -> io::Result<Fingerprint> {
        self.file.finish()
    }
}

pub fn write_open(path: &Path, rows: &[OpenEvent]) -> io::Result<Fingerprint> {
    let mut file = IntegerFile::create(path, OPEN_TABLE, OPEN_COLUMNS, true)?;
    let mut group = Group::new();
    for rows in rows.chunks(GROUP_ROWS) {
        group.clear();
        rows.iter().for_each(|open| group.push(open.event));
        let positions: Vec<_> = rows.iter().map(|open| open.row as u64).collect();
        file.write_group(&group.columns(&positions), rows.len())?;
    }
    file.finish()
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use iorec_schema::event::{Action, Extent, MAX_IDS};

    use super::*;
    use crate::event_reader::read_open;
    use crate::parquet_file::OpenFile;

    /// Draws numbers of up to `bits` bits, from a range and stride that differ with each column.
    fn source(random: &mut Rng, bits: u32) -> impl FnMut() -> u64 + use<> {
        let (spread, shift, base) = (random.u32(..=bits), random.u32(..bits), random.u64(..));
        let (shift, mut random) = (shift * random.u32(..2), random.fork());
        move || {
            (base ^ (random.u64(..).unbounded_shr(64 - spread) << shift))
                & (u64::MAX >> (64 - bits))
        }
    }

    #[test]
    fn ids_that_wander_come_back_whatever_their_steps() {
        let folder = tempfile::tempdir().unwrap();
        for (seed, count) in (0..).zip([2, 256, 257, 258, 2049, 2050, 5000].repeat(6)) {
            let (mut random, most) = (Rng::with_seed(seed), [100, 127, 128, 129, 130, 300]);
            let most = most[seed as usize % most.len()];
            let rows = Vec::from_iter((0..count).map(|row| {
                let id = [0, most, random.u32(..most)][random.usize(..3)];
                OpenEvent { row, event: Event::new(row, Action::Queue, 0, id) }
            }));
            let path = folder.path().join(seed.to_string());
            write_open(&path, &rows).unwrap();
            let file = OpenFile::parse(path.clone(), std::fs::read(path).unwrap()).unwrap();
            assert!(read_open(&file, usize::MAX).unwrap() == rows, "seed {seed}");
        }
    }

    #[test]
    fn the_parquet_crate_reads_back_what_was_written() {
        let folder = tempfile::tempdir().unwrap();
        for seed in 0..300 {
            let mut random = Rng::with_seed(seed);
            let count = [1, 2, 33, 128, 129, 130, 257, 5000][seed as usize % 8];
            let [
                mut step,
                mut cpu,
                mut id,
                mut context,
                mut sector,
                mut bytes,
                mut peer,
                mut device,
                mut value,
            ] = [40, 16, MAX_IDS.ilog2(), 20, 64, 32, MAX_IDS.ilog2(), 32, 64]
                .map(|bits| source(&mut random, bits));
            let (share, mut ts_ns) = (random.f64() * 1.2 - 0.1, 1_798_179_300_000_000_000);
            let mut event = |row| {
                ts_ns += step() as i64;
                let extent = Extent {
                    sector: sector() as i64,
                    bytes: bytes() as u32,
                    context: context() as u32,
                };
                let event = Event {
                    extent: (random.f64() < share).then_some(extent),
                    peer: if random.f64() < share { peer() as u32 } else { 0 },
                    source: if random.f64() < share { device() as u32 } else { 0 },
                    value: (random.f64() < share).then(|| value() as i64),
                    ..Event::new(
                        ts_ns,
                        *random.choice(Action::ALL).unwrap(),
                        cpu() as u16,
                        id() as u32,
                    )
                };
                OpenEvent { row, event }
            };
            let rows: Vec<_> = (0..count).map(&mut event).collect();
            let path = folder.path().join(seed.to_string());
            write_open(&path, &rows).unwrap();
            let file = OpenFile::parse(path.clone(), std::fs::read(path).unwrap()).unwrap();
            assert!(read_open(&file, usize::MAX).unwrap() == rows, "seed {seed}");
        }
    }
}
