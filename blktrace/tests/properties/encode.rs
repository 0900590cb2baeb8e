//! Writes synthetic events as the kernel and blkparse would, with none of the crate's own code.

use crate::workload::{Event, THREADS};

const DEVICE: u64 = 8 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub version: u64,
    pub is_big_endian: bool,
    pub cgroup: Option<u64>,
}

pub const USUAL: Layout = Layout { version: 7, is_big_endian: false, cgroup: None };

impl Layout {
    fn number(self, number: u64, bytes: usize) -> Vec<u8> {
        match self.is_big_endian {
            true => number.to_be_bytes()[8 - bytes..].to_vec(),
            false => number.to_le_bytes()[..bytes].to_vec(),
        }
    }

    fn record(self, event: &Event, action: u64, payload: &[u8]) -> Vec<u8> {
        let tid = (THREADS[event.thread].0.into(), 4);
        let middle = if self.version == 7 { [(action, 4), tid] } else { [tid, (action, 8)] };
        let front = [
            (0x6561_7400 + self.version, 4),
            (event.sequence.into(), 4),
            (event.time_ns, 8),
            (event.sector, 8),
            (event.sectors * 512, 4),
        ];
        let back = [(DEVICE, 4), (event.cpu.into(), 4), (0, 2), (payload.len() as u64, 2)];
        let fields = front.into_iter().chain(middle).chain(back);
        let mut record: Vec<_> =
            fields.flat_map(|(number, bytes)| self.number(number, bytes)).collect();
        record.resize(if self.version == 7 { 48 } else { 64 }, 0);
        [&record, payload].concat()
    }

    pub fn event(self, event: &Event) -> Vec<u8> {
        let (queue, request) = (1 << 4, 1 << 8);
        let (code, categories) = match event.action {
            'Q' => (1, queue),
            'M' => (2, queue),
            'F' => (3, queue),
            'G' => (4, queue),
            'R' => (6, 1 << 5 | request),
            'D' => (7, 1 << 6 | request),
            'C' => (8, 1 << 7 | request),
            'I' => (12, queue | request),
            _ => (13, 0),
        };
        let mut payload = self.cgroup.map_or(Vec::new(), |id| self.number(id, 8));
        if event.action == 'X' {
            payload.extend(remainder(event).to_be_bytes());
        }
        let (direction, cgroup) = (1 << u8::from(event.is_write), self.cgroup.map_or(0, |_| 0x100));
        self.record(event, code | cgroup | (categories | direction) << 16, &payload)
    }

    pub fn file(self, events: &[Event]) -> Vec<u8> {
        let names = THREADS.iter().enumerate().map(|(thread, (_, name))| {
            let note = Event { thread, sequence: 0, time_ns: 0, ..events[0].clone() };
            self.record(&note, 1 << 26, format!("{name:\0<16}").as_bytes())
        });
        names.chain(events.iter().map(|event| self.event(event))).flatten().collect()
    }
}

fn remainder(split: &Event) -> u64 {
    (split.sector + split.sectors) % (1 << 32)
}

pub fn line(event: &Event) -> String {
    let Event { time_ns, cpu, sequence, action, sector, sectors, .. } = event;
    let (tid, name) = THREADS[event.thread];
    let tail = match action {
        'C' | 'R' => format!("{sector} + {sectors} [0]"),
        'X' => format!("{sector} / {} [{name}]", remainder(event)),
        _ => format!("{sector} + {sectors} [{name}]"),
    };
    let rwbs = if event.is_write { 'W' } else { 'R' };
    format!(
        "  8,0   {cpu:2} {sequence:8}     0.{time_ns:09} {tid:5} {action:>2} {rwbs:>3} {tail}\n"
    )
}

pub fn text(events: &[Event]) -> String {
    events.iter().map(line).collect()
}
