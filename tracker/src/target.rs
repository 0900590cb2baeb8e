//! What the records of bios and of requests have in common.

use iorec_abi::records::block::{Bio, Request, RequestRemap};

/// Where a bio or a request goes, and what it does there.
#[derive(Clone, Copy)]
pub struct Target {
    pub sector: i64,
    pub bytes: u32,
    pub op_flags: u32,
    pub disk: u32,
}

macro_rules! target_of {
    ($($part:ident),*) => {$(
        impl From<&$part> for Target {
            #[inline(always)]
            fn from(&$part { sector, bytes, op_flags, disk, .. }: &$part) -> Self {
                Self { sector: sector as i64, bytes, op_flags, disk }
            }
        }
    )*};
}

target_of!(Bio, Request, RequestRemap);
