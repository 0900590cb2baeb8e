//! Finds the sync that waits for what the kernel writes on its behalf, such as a journal commit.

use iorec_schema::activity::FileCall;
use iorec_segment::ReadError;
use rustc_hash::FxHashMap;

use super::party::is_synchronous;
use super::request_kind::Op;
use crate::model::link::{end_ns, is_durable};
use crate::model::recording::Segment;
use crate::model::recording::names::{NamedContext, Names};
use crate::model::recording::stack::beneath;

/// An end, a start and a context.
type SyncCall = (i64, i64, u32);

/// A sync that outlasts this many later ones was waiting for something else.
const MAX_OVERTAKING: usize = 256;

/// By disk, the syncs of the file systems that rest on it.
#[derive(Default)]
pub struct SyncWaiters(FxHashMap<String, Vec<SyncCall>>);

impl SyncWaiters {
    pub fn read(segment: &Segment, names: &Names) -> Result<Self, ReadError> {
        let mut by_device = FxHashMap::<&str, Vec<SyncCall>>::default();
        for call in segment.files.activity::<FileCall>(names.contexts.len())? {
            let context = names.context(call.context as u32);
            if is_durable(&call, context) && !context.waits_for_everyone() {
                let sync = (end_ns(&call), call.ts_ns, call.context as u32);
                by_device.entry(&context.device).or_default().push(sync);
            }
        }
        let mut waiters = Self::default();
        for (device, syncs) in by_device {
            for disk in beneath(device, &segment.devices) {
                waiters.0.entry(disk.to_owned()).or_default().extend(&syncs);
            }
        }
        waiters.0.values_mut().for_each(|syncs| syncs.sort_unstable());
        Ok(waiters)
    }

    /// The context of the first to end of the syncs that were under way at that time. A longer one
    /// had its own data to wait for.
    pub fn at(&self, disk: &str, ts_ns: i64) -> Option<u32> {
        let syncs = self.0.get(disk)?;
        let later = &syncs[syncs.partition_point(|sync| sync.0 < ts_ns)..];
        later.iter().take(MAX_OVERTAKING).find(|sync| sync.1 <= ts_ns).map(|sync| sync.2)
    }
}

/// Whether a sync may be waiting for that I/O of the kernel's.
pub fn is_for_another(context: &NamedContext) -> bool {
    context.row.by_kernel
        && Op::of(&context.row) != Op::Read
        && is_synchronous(context)
        && context.row.content.as_deref() != Some("direct")
}
