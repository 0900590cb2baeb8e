//! How much room the ring and the snapshots get.

use super::notice::Notice;
use super::options::Options;
use crate::notice::Notifier;

const DEFAULT_KEEP: u64 = 256 << 20;
/// A segment is sealed before it passes this share of `--keep`, so that deletion goes in small steps.
const SEGMENTS_IN_KEEP: u64 = 8;
/// Nor does it pass this share of `--keep-snapshots`, so that several fit before a trigger.
const SEGMENTS_IN_SNAPSHOTS: u64 = 16;
/// A segment's files take this much before it has many rows.
const MIN_SEGMENT_BYTES: u64 = 96 << 10;

/// In bytes.
#[derive(Clone, Copy)]
pub struct Budget {
    pub ring: u64,
    pub snapshots: u64,
}

impl Budget {
    /// `size` is that of the file system, if it has one.
    pub fn new(options: &Options, size: Option<u64>, notifier: &Notifier<Notice>) -> Self {
        let asked = Self::asked(options.keep_bytes, options.snapshot_bytes, size);
        let mut budget = asked;
        // Snapshots that filled the file system would leave no room for any later segment.
        if let Some(size) = size.filter(|&size| asked.total() > size) {
            let ring = Some(asked.ring.min(size));
            budget = Self::asked(ring, options.snapshot_bytes, None).scaled_to(size);
            let folder = options.folder.clone();
            let [asked, granted] = [asked, budget].map(|each| [each.ring, each.snapshots]);
            notifier.notify(Notice::LimitsTooLarge { folder, size, asked, granted });
        }
        let least_bytes = SEGMENTS_IN_KEEP * MIN_SEGMENT_BYTES;
        if budget.ring < least_bytes {
            notifier.notify(Notice::LimitTooSmall { least_bytes });
        }
        budget
    }

    fn asked(ring: Option<u64>, snapshots: Option<u64>, size: Option<u64>) -> Self {
        // /run is small on a small host, and much else breaks when it is full.
        let ring = ring.unwrap_or(size.map_or(DEFAULT_KEEP, |size| DEFAULT_KEEP.min(size / 4)));
        Self { ring, snapshots: snapshots.unwrap_or(ring / 2) }
    }

    fn scaled_to(self, size: u64) -> Self {
        let [ring, snapshots] = [self.ring, self.snapshots.min(size)].map(u128::from);
        let ring = (ring * u128::from(size) / (ring + snapshots)) as u64;
        Self { ring, snapshots: size - ring }
    }

    pub fn total(self) -> u64 {
        self.ring.saturating_add(self.snapshots)
    }

    /// The part of the ring's that the thinned past may take.
    pub fn thinned_bytes(self, asked: Option<u64>) -> u64 {
        asked.unwrap_or(self.ring / 4).min(self.ring / 4 * 3)
    }

    pub fn segment_bytes(self, asked: u64) -> u64 {
        (asked.min(self.ring / SEGMENTS_IN_KEEP))
            .min(self.snapshots / SEGMENTS_IN_SNAPSHOTS)
            .max(MIN_SEGMENT_BYTES)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;
    use crate::store::options::tests::options;

    /// The ring, the snapshots and the number of warnings. Sizes are in MiB.
    fn granted(keep: Option<u64>, snapshots: Option<u64>, size: Option<u64>) -> [u64; 3] {
        let [keep_bytes, snapshot_bytes, size] =
            [keep, snapshots, size].map(|mib| mib.map(|mib| mib.saturating_mul(1 << 20)));
        let (sender, notices) = mpsc::channel();
        let notifier = Notifier::new(move |notice| sender.send(notice).unwrap());
        let options = Options { keep_bytes, snapshot_bytes, ..options("ring".as_ref()) };
        let budget = Budget::new(&options, size, &notifier);
        [budget.ring >> 20, budget.snapshots >> 20, notices.try_iter().count() as u64]
    }

    #[test]
    fn the_default_leaves_room_on_a_small_file_system() {
        assert_eq!(granted(None, None, None), [256, 128, 0]);
        assert_eq!(granted(None, None, Some(1 << 20)), [256, 128, 0]);
        assert_eq!(granted(None, None, Some(120)), [30, 15, 0]);
    }

    #[test]
    fn limits_beyond_the_file_system_are_cut_to_it_with_a_warning() {
        assert_eq!(granted(Some(80), None, Some(120)), [80, 40, 0]);
        assert_eq!(granted(Some(100), None, Some(120)), [80, 40, 1]);
        assert_eq!(granted(Some(u64::MAX), None, Some(120)), [80, 40, 1]);
        assert_eq!(granted(None, Some(u64::MAX), Some(120)), [24, 96, 1]);
    }
}
