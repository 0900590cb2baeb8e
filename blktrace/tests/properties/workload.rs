//! A synthetic disk's events, and the latencies that they were made from.

use fastrand::Rng;

pub const CPUS: u32 = 3;
pub const THREADS: [(u32, &str); 3] = [(101, "fio"), (202, "Web Content"), (303, "a [b] (c)")];

#[derive(Clone, Debug)]
pub struct Event {
    pub time_ns: u64,
    pub cpu: u32,
    pub sequence: u32,
    pub thread: usize,
    pub action: char,
    pub is_write: bool,
    pub sector: u64,
    /// For X, those of the front piece.
    pub sectors: u64,
}

pub struct Workload {
    /// By time, from 0.
    pub events: Vec<Event>,
    /// The first sector and the Q2C of each I/O, sorted.
    pub truth: Vec<(i64, i64)>,
}

/// The steps of one group of adjoining I/Os.
struct Story<'a> {
    random: &'a mut Rng,
    events: &'a mut Vec<Event>,
    last: Event,
}

impl Story<'_> {
    fn step(&mut self, action: char, sector: u64, sectors: u64) -> i64 {
        let wait_ns = self.random.u64(1..if action == 'C' { 400_000 } else { 3_000 });
        self.last = Event {
            time_ns: self.last.time_ns + wait_ns,
            cpu: self.random.u32(..CPUS),
            action,
            sector,
            sectors,
            ..self.last
        };
        self.events.push(self.last.clone());
        self.last.time_ns as i64
    }

    /// Returns when the request ends.
    fn serve(&mut self, sector: u64, sectors: u64) -> i64 {
        if self.random.bool() {
            self.step('I', sector, sectors);
        }
        self.step('D', sector, sectors);
        while self.random.u8(..8) == 0 {
            for action in ['R', 'I', 'D'] {
                self.step(action, sector, sectors);
            }
        }
        self.step('C', sector, sectors)
    }

    fn merged(&mut self, base: u64) -> Vec<(i64, i64)> {
        let (mut start, mut end) = (base, base + 8);
        let mut queued = vec![(start, self.step('Q', start, 8))];
        self.step('G', start, 8);
        for _ in 0..self.random.usize(..4) {
            // A second G begins a request that joins the first with no event, as in older kernels.
            let (action, sectors) =
                (['M', 'F', 'G'][self.random.usize(..3)], self.random.u64(1..9));
            let sector = if action == 'F' { start - sectors } else { end };
            queued.push((sector, self.step('Q', sector, sectors)));
            self.step(action, sector, sectors);
            (start, end) = (start.min(sector), end.max(sector + sectors));
        }
        let end_ns = self.serve(start, end - start);
        queued.into_iter().map(|(sector, queue_ns)| (sector as i64, end_ns - queue_ns)).collect()
    }

    fn split(&mut self, base: u64) -> Vec<(i64, i64)> {
        let (pieces, queues_again) = (self.random.u64(2..5), self.random.bool());
        let queue_ns = self.step('Q', base, 16 * pieces);
        let mut starts: Vec<_> = (0..pieces).map(|piece| base + 16 * piece).collect();
        for (&start, left) in starts.iter().zip((0..pieces).rev()) {
            if left > 0 {
                self.step('X', start, 16);
            }
            if left > 0 && queues_again {
                self.step('Q', start + 16, 16 * left);
            }
            self.step('G', start, 16);
        }
        self.random.shuffle(&mut starts);
        let end_ns = starts.into_iter().map(|start| self.serve(start, 16)).max().unwrap();
        vec![(base as i64, end_ns - queue_ns)]
    }
}

/// Its sectors lie on both sides of 2^32, where the remainder of an X wraps.
pub fn workload(seed: u64) -> Workload {
    let (mut random, mut events, mut truth) = (Rng::with_seed(seed), Vec::new(), Vec::new());
    for group in 0..60 {
        let (thread, is_write) = (random.usize(..THREADS.len()), random.bool());
        let (time_ns, base) = (group * 30_000, (1 << 32) - 30_008 + 1000 * group);
        let last = Event {
            time_ns,
            cpu: 0,
            sequence: 0,
            thread,
            action: 'Q',
            is_write,
            sector: 0,
            sectors: 0,
        };
        let is_split = group % 3 == 0;
        let mut story = Story { random: &mut random, events: &mut events, last };
        truth.extend(if is_split { story.split(base) } else { story.merged(base) });
    }
    events.sort_by_key(|event| event.time_ns);
    if events.windows(2).any(|pair| pair[0].time_ns == pair[1].time_ns) {
        // The order of simultaneous events differs from one form of a capture to another.
        return workload(seed + 1000);
    }
    let first_ns = events[0].time_ns;
    events.iter_mut().for_each(|event| event.time_ns -= first_ns);
    renumber(&mut events);
    truth.sort_unstable();
    Workload { events, truth }
}

/// The kernel numbers only the events that it keeps.
pub fn renumber(events: &mut [Event]) {
    let mut sequences = [0; CPUS as usize];
    for event in events {
        sequences[event.cpu as usize] += 1;
        event.sequence = sequences[event.cpu as usize];
    }
}
