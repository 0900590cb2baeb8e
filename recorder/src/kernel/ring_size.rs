//! How large the per-CPU rings are.

use iorec_abi::{RING_MARGIN, RingSlot};

use super::error::Error;

const MIN_SLOTS: u64 = 4 * RING_MARGIN;
const DEFAULT_BYTES_PER_CPU: u64 = 5 << 20;
/// Many CPUs share this much by default, down to the least for each.
const DEFAULT_SHARED_BYTES: u64 = 40 << 20;
/// One CPU is as busy on a large host as on a small one, and the recorder no quicker to wake.
const DEFAULT_LEAST_BYTES_PER_CPU: u64 = 640 << 10;
/// The most that a BPF array can be mapped with on every supported kernel.
pub const MAX_BYTES: u64 = 2 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RingSize {
    pub rings: u32,
    pub shift: u32,
}

impl RingSize {
    /// The largest rings that fit `total_bytes`.
    pub fn new(cpus: u32, total_bytes: Option<u64>) -> Result<Self, Error> {
        let slot_in_every_ring = u64::from(cpus) * size_of::<RingSlot>() as u64;
        let least = MIN_SLOTS * slot_in_every_ring;
        let share = (DEFAULT_SHARED_BYTES / u64::from(cpus))
            .clamp(DEFAULT_LEAST_BYTES_PER_CPU, DEFAULT_BYTES_PER_CPU);
        let default = (u64::from(cpus) * share).min(MAX_BYTES).max(least);
        match total_bytes.unwrap_or(default) {
            bytes if bytes < least => {
                Err(Error::BufferTooSmall { cpus, least: least.div_ceil(1024) })
            }
            bytes => Ok(Self { rings: cpus, shift: (bytes / slot_in_every_ring).ilog2() }),
        }
    }

    pub fn slots(self) -> u32 {
        self.rings << self.shift
    }

    pub fn bytes(self) -> u64 {
        u64::from(self.slots()) * size_of::<RingSlot>() as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rings_stay_within_the_buffer() {
        let bytes = RingSize::bytes;
        assert_eq!(bytes(RingSize::new(2, None).unwrap()), 10 << 20);
        assert_eq!(bytes(RingSize::new(64, None).unwrap()), 40 << 20);
        assert_eq!(bytes(RingSize::new(3, Some(1 << 20)).unwrap()), 960 << 10);
        let error = RingSize::new(64, Some(1 << 20)).unwrap_err();
        assert_eq!(error.to_string(), "--buffer is too small: 64 CPUs need at least 1280 KiB");
    }

    #[test]
    fn many_cpus_do_not_make_each_ring_tiny() {
        for cpus in [65, 192, 256, 384, 1024, 3276] {
            assert_eq!(1 << RingSize::new(cpus, None).unwrap().shift, 8192, "{cpus}");
        }
        assert!(RingSize::new(8192, None).unwrap().bytes() <= MAX_BYTES);
    }
}
