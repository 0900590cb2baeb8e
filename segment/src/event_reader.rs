//! Decodes the tables of integers.

use iorec_schema::activity::Activity;
use iorec_schema::event::{Action, Event, Extent, MAX_IDS, OpenEvent};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{DataType, Int32Type, Int64Type};
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, RowGroupReader};

use crate::ReadError;
use crate::parquet_file::{OpenFile, decode};

/// Hands out a `block` file's events, a row group at a time.
pub struct EventReader {
    file: OpenFile,
    next_group: usize,
    /// Rows in the segment's `contexts`, which every extent must stay within.
    contexts: usize,
}

impl EventReader {
    pub(crate) fn new(file: OpenFile, contexts: usize) -> Self {
        Self { file, next_group: 0, contexts }
    }

    /// `None` at the end of the file.
    pub fn next_group(&mut self) -> Result<Option<impl Iterator<Item = Event> + use<>>, ReadError> {
        if self.next_group == self.file.reader.num_row_groups() {
            return Ok(None);
        }
        let events = decode(&self.file.path, || {
            Events::read(&*self.file.reader.get_row_group(self.next_group)?, self.contexts)
        })?;
        self.next_group += 1;
        Ok(Some(events))
    }

    /// Replaces the content of `events`. Returns false at the end of the file.
    pub fn read_group(&mut self, events: &mut Vec<Event>) -> Result<bool, ReadError> {
        events.clear();
        Ok(self.next_group()?.map(|group| events.extend(group)).is_some())
    }
}

pub fn read_open(file: &OpenFile, contexts: usize) -> Result<Vec<OpenEvent>, ReadError> {
    decode(&file.path, || {
        let mut open = Vec::new();
        for index in 0..file.reader.num_row_groups() {
            let group = file.reader.get_row_group(index)?;
            let events = Events::read(&*group, contexts)?;
            let rows = Cells::<Int64Type>::read(&*group, "row")?.values;
            open.extend(rows.into_iter().zip(events).map(|(row, event)| OpenEvent { row, event }));
        }
        Ok(open)
    })
}

pub fn read_activity<R: Activity>(file: &OpenFile, contexts: usize) -> Result<Vec<R>, ReadError> {
    decode(&file.path, || {
        let mut rows = Vec::new();
        for index in 0..file.reader.num_row_groups() {
            let group = file.reader.get_row_group(index)?;
            let columns = R::COLUMNS
                .iter()
                .map(|column| Ok(Cells::<Int64Type>::read(&*group, column.name)?.into_options()));
            let mut columns = columns.collect::<Result<Vec<_>, ParquetError>>()?;
            for _ in 0..group.metadata().num_rows() {
                let mut columns = columns.iter_mut();
                let row = R::from_integers(|| columns.next()?.next()?);
                let row = row.filter(|row| (row.context() as usize) < contexts);
                rows.push(row.ok_or_else(|| invalid("row"))?);
            }
        }
        Ok(rows)
    })
}

/// A row group's columns, which make one event at a time, so that no array of events leaves the cache.
struct Events {
    row: usize,
    times: Vec<i64>,
    actions: Vec<Action>,
    cpus: Vec<i32>,
    ids: Vec<i32>,
    contexts: Cells<Int32Type>,
    sectors: Cells<Int64Type>,
    bytes: Cells<Int64Type>,
    peers: Cells<Int32Type>,
    sources: Cells<Int64Type>,
    values: Cells<Int64Type>,
}

