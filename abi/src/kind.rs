//! Every kind of record, with its code and its type.

use crate::records::{block, journal, throttle, vfs, waits, writeback};
use crate::slot::{Kind, RingSlot};

macro_rules! kinds {
    ($($name:ident = $code:literal $variant:ident($type:ty),)*) => {
        $(pub const $name: Kind<$type> = Kind::new($code);)*

        /// Codes are below this. Zero is left unused: it is what an untouched slot holds.
        pub const COUNT: usize = 1 + [$($code),*].len();
        const _: () = assert!($(0 < $code && $code < COUNT)&&*);

        /// The record in a slot, by its kind.
        #[derive(Clone, Copy, Debug)]
        pub enum Record<'a> {
            $($variant(&'a $type),)*
        }

        impl RingSlot {
            /// `None` if the slot has never been written.
            #[inline(always)]
            #[deny(unreachable_patterns)]
            pub fn record(&self) -> Option<Record<'_>> {
                match self.header.kind() {
                    $($code => Some(Record::$variant(self.cast())),)*
                    _ => None,
                }
            }
        }
    };
}

kinds! {
    QUEUE = 1 Queue(block::Queue),
    GET_REQUEST = 2 GetRequest(block::GetRequest),
    BACK_MERGE = 3 BackMerge(block::BioMerge),
    FRONT_MERGE = 4 FrontMerge(block::BioMerge),
    SPLIT = 5 Split(block::Split),
    REMAP = 6 Remap(block::Remap),
    BIO_COMPLETE = 7 BioComplete(block::BioComplete),
    INSERT = 8 Insert(block::RequestStep),
    DISPATCH = 9 Dispatch(block::Dispatch),
    REQUEUE = 10 Requeue(block::RequestStep),
    REQUEST_MERGE = 11 RequestMerge(block::RequestStep),
    COMPLETE = 12 Complete(block::Complete),
    REQUEST_REMAP = 13 RequestRemap(block::RequestRemap),
    PLUG = 14 Plug(block::Plug),
    UNPLUG = 15 Unplug(block::Unplug),
    TAG_WAIT = 16 TagWait(throttle::TagWait),
    LINK = 17 Link(block::Link),
    DISK = 18 Disk(block::DiskName),
    LIMIT_MET = 19 LimitMet(block::Queue),
    LIMIT_PASSED = 20 LimitPassed(throttle::LimitPassed),
    QOS_WAIT = 21 QosWait(throttle::QosWait),
    PAGES = 22 Pages(writeback::Pages),
    DIRTIED = 23 Dirtied(writeback::Dirtied),
    PASS_START = 24 PassStart(writeback::Pass),
    PASS_END = 25 PassEnd(writeback::Pass),
    DIRTY_PAUSE = 26 DirtyPause(throttle::DirtyPause),
    COMMIT = 27 Commit(journal::Commit),
    CALL = 28 Call(vfs::SlowCall),
    COUNTED_CALL = 29 CountedCall(vfs::CountedCall),
    VECTORS = 30 Vectors(block::Vectors),
    SLEEP = 31 Sleep(waits::Sleep),
    WAKE = 32 Wake(waits::Wake),
    RESUME = 33 Resume(waits::Resume),
    CPU_WAIT = 34 CpuWait(waits::CpuWait),
    CHAINED = 35 Chained(block::Chained),
}

/// Whether records with that code are steps of bios and requests, or go with those.
pub const fn is_of_block_layer(code: u8) -> bool {
    code <= LIMIT_PASSED.code()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::flags::Flags;
    use crate::header::Header;
    use crate::records::block::{Complete, Content, Queue};

    #[test]
    fn a_slot_gives_its_record_back_only_under_its_own_kind() {
        let flags = Queue::RECORDER | Queue::carrying(Content::Swap);
        let queue = Queue { ts_ns: 5, file: u64::MAX, ..Queue::default() };
        let slot = RingSlot::new(LIMIT_MET, flags, 3, queue);
        let Some(Record::LimitMet(found)) = slot.record() else { panic!("{slot:?}") };
        assert_eq!((slot.ts_ns, found.header.cpu(), found.file), (5, 3, u64::MAX));
        assert_eq!(found.content(), Content::Swap);
        assert!(found.has(Queue::RECORDER) && !found.has(Queue::BY_KERNEL));
        assert!(slot.get(LIMIT_MET).is_some() && slot.get(QUEUE).is_none());
        assert!(RingSlot::default().record().is_none());
    }

    #[test]
    fn the_lap_is_no_flag_of_the_record() {
        let header = Header::new(COMPLETE.code(), Header::LAP, 1);
        let mut slot = RingSlot::default();
        slot.header = header;
        assert!(slot.get_without(COMPLETE, Flags::ALL).is_some());
        let partial = RingSlot::new(COMPLETE, Complete::PARTIAL, 1, Complete::default());
        assert!(partial.get_without(COMPLETE, Flags::ALL).is_none());
        assert!(partial.get_without(COMPLETE, Complete::UNSENT).is_some());
    }
}
