//! Rows that wait to be encoded. They lie in columns from the start, as they will in the file.

use iorec_schema::event::{Action, Event, Extent, OPEN_COLUMNS};

use crate::pages::{Cells, Values};

/// The most rows in a row group. This bounds the memory that holds events before they are compressed.
pub const GROUP_ROWS: usize = 1 << 15;

/// A column that most rows have no value in.
struct Sparse<T> {
    length: usize,
    /// One bit for each row, lowest first.
    present: [u8; GROUP_ROWS / 8],
    values: [T; GROUP_ROWS],
}

impl<T: Copy> Sparse<T> {
    /// Returns the value's position.
    #[inline(always)]
    fn set(&mut self, row: usize, value: T) -> usize {
        let position = self.length % GROUP_ROWS;
        self.values[position] = value;
        self.length += 1;
        self.present[row / 8] |= 1 << (row % 8);
        position
    }

    fn clear(&mut self, rows: usize) {
        self.length = 0;
        self.present[..rows.div_ceil(8)].fill(0);
    }

    /// Gives the position of each row's value, for rows that are asked for in rising order.
    fn positions(&self) -> impl FnMut(usize) -> Option<usize> {
        let ones = |bytes: &[u8]| {
            let (words, rest) = bytes.as_chunks();
            let words = words.iter().map(|&word| u64::from_ne_bytes(word).count_ones());
            words.chain(rest.iter().map(|byte| byte.count_ones())).sum::<u32>() as usize
        };
        let (mut counted, mut before) = (0, 0);
        move |row| {
            let (byte, bit) = (self.present[row / 8], 1 << (row % 8));
            (byte & bit != 0).then(|| {
                before += ones(&self.present[std::mem::replace(&mut counted, row / 8)..row / 8]);
                before + ones(&[byte & (bit - 1)])
            })
        }
    }

    /// `values` are its own, or those of a column that has values in the same rows.
    fn cells<'a, V>(&'a self, values: &'a [V; GROUP_ROWS], rows: usize) -> Cells<'a>
    where
        &'a [V]: Into<Values<'a>>,
    {
        Cells { values: values[..self.length].into(), present: &self.present[..rows.div_ceil(8)] }
    }
}

/// The rows of one row group. Signed numbers are kept as their bits.
pub struct Group {
    rows: usize,
    times: [u64; GROUP_ROWS],
    actions: [u8; GROUP_ROWS],
    cpus: [u16; GROUP_ROWS],
    ids: [u32; GROUP_ROWS],
    contexts: Sparse<u32>,
    sectors: [u64; GROUP_ROWS],
    bytes: [u32; GROUP_ROWS],
    peers: Sparse<u32>,
    sources: Sparse<u32>,
    values: Sparse<u64>,
}

impl Group {
    pub(crate) fn new() -> Box<Self> {
        // SAFETY: it is made of integers. Its pages take no memory until they are written.
        unsafe { Box::new_zeroed().assume_init() }
    }

    pub(crate) fn len(&self) -> usize {
        self.rows
    }

    pub(crate) fn clear(&mut self) {
        let rows = std::mem::take(&mut self.rows);
        self.contexts.clear(rows);
        self.peers.clear(rows);
        self.sources.clear(rows);
        self.values.clear(rows);
    }

    /// There must be room.
    #[inline(always)]
    pub fn push(&mut self, event: Event) {
        debug_assert!(self.rows < GROUP_ROWS);
        let row = self.rows % GROUP_ROWS;
        self.times[row] = event.ts_ns as u64;
        self.actions[row] = event.action as u8;
        self.cpus[row] = event.cpu;
        self.ids[row] = event.id;
        self.rows = row + 1;
        if let Some(extent) = event.extent {
            let position = self.contexts.set(row, extent.context);
            (self.sectors[position], self.bytes[position]) = (extent.sector as u64, extent.bytes);
        }
        if event.peer != 0 {
            self.peers.set(row, event.peer);
        }
        if event.source != 0 {
            self.sources.set(row, event.source);
        }
        if let Some(value) = event.value {
            self.values.set(row, value as u64);
        }
    }