impl Events {
    fn read(group: &dyn RowGroupReader, contexts: usize) -> Result<Self, ParquetError> {
        let small = |name| Cells::<Int32Type>::read(group, name);
        let large = |name| Cells::<Int64Type>::read(group, name);
        let (times, codes) = (large("ts_ns")?.values, small("action")?.values);
        let action = |&code: &i32| ACTIONS.get(code as usize).copied().flatten();
        if !codes.iter().all(|code| action(code).is_some()) {
            return Err(invalid("action"));
        }
        let events = Self {
            row: 0,
            times,
            actions: codes.iter().map(|code| action(code).unwrap_or(Action::Cancel)).collect(),
            cpus: small("cpu")?.values,
            ids: small("id")?.values,
            contexts: small("context")?,
            sectors: large("sector")?,
            bytes: large("bytes")?,
            peers: small("peer")?,
            sources: large("source")?,
            values: large("value")?,
        };
        let are_below = |numbers: &[i32], limit: usize| {
            numbers
                .iter()
                .map(|&number| number as u32)
                .max()
                .is_none_or(|most| (most as usize) < limit)
        };
        let in_range = are_below(&events.ids, MAX_IDS as usize)
            && are_below(&events.peers.values, MAX_IDS as usize)
            && are_below(&events.contexts.values, contexts);
        in_range.then_some(events).ok_or_else(|| invalid("id or context"))
    }
}

/// By code.
const ACTIONS: [Option<Action>; 256] = {
    let (mut actions, mut code) = ([None; 256], 0);
    while code < actions.len() {
        actions[code] = Action::from_code(code as u8);
        code += 1;
    }
    actions
};

impl Iterator for Events {
    type Item = Event;

    #[inline(always)]
    fn next(&mut self) -> Option<Event> {
        let row = self.row;
        self.row += 1;
        let (sector, bytes) = (self.sectors.take(row), self.bytes.take(row));
        Some(Event {
            ts_ns: *self.times.get(row)?,
            action: *self.actions.get(row)?,
            cpu: *self.cpus.get(row)? as u16,
            id: *self.ids.get(row)? as u32,
            extent: self.contexts.take(row).map(|context| Extent {
                sector: sector.unwrap_or(0),
                bytes: bytes.unwrap_or(0) as u32,
                context: context as u32,
            }),
            peer: self.peers.take(row).unwrap_or(0) as u32,
            source: self.sources.take(row).unwrap_or(0) as u32,
            value: self.values.take(row),
        })
    }
}

fn invalid(what: &str) -> ParquetError {
    ParquetError::General(format!("it holds an invalid {what}"))
}

/// One column of a row group: the values that are present and, if it is nullable, where.
struct Cells<T: DataType> {
    values: Vec<T::T>,
    levels: Vec<i16>,
    taken: usize,
}

impl<T: DataType<T: Copy>> Cells<T> {
    fn read(group: &dyn RowGroupReader, name: &str) -> Result<Self, ParquetError> {
        let schema = group.metadata().schema_descr();
        let index = schema.columns().iter().position(|column| column.name() == name);
        let index = index.ok_or_else(|| ParquetError::General(format!("no column {name}")))?;
        let rows = group.metadata().num_rows() as usize;
        let mut cells = Self { values: Vec::new(), levels: Vec::new(), taken: 0 };
        let pages = group.get_column_page_reader(index)?;
        let (read, ..) = ColumnReaderImpl::<T>::new(schema.column(index), pages).read_records(
            rows,
            Some(&mut cells.levels),
            None,
            &mut cells.values,
        )?;
        (read == rows).then_some(cells).ok_or_else(|| invalid("row count"))
    }

    /// A cell for each row. A column that is not nullable has no levels.
    fn into_options(self) -> impl Iterator<Item = Option<T::T>> {
        let mut values = self.values.into_iter();
        let levels = self.levels.into_iter().chain(std::iter::repeat(1));
        levels.map(move |level| if level == 0 { None } else { values.next() })
    }

    /// The cell of a nullable column. It must be asked for each row in turn.
    #[inline(always)]
    fn take(&mut self, row: usize) -> Option<T::T> {
        if *self.levels.get(row)? == 0 {
            return None;
        }
        self.taken += 1;
        self.values.get(self.taken - 1).copied()
    }
}
