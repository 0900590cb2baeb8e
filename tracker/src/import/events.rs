//! Gives the tracker each imported event as the record that a probe would have sent.

use iorec_abi::records::block::{
    self, BioComplete, BioMerge, Complete, Dispatch, GetRequest, Link, Plug, Queue, Remap,
    RequestRemap, RequestStep, Split, Unplug,
};
use iorec_abi::records::task::Task;
use iorec_abi::records::throttle::TagWait;
use iorec_abi::{Flags, Kind, RecordType, RingSlot, kind};

use super::importer::Importer;
use super::io::{
    Bio, BioHandle, Completion, Io, MergedBio, Moment, Origin, Request, RequestHandle, Submitter,
    Thread,
};
use crate::contexts::{ContextKey, Label};
use crate::status::status_of_errno;

impl Importer {
    /// A: the bio arrives from a volume or a partition, before its Q.
    pub fn remap(&mut self, at: Moment, bio: Bio, source_device: u32, source_sector: u64) {
        let record = Remap { bio: bio.part(), source_device, source_sector, ..Remap::default() };
        self.push(at, kind::REMAP, Flags::NONE, record);
    }

    /// Q.
    pub fn queue(&mut self, at: Moment, bio: Bio, submitter: Submitter) {
        let Submitter { thread, cgroup, origin } = submitter;
        let flags = match origin {
            Origin::Process => Flags::NONE,
            Origin::StackingDriver => Queue::BY_KERNEL,
            Origin::KernelThread => Queue::BY_KERNEL | Queue::KERNEL_THREAD,
        };
        let record = Queue { bio: bio.part(), cgroup, task: thread.part(), ..Queue::default() };
        self.push(at, kind::QUEUE, flags, record);
    }

    /// Says whose a request is that is first seen at its dispatch, which must come next.
    pub fn name_request(&mut self, at: Moment, request: Request, submitter: Submitter) {
        let (Submitter { thread, cgroup, origin }, part) = (submitter, request.part());
        let key = ContextKey {
            partition: request.io.partition,
            op_flags: part.op_flags,
            by_kernel: origin != Origin::Process,
            by_kernel_thread: origin == Origin::KernelThread,
            ..ContextKey::of_task(Label::Io, part.disk, cgroup, &thread.part())
        };
        self.writer.begin_whole_request(at.ts_ns, at.cpu, &part, &key);
    }

    /// X: `piece` is a new bio, cut from the front of `parent`.
    pub fn split(&mut self, at: Moment, piece: Bio, parent: BioHandle) {
        let record = Split { bio: piece.part(), parent: parent.0.get(), ..Split::default() };
        self.push(at, kind::SPLIT, Flags::NONE, record);
    }

    /// X: a volume has taken the front of a bio, of which this much remains.
    pub fn trim(&mut self, at: Moment, remainder: Bio) {
        self.split(at, remainder, remainder.handle);
    }

    /// G. It ends any wait of that thread for a tag.
    pub fn get_request(&mut self, at: Moment, bio: Bio, tid: u32) {
        let record = GetRequest { bio: bio.part(), tid, ..GetRequest::default() };
        self.push(at, kind::GET_REQUEST, Flags::NONE, record);
    }

    /// M. Which request the bio joins shows at the request's dispatch.
    pub fn back_merge(&mut self, at: Moment, bio: Bio) {
        self.merge_bio(at, kind::BACK_MERGE, bio);
    }

    /// F.
    pub fn front_merge(&mut self, at: Moment, bio: Bio) {
        self.merge_bio(at, kind::FRONT_MERGE, bio);
    }

    /// C of a bio on a device that takes no requests. An errno that the block layer has no status
    /// for is recorded as EIO, here and for a request.
    pub fn complete_bio(&mut self, at: Moment, bio: Bio, errno: Option<i64>) {
        let status = errno.map_or(0, status_of_errno);
        let record = BioComplete { bio: bio.part(), status, ..BioComplete::default() };
        self.push(at, kind::BIO_COMPLETE, Flags::NONE, record);
    }

    /// A: the request is cloned from one on another device, as by dm-multipath.
    pub fn remap_request(
        &mut self,
        at: Moment,
        clone: Request,
        source_device: u32,
        original: Option<RequestHandle>,
    ) {
        let block::Request { address, sector, bytes, op_flags, disk, .. } = clone.part();
        let record = RequestRemap {
            clone: address,
            sector,
            bytes,
            op_flags,
            disk,
            source_device,
            original: original.map_or(0, |original| original.0.get()),
            ..RequestRemap::default()
        };
        self.push(at, kind::REQUEST_REMAP, Flags::NONE, record);
    }

    /// I.
    pub fn insert(&mut self, at: Moment, request: Request) {
        self.step(at, kind::INSERT, request);
    }

