//! Takes a record of any kind.

use iorec_abi::records::block::Unplug;
use iorec_abi::records::task::Task;
use iorec_abi::{Record, RingSlot};
use iorec_schema::event::{Action, Event, Extent};

use crate::contexts::{ContextKey, Label, Namer};
use crate::tracker::{MAX_OPEN, Tracker};

impl<N: Namer> Tracker<N> {
    /// Makes ready for an event at that time and on that CPU.
    #[inline(always)]
    pub fn move_on(&mut self, ts_ns: i64, cpu: u16) {
        self.now_ns = ts_ns.max(self.now_ns);
        self.cpu = cpu;
        if self.slots.in_use() >= MAX_OPEN {
            self.evict_oldest();
        }
    }

    /// Records must come in causal order. `ts_ns` is raised to keep time from going back.
    #[inline(never)]
    pub fn push(&mut self, slot: &RingSlot, ts_ns: i64) {
        self.move_on(ts_ns, slot.header.cpu());
        let Some(record) = slot.record() else { return };
        match record {
            Record::Queue(record) => self.queue(record),
            Record::GetRequest(record) => self.get_request(record),
            Record::BackMerge(record) => self.place(&record.bio, Action::BackMerge),
            Record::FrontMerge(record) => self.place(&record.bio, Action::FrontMerge),
            Record::Split(record) => self.split(record),
            Record::Remap(record) => self.remap(record),
            Record::Vectors(record) => self.silent_volumes.expect(record),
            Record::Chained(record) => self.chain(record),
            Record::BioComplete(record) => self.complete_bio(record),
            Record::Link(record) => self.expect_link(record),
            Record::Insert(record) => self.insert(&record.request),
            Record::Dispatch(record) => self.dispatch(record),
            Record::Requeue(record) => self.requeue(&record.request),
            Record::RequestMerge(record) => self.merge_request(&record.request),
            Record::Complete(record) => self.complete(record),
            Record::RequestRemap(record) => self.remap_request(record),
            Record::Plug(record) => self.task_event(Action::Plug, record.disk, &record.task, None),
            Record::Unplug(record) => self.unplug(record),
            // It is for whoever names the devices.
            Record::Disk(_) => {}

            Record::TagWait(record) => self.wait_for_tag(record),
            Record::QosWait(record) => self.wait_for_qos(record, ts_ns),
            Record::LimitMet(record) => self.meet_limit(record),
            Record::LimitPassed(record) => self.pass_limit(record),
            Record::DirtyPause(record) => self.pause(record, ts_ns),

            Record::Dirtied(record) => {
                // It may be gone by the time that its pages are written.
                self.contexts.seen.add(&record.task);
                self.dirtiers.add(record);
            }
            Record::Pages(record) => self.dirtiers.expect_write(record),
            Record::PassStart(record) => self.begin_pass(record, ts_ns),
            Record::PassEnd(record) => self.end_pass(record, ts_ns),

            Record::Commit(record) => self.commit(record, ts_ns),

            Record::Call(record) => self.end_call(record, ts_ns),
            Record::CountedCall(record) => self.count_call(record),

            Record::Sleep(record) => self.end_sleep(record, ts_ns),
            Record::Wake(record) => self.wake(record),
            Record::Resume(record) => self.resume(record),
            Record::CpuWait(record) => self.wait_for_cpu(record, ts_ns),
        }
        if self.waits.has_any {
            self.end_waits(slot);
        }
    }

    fn unplug(&mut self, record: &Unplug) {
        let action =
            if record.has(Unplug::EXPLICIT) { Action::Unplug } else { Action::SleepUnplug };
        self.task_event(action, record.disk, &record.task, Some(record.requests.into()));
    }

    /// Adds a block row that concerns no I/O.
    #[inline(never)]
    pub fn task_event(&mut self, action: Action, disk: u32, task: &Task, value: Option<i64>) {
        let key = ContextKey::of_task(Label::Task, disk, 0, task);
        let extent =
            Extent { context: self.contexts.number(&key, &self.namer), ..Extent::default() };
        self.emit(Event { extent: Some(extent), value, ..self.event(action, 0) });
    }
}
