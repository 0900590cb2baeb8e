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

    /// Marks `count` rows, from `first` on and `STEP` apart. Returns the position of the first's value.
    #[inline(always)]
    fn mark<const STEP: usize>(&mut self, first: usize, count: usize) -> usize {
        // A whole number of steps and of bytes.
        let (rows, end) = (8 * STEP, first + count * STEP);
        let mut row = first;
        if count >= 8 {
            let bits = (0..8).fold(0u64, |bits, step| bits | 1 << (step * STEP)) << (first % 8);
            while row + rows <= end && row / 8 + 8 <= self.present.len() {
                let word = self.present[row / 8..].first_chunk_mut().expect("there is room");
                *word = (u64::from_le_bytes(*word) | bits).to_le_bytes();
                row += rows;
            }
        }
        (row..end).step_by(STEP).for_each(|row| self.present[row / 8] |= 1 << (row % 8));
        self.length += count;
        self.length - count
    }

    #[inline(always)]
    fn repeat<const STEP: usize>(&mut self, first: usize, count: usize, value: T) {
        let position = self.mark::<STEP>(first, count);
        self.values[position..][..count].fill(value);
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

    #[inline(always)]
    pub fn room(&self) -> usize {
        GROUP_ROWS - self.rows
    }

    /// Pushes `pattern` for each item, with the item's extent in the first row, and each row's own time
    /// and CPU. The pattern has no extent or source, and there must be room.
    #[inline(always)]
    pub fn push_alike<T, const ROWS: usize>(
        &mut self,
        items: &[T],
        pattern: [Event; ROWS],
        extent: impl Fn(&T) -> Extent,
        time_and_cpu: impl Fn(&T, usize) -> (i64, u16),
    ) {
        const { assert!(ROWS < 8) };
        let (first, count) = (self.rows, items.len());
        let rows = first..first + count * ROWS;
        self.rows = rows.end;
        self.actions[rows.clone()].as_chunks_mut().0.fill(pattern.map(|it| it.action as u8));
        self.ids[rows.clone()].as_chunks_mut().0.fill(pattern.map(|it| it.id));
        for (row, event) in (first..).zip(pattern) {
            if event.peer != 0 {
                self.peers.repeat::<ROWS>(row, count, event.peer);
            }
            if let Some(value) = event.value {
                self.values.repeat::<ROWS>(row, count, value as u64);
            }
        }
        let at = self.contexts.mark::<ROWS>(first, count);
        let times = &mut self.times[rows.clone()].as_chunks_mut::<ROWS>().0[..count];
        let cpus = &mut self.cpus[rows].as_chunks_mut::<ROWS>().0[..count];
        let (sectors, bytes) = (&mut self.sectors[at..][..count], &mut self.bytes[at..][..count]);
        let contexts = &mut self.contexts.values[at..][..count];
        for (index, item) in items.iter().enumerate() {
            for row in 0..ROWS {
                let (ts_ns, cpu) = time_and_cpu(item, row);
                (times[index][row], cpus[index][row]) = (ts_ns as u64, cpu);
            }
            let own = extent(item);
            (sectors[index], bytes[index], contexts[index]) =
                (own.sector as u64, own.bytes, own.context);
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
    fn rows_that_are_alike_are_those_that_would_be_pushed_singly() {
        let extent = |&item: &i64| Extent { sector: item, bytes: 512, context: item as u32 };
        let step = |action| Event::new(0, action, 0, 7);
        let pattern = [
            Event { peer: 7, ..step(Action::Link) },
            Event { value: Some(1), ..step(Action::Dispatch) },
            step(Action::Complete),
        ];
        let (mut together, mut singly) = (Group::new(), Group::new());
        for count in (0..).map(|turn| turn % 70) {
            let items = Vec::from_iter(0..count.min(together.room() as i64 / 3));
            together.push_alike(&items, pattern, extent, |&item, row| (item, row as u16));
            for (item, row) in items.iter().flat_map(|item| (0..3).map(move |row| (item, row))) {
                let extent = (row == 0).then(|| extent(item));
                singly.push(Event { ts_ns: *item, cpu: row as u16, extent, ..pattern[row] });
            }
            if together.room() < 3 {
                break;
            }
        }
        let rows = |group: &Group| {
            let mut rows = Vec::new();
            group.select(0, |_, _| true, |_, event| rows.push(event));
            rows
        };
        assert!(rows(&together) == rows(&singly) && singly.len() > GROUP_ROWS - 3);
    }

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