    /// Passes on the rows from `first` on that are wanted, by their position and id.
    fn select(
        &self,
        first: usize,
        is_wanted: impl Fn(usize, u32) -> bool,
        mut sink: impl FnMut(usize, Event),
    ) {
        let (mut extents, mut values) = (self.contexts.positions(), self.values.positions());
        let (mut peers, mut sources) = (self.peers.positions(), self.sources.positions());
        for row in (first..self.rows).filter(|&row| is_wanted(row, self.ids[row])) {
            let event = Event {
                ts_ns: self.times[row] as i64,
                action: Action::from_code(self.actions[row]).expect("it was made from one"),
                cpu: self.cpus[row],
                id: self.ids[row],
                extent: extents(row).map(|at| Extent {
                    sector: self.sectors[at] as i64,
                    bytes: self.bytes[at],
                    context: self.contexts.values[at],
                }),
                peer: peers(row).map_or(0, |at| self.peers.values[at]),
                source: sources(row).map_or(0, |at| self.sources.values[at]),
                value: values(row).map(|at| self.values.values[at] as i64),
            };
            sink(row, event);
        }
    }

    /// In the order of [`OPEN_COLUMNS`], whose last is `positions`.
    pub(crate) fn columns<'a>(&'a self, positions: &'a [u64]) -> [Cells<'a>; OPEN_COLUMNS.len()] {
        let rows = self.rows;
        let required = |values| Cells { values, present: &[] };
        [
            required(self.times[..rows].into()),
            required(self.actions[..rows].into()),
            required(self.cpus[..rows].into()),
            required(self.ids[..rows].into()),
            self.contexts.cells(&self.contexts.values, rows),
            self.contexts.cells(&self.sectors, rows),
            self.contexts.cells(&self.bytes, rows),
            self.peers.cells(&self.peers.values, rows),
            self.sources.cells(&self.sources.values, rows),
            self.values.cells(&self.values.values, rows),
            required(positions.into()),
        ]
    }
}

/// Any number of rows.
pub struct Rows {
    /// Those before `last`. There are some only if one record made very many rows.
    full: Vec<Box<Group>>,
    last: Box<Group>,
    /// Position of the first row of `last` in the run.
    start: i64,
}

impl Default for Rows {
    fn default() -> Self {
        Self { full: Vec::new(), last: Group::new(), start: 0 }
    }
}

impl Rows {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.full.len() * GROUP_ROWS + self.last.rows
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The position in the run that the next row will have.
    #[inline(always)]
    pub fn end(&self) -> i64 {
        self.start + self.last.rows as i64
    }

    #[inline(always)]
    pub fn push(&mut self, event: Event) {
        if self.last.rows >= GROUP_ROWS {
            self.begin_group();
        }
        self.last.push(event);
    }

    /// The group to push to, if it has room for this many.
    #[inline(always)]
    pub fn room_for(&mut self, rows: usize) -> Option<&mut Group> {
        (self.last.rows <= GROUP_ROWS - rows).then_some(&mut *self.last)
    }

    #[cold]
    fn begin_group(&mut self) {
        self.start = self.end();
        self.full.push(std::mem::replace(&mut self.last, Group::new()));
    }

    /// Passes on the rows from position `first` on that are wanted, by their position and id.
    pub fn select(
        &self,
        first: i64,
        is_wanted: impl Fn(i64, u32) -> bool,
        mut sink: impl FnMut(i64, Event),
    ) {
        let starts = (self.end() - self.len() as i64..).step_by(GROUP_ROWS);
        for (group, start) in self.full.iter().chain([&self.last]).zip(starts) {
            group.select(
                first.saturating_sub(start).max(0) as usize,
                |row, id| is_wanted(start + row as i64, id),
                |row, event| sink(start + row as i64, event),
            );
        }
    }

    /// Gives up all its groups, and goes on in `empty`.
    pub(crate) fn take(&mut self, empty: Box<Group>) -> Vec<Box<Group>> {
        self.start = self.end();
        self.full.push(std::mem::replace(&mut self.last, empty));
        std::mem::take(&mut self.full)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_come_back_as_they_were_across_groups() {
        let (mut rows, mut random) = (Rows::default(), fastrand::Rng::with_seed(1));
        rows.push(Event::new(0, Action::Gap, 0, 0));
        rows.take(Group::new());
        let mut event = |row: i64| Event {
            extent: random.bool().then_some(Extent { sector: -row, bytes: row as u32, context: 7 }),
            peer: random.u32(..3),
            source: random.u32(..2),
            value: random.bool().then_some(-row),
            ..Event::new(row, *random.choice(Action::ALL).unwrap(), row as u16, random.u32(..40))
        };
        let mut events: Vec<_> = (1..80_000).map(|row| (row, event(row))).collect();
        events.iter().for_each(|&(_, event)| rows.push(event));

        let mut found = Vec::new();
        rows.select(1234, |_, id| id < 3, |row, event| found.push((row, event)));
        events.retain(|(row, event)| *row >= 1234 && event.id < 3);
        assert!(found == events && !found.is_empty());
    }
}
