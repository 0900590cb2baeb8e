//! Synthetic records, in the order in which the kernel sends them.

use iorec_abi::records::block::{
    Bio, BioComplete, Chained, Complete, Dispatch, GetRequest, Queue, Request,
};
use iorec_abi::{Flags, RingSlot, kind};
use iorec_schema::operation::{self, flag};
use iorec_schema::rows::{Device, Segment, loss_source};

use crate::{AlarmLimits, Namer, RunWriter};

const MS: i64 = 1_000_000;
const READ: u32 = 0;
const EMPTY_FLUSH: u32 = 1;
const DEVICE_FLUSH: u32 = 2;
const READAHEAD: u32 = 1 << 19;

struct Names;

impl Namer for Names {
    fn operation(&self, op_flags: u32) -> (String, i64) {
        match op_flags {
            EMPTY_FLUSH => (operation::WRITE.into(), flag::PREFLUSH),
            DEVICE_FLUSH => (operation::FLUSH.into(), 0),
            READAHEAD => (operation::READ.into(), flag::READAHEAD),
            _ => (operation::READ.into(), 0),
        }
    }

    fn cgroup(&self, _id: u32) -> Option<String> {
        None
    }

    fn device(&mut self, number: u32) -> Device {
        Device::unnamed(number)
    }
}

struct Run {
    writer: RunWriter<Names>,
    now_ns: i64,
    alarms: Vec<String>,
    _folder: tempfile::TempDir,
}

impl Run {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let first = Segment { run: "0".repeat(16), start_ts_ns: MS, ..Segment::default() };
        let mut writer = RunWriter::new(folder.path(), first, Names);
        writer.set_alarms(AlarmLimits {
            stuck_ns: 5000 * MS,
            on_error: true,
            ..Default::default()
        });
        Self { writer, now_ns: MS, alarms: Vec::new(), _folder: folder }
    }

    fn push(&mut self, slot: RingSlot) {
        self.now_ns += MS;
        self.writer.push(&slot, self.now_ns);
    }

    fn queue(&mut self, address: u64, op_flags: u32) {
        let bio = Bio { address, op_flags, bytes: bytes(op_flags), disk: 1, ..Bio::default() };
        self.push(RingSlot::new(kind::QUEUE, Flags::NONE, 0, Queue { bio, ..Queue::default() }));
        let record = GetRequest { bio, ..GetRequest::default() };
        self.push(RingSlot::new(kind::GET_REQUEST, Flags::NONE, 0, record));
    }

    fn dispatch(&mut self, address: u64, first_bio: u64, op_flags: u32) -> Request {
        let bytes = bytes(op_flags);
        let request =
            Request { address, first_bio, op_flags, bytes, disk: 1, ..Request::default() };
        let record = Dispatch { request, ..Dispatch::default() };
        self.push(RingSlot::new(kind::DISPATCH, Flags::NONE, 0, record));
        request
    }

    fn complete(&mut self, request: Request, status: u32) {
        let record = Complete { request, status, ..Complete::default() };
        self.push(RingSlot::new(kind::COMPLETE, Flags::NONE, 0, record));
    }

    /// On a volume, and chained to `later` unless that is zero.
    fn queue_chained(&mut self, address: u64, later: u64) {
        let bio = Bio { address, bytes: 4096, disk: 1, ..Bio::default() };
        self.push(RingSlot::new(kind::QUEUE, Flags::NONE, 0, Queue { bio, ..Queue::default() }));
        if later != 0 {
            let record = Chained { disk: 1, bio: address, later, ..Chained::default() };
            self.push(RingSlot::new(kind::CHAINED, Flags::NONE, 0, record));
        }
    }

    fn skip_a_completion(&mut self) {
        let during = (self.now_ns, self.now_ns + MS);
        self.writer.mark_skip(during.1);
        self.writer.count_loss(loss_source::PROBE_SKIPPED, "block_rq_complete", during, 1);
    }

    /// With a segment for each.
    fn wait(&mut self, seconds: i64) {
        for _ in 0..seconds {
            self.now_ns += 1000 * MS;
            let alarms = self.writer.take_alarms(self.now_ns);
            self.alarms.extend(alarms.into_iter().map(|alarm| alarm.detail));
            self.writer.seal(self.now_ns).unwrap();
        }
    }
}

