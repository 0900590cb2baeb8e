//! The block layer's tracepoints. Each program is named after the one that it attaches to.

use iorec_abi::records::block::{self, BioMerge, Complete, Dispatch, Remap, RequestStep, Unplug};
use iorec_abi::tables::VECTOR_ENTRIES;
use iorec_abi::{Flags, Kind, kind, spread};

use crate::contents::Contents;
use crate::kernel::{Bio, Disk, Queue, Request, Task, address_in, address_of};
use crate::ring::{Ring, describe_task};
use crate::{chains, filter, links, names, partitions, probe_read};

programs! { btf_tracepoint, BtfTracePointContext:
    block_bio_queue(context) {
        let bio = Bio(argument!(context, block_bio_queue.first));
        report_submission(bio, kind::QUEUE)?;
        if older!(has_request_disk) && !bio.disk().queue().takes_requests() {
            chains::report(bio)?;
        }
        Some(())
    }

    block_getrq(context) {
        let event = BioEvent::filtered(Bio(argument!(context, block_getrq.first)))?;
        event.ring.push(kind::GET_REQUEST, Flags::NONE, |record| {
            event.describe(&mut record.bio);
            record.tid = Task::current().tid();
        })
    }

    block_bio_backmerge(context) {
        report_merge(Bio(argument!(context, block_bio_backmerge.first)), kind::BACK_MERGE)
    }

    block_bio_frontmerge(context) {
        report_merge(Bio(argument!(context, block_bio_frontmerge.first)), kind::FRONT_MERGE)
    }

    block_split(context) {
        let bio = Bio(argument!(context, block_split.first));
        // Device-mapper passes the remainder itself; others pass the front, chained to the rest:
        // https://github.com/gregkh/linux/blob/v6.12.122/drivers/md/dm.c#L2044-L2045
        // https://github.com/gregkh/linux/blob/v6.12.122/block/blk-merge.c#L123-L124
        let new_sector: u64 = argument!(context, block_split.second);
        let is_remainder = bio.sector() as u32 == new_sector as u32;
        if older!(has_request_disk) && !is_remainder && !bio.disk().queue().takes_requests() {
            return report_remainder(bio);
        }
        let parent = if is_remainder { bio.0 as u64 } else { bio.private() };
        let event = BioEvent::filtered(bio)?;
        event.ring.push(kind::SPLIT, Flags::NONE, |record| {
            event.describe(&mut record.bio);
            record.parent = parent;
        })
    }

    block_bio_remap(context) {
        let bio = Bio(argument!(context, block_bio_remap.first));
        let device: u64 = argument!(context, block_bio_remap.second);
        let sector = argument!(context, block_bio_remap.third);
        if older!(has_bio_disk) && has_bit!(bio.flags().into(), bio_queued) {
            filter::follow(device as u32, bio.disk().number());
        }
        let event = BioEvent::filtered(bio)?;
        names::announce_disk(event.ring, event.disk, event.disk_number);
        let queued = has_bit!(bio.flags().into(), bio_queued);
        let flags = Remap::QUEUED.when(queued) | Remap::HAS_CHAIN.when(older!(has_request_disk));
        event.ring.push(kind::REMAP, flags, |record| {
            event.describe(&mut record.bio);
            record.source_device = device as u32;
            record.source_sector = sector;
            if older!(has_request_disk) {
                let above = probe_read::Bio(address_in(bio.0, config!(offsets.bio_private)));
                record.chain = [above.0, above.private()];
            }
        })
    }

    block_bio_complete(context) {
        let bio = Bio(context.arg(1));
        let event = BioEvent::filtered(bio)?;
        event.ring.push(kind::BIO_COMPLETE, Flags::NONE, |record| {
            event.describe(&mut record.bio);
            record.status = bio.status().into();
            record.private = bio.private();
        })
    }

    block_rq_insert(context) {
        report_step(Request(argument!(context, block_rq_insert.first)), kind::INSERT)
    }

    block_rq_issue(context) {
        let event = RequestEvent::filtered(Request(argument!(context, block_rq_issue.first)))?;
        let is_lite = config!(is_lite) != 0;
        if is_lite || event.first_bio.0.is_null() {
            // No Q came before it.
            names::announce_disk(event.ring, event.disk, event.disk_number);
        }
        if is_lite {
            return event.push_request_only_dispatch();
        }
        let flags = event.link_bios(Dispatch::HAS_LINKS);
        event.ring.push(kind::DISPATCH, flags, |record| event.describe(&mut record.request))
    }

    block_rq_requeue(context) {
        report_step(Request(argument!(context, block_rq_requeue.first)), kind::REQUEUE)
    }

    block_rq_merge(context) {
        report_step(Request(argument!(context, block_rq_merge.first)), kind::REQUEST_MERGE)
    }

    block_rq_complete(context) {
        let request = Request(context.arg(0));
        let status = if older!(has_errno) { context.arg(1) } else { context.arg::<u8>(1).into() };
        let bytes = context.arg::<u32>(2);
        let event = RequestEvent::filtered(request)?;
        let mut flags = Complete::PARTIAL.when(bytes < request.size())
            | Complete::FLUSH_SEQUENCE.when(request.flags() & config!(flush_sequence) != 0);
        if request.state() == config!(request_idle) {
            // No dispatch has linked the bios of a request that fails before the driver sees it.
            flags |= Complete::UNSENT
                | Complete::REQUEST_ONLY.when(config!(is_lite) != 0)
                | event.link_bios(Complete::HAS_LINKS);
        }
        event.ring.push(kind::COMPLETE, flags, |record| {
            event.describe(&mut record.request);
            record.request.bytes = bytes;
            record.status = status;
        })
    }

    block_rq_remap(context) {
        let clone = Request(argument!(context, block_rq_remap.first));
        let device: u64 = argument!(context, block_rq_remap.second);
        let event = RequestEvent::filtered(clone)?;
        names::announce_disk(event.ring, event.disk, event.disk_number);
        event.ring.push(kind::REQUEST_REMAP, Flags::NONE, |record| {
            record.clone = clone.0 as u64;
            record.sector = clone.sector();
            record.bytes = clone.size();
            record.op_flags = clone.op_flags();
            record.disk = event.disk_number;
            record.source_device = device as u32;
            // Device-mapper points this at its private data, which follows the original request:
            // https://github.com/gregkh/linux/blob/v6.12.122/drivers/md/dm-rq.c#L337
            // https://github.com/gregkh/linux/blob/v6.12.122/include/linux/blk-mq.h#L995-L998
            record.original = clone.end_io_data().wrapping_sub(config!(request_struct_size).into());
        })
    }

    block_plug(context) {
        let (disk, task) = filtered_task(Queue(context.arg(0)))?;
        Ring::current().push(kind::PLUG, Flags::NONE, |record| {
            record.disk = disk;
            describe_task(&mut record.task, task);
        })
    }

    block_unplug(context) {
        let (flags, requests) = (Unplug::EXPLICIT.when(context.arg::<u8>(2) != 0), context.arg(1));
        let (disk, task) = filtered_task(Queue(context.arg(0)))?;
        Ring::current().push(kind::UNPLUG, flags, |record| {
            record.disk = disk;
            record.requests = requests;
            describe_task(&mut record.task, task);
        })
    }

    block_rq_tag_wait(context) {
        let (disk, task) = filtered_task(Queue(context.arg(0)))?;
        Ring::current().push(kind::TAG_WAIT, Flags::NONE, |record| {
            record.disk = disk;
            describe_task(&mut record.task, task);
        })
    }
}

