//! The hashes by which the probes and the recorder find an entry in a table.

/// Hashes an id to a position below `entries`, which is a power of two.
#[inline(always)]
pub const fn spread(id: u32, entries: u32) -> u32 {
    id.wrapping_mul(0x9E37_79B1) >> (u32::BITS - entries.ilog2())
}

/// Hashes one more word into `hash`.
#[inline(always)]
pub const fn mix(hash: u64, word: u64) -> u64 {
    let product = (hash ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    product ^ product >> 32
}
