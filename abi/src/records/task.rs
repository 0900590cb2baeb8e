//! The part of a record that says which thread it is about.

use zerocopy::{FromBytes, Immutable, IntoBytes};

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
pub struct Task {
    pub tid: u32,
    pub pid: u32,
    /// NUL-padded text, in words so that a probe copies it in two steps.
    pub comm: [u64; 2],
}
