//! Flags that can be set on, and asked of, only the type of record that defines them.

use core::marker::PhantomData;
use core::ops::{BitOr, BitOrAssign};

use crate::header::Header;

/// A set of the flags of record type `R`.
pub struct Flags<R>(u8, PhantomData<R>);

impl<R> Flags<R> {
    pub const NONE: Self = Self::from_bits(0);
    pub const ALL: Self = Self::from_bits(!Header::LAP);

    #[inline(always)]
    pub const fn from_bits(bits: u8) -> Self {
        Self(bits, PhantomData)
    }

    #[inline(always)]
    pub const fn bits(self) -> u8 {
        self.0
    }

    /// These flags if the condition holds, and otherwise none.
    #[inline(always)]
    pub const fn when(self, condition: bool) -> Self {
        Self::from_bits(if condition { self.0 } else { 0 })
    }
}

impl<R> Clone for Flags<R> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<R> Copy for Flags<R> {}

impl<R> BitOr for Flags<R> {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self::from_bits(self.0 | other.0)
    }
}

impl<R> BitOrAssign for Flags<R> {
    #[inline(always)]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// Names a record type's flags by their bits, and refuses to compile if two of them overlap.
macro_rules! flags {
    ($record:ident { $($(#[doc = $doc:literal])+ $visibility:vis $name:ident = $bits:expr;)* }) => {
        impl $record {
            $(
                $(#[doc = $doc])+
                $visibility const $name: $crate::flags::Flags<Self> =
                    $crate::flags::Flags::from_bits($bits);
            )*
        }

        const _: () = {
            let lap = $crate::header::Header::LAP;
            let all = lap $(| $record::$name.bits())*;
            assert!(all.count_ones() == 1 $(+ $record::$name.bits().count_ones())*);
        };
    };
}

pub(crate) use flags;
