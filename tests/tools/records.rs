//! Writes synthetic events as include/uapi/linux/blktrace_api.h lays them out.

pub const READ: u64 = 1 << 0;
pub const WRITE: u64 = 1 << 1;
pub const ZONE_APPEND: u64 = 1 << 16;
const QUEUE: u64 = 1 << 4;
const ISSUE: u64 = 1 << 6;
const COMPLETE: u64 = 1 << 7;
const FS: u64 = 1 << 8;

/// An event of 4 KiB on the device 8,0.
pub struct Record {
    pub time_ns: u64,
    pub cpu: u16,
    action: u64,
    sector: u64,
}

impl Record {
    /// Beside blkparse's letters, `c` is a bio's C, and `z` is `BLK_TA_ZONE_APPEND`.
    pub fn new(time_ns: u64, action: char, operation: u64, sector: u64) -> Self {
        let (code, categories) = match action {
            'Q' => (1, QUEUE),
            'G' => (4, QUEUE),
            'D' => (7, ISSUE | FS),
            'C' => (8, COMPLETE | FS),
            'c' => (8, COMPLETE),
            'z' => (8, ZONE_APPEND | FS),
            _ => panic!("no action {action}"),
        };
        Self { time_ns, cpu: 0, action: code | (categories | operation) << 16, sector }
    }
}

/// Numbers the events of each CPU as they come.
pub fn file(version: u64, records: &[Record]) -> Vec<u8> {
    let (mut bytes, mut sequences) = (Vec::new(), [0; 2]);
    for &Record { time_ns, cpu, action, sector } in records {
        sequences[usize::from(cpu)] += 1;
        let (tid, sequence) = ((7, 4), sequences[usize::from(cpu)]);
        let front =
            [(0x6561_7400 + version, 4), (sequence, 4), (time_ns, 8), (sector, 8), (4096, 4)];
        let middle = if version == 7 { [(action, 4), tid] } else { [tid, (action, 8)] };
        let back = [(8 << 20, 4), (cpu.into(), 4), (0, 4)];
        for (number, width) in front.into_iter().chain(middle).chain(back) {
            bytes.extend(&number.to_le_bytes()[..width]);
        }
        bytes.resize(bytes.len() + if version == 7 { 0 } else { 12 }, 0);
    }
    bytes
}
