//! What waits to be sent, shared between the recorder's thread and the sender's.

use std::collections::{HashSet, VecDeque};
use std::path::PathBuf;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::folder::FileSet;

/// Counts are of segments.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct UploadState {
    pub sent: u64,
    pub dropped: u64,
    pub backlog: u64,
    pub backlog_bytes: u64,
    /// Why the last try failed, if it did.
    pub error: Option<String>,
}

#[derive(Clone)]
pub struct Pending {
    pub set: FileSet,
    /// Whether to ask the target first, as an earlier run or a snapshot may have sent it.
    pub may_be_there: bool,
}

#[derive(Default)]
pub struct Queue {
    /// Only the sender removes any.
    pub pending: VecDeque<Pending>,
    /// Their last files. Several snapshots may hold one segment.
    waiting: HashSet<PathBuf>,
    pub state: UploadState,
    pub is_finishing: bool,
    /// Failed tries since then.
    pub late_failures: u32,
}

impl Queue {
    /// Returns false if it is waiting already.
    pub fn add(&mut self, entry: Pending) -> bool {
        if !self.waiting.insert(entry.set.last_file()) {
            return false;
        }
        self.state.backlog += u64::from(entry.set.is_segment());
        self.state.backlog_bytes += entry.set.bytes;
        self.pending.push_back(entry);
        true
    }

    /// Takes a set that has left the queue off the backlog.
    pub fn account_for(&mut self, set: &FileSet, outcome: Outcome) {
        self.waiting.remove(&set.last_file());
        let segments = u64::from(set.is_segment());
        self.state.backlog -= segments;
        self.state.backlog_bytes -= set.bytes;
        match outcome {
            Outcome::Sent => self.state.sent += segments,
            Outcome::Dropped => self.state.dropped += segments,
            Outcome::WasThere => {}
        }
    }
}

#[derive(Clone, Copy)]
pub enum Outcome {
    Sent,
    WasThere,
    Dropped,
}

#[derive(Default)]
pub struct SharedQueue {
    queue: Mutex<Queue>,
    pub changed: Condvar,
}

impl SharedQueue {
    pub fn lock(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn wait_while(
        &self,
        limit: Duration,
        condition: impl FnMut(&mut Queue) -> bool,
    ) -> MutexGuard<'_, Queue> {
        self.changed
            .wait_timeout_while(self.lock(), limit, condition)
            .unwrap_or_else(PoisonError::into_inner)
            .0
    }
}
