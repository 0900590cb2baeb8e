//! A slot of a ring, and the way between it and the record that it holds.

use core::marker::PhantomData;
use core::ptr::{from_mut, from_ref};

use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::flags::Flags;
use crate::header::Header;

/// A struct that begins as a [`RingSlot`] does. Those of [`crate::records`] are all that there are.
pub trait RecordType: Copy + FromBytes + IntoBytes + Immutable {}

/// What a record reports, which decides that its type is `R`. They are listed in [`crate::kind`].
#[derive(Clone, Copy)]
pub struct Kind<R> {
    code: u8,
    record: PhantomData<R>,
}

impl<R> Kind<R> {
    pub(crate) const fn new(code: u8) -> Self {
        Self { code, record: PhantomData }
    }

    /// As a [`Header`] holds it.
    #[inline(always)]
    pub const fn code(&self) -> u8 {
        self.code
    }
}

/// Room for a record of any kind. What lies beyond the record is left from an earlier lap.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
pub struct RingSlot {
    pub ts_ns: u64,
    pub header: Header,
    body: [u32; 17],
}

// The sizes of the rings, which users see, follow from it.
const _: () = assert!(size_of::<RingSlot>() == 80);

impl RingSlot {
    /// A slot as a probe would leave it. It keeps the record's time, and replaces its header.
    #[inline(always)]
    pub fn new<R: RecordType>(kind: Kind<R>, flags: Flags<R>, cpu: u16, record: R) -> Self {
        let mut slot = Self::default();
        *slot.record_mut(kind) = record;
        slot.header = Header::new(kind.code, flags.bits(), cpu.into());
        slot
    }

    #[inline(always)]
    pub fn is<R>(&self, kind: Kind<R>) -> bool {
        self.header.kind() == kind.code
    }

    /// That of the bio or request, in a record of one's step.
    #[inline(always)]
    pub fn first_address(&self) -> u64 {
        zerocopy::transmute!([self.body[1], self.body[2]])
    }

    /// The record, if it is of that kind.
    #[inline(always)]
    pub fn get<R: RecordType>(&self, kind: Kind<R>) -> Option<&R> {
        self.get_without(kind, Flags::NONE)
    }

    /// The record, if it is of that kind and has none of those flags. It takes one comparison.
    #[inline(always)]
    pub fn get_without<R: RecordType>(&self, kind: Kind<R>, flags: Flags<R>) -> Option<&R> {
        let mask = Header::new(u8::MAX, flags.bits(), 0);
        (self.header.0 & mask.0 == u32::from(kind.code)).then(|| self.cast())
    }

    /// For filling in a record of that kind, before the header says so.
    #[inline(always)]
    pub fn record_mut<R: RecordType>(&mut self, _kind: Kind<R>) -> &mut R {
        const { assert!(Self::fits::<R>()) };
        // SAFETY: an `R` fits the slot's size and alignment. Any bytes are a valid value of either
        // type (`FromBytes`), and neither has a byte that could be uninitialised (`IntoBytes`).
        unsafe { &mut *from_mut(self).cast() }
    }

    /// For a slot that is known to hold a record of that kind.
    #[inline(always)]
    pub fn as_kind<R: RecordType>(&self, kind: Kind<R>) -> &R {
        debug_assert!(self.is(kind));
        self.cast()
    }

    #[inline(always)]
    pub(crate) fn cast<R: RecordType>(&self) -> &R {
        const { assert!(Self::fits::<R>()) };
        // SAFETY: as for `record_mut`. Nothing changes through a shared reference (`Immutable`).
        unsafe { &*from_ref(self).cast() }
    }

    pub(crate) const fn fits<R>() -> bool {
        size_of::<R>() <= size_of::<Self>() && align_of::<R>() <= align_of::<Self>()
    }
}

/// Defines record types. Each gets a slot's time and header as its first fields, which leaves four
/// bytes before the next multiple of eight. A gap between fields does not compile, and must be
/// named as `padding`, which a probe does not write.
macro_rules! records {
    ($(
        $(#[doc = $doc:literal])+
        pub struct $name:ident { $($(#[doc = $about:literal])* pub $field:ident: $type:ty,)* }
    )*) => {$(
        $(#[doc = $doc])+
        #[repr(C)]
        #[derive(Clone, Copy, Debug, Default)]
        #[derive(zerocopy::FromBytes, zerocopy::IntoBytes, zerocopy::Immutable)]
        pub struct $name {
            pub ts_ns: u64,
            pub header: $crate::header::Header,
            $($(#[doc = $about])* pub $field: $type,)*
        }

        impl $crate::slot::RecordType for $name {}

        impl $name {
            /// Whether it has any of these flags.
            #[inline(always)]
            pub const fn has(&self, flags: $crate::flags::Flags<Self>) -> bool {
                self.header.flags() & flags.bits() != 0
            }
        }

        const _: () = {
            use core::mem::offset_of;

            use $crate::slot::RingSlot;
            assert!(RingSlot::fits::<$name>());
            assert!(offset_of!($name, ts_ns) == offset_of!(RingSlot, ts_ns));
            assert!(offset_of!($name, header) == offset_of!(RingSlot, header));
        };
    )*};
}

pub(crate) use records;
