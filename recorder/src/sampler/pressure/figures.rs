//! Numbers from the kernel's files, and the difference between two samples.
//!
//! A sample is a [`Pressure`] whose counters are totals since the cgroup was made.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use iorec_schema::readings::Pressure;

/// A file's text, which is empty if it cannot be read.
pub struct Figures(pub String);

impl Figures {
    pub fn read(folder: &Path, file: &str) -> Self {
        // With room for it, and through `take`, the text costs two reads and no stat or seek.
        let mut text = String::with_capacity(8192);
        let read = File::open(folder.join(file))
            .and_then(|file| file.take(u64::MAX).read_to_string(&mut text));
        Self(read.map(|_| text).unwrap_or_default())
    }

    /// The number in that place of a file of one line.
    pub fn at(&self, position: usize) -> Option<i64> {
        self.0.split_whitespace().nth(position)?.parse().ok()
    }

    /// The number on the line that has this name.
    pub fn get(&self, name: &str) -> Option<i64> {
        self.0.lines().find_map(|line| {
            line.strip_prefix(name)?.strip_prefix(' ')?.split_whitespace().next()?.parse().ok()
        })
    }

    /// The sum of those of the lines that there are.
    pub fn sum(&self, names: &[&str]) -> Option<i64> {
        names.iter().filter_map(|name| self.get(name)).reduce(i64::saturating_add)
    }

    pub fn pages(&self, names: &[&str]) -> Option<i64> {
        self.sum(names)?.checked_mul(rustix::param::page_size() as i64)
    }

    /// From a line such as `some avg10=0.00 avg60=0.00 avg300=0.00 total=1234`.
    fn stalled_ns(&self, kind: &str) -> Option<i64> {
        let line = self.0.lines().find(|line| line.starts_with(kind))?;
        line.rsplit_once("total=")?.1.parse::<i64>().ok()?.checked_mul(1000)
    }
}

/// Pressure stall information, from the files whose names are a resource and `suffix`.
pub fn stalls(folder: &Path, suffix: &str) -> Pressure {
    let [io, memory, cpu] =
        ["io", "memory", "cpu"].map(|name| Figures::read(folder, &format!("{name}{suffix}")));
    Pressure {
        io_some_ns: io.stalled_ns("some"),
        io_full_ns: io.stalled_ns("full"),
        memory_some_ns: memory.stalled_ns("some"),
        memory_full_ns: memory.stalled_ns("full"),
        cpu_some_ns: cpu.stalled_ns("some"),
        ..Pressure::default()
    }
}

fn counters(it: &mut Pressure) -> [&mut Option<i64>; 13] {
    [
        &mut it.io_some_ns,
        &mut it.io_full_ns,
        &mut it.memory_some_ns,
        &mut it.memory_full_ns,
        &mut it.cpu_some_ns,
        &mut it.limit_hits,
        &mut it.reclaimed_bytes,
        &mut it.refaulted_bytes,
        &mut it.swapped_in_bytes,
        &mut it.swapped_out_bytes,
        &mut it.oom_kills,
        &mut it.cpu_used_ns,
        &mut it.cpu_throttled_ns,
    ]
}

fn levels(it: &mut Pressure) -> [&mut Option<i64>; 8] {
    [
        &mut it.memory_bytes,
        &mut it.memory_limit_bytes,
        &mut it.anon_bytes,
        &mut it.cache_bytes,
        &mut it.dirty_bytes,
        &mut it.writeback_bytes,
        &mut it.swap_bytes,
        &mut it.cpu_quota_ns,
    ]
}

/// A counter that is not in both, or has gone back, is unknown.
pub fn difference(mut now: Pressure, mut before: Pressure) -> Pressure {
    for (now, before) in counters(&mut now).into_iter().zip(counters(&mut before)) {
        *now = now.zip(*before).map(|(now, before)| now - before).filter(|&change| change >= 0);
    }
    now
}

/// The figures that either has.
pub fn merge(mut one: Pressure, mut other: Pressure) -> Pressure {
    let fill = |(one, other): (&mut Option<i64>, &mut Option<i64>)| *one = one.or(*other);
    counters(&mut one).into_iter().zip(counters(&mut other)).for_each(fill);
    levels(&mut one).into_iter().zip(levels(&mut other)).for_each(fill);
    one
}
