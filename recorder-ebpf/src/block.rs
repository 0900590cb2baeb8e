//! The block layer's tracepoints. Each program is named after the one that it attaches to.

use iorec_abi::memos::{Origin, Queued, user};
use iorec_abi::records::block::{
    self, BioMerge, Complete, Content, Dispatch, GetRequest, Remap, RequestStep, Unplug,
};
use iorec_abi::records::task;
use iorec_abi::{Flags, Kind, kind, reach};

use crate::contents::{self, Contents};
use crate::kernel::{Bio, Queue, Request, Task, address_in};
use crate::origins::{self, Recalled};
use crate::ring::{Ring, describe_task, now_ns};
use crate::{chains, filter, links, names, pending, probe_read};

programs! { btf_tracepoint, BtfTracePointContext:
    block_bio_queue(context) {
        let bio = Bio(argument!(context, block_bio_queue.first));
        let task = Task::current();
        let is_reported = match origins::recall_queued(bio, task) {
            Some(known) => queue_at_a_glance(bio, task, &known) || report_queued(bio, task, Some(known.origin), known.now_ns),
            None => report_queued(bio, task, None, 0),
        };
        is_reported.then_some(())?;
        if older!(has_request_disk) && !bio.disk().queue().takes_requests() {
            chains::report(bio)?;
        }
        Some(())
    }

    block_getrq(context) {
        let bio = Bio(argument!(context, block_getrq.first));
        let Some((ring, tid)) = origins::recall_placed(bio) else { return report_placed(bio).then_some(()) };
        ring.push(kind::GET_REQUEST, GetRequest::AS_QUEUED, |record| {
            (record.tid, record.bio.address) = (tid, bio.0 as u64);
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
        if older!(has_bio_disk) && has_bit!(bio.flags(), bio_queued) {
            filter::follow(device as u32, bio.disk().number());
        }
        let event = BioEvent::filtered(bio)?;
        names::announce_disk(event.ring, bio.disk(), event.origin.disk);
        let queued = has_bit!(bio.flags(), bio_queued);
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
        let request = Request(argument!(context, block_rq_issue.first));
        let reach = filter::reach();
        if reach < reach::SOME_BIOS {
            if let Some(Recalled { origin, ring, now_ns }) = origins::recall_request(user::DISPATCH, request)
                && !request.bio().0.is_null()
                && request.bio().next().0.is_null()
            {
                return ring.push_at(now_ns, kind::DISPATCH, Flags::NONE, |record| {
                    describe_request(&mut record.request, request, origin.disk);
                });
            }
            return report_dispatch(request).then_some(());
        }
        match origins::recall_described(request) {
            Some(Recalled { origin, ring, now_ns }) if reach == reach::REQUESTS => {
                push_described(ring, now_ns, request, origin, Flags::NONE)
            }
            _ => report_described(request, reach).then_some(()),
        }
    }

    block_rq_requeue(context) {
        report_step(Request(argument!(context, block_rq_requeue.first)), kind::REQUEUE)
    }

    block_rq_merge(context) {
        report_step(Request(argument!(context, block_rq_merge.first)), kind::REQUEST_MERGE)
    }

    block_rq_complete(context) {
        let request = Request(context.arg(0));
        let known = origins::recall_request(user::COMPLETE, request);
        let status = if older!(has_errno) { context.arg(1) } else { context.arg::<u8>(1).into() };
        let bytes = context.arg::<u32>(2);
        if let Some(Recalled { origin, ring, now_ns }) = known
            && bytes >= request.size()
            && !has_bit!(request.flags(), flush_sequence)
            && request.state() != config!(request_idle)
        {
            return ring.push_at(now_ns, kind::COMPLETE, Flags::NONE, |record| {
                describe_end(record, request, origin.disk, status, bytes);
            });
        }
        report_end(request, status, bytes).then_some(())
    }

    block_rq_remap(context) {
        let clone = Request(argument!(context, block_rq_remap.first));
        let device: u64 = argument!(context, block_rq_remap.second);
        let (disk, ring) = (origins::disk_of(clone)?, Ring::current());
        names::announce_disk(ring, clone.disk(), disk);
        ring.push(kind::REQUEST_REMAP, Flags::NONE, |record| {
            record.clone = clone.0 as u64;
            record.sector = clone.sector();
            record.bytes = clone.size();
            record.op_flags = clone.op_flags();
            record.disk = disk;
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

/// Does what [`report_submission`] would, if the bio is a process's own, and either is of its direct call
/// or needs no file. Returns whether it is so.
#[inline(always)]
fn queue_at_a_glance(bio: Bio, task: Task, known: &Recalled) -> bool {
    if config!(recorder_pid) != 0 || !task.pending_bios().is_null() {
        return false;
    }
    let read @ (tid, bytes, op_flags) = (task.tid(), bio.size(), bio.op_flags());
    if contents::finds_files() {
        let state = pending::home(tid.into());
        state.key == tid.into()
            && bytes != 0
            && Contents::is_of_call(bio, op_flags, state)
            && push_queued(bio, task, known, (Content::Direct, state.name), read)
    } else {
        filter::note_device_user(task);
        !task.is_kernel_thread() && push_queued(bio, task, known, (Content::Unknown, 0), read)
    }
}

/// The last three have been read already. It returns true.
#[inline(always)]
fn push_queued(
    bio: Bio,
    task: Task,
    &Recalled { origin, ring, now_ns }: &Recalled,
    (content, name): (Content, u64),
    (tid, bytes, op_flags): (u32, u32, u32),
) -> bool {
    origins::note_queued(ring, Queued { address: bio.0 as u64, bytes, tid });
    let pushed = ring.push_at(
        now_ns,
        kind::QUEUE,
        block::Queue::carrying(content),
        #[inline(always)]
        |record| {
            let (address, sector, Origin { disk, partition, cgroup }) =
                (bio.0 as u64, bio.sector(), *origin);
            record.bio = block::Bio { address, sector, bytes, op_flags, disk, partition };
            (record.cgroup, record.file) = (cgroup, name);
            record.task = task::Task { tid, pid: task.pid(), comm: task.comm() };
        },
    );
    if pushed.is_none() {
        origins::note_queued(ring, Queued::default());
    }
    true
}

/// Reports a bio that meets its cgroup's limit.
#[inline(always)]
pub fn report_limited(bio: Bio) -> Option<()> {
    filter::follows_bios()?;
    let task = Task::current();
    report_submission(bio, task, &origins::of_submitted(bio, task)?, kind::LIMIT_MET, 0)
}

/// Reports a bio with all that its submitter can tell about it. A time lets it use the memos of Q.
#[inline(always)]
fn report_submission(
    bio: Bio,
    task: Task,
    origin: &Origin,
    kind: Kind<block::Queue>,
    now_ns: u64,
) -> Option<()> {
    filter::note_device_user(task);
    let ring = Ring::current();
    let contents = Contents::of(bio, task, ring, now_ns);
    let flags = block::Queue::carrying(contents.content)
        | block::Queue::RECORDER.when(filter::is_recorder())
        | if task.acts_for_kernel() { kernel_flags(task) } else { Flags::NONE };
    ring.push(
        kind,
        flags,
        #[inline(always)]
        |record| {
            describe_bio(&mut record.bio, bio, origin);
            (record.cgroup, record.file) = (origin.cgroup, contents.name);
            describe_task(&mut record.task, task);
            if kind.code() == kind::QUEUE.code() {
                origins::note_queued(
                    ring,
                    Queued { address: bio.0 as u64, bytes: record.bio.bytes, tid: record.task.tid },
                );
                contents.note_queued(record.ts_ns);
            }
        },
    )
}

rarely! {
    fn report_queued(bio: Bio, task: Task, known: Option<&Origin>, now_ns: u64) -> bool {
        origins::note_queued(Ring::current(), Queued::default());
        let Some(origin) = known.copied().or_else(|| origins::learn_queued(bio, task)) else {
            return false;
        };
        report_submission(bio, task, &origin, kind::QUEUE, now_ns).is_some()
    }

    fn report_placed(bio: Bio) -> bool {
        let Some(event) = BioEvent::filtered(bio) else { return false };
        let pushed = event.ring.push(kind::GET_REQUEST, Flags::NONE, |record| {
            event.describe(&mut record.bio);
            record.tid = Task::current().tid();
        });
        pushed.is_some()
    }

    fn report_dispatch(request: Request) -> bool {
        let Some(disk) = origins::learn_request(user::DISPATCH, request) else { return false };
        let ring = Ring::current();
        if request.bio().0.is_null() {
            // No Q came before it.
            names::announce_disk(ring, request.disk(), disk);
        }
        let flags = Dispatch::HAS_LINKS.when(link_bios(request, disk));
        let fill = |record: &mut Dispatch| describe_request(&mut record.request, request, disk);
        ring.push(kind::DISPATCH, flags, fill).is_some()
    }

    fn report_described(request: Request, reach: u64) -> bool {
        let Some(origin) = origins::learn_described(request) else { return false };
        let flags = Dispatch::HAS_LINKS.when(reach == reach::SOME_BIOS && link_bios(request, origin.disk));
        push_described(Ring::current(), now_ns(), request, &origin, flags).is_some()
    }

    fn report_end(request: Request, status: u32, bytes: u32) -> bool {
        let Some(disk) = origins::learn_request(user::COMPLETE, request) else { return false };
        let mut flags = Complete::PARTIAL.when(bytes < request.size())
            | Complete::FLUSH_SEQUENCE.when(has_bit!(request.flags(), flush_sequence));
        if request.state() == config!(request_idle) {
            // No dispatch has linked the bios of a request that fails before the driver sees it.
            flags |= Complete::UNSENT
                | match filter::reach() {
                    reach::REQUESTS => Complete::REQUEST_ONLY,
                    _ => Complete::HAS_LINKS.when(link_bios(request, disk)),
                };
        }
        let fill = |record: &mut Complete| describe_end(record, request, disk, status, bytes);
        Ring::current().push(kind::COMPLETE, flags, fill).is_some()
    }

    /// Sends a link for each bio after the first, and returns whether there are any.
    fn link_bios(request: Request, disk: u32) -> bool {
        let first = request.bio();
        let has_more = !first.0.is_null() && !first.next().0.is_null();
        if has_more {
            links::send(first.next(), request, disk);
        }
        has_more
    }
}

/// With no probe on bios, the dispatch has to say whose the request is.
#[inline(always)]
fn push_described(
    ring: Ring,
    now_ns: u64,
    request: Request,
    origin: &Origin,
    flags: Flags<Dispatch>,
) -> Option<()> {
    ring.push_at(now_ns, kind::DISPATCH, Dispatch::REQUEST_ONLY | flags, |record| {
        describe_request(&mut record.request, request, origin.disk);
        (record.cgroup, record.partition) = (origin.cgroup, origin.partition);
    })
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
    let disk = origins::disk_of(request)?;
    Ring::current()
        .push(kind, Flags::NONE, |record| describe_request(&mut record.request, request, disk))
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
    origin: Origin,
}

impl BioEvent {
    #[inline(always)]
    fn filtered(bio: Bio) -> Option<Self> {
        let origin = origins::of_bio(bio)?;
        Some(Self { ring: Ring::current(), bio, origin })
    }

    #[inline(always)]
    fn describe(&self, part: &mut block::Bio) {
        describe_bio(part, self.bio, &self.origin);
    }
}

#[inline(always)]
fn describe_bio(part: &mut block::Bio, bio: Bio, origin: &Origin) {
    links::describe_bio(part, bio, origin.disk);
    part.partition = origin.partition;
}

#[inline(always)]
fn describe_request(part: &mut block::Request, request: Request, disk: u32) {
    part.address = request.0 as u64;
    part.first_bio = request.bio().0 as u64;
    part.sector = request.sector();
    part.bytes = request.size();
    part.op_flags = request.op_flags();
    part.disk = disk;
}

#[inline(always)]
fn describe_end(record: &mut Complete, request: Request, disk: u32, status: u32, bytes: u32) {
    describe_request(&mut record.request, request, disk);
    (record.request.bytes, record.status) = (bytes, status);
}
