//! What an imported I/O does.

use iorec_abi::records::block::{OP_MASK, OP_WRITE};
use iorec_schema::operation;

const FLAGS_SHIFT: u32 = OP_MASK.count_ones();

macro_rules! operations {
    ($($(#[doc = $doc:literal])* $variant:ident = $name:expr,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Operation {
            $($(#[doc = $doc])* $variant,)*
        }

        impl Operation {
            /// As a number, each is below this.
            pub const COUNT: usize = Self::NAMES.len();
            const NAMES: &[&str] = &[$($name,)*];
        }
    };
}

operations! {
    Read = operation::READ,
    Write = operation::WRITE,
    /// A request to flush the device's cache. A bio asks for one with an empty write.
    Flush = operation::FLUSH,
    Discard = operation::DISCARD,
    Passthrough = operation::PASSTHROUGH,
    /// It neither reads nor writes, and the capture says no more.
    Other = "other",
    ZoneAppend = "zone_append",
    ZoneReset = "zone_reset",
    ZoneResetAll = "zone_reset_all",
    ZoneFinish = "zone_finish",
    ZoneOpen = "zone_open",
    ZoneClose = "zone_close",
    WriteZeroes = "write_zeroes",
    /// The trace does not say.
    Unknown = operation::NONE,
}

// It is the one operation that the tracker knows by its number.
const _: () = assert!(Operation::Write as u32 == OP_WRITE);

impl Operation {
    /// What stands for it and its flags in a record.
    #[inline]
    pub(super) fn op_flags(self, flags: i64) -> u32 {
        self as u32 | (flags as u32) << FLAGS_SHIFT
    }

    /// The name and flags that [`Self::op_flags`] was given.
    pub(super) fn describe(op_flags: u32) -> (&'static str, i64) {
        (Self::NAMES[(op_flags & OP_MASK) as usize], (op_flags >> FLAGS_SHIFT).into())
    }
}
