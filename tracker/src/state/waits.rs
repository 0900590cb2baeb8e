//! The bios and threads that wait in the block layer.

use rustc_hash::FxHashMap;

use crate::contexts::ContextKey;

/// Bios under a limit, and threads that wait, that are followed at once.
const MAX_WAITING: usize = 1 << 16;

/// A bio that its cgroup's limit holds.
#[derive(Clone, Copy)]
pub struct Held {
    pub since_ns: i64,
    pub submission: ContextKey,
}

#[derive(Clone, Copy, Default)]
pub struct ThreadWaits {
    /// Start and length. Several policies may hold one bio in turn.
    pub qos: Option<(i64, i64)>,
    pub tag_since_ns: Option<i64>,
}

#[derive(Default)]
pub struct Waits {
    /// False only if there is nothing here to look up.
    pub has_any: bool,
    /// By bio address.
    pub held: FxHashMap<u64, Held>,
    pub threads: FxHashMap<u32, ThreadWaits>,
    /// The Q in hand is of a bio that was held, though that was not seen to begin.
    pub is_released: bool,
}

impl Waits {
    #[inline]
    pub fn is_full(&self) -> bool {
        self.held.len() + self.threads.len() >= MAX_WAITING
    }

    /// Call it after a change to either table.
    #[inline]
    pub fn update_has_any(&mut self) {
        self.has_any = !self.held.is_empty() || !self.threads.is_empty();
    }
}
