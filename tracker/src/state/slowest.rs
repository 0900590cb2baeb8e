//! Each disk's slowest I/Os in the open window, and its first failures.

use iorec_schema::thinned::SlowIo;
use rustc_hash::FxHashMap;

/// Of each sort, for each disk.
const KEPT: usize = 4;

/// By disk, and by whether they failed. The slowest is first.
#[derive(Default)]
pub struct Slowest(FxHashMap<(u32, bool), Vec<SlowIo>>);

impl Slowest {
    /// Returns how long one of that sort must take from now on to be kept.
    pub fn add(&mut self, disk: u32, io: SlowIo) -> i64 {
        let kept = self.0.entry((disk, io.error != 0)).or_default();
        kept.insert(kept.partition_point(|other| other.length_ns() >= io.length_ns()), io);
        kept.truncate(KEPT);
        kept.get(KEPT - 1).map_or(0, SlowIo::length_ns)
    }

    pub fn take(&mut self) -> Vec<SlowIo> {
        let mut all = Vec::from_iter(self.0.drain().flat_map(|(_, kept)| kept));
        all.sort_by_key(|io| (io.ts_ns, io.context));
        all
    }
}
