//! The word that says what a slot holds.

use zerocopy::{FromBytes, Immutable, IntoBytes};

/// A record's kind, flags and CPU. A probe writes it last and as a whole: it commits the slot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub struct Header(pub u32);

impl Header {
    /// The one flag that belongs to the ring and not to the record. It flips on each lap, which
    /// tells a written slot from a stale one.
    pub const LAP: u8 = 1 << 0;
    pub const CPU_SHIFT: u32 = 16;

    #[inline(always)]
    pub const fn new(kind: u8, flags: u8, cpu: u32) -> Self {
        Self(kind as u32 | (flags as u32) << 8 | cpu << Self::CPU_SHIFT)
    }

    #[inline(always)]
    pub const fn kind(self) -> u8 {
        self.0 as u8
    }

    #[inline(always)]
    pub const fn flags(self) -> u8 {
        (self.0 >> 8) as u8
    }

    #[inline(always)]
    pub const fn cpu(self) -> u16 {
        (self.0 >> Self::CPU_SHIFT) as u16
    }

    /// All that it says of the record itself, as one number.
    #[inline(always)]
    pub const fn kind_and_flags(self) -> u32 {
        self.0 & Self::new(u8::MAX, !Self::LAP, 0).0
    }
}
