//! The block layer's tracepoints. Each program is named after the one that it attaches to.

use iorec_schema::probe::{MAX_LINKS, Record, failure, flag, kind};

use crate::contents::Contents;
use crate::kernel::{Bio, Disk, Queue, Request, Task, repeat};
use crate::ring::{Ring, count_failure, describe_task, flag_if};
use crate::{filter, names};

programs! { btf_tracepoint, BtfTracePointContext:
    block_bio_queue(context) {
        report_submission(Bio(context.arg(0)), kind::QUEUE)
    }

    block_getrq(context) {
        BioEvent::filtered(Bio(context.arg(0)))?.push(kind::GET_REQUEST, 0, |record| {
            record.tid = Task::current().tid();
        })
    }

    block_bio_backmerge(context) {
        report_bio(Bio(context.arg(0)), kind::BACK_MERGE)
    }

    block_bio_frontmerge(context) {
        report_bio(Bio(context.arg(0)), kind::FRONT_MERGE)
    }

    block_split(context) {
        let bio = Bio(context.arg(0));
        // Device-mapper passes the remainder itself; others pass the front, chained to the rest.
        let is_remainder = bio.sector() as u32 == context.arg::<u32>(1);
        let parent = if is_remainder { bio.0 as u64 } else { bio.private() };
        BioEvent::filtered(bio)?.push(kind::SPLIT, 0, |record| record.peer = parent)
    }

    block_bio_remap(context) {
        let event = BioEvent::filtered(Bio(context.arg(0)))?;
        let (source, sector) = (context.arg(1), context.arg(2));
        names::announce_disk(event.ring, event.disk, event.disk_number);
        let queued = u32::from(event.bio.flags()) & config!(bio_queued) != 0;
        event.push(kind::REMAP, flag_if(queued, flag::QUEUED), |record| {
            record.detail = source;
            record.peer = sector;
        })
    }

    block_bio_complete(context) {
        let bio = Bio(context.arg(1));
        BioEvent::filtered(bio)?.push(kind::BIO_COMPLETE, 0, |record| {
            record.detail = bio.status().into();
            record.peer = bio.private();
        })
    }

    block_rq_insert(context) {
        RequestEvent::filtered(Request(context.arg(0)))?.push(kind::INSERT, 0, |_| {})
    }

    block_rq_issue(context) {
        let event = RequestEvent::filtered(Request(context.arg(0)))?;
        let is_lite = config!(is_lite) != 0;
        if is_lite || event.first_bio.0.is_null() {
            // No Q came before it.
            names::announce_disk(event.ring, event.disk, event.disk_number);
        }
        if is_lite {
            return event.push_lone_dispatch();
        }
        event.push(kind::DISPATCH, event.link_bios(), |_| {})
    }

    block_rq_requeue(context) {
        RequestEvent::filtered(Request(context.arg(0)))?.push(kind::REQUEUE, 0, |_| {})
    }

    block_rq_merge(context) {
        RequestEvent::filtered(Request(context.arg(0)))?.push(kind::REQUEST_MERGE, 0, |_| {})
    }

    block_rq_complete(context) {
        let request = Request(context.arg(0));
        let (status, bytes) = (context.arg::<u8>(1), context.arg::<u32>(2));
        let event = RequestEvent::filtered(request)?;
        let mut flags = flag_if(bytes < request.size(), flag::PARTIAL)
            | flag_if(request.flags() & config!(flush_sequence) != 0, flag::FLUSH_SEQUENCE);
        if request.state() == config!(request_idle) {
            // No dispatch has linked the bios of a request that fails before the driver sees it.
            flags |= flag::UNSENT | flag_if(config!(is_lite) != 0, flag::LONE) | event.link_bios();
        }
        event.push(kind::COMPLETE, flags, |record| {
            record.bytes = bytes;
            record.detail = status.into();
        })
    }

    block_rq_remap(context) {
        let clone = Request(context.arg(0));
        let source = context.arg(1);
        let event = RequestEvent::filtered(clone)?;
        names::announce_disk(event.ring, event.disk, event.disk_number);
        event.push(kind::REQUEST_REMAP, 0, |record| {
            record.detail = source;
            // Device-mapper points this at its private data, which follows the original request.
            record.peer = clone.end_io_data().wrapping_sub(config!(request_struct_size).into());
        })
    }

    block_plug(context) {
        push_task_event(Queue(context.arg(0)), kind::PLUG, 0, 0)
    }

    block_unplug(context) {
        let flags = flag_if(context.arg::<u8>(2) != 0, flag::EXPLICIT);
        push_task_event(Queue(context.arg(0)), kind::UNPLUG, flags, context.arg(1))
    }

    block_rq_tag_wait(context) {
        push_task_event(Queue(context.arg(0)), kind::TAG_WAIT, 0, 0)
    }
}

/// Reports a bio with all that its submitter can tell about it.
#[inline(always)]
pub fn report_submission(bio: Bio, kind: u8) -> Option<()> {
    let event = BioEvent::filtered(bio)?;
    names::announce_disk(event.ring, event.disk, event.disk_number);
    let task = Task::current();
    let cgroup = names::announce_bio_cgroup(bio, task);
    let contents = Contents::of(bio, task, event.ring);
    let flags = (contents.content as u8) << flag::CONTENT_SHIFT
        | flag_if(filter::is_recorder(), flag::RECORDER)
        | if task.acts_for_kernel() { kernel_flags(task) } else { 0 };
    event.push(
        kind,
        flags,
        #[inline(always)]
        |record| {
            record.detail = cgroup;
            record.peer = contents.name;
            describe_task(record, task);
            if kind == kind::QUEUE {
                contents.note_queued(record.ts_ns);
            }
        },
    )
}

