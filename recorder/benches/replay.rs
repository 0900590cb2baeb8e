//! Whether one recorder keeps up with a large host. The records are synthetic: each CPU has a thread in a
//! cgroup of its own, which reads 4 KiB at random from one of 16 disks that take about 100 µs.
//!
//! They are put in rings of the default size, a quarter of a lap at a time, as that wakes the recorder.
//! What is timed is merging, tracking, encoding, compressing and sealing them.
//!
//!     cargo bench -p iorec --bench replay -- [CPUS [IOPS]]

use std::convert::Infallible;
use std::error::Error;
use std::time::{Duration, Instant};

use iorec::replay::{MAX_RUN, MappedArray, RingSize, Rings};
use iorec_abi::records::block::{Bio, Complete, Dispatch, GetRequest, Queue, Request};
use iorec_abi::records::task::Task;
use iorec_abi::tables::PerRing;
use iorec_abi::{BLOCK_TIME_STEP_NS, Flags, Header, RingSlot, WAKE_DIVISOR, kind};
use iorec_schema::rows::Segment;
use iorec_tracker::{RunWriter, SyntheticReads};
use memmap2::MmapMut;
use rustix::time::{ClockId, clock_gettime};

const DISKS: u32 = 16;
const SECONDS: u64 = 3;
const SEGMENT_BYTES: u64 = 4 << 20;
const START_NS: i64 = 1_767_225_600_000_000_000;

/// A CPU, with the writing end of its ring.
struct Cpu {
    number: u16,
    random: fastrand::Rng,
    state: MappedArray<PerRing>,
    slots: MappedArray<RingSlot>,
    next_ns: u64,
    ios: u64,
    /// What it has yet to report.
    due: Vec<RingSlot>,
}

impl Cpu {
    fn submit(&mut self, pace_ns: u64) {
        let (cpu, tag) = (self.number, (u64::from(self.number) << 4) | (self.ios % 16));
        let (disk, thread) = (259 << 20 | (u32::from(cpu) % DISKS), 5000 + 3 * u32::from(cpu));
        let (sector, address) = (8 * self.random.u64(..1 << 28), 0xffff_8880_0000_0000 + 256 * tag);
        let bio = Bio { address, sector, bytes: 4096, op_flags: 0, disk, partition: disk };
        let address = 0xffff_8890_0000_0000 + 512 * tag;
        let request = Request {
            address,
            first_bio: bio.address,
            sector,
            bytes: 4096,
            disk,
            ..Request::default()
        };
        let task = Task { tid: thread, pid: thread, ..Task::default() };
        let queue = Queue { bio, task, cgroup: 100 + 37 * u32::from(cpu), ..Queue::default() };
        let placed = GetRequest { bio, tid: thread, ..GetRequest::default() };
        let (sent, end) = (
            Dispatch { request, ..Dispatch::default() },
            Complete { request, ..Complete::default() },
        );
        let steps = [
            (RingSlot::new(kind::QUEUE, Flags::NONE, cpu, queue), 0..1),
            (RingSlot::new(kind::GET_REQUEST, GetRequest::AS_QUEUED, cpu, placed), 200..600),
            (RingSlot::new(kind::DISPATCH, Flags::NONE, cpu, sent), 300..900),
            (RingSlot::new(kind::COMPLETE, Flags::NONE, cpu, end), 60_000..140_000),
        ];
        let mut ts_ns = self.next_ns;
        for (mut slot, after_ns) in steps {
            ts_ns += self.random.u64(after_ns);
            slot.ts_ns = ts_ns & !(BLOCK_TIME_STEP_NS - 1);
            self.due.push(slot);
        }
        self.next_ns += self.random.u64(pace_ns / 2..pace_ns * 3 / 2);
        self.ios += 1;
    }