/// Reports a bio with all that its submitter can tell about it.
#[inline(always)]
pub fn report_submission(bio: Bio, kind: Kind<block::Queue>) -> Option<()> {
    let event = BioEvent::filtered(bio)?;
    names::announce_disk(event.ring, event.disk, event.disk_number);
    let sends_vectors: *mut u64 =
        entry!(sends_vectors[spread(event.disk_number, VECTOR_ENTRIES).into()]);
    // SAFETY: it is a map value, which the recorder may change at any time.
    if kind.code() == kind::QUEUE.code() && unsafe { sends_vectors.read_volatile() } != 0 {
        report_vectors(bio, event.disk_number);
    }
    let task = Task::current();
    filter::note_device_user(task);
    let cgroup = names::announce_bio_cgroup(bio, task);
    let contents = Contents::of(bio, task, event.ring);
    let flags = block::Queue::carrying(contents.content)
        | block::Queue::RECORDER.when(filter::is_recorder())
        | if task.acts_for_kernel() { kernel_flags(task) } else { Flags::NONE };
    event.ring.push(
        kind,
        flags,
        #[inline(always)]
        |record| {
            event.describe(&mut record.bio);
            record.cgroup = cgroup;
            record.file = contents.name;
            describe_task(&mut record.task, task);
            if kind.code() == kind::QUEUE.code() {
                contents.note_queued(record.ts_ns);
            }
        },
    )
}