#[inline(always)]
fn kernel_flags(task: Task) -> u8 {
    let is_released =
        task.workqueue() == u64::from_ne_bytes(*b"kthrotld") && task.pending_bios().is_null();
    flag::BY_KERNEL
        | flag_if(task.is_kernel_thread(), flag::KERNEL_THREAD)
        | flag_if(is_released, flag::RELEASED)
}

#[inline(always)]
pub fn report_bio(bio: Bio, kind: u8) -> Option<()> {
    BioEvent::filtered(bio)?.push(kind, 0, |_| {})
}

#[inline(always)]
fn push_task_event(queue: Queue, kind: u8, flags: u8, detail: u32) -> Option<()> {
    let (disk, task) = (queue.disk(), Task::current());
    if disk.0.is_null() || !filter::keeps_task(disk.number(), task) {
        return None;
    }
    Ring::current().push(kind, flags, |record| {
        record.disk = disk.number();
        record.detail = detail;
        describe_task(record, task);
    })
}

struct BioEvent {
    ring: Ring,
    bio: Bio,
    disk: Disk,
    disk_number: u32,
    partition: u32,
}

impl BioEvent {
    #[inline(always)]
    fn filtered(bio: Bio) -> Option<Self> {
        let device = bio.device();
        let disk = device.disk();
        let disk_number = disk.number();
        if !filter::keeps_bio(disk_number, bio) {
            return None;
        }
        Some(Self { ring: Ring::current(), bio, disk, disk_number, partition: device.number() })
    }

    #[inline(always)]
    fn push(&self, kind: u8, flags: u8, fill: impl FnOnce(&mut Record)) -> Option<()> {
        self.ring.push(
            kind,
            flags,
            #[inline(always)]
            |record| {
                describe_bio(record, self.bio, self.disk_number);
                record.partition = self.partition;
                fill(record);
            },
        )
    }
}

#[inline(always)]
fn describe_bio(record: &mut Record, bio: Bio, disk: u32) {
    record.object = bio.0 as u64;
    record.sector = bio.sector();
    record.bytes = bio.size();
    record.op_flags = bio.op_flags();
    record.disk = disk;
}

struct RequestEvent {
    ring: Ring,
    request: Request,
    first_bio: Bio,
    disk: Disk,
    disk_number: u32,
}

impl RequestEvent {
    #[inline(always)]
    fn filtered(request: Request) -> Option<Self> {
        // A queue without a disk, such as NVMe's admin queue, is no block device.
        let disk = request.queue().disk();
        if disk.0.is_null() {
            return None;
        }
        let (disk_number, first_bio) = (disk.number(), request.bio());
        if !filter::keeps_request(disk_number, request, first_bio) {
            return None;
        }
        Some(Self { ring: Ring::current(), request, first_bio, disk, disk_number })
    }

    #[inline(always)]
    fn push(&self, kind: u8, flags: u8, fill: impl FnOnce(&mut Record)) -> Option<()> {
        self.ring.push(kind, flags, |record| {
            record.object = self.request.0 as u64;
            record.peer = self.first_bio.0 as u64;
            record.sector = self.request.sector();
            record.bytes = self.request.size();
            record.op_flags = self.request.op_flags();
            record.disk = self.disk_number;
            fill(record);
        })
    }

    /// With no probe on bios, the dispatch has to say whose the request is.
    #[inline(always)]
    fn push_lone_dispatch(&self) -> Option<()> {
        let (bio, mut cgroup, mut partition) = (self.first_bio, 0, 0);
        if !bio.0.is_null() {
            partition = bio.device().number();
            let group = bio.group();
            if !group.0.is_null() {
                cgroup = names::announce_cgroup(group.controller().cgroup());
            }
        }
        self.push(kind::DISPATCH, flag::LONE, |record| {
            (record.detail, record.partition) = (cgroup, partition)
        })
    }

    /// Sends a link for each bio after the first, and returns the flag that says so.
    #[inline(always)]
    fn link_bios(&self) -> u8 {
        if config!(is_lite) != 0 || self.first_bio.0.is_null() {
            return 0;
        }
        let next = self.first_bio.next();
        if next.0.is_null() {
            return 0;
        }
        let mut walk = BioWalk { next, request: self.request.0 as u64, disk: self.disk_number };
        if repeat(MAX_LINKS, &mut walk, link_next) == MAX_LINKS {
            count_failure(failure::BIO_LINK);
        }
        flag::HAS_LINKS
    }
}

struct BioWalk {
    next: Bio,
    request: u64,
    disk: u32,
}

/// Returns 1 to end the loop.
extern "C" fn link_next(_step: u64, walk: &mut BioWalk) -> i64 {
    let bio = walk.next;
    Ring::current().push(kind::LINK, 0, |record| {
        describe_bio(record, bio, walk.disk);
        record.partition = bio.device().number();
        record.peer = walk.request;
    });
    walk.next = bio.next();
    walk.next.0.is_null().into()
}
