//! The made-up host's disks, cgroups and threads.

use std::hash::BuildHasher;

use fastrand::Rng;
use iorec_schema::operation::{NONE, READ, WRITE, flag};
use iorec_schema::rows::{Context, Device, Segment, device_number};
use iorec_schema::thinned::IoTotal;
use iorec_schema::waits::{Stack, wait_reason};
use iorec_schema::{FORMAT_VERSION, subject};
use rustc_hash::FxBuildHasher;

use super::plan::{BACKUP_CGROUP, DISKS, FLOODED_DISK, Plan};
use crate::piece::Piece;

pub const VFS_MIN_NS: i64 = 1_000_000;
pub const WAIT_MIN_NS: i64 = 10_000_000;
/// A cgroup has a thread for each so many I/Os a second, as each waits for its own.
const THREAD_IOPS: f64 = 500.0;
/// The n-th largest cgroup does 1 / n^this of what the largest does.
const UNEVENNESS: f64 = 0.8;
const BACKUP_THREADS: i64 = 32;
const PROGRAMS: [&str; 5] = ["postgres", "java", "mysqld", "nginx", "python3"];
/// By [`Kind`].
const STACKS: [&str; 3] = [
    "io_schedule __iomap_dio_rw iomap_dio_rw xfs_file_dio_read xfs_file_read_iter vfs_read \
     __x64_sys_pread64 do_syscall_64",
    "io_schedule __iomap_dio_rw iomap_dio_rw xfs_file_dio_write_aligned xfs_file_write_iter \
     vfs_write __x64_sys_pwrite64 do_syscall_64",
    "io_schedule_timeout wait_for_completion_io submit_bio_wait blkdev_issue_flush xfs_file_fsync \
     __x64_sys_fdatasync do_syscall_64",
];

#[derive(Clone, Copy)]
enum Kind {
    Read,
    Write,
    Sync,
}

/// One thread's calls of one kind, each of which is one I/O.
pub struct Stream {
    pub iops: f64,
    pub bytes: i64,
    /// On a healthy disk.
    pub median_ns: f64,
    pub io_flags: i64,
    pub stack: i64,
    pub io_context: i64,
    pub call_context: i64,
    pub count_context: i64,
    pub sleep_context: i64,
}

pub struct Cgroup {
    pub path: String,
    /// Position in [`DISKS`].
    pub disk: usize,
    pub anon_bytes: i64,
    pub wait_context: i64,
    pub streams: Vec<Stream>,
}

pub struct Host {
    /// What is the same in each piece.
    pub description: Piece,
    pub cgroups: Vec<Cgroup>,
}

struct Workload {
    path: String,
    program: &'static str,
    disk: usize,
    threads: i64,
    bytes: i64,
    /// Of all threads together.
    iops: Vec<(Kind, f64)>,
}

impl Host {
    pub fn new(plan: &Plan, random: &mut Rng) -> Self {
        let stacks = (0..).zip(STACKS).map(|(stack, it)| Stack { stack, functions: it.into() });
        let description = Piece {
            marker: marker(plan),
            devices: (0..DISKS.len()).map(|disk| device(disk, random)).collect(),
            stacks: stacks.collect(),
            ..Piece::default()
        };
        let mut host = Self { description, cgroups: Vec::new() };
        let weight = |rank: usize| (rank as f64 + 1.0).powf(-UNEVENNESS);
        let whole = (0..plan.cgroups).map(weight).sum::<f64>();
        for rank in 0..plan.cgroups {
            let (iops, reads) = (plan.iops * weight(rank) / whole, 0.5 + 0.4 * random.f64());
            let syncs = if rank % 7 == 0 { 0.02 } else { 0.0 };
            let shares =
                [(Kind::Read, reads), (Kind::Write, 1.0 - reads - syncs), (Kind::Sync, syncs)];
            let workload = Workload {
                path: format!("/system.slice/app-{rank:03}.service"),
                program: PROGRAMS[rank % PROGRAMS.len()],
                disk: rank % DISKS.len(),
                threads: (iops / THREAD_IOPS).ceil() as i64,
                bytes: 4096 << random.u32(0..3),
                iops: shares.map(|(kind, share)| (kind, share * iops)).into(),
            };
            host.add(workload, random);
        }
        let backup = Workload {
            path: BACKUP_CGROUP.into(),
            program: "backup",
            disk: FLOODED_DISK,
            threads: BACKUP_THREADS,
            bytes: 256 << 10,
            iops: vec![(Kind::Read, plan.iops / 5.0)],
        };
        host.add(backup, random);
        host
    }

