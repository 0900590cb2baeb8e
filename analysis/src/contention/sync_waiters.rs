//! Finds the sync that waits for what the kernel writes on its behalf, such as a journal commit.

use iorec_schema::activity::FileCall;
use iorec_segment::ReadError;
use rustc_hash::FxHashMap;

use crate::model::link::{end_ns, is_durable};
use crate::model::recording::Segment;
use crate::model::recording::names::Names;
use crate::model::recording::stack::beneath;

/// A start, and the end and context of whichever call begun by then ends last.
type SyncCall = (i64, i64, u32);

/// By disk, the syncs of the file systems that rest on it.
#[derive(Default)]
pub struct SyncWaiters(FxHashMap<String, Vec<SyncCall>>);

impl SyncWaiters {
    pub fn read(segment: &Segment, names: &Names) -> Result<Self, ReadError> {
        let mut by_device = FxHashMap::<&str, Vec<SyncCall>>::default();
        for call in segment.files.activity::<FileCall>(names.contexts.len())? {
            let context = names.context(call.context as u32);
            if is_durable(&call, context) && !context.waits_for_everyone() {
                let sync = (call.ts_ns, end_ns(&call), call.context as u32);
                by_device.entry(&context.device).or_default().push(sync);
            }
        }
        let mut waiters = Self::default();
        for (device, syncs) in by_device {
            for disk in beneath(device, &segment.devices) {
                waiters.0.entry(disk.to_owned()).or_default().extend(&syncs);
            }
        }
        for syncs in waiters.0.values_mut() {
            syncs.sort_unstable();
            let mut last = (i64::MIN, 0);
            for (_, end_ns, context) in syncs {
                last = last.max((*end_ns, *context));
                (*end_ns, *context) = last;
            }
        }
        Ok(waiters)
    }

    /// The context of a sync that was under way at that time.
    pub fn at(&self, disk: &str, ts_ns: i64) -> Option<u32> {
        let syncs = self.0.get(disk)?;
        let &(_, end_ns, context) =
            syncs[..syncs.partition_point(|sync| sync.0 <= ts_ns)].last()?;
        (end_ns >= ts_ns).then_some(context)
    }
}
