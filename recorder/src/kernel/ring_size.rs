//! How large the per-CPU rings are.

use iorec_abi::{RING_MARGIN, RingSlot};

use super::error::Error;

const MIN_SLOTS: u64 = 4 * RING_MARGIN;
const DEFAULT_BYTES_PER_CPU: u64 = 5 << 20;
const DEFAULT_MAX_BYTES: u64 = 40 << 20;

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
        let default = (u64::from(cpus) * DEFAULT_BYTES_PER_CPU).min(DEFAULT_MAX_BYTES).max(least);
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
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rings_stay_within_the_buffer() {
        let bytes = |size: RingSize| u64::from(size.slots()) * size_of::<RingSlot>() as u64;
        assert_eq!(bytes(RingSize::new(2, None).unwrap()), 10 << 20);
        assert_eq!(bytes(RingSize::new(128, None).unwrap()), 40 << 20);
        assert_eq!(bytes(RingSize::new(3, Some(1 << 20)).unwrap()), 960 << 10);
        let error = RingSize::new(64, Some(1 << 20)).unwrap_err();
        assert_eq!(error.to_string(), "--buffer is too small: 64 CPUs need at least 1280 KiB");
    }
}
