//! What the rest of the recorder knows of the host.

use crate::host::mounts::Mounts;
use crate::host::selection::Selection;

#[derive(Clone, Copy)]
pub struct Known<'a> {
    pub selection: &'a Selection,
    pub mounts: &'a Mounts,
}
