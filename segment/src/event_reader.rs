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

    /// Replaces the content of `events`. Returns false at the end of the file.
    pub fn read_group(&mut self, events: &mut Vec<Event>) -> Result<bool, ReadError> {
        events.clear();
        if self.next_group == self.file.reader.num_row_groups() {
            return Ok(false);
        }
        decode(&self.file.path, || {
            read_events(&*self.file.reader.get_row_group(self.next_group)?, self.contexts, events)
        })?;
        self.next_group += 1;
        Ok(true)
    }
}

pub fn read_open(file: &OpenFile, contexts: usize) -> Result<Vec<OpenEvent>, ReadError> {
    decode(&file.path, || {
        let mut open = Vec::new();
        for index in 0..file.reader.num_row_groups() {
            let group = file.reader.get_row_group(index)?;
            let mut events = Vec::new();
            read_events(&*group, contexts, &mut events)?;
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

fn read_events(
    group: &dyn RowGroupReader,
    contexts: usize,
    events: &mut Vec<Event>,
) -> Result<(), ParquetError> {
    let small = |name| Cells::<Int32Type>::read(group, name);
    let large = |name| Cells::<Int64Type>::read(group, name);

    let (times, actions) = (large("ts_ns")?.values, small("action")?.values);
    let (cpus, ids) = (small("cpu")?.values, small("id")?.values);
    events.reserve(times.len());
    for (((ts_ns, action), cpu), id) in times.into_iter().zip(actions).zip(cpus).zip(ids) {
        let action = u8::try_from(action).ok().and_then(Action::from_code);
        let action = action.ok_or_else(|| invalid("action"))?;
        events.push(Event::new(ts_ns, action, cpu as u16, id as u32));
    }
    small("context")?.fill(events, |event, context| {
        event.extent = Some(Extent { context: context as u32, ..Extent::default() });
    });
    large("sector")?.fill(events, |event, sector| {
        event.extent.iter_mut().for_each(|extent| extent.sector = sector);
    });
    large("bytes")?.fill(events, |event, bytes| {
        event.extent.iter_mut().for_each(|extent| extent.bytes = bytes as u32);
    });
    small("peer")?.fill(events, |event, peer| event.peer = peer as u32);
    large("source")?.fill(events, |event, source| event.source = source as u32);
    large("value")?.fill(events, |event, value| event.value = Some(value));

    let in_range = |event: &Event| {
        (event.id | event.peer) < MAX_IDS
            && event.extent.is_none_or(|extent| (extent.context as usize) < contexts)
    };
    events.iter().all(in_range).then_some(()).ok_or_else(|| invalid("id or context"))
}

fn invalid(what: &str) -> ParquetError {
    ParquetError::General(format!("it holds an invalid {what}"))
}

/// One column of a row group: the values that are present and, if it is nullable, where.
struct Cells<T: DataType> {
    values: Vec<T::T>,
    levels: Vec<i16>,
}

impl<T: DataType<T: Copy>> Cells<T> {
    fn read(group: &dyn RowGroupReader, name: &str) -> Result<Self, ParquetError> {
        let schema = group.metadata().schema_descr();
        let index = schema.columns().iter().position(|column| column.name() == name);
        let index = index.ok_or_else(|| ParquetError::General(format!("no column {name}")))?;
        let rows = group.metadata().num_rows() as usize;
        let mut cells = Self { values: Vec::new(), levels: Vec::new() };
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

    fn fill(self, events: &mut [Event], set: impl Fn(&mut Event, T::T)) {
        let present = events.iter_mut().zip(&self.levels).filter(|(_, level)| **level != 0);
        for (value, (event, _)) in self.values.into_iter().zip(present) {
            set(event, value);
        }
    }
}