/// The front is chained to the rest, and so may [end with no event](chains). The split is told as
/// device-mapper tells it on later kernels, by what remains.
#[inline(always)]
fn report_remainder(front: Bio) -> Option<()> {
    let (event, rest) = (BioEvent::filtered(front)?, probe_read::Bio(front.private()));
    event.ring.push(kind::SPLIT, Flags::NONE, |record| {
        event.describe(&mut record.bio);
        (record.bio.address, record.parent) = (rest.0, rest.0);
        (record.bio.sector, record.bio.bytes) = (rest.sector(), rest.size());
        record.bio.op_flags = rest.op_flags();
    })
}

#[inline(never)]
fn report_vectors(bio: Bio, disk: u32) -> bool {
    let (own, address) = (address_of(bio.0), address_in(bio.0, config!(offsets.bio_vectors)));
    let fill = |record: &mut block::Vectors| {
        (record.disk, record.bio, record.address) = (disk, own, address)
    };
    Ring::current().push(kind::VECTORS, Flags::NONE, fill).is_some()
}

#[inline(always)]
fn kernel_flags(task: Task) -> Flags<block::Queue> {
    let is_released =
        task.workqueue() == u64::from_ne_bytes(*b"kthrotld") && task.pending_bios().is_null();
    block::Queue::BY_KERNEL
        | block::Queue::KERNEL_THREAD.when(task.is_kernel_thread())
        | block::Queue::RELEASED.when(is_released)
}

#[inline(always)]
fn report_merge(bio: Bio, kind: Kind<BioMerge>) -> Option<()> {
    let event = BioEvent::filtered(bio)?;
    event.ring.push(kind, Flags::NONE, |record| event.describe(&mut record.bio))
}

#[inline(always)]
fn report_step(request: Request, kind: Kind<RequestStep>) -> Option<()> {
    let event = RequestEvent::filtered(request)?;
    event.ring.push(kind, Flags::NONE, |record| event.describe(&mut record.request))
}

/// The queue's disk and the running task, if the filters keep them.
#[inline(always)]
fn filtered_task(queue: Queue) -> Option<(u32, Task)> {
    let (disk, task) = (queue.disk_number()?, Task::current());
    filter::keeps_task(disk, task).then_some((disk, task))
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
        let disk = bio.disk();
        let disk_number = disk.number();
        if !filter::keeps_bio(disk_number, bio) {
            return None;
        }
        Some(Self { ring: Ring::current(), bio, disk, disk_number, partition: partitions::of(bio) })
    }

    #[inline(always)]
    fn describe(&self, part: &mut block::Bio) {
        links::describe_bio(part, self.bio, self.disk_number);
        part.partition = self.partition;
    }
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
        let disk = request.disk();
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
    fn describe(&self, part: &mut block::Request) {
        part.address = self.request.0 as u64;
        part.first_bio = self.first_bio.0 as u64;
        part.sector = self.request.sector();
        part.bytes = self.request.size();
        part.op_flags = self.request.op_flags();
        part.disk = self.disk_number;
    }

    /// With no probe on bios, the dispatch has to say whose the request is.
    #[inline(always)]
    fn push_request_only_dispatch(&self) -> Option<()> {
        let (bio, mut cgroup, mut partition) = (self.first_bio, 0, 0);
        if !bio.0.is_null() {
            partition = partitions::of(bio);
            let group = bio.group();
            if !group.0.is_null() {
                cgroup = names::announce_cgroup(group.controller().cgroup());
            }
        }
        self.ring.push(kind::DISPATCH, Dispatch::REQUEST_ONLY, |record| {
            self.describe(&mut record.request);
            (record.cgroup, record.partition) = (cgroup, partition);
        })
    }

    /// Sends a link for each bio after the first, and returns `has_links` if there are any.
    #[inline(always)]
    fn link_bios<R>(&self, has_links: Flags<R>) -> Flags<R> {
        if config!(is_lite) != 0 || self.first_bio.0.is_null() {
            return Flags::NONE;
        }
        let next = self.first_bio.next();
        if next.0.is_null() {
            return Flags::NONE;
        }
        links::send(next, self.request, self.disk_number);
        has_links
    }
}
