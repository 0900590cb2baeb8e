//! Writes the `block` and `open` tables.

use std::io;
use std::path::Path;

use iorec_schema::event::{BLOCK_COLUMNS, BLOCK_TABLE, Event, OPEN_COLUMNS, OPEN_TABLE, OpenEvent};
use iorec_schema::table::Column;

use crate::integer_file::IntegerFile;
use crate::pages::Cells;
use crate::parquet_file::Fingerprint;

/// Rows in a row group. This bounds the memory that holds events before they are compressed.
pub const GROUP_ROWS: usize = 1 << 15;

pub struct EventWriter {
    file: IntegerFile,
    /// In the order of [`OPEN_COLUMNS`].
    cells: [Cells; OPEN_COLUMNS.len()],
}

impl EventWriter {
    pub fn create(path: &Path) -> io::Result<Self> {
        Self::with_columns(path, BLOCK_TABLE, BLOCK_COLUMNS)
    }

    fn with_columns(path: &Path, table: &str, columns: &'static [Column]) -> io::Result<Self> {
        Ok(Self {
            file: IntegerFile::create(path, table, columns, true)?,
            cells: Default::default(),
        })
    }

    pub fn write_group(&mut self, events: &[Event]) -> io::Result<()> {
        self.write_rows(events, &[])
    }

    fn write_rows(&mut self, events: &[Event], positions: &[i64]) -> io::Result<()> {
        self.cells.iter_mut().for_each(|cells| cells.reset(events.len()));
        let [ts_ns, action, cpu, id, context, sector, bytes, peer, source, value, position] =
            &mut self.cells;
        ts_ns.values.extend(events.iter().map(|event| event.ts_ns));
        action.values.extend(events.iter().map(|event| event.action as i64));
        cpu.values.extend(events.iter().map(|event| i64::from(event.cpu)));
        id.values.extend(events.iter().map(|event| i64::from(event.id)));
        position.values.extend(positions);
        for (row, event) in events.iter().enumerate() {
            if let Some(extent) = event.extent {
                context.set(row, extent.context.into());
                sector.values.push(extent.sector);
                bytes.values.push(extent.bytes.into());
            }
            if let Some(number) = event.value {
                value.set(row, number);
            }
            if event.peer | event.source != 0 {
                for (cells, number) in [(&mut *peer, event.peer), (&mut *source, event.source)] {
                    if number != 0 {
                        cells.set(row, number.into());
                    }
                }
            }
        }
        sector.copy_presence(context);
        bytes.copy_presence(context);
        self.file.write_group(&self.cells, events.len())
    }

    pub fn bytes_written(&self) -> u64 {
        self.file.bytes_written()
    }

    pub fn finish(self) -> io::Result<Fingerprint> {
        self.file.finish()
    }
}

pub fn write_open(path: &Path, rows: &[OpenEvent]) -> io::Result<Fingerprint> {
    let mut writer = EventWriter::with_columns(path, OPEN_TABLE, OPEN_COLUMNS)?;
    for rows in rows.chunks(GROUP_ROWS) {
        let (events, positions): (Vec<_>, Vec<_>) =
            rows.iter().map(|open| (open.event, open.row)).unzip();
        writer.write_rows(&events, &positions)?;
    }
    writer.finish()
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