    /// M: the request is absorbed by another, and its bios are free to be part of that.
    pub fn merge_request(&mut self, at: Moment, request: Request) {
        self.step(at, kind::REQUEST_MERGE, request);
    }

    /// D.
    pub fn dispatch(&mut self, at: Moment, request: Request, merged: &[MergedBio]) {
        self.link(at, request, merged);
        let record = Dispatch { request: request.part(), ..Dispatch::default() };
        self.push(at, kind::DISPATCH, Dispatch::HAS_LINKS.when(!merged.is_empty()), record);
    }

    /// R.
    pub fn requeue(&mut self, at: Moment, request: Request) {
        self.step(at, kind::REQUEUE, request);
    }

    /// C of as many bytes as `request` gives. `merged` is needed only if no dispatch has given it.
    pub fn complete(
        &mut self,
        at: Moment,
        request: Request,
        merged: &[MergedBio],
        completion: Completion,
        errno: Option<i64>,
    ) {
        self.link(at, request, merged);
        let flags = match completion {
            Completion::Whole => Flags::NONE,
            Completion::Partial => Complete::PARTIAL,
            Completion::Data => Complete::FLUSH_SEQUENCE,
            Completion::Unsent => Complete::UNSENT,
        };
        let status = errno.map_or(0, status_of_errno);
        let record = Complete { request: request.part(), status, ..Complete::default() };
        self.push(at, kind::COMPLETE, flags | Complete::HAS_LINKS.when(!merged.is_empty()), record);
    }

    /// S: the thread finds no free request.
    pub fn wait_for_tag(&mut self, at: Moment, disk: u32, thread: Thread) {
        let record = TagWait { disk, task: thread.part(), ..TagWait::default() };
        self.push(at, kind::TAG_WAIT, Flags::NONE, record);
    }

    /// P.
    pub fn plug(&mut self, at: Moment, disk: u32, thread: Thread) {
        let record = Plug { disk, task: thread.part(), ..Plug::default() };
        self.push(at, kind::PLUG, Flags::NONE, record);
    }

    /// U: the thread releases this many requests.
    pub fn unplug(&mut self, at: Moment, disk: u32, thread: Thread, requests: u32) {
        let record = Unplug { disk, task: thread.part(), requests, ..Unplug::default() };
        self.push(at, kind::UNPLUG, Unplug::EXPLICIT, record);
    }

    /// UT: it does so because it goes to sleep.
    pub fn unplug_to_sleep(&mut self, at: Moment, disk: u32, thread: Thread, requests: u32) {
        let record = Unplug { disk, task: thread.part(), requests, ..Unplug::default() };
        self.push(at, kind::UNPLUG, Flags::NONE, record);
    }

    fn merge_bio(&mut self, at: Moment, kind: Kind<BioMerge>, bio: Bio) {
        self.push(at, kind, Flags::NONE, BioMerge { bio: bio.part(), ..BioMerge::default() });
    }

    fn step(&mut self, at: Moment, kind: Kind<RequestStep>, request: Request) {
        let record = RequestStep { request: request.part(), ..RequestStep::default() };
        self.push(at, kind, Flags::NONE, record);
    }

    #[inline]
    fn link(&mut self, at: Moment, request: Request, merged: &[MergedBio]) {
        for &MergedBio { handle, sector, bytes } in merged {
            let bio = Bio { handle, io: Io { sector, bytes, ..request.io } }.part();
            let record = Link { bio, request: request.handle.0.get(), ..Link::default() };
            self.push(at, kind::LINK, Flags::NONE, record);
        }
    }

    #[inline]
    fn push<R: RecordType>(&mut self, at: Moment, kind: Kind<R>, flags: Flags<R>, record: R) {
        self.writer.push(&RingSlot::new(kind, flags, at.cpu, record), at.ts_ns);
    }
}

impl Bio {
    fn part(self) -> block::Bio {
        let Io { disk, partition, sector, bytes, operation, flags } = self.io;
        let (address, op_flags) = (self.handle.0.get(), operation.op_flags(flags));
        block::Bio { address, sector, bytes, op_flags, disk, partition }
    }
}

impl Request {
    fn part(self) -> block::Request {
        let Io { disk, sector, bytes, operation, flags, .. } = self.io;
        let (address, op_flags) = (self.handle.0.get(), operation.op_flags(flags));
        let first_bio = self.first_bio.map_or(0, |bio| bio.0.get());
        block::Request { address, sector, bytes, op_flags, disk, first_bio, padding: 0 }
    }
}

impl Thread {
    fn part(self) -> Task {
        let (halves, _) = self.comm.as_chunks();
        Task { tid: self.tid, pid: self.pid, comm: [halves[0], halves[1]].map(u64::from_ne_bytes) }
    }
}