fn bytes(op_flags: u32) -> u32 {
    if matches!(op_flags, EMPTY_FLUSH | DEVICE_FLUSH) { 0 } else { 4096 }
}

#[test]
fn a_served_flush_whose_end_was_lost_is_not_stuck_and_counts_once() {
    for is_counted_by_kernel in [true, false] {
        let mut run = Run::new();
        run.queue(10, EMPTY_FLUSH);
        let flush = run.dispatch(20, 0, DEVICE_FLUSH);
        run.complete(flush, 0);
        if is_counted_by_kernel {
            run.skip_a_completion();
        }
        run.wait(9);
        run.queue(10, READ);
        run.wait(1);
        assert_eq!((run.alarms, run.writer.lost_events), (vec![], 1));
    }
}

#[test]
fn a_flush_that_the_disk_holds_is_stuck_and_is_called_a_flush() {
    let mut run = Run::new();
    run.queue(10, EMPTY_FLUSH);
    run.dispatch(20, 0, DEVICE_FLUSH);
    run.wait(9);
    assert_eq!(run.alarms, ["flush has had no completion for 5.0s on 0,1, by  (pid 0)"]);
    assert_eq!(run.writer.lost_events, 0);
}

#[test]
fn a_skipped_run_excuses_one_io_and_no_more() {
    for (ios, alarms) in [(1, 0), (2, 1)] {
        let mut run = Run::new();
        for io in 0..ios {
            run.queue(10 + io, READ);
            run.dispatch(20 + io, 10 + io, READ);
        }
        run.skip_a_completion();
        run.wait(9);
        run.queue(10, READ);
        let request = run.dispatch(20, 10, READ);
        run.complete(request, 0);
        run.wait(1);
        assert_eq!((run.alarms.len(), run.writer.lost_events), (alarms, 1));
    }
}

#[test]
fn an_io_whose_bio_is_in_new_use_is_not_stuck() {
    let mut run = Run::new();
    run.queue(10, READ);
    run.dispatch(20, 10, READ);
    run.queue(10, READ);
    let request = run.dispatch(21, 10, READ);
    run.complete(request, 0);
    run.wait(9);
    assert_eq!(run.alarms, [""; 0]);
}

#[test]
fn failed_readahead_raises_an_alarm_only_for_bad_data() {
    let (io_error, medium) = (10, 7);
    for (op_flags, status, alarms) in
        [(READ, io_error, 1), (READAHEAD, io_error, 0), (READAHEAD, medium, 1)]
    {
        let mut run = Run::new();
        run.queue(10, op_flags);
        let request = run.dispatch(20, 10, op_flags);
        run.complete(request, status);
        run.wait(1);
        assert_eq!(run.alarms.len(), alarms);
    }
}

#[test]
fn a_chain_is_stuck_only_while_its_last_bio_is() {
    for has_ended in [true, false] {
        let mut run = Run::new();
        // The first has ended unseen by the time that the third takes its address.
        for (address, later) in [(10, 20), (20, 10), (10, 30), (30, 0)] {
            run.queue_chained(address, later);
        }
        if has_ended {
            let bio = Bio { address: 30, disk: 1, ..Bio::default() };
            let record = BioComplete { bio, ..BioComplete::default() };
            run.push(RingSlot::new(kind::BIO_COMPLETE, Flags::NONE, 0, record));
        }
        run.wait(10);
        assert_eq!((run.alarms.is_empty(), run.writer.lost_events), (has_ended, 0));
    }
}

#[test]
fn a_chain_that_leads_to_no_bio_is_not_stuck() {
    let mut run = Run::new();
    run.queue_chained(10, 20);
    run.wait(10);
    assert_eq!((run.alarms, run.writer.lost_events), (vec![], 0));
}
