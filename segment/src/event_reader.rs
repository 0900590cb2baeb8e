//! Decodes the tables of integers.

use iorec_schema::activity::Activity;
use iorec_schema::event::{Action, Event, Extent, MAX_IDS, OPEN_COLUMNS, OpenEvent};
use parquet::data_type::{DataType, Int32Type, Int64Type};
use parquet::errors::ParquetError;

use crate::ReadError;
use crate::integer_column::{self, IntegerColumn};
use crate::parquet_file::{OpenFile, decode};
use crate::row_group::RowGroup;

/// NULL in these means "as in the previous row" and not "unknown", so no file can do without them.
const EXTENT_COLUMNS: [&str; 3] = ["context", "sector", "bytes"];

/// Hands out a `block` file's events, a row group at a time.
pub struct EventReader {
    file: OpenFile,
    next_group: usize,
    /// Rows in the segment's `contexts`, which every extent must stay within.
    contexts: usize,
    /// If not, each event has CPU 0.
    pub reads_cpus: bool,
}

impl EventReader {
    pub(crate) fn new(file: OpenFile, contexts: usize) -> Self {
        Self { file, next_group: 0, contexts, reads_cpus: true }
    }

    /// `None` at the end of the file.
    pub fn next_group(&mut self) -> Result<Option<impl Iterator<Item = Event> + use<>>, ReadError> {
        let Some(group) = self.file.groups().nth(self.next_group) else { return Ok(None) };
        let events =
            decode(&self.file.path, || Events::read(&group, self.contexts, self.reads_cpus))?;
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
        for group in file.groups() {
            let events = Events::read(&group, contexts, true)?;
            let rows = event_column::<Int64Type>(&group, "row")?.values;
            open.extend(rows.into_iter().zip(events).map(|(row, event)| OpenEvent { row, event }));
        }
        Ok(open)
    })
}

pub fn read_activity<R: Activity>(file: &OpenFile, contexts: usize) -> Result<Vec<R>, ReadError> {
    decode(&file.path, || {
        let mut rows = Vec::new();
        for group in file.groups() {
            let columns = R::COLUMNS
                .iter()
                .map(|column| Ok(IntegerColumn::<Int64Type>::read(&group, column)?.into_cells()));
            let mut columns = columns.collect::<Result<Vec<_>, ParquetError>>()?;
            for _ in 0..group.rows() {
                let mut columns = columns.iter_mut();
                let row = R::from_integers(|| columns.next()?.next()?);
                let row = row.filter(|row| (row.context() as usize) < contexts);
                rows.push(row.ok_or_else(|| invalid("row"))?);
            }
        }
        Ok(rows)
    })
}

fn event_column<T: DataType<T: Copy>>(
    group: &RowGroup,
    name: &str,
) -> Result<IntegerColumn<T>, ParquetError> {
    let column = OPEN_COLUMNS.iter().find(|column| column.name == name);
    IntegerColumn::read(group, column.expect("the schema has every column of an event"))
}

/// A row group's columns, which make one event at a time, so that no array of events leaves the cache.
struct Events {
    row: usize,
    times: Vec<i64>,
    /// None is missing.
    actions: Vec<Option<Action>>,
    /// For each row, a bit for each of the nullable columns that it has a value in.
    present: Vec<u8>,
    cpus: Vec<i32>,
    ids: Vec<i32>,
    contexts: IntegerColumn<Int32Type>,
    sectors: IntegerColumn<Int64Type>,
    bytes: IntegerColumn<Int64Type>,
    peers: IntegerColumn<Int32Type>,
    sources: IntegerColumn<Int64Type>,
    values: IntegerColumn<Int64Type>,
}

impl Events {
    fn read(group: &RowGroup, contexts: usize, reads_cpus: bool) -> Result<Self, ParquetError> {
        EXTENT_COLUMNS.iter().try_for_each(|name| integer_column::require(group, name))?;
        let small = |name| event_column::<Int32Type>(group, name);
        let large = |name| event_column::<Int64Type>(group, name);
        let (times, codes) = (large("ts_ns")?.values, small("action")?.values);
        let actions = Vec::from_iter(codes.iter().map(|&code| ACTIONS[usize::from(code as u8)]));
        let are_known = actions.iter().fold(true, |all, action| all & action.is_some());
        if !are_known || !are_below(&codes, ACTIONS.len()) {
            return Err(invalid("action"));
        }
        let mut events = Self {
            row: 0,
            present: vec![0; times.len()],
            times,
            actions,
            cpus: if reads_cpus { small("cpu")?.values } else { Vec::new() },
            ids: small("id")?.values,
            contexts: small("context")?,
            sectors: large("sector")?,
            bytes: large("bytes")?,
            peers: small("peer")?,
            sources: large("source")?,
            values: large("value")?,
        };
        let Self { present, contexts: own, sectors, bytes, peers, sources, values, .. } =
            &mut events;
        let levels = [
            own.levels(),
            sectors.levels(),
            bytes.levels(),
            peers.levels(),
            sources.levels(),
            values.levels(),
        ];
        for (bit, levels) in levels.into_iter().enumerate() {
            present.iter_mut().zip(levels).for_each(|(all, &level)| *all |= level << bit);
        }
        let in_range = are_below(&events.ids, MAX_IDS as usize)
            && are_below(&events.peers.values, MAX_IDS as usize)
            && are_below(&events.contexts.values, contexts);
        in_range.then_some(events).ok_or_else(|| invalid("id or context"))
    }
}

fn are_below(numbers: &[i32], limit: usize) -> bool {
    let limit = limit.min(i32::MAX as usize) as u32;
    numbers.iter().fold(true, |all, &number| all & ((number as u32) < limit))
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
        let (action, present) = ((*self.actions.get(row)?)?, *self.present.get(row)?);
        let cpu = self.cpus.get(row).map_or(0, |&cpu| cpu as u16);
        let event = Event::new(*self.times.get(row)?, action, cpu, *self.ids.get(row)? as u32);
        if present == 0 {
            return Some(event);
        }
        let has = |bit: u8| present & 1 << bit != 0;
        let (sector, bytes) = (self.sectors.take_if(has(1)), self.bytes.take_if(has(2)));
        Some(Event {
            extent: self.contexts.take_if(has(0)).map(|context| Extent {
                sector: sector.unwrap_or(0),
                bytes: bytes.unwrap_or(0) as u32,
                context: context as u32,
            }),
            peer: self.peers.take_if(has(3)).unwrap_or(0) as u32,
            source: self.sources.take_if(has(4)).unwrap_or(0) as u32,
            value: self.values.take_if(has(5)),
            ..event
        })
    }
}

fn invalid(what: &str) -> ParquetError {
    ParquetError::General(format!("it holds an invalid {what}"))
}