    fn report(&mut self, until_ns: u64) {
        self.due.sort_by_cached_key(|slot| slot.ts_ns);
        let length = self.slots.length() as u64;
        for mut slot in self.due.drain(..self.due.partition_point(|slot| slot.ts_ns <= until_ns)) {
            // SAFETY: both are mapped, and this thread is also the reader, which has emptied the ring.
            unsafe {
                let head = &mut (*self.state.pointer(0)).state.head;
                slot.header.0 |=
                    Header::new(0, if *head & length == 0 { Header::LAP } else { 0 }, 0).0;
                *self.slots.pointer((*head % length) as usize) = slot;
                *head += 1;
            }
        }
    }
}

/// This thread's, without that of those that sort and compress for it.
fn time_on_cpu() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().expect("it is not negative")
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut numbers = std::env::args().filter_map(|word| word.parse().ok());
    let (count, iops): (u64, u64) =
        (numbers.next().unwrap_or(256), numbers.next().unwrap_or(5_000_000));
    let size = RingSize::new(count as u32, None)?;
    let bytes = size_of::<PerRing>() + (size_of::<RingSlot>() << size.shift);
    let memory = (0..count).map(|_| Ok(MappedArray::new(MmapMut::map_anon(bytes)?.into())));
    let memory = memory.collect::<std::io::Result<Vec<_>>>()?;
    let states = || memory.iter().map(|ring| ring.part(0, 1));
    let slots = || memory.iter().map(|ring| ring.part(size_of::<PerRing>(), 1 << size.shift));
    let mut rings = Rings::new(size, states().collect(), slots().collect());
    let pace_ns = 1_000_000_000 * count / iops;
    let mut cpus =
        Vec::from_iter((0..).zip(states().zip(slots())).map(|(number, (state, slots))| {
            let mut random = fastrand::Rng::with_seed(number.into());
            Cpu {
                number,
                next_ns: 1 + random.u64(..pace_ns),
                random,
                state,
                slots,
                ios: 0,
                due: Vec::new(),
            }
        }));

    let folder = tempfile::tempdir_in("/dev/shm")?;
    let marker = Segment {
        host: "synthetic".into(),
        run: "replay".into(),
        start_ts_ns: START_NS,
        ..Segment::default()
    };
    let mut writer = RunWriter::new(folder.path(), marker, SyntheticReads);
    writer.gather_pieces();
    let turn_ns = (1 << size.shift) / WAKE_DIVISOR * pace_ns / 4;
    let (mut took, mut events, mut unchecked, mut sealed) = (Duration::ZERO, 0, 0, Vec::new());
    let mut ran = Duration::ZERO;
    for until_ns in (1..=SECONDS * 1_000_000_000 / turn_ns).map(|turn| turn * turn_ns) {
        for cpu in &mut cpus {
            while cpu.next_ns <= until_ns {
                cpu.submit(pace_ns);
            }
            cpu.report(until_ns);
        }
        let (start, ran_before) = (Instant::now(), time_on_cpu());
        let Ok(_) = rings.merge(until_ns, |mut run| {
            let last_ns = START_NS + run[run.len() - 1].ts_ns as i64;
            (events, unchecked) = (events + run.len(), unchecked + run.len());
            while let [record, rest @ ..] = &run[writer.push_fast(run, START_NS)..] {
                writer.push_slow(record, START_NS + record.ts_ns as i64);
                run = rest;
            }
            if unchecked >= MAX_RUN {
                unchecked = 0;
                if writer.is_full(SEGMENT_BYTES, 2 * MAX_RUN as u64) {
                    sealed.push(writer.seal(last_ns));
                }
            }
            Ok::<_, Infallible>(())
        });
        took += start.elapsed();
        ran += time_on_cpu() - ran_before;
    }
    let segments = sealed.into_iter().collect::<Result<Vec<_>, _>>()?.len();
    let rate = events as f64 / 4.0 / took.as_secs_f64();
    println!(
        "{count} CPUs at {:.1} million IOPS: the record loop is busy {:.0}% of the time, and could take {:.1} million; \
         its own thread's CPU time would allow {:.1} million; {segments} segments, {} events lost",
        iops as f64 / 1e6,
        100.0 * iops as f64 / rate,
        rate / 1e6,
        events as f64 / 4e6 / ran.as_secs_f64(),
        writer.lost_events
    );
    Ok(())
}