    fn add(&mut self, workload: Workload, random: &mut Rng) {
        let Workload { path, program, disk, threads, bytes, iops } = workload;
        let pid = 10_000 + 100 * self.cgroups.len() as i64;
        let Piece { contexts, devices, .. } = &mut self.description;
        let mut number = |op: &str, row: &Context| {
            let context = contexts.len() as i64;
            contexts.push(Context { context, op: op.into(), ..row.clone() });
            context
        };
        let of_cgroup = Context { cgroup: Some(path.clone()), ..Context::default() };
        let mut streams = Vec::new();
        for (kind, iops) in iops.into_iter().filter(|&(_, iops)| iops > 0.0) {
            let (call, op, flags, io_flags, bytes, least_ns) = match kind {
                Kind::Read => (READ, READ, 0, 0, bytes, 120e3),
                Kind::Write => (WRITE, WRITE, flag::SYNC | flag::IDLE, 0, bytes, 50e3),
                Kind::Sync => {
                    let flags = flag::SYNC | flag::PREFLUSH;
                    ("fdatasync", WRITE, flags, IoTotal::EMPTY_FLUSH, 0, 200e3)
                }
            };
            let disk = devices[disk].number;
            let count_context = number(call, &Context { disk, ..of_cgroup.clone() });
            streams.extend((0..threads).map(|thread| {
                let task = Context {
                    pid: Some(pid),
                    tid: Some(pid + thread),
                    comm: Some(program.into()),
                    program: Some(program.into()),
                    parent_pid: Some(1),
                    parent_comm: Some("systemd".into()),
                    ..of_cgroup.clone()
                };
                let file = Some(format!("/srv/{pid}/data-{thread}"));
                let in_call = Context { disk, file, ..task.clone() };
                let io = Context {
                    flags,
                    content: (bytes > 0).then(|| "direct".into()),
                    owner_source: Some("submitter".into()),
                    owner_pid: task.pid,
                    owner_comm: task.comm.clone(),
                    ..in_call.clone()
                };
                Stream {
                    iops: iops / threads as f64,
                    bytes,
                    median_ns: least_ns + bytes as f64 / 2.0,
                    io_flags,
                    stack: kind as i64,
                    io_context: number(op, &io),
                    call_context: number(call, &Context { via: Some("syscall".into()), ..in_call }),
                    count_context,
                    sleep_context: number(NONE, &task),
                }
            }));
        }
        let wait_context = number(wait_reason::IO, &of_cgroup);
        let anon_bytes = random.i64(16..512) << 20;
        self.cgroups.push(Cgroup { path, disk, anon_bytes, wait_context, streams });
    }
}

fn marker(plan: &Plan) -> Segment {
    let run = FxBuildHasher.hash_one((&plan.host, plan.seed, plan.seconds.start));
    Segment {
        host: plan.host.clone(),
        run: format!("{:08x}", run as u32),
        kernel: "6.12.0-synthetic".into(),
        cpus: 32,
        clock_source: Some("tsc".into()),
        recorder: "iorec synthetic".into(),
        detail: "standard".into(),
        format_version: FORMAT_VERSION,
        recorded: Some(subject::ALL.map(|(name, _)| name).join(" ")),
        vfs_min_ns: Some(VFS_MIN_NS),
        wait_min_ns: Some(WAIT_MIN_NS),
        page_bytes: Some(4096),
        tick_ns: Some(4_000_000),
        cgroup_version: Some(2),
        ..Segment::default()
    }
}

fn device(disk: usize, random: &mut Rng) -> Device {
    Device {
        device: DISKS[disk].into(),
        number: device_number(259, disk as u32).into(),
        recorded: true,
        model: Some("Synthetic NVMe".into()),
        wwid: Some(format!("eui.{:016x}", random.u64(..))),
        scheduler: Some("none".into()),
        nr_requests: Some(1023),
        rotational: Some(false),
        write_cache: Some(true),
        logical_block_size: Some(512),
        physical_block_size: Some(512),
        max_request_bytes: Some(1 << 20),
        size_bytes: Some(2 << 40),
        ..Device::default()
    }
}
