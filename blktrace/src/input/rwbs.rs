//! The kernel's letters for an operation and its flags, which are not quite blkparse's. See
//! `blk_fill_rwbs` in kernel/trace/blktrace.c.

use crate::trace::{categories_of, category};

/// Those that blkparse does not have. The shifts follow the order of version 8.
const OPERATIONS: [(&[u8], u32); 8] = [
    (b"ZRA", category::ZONE_APPEND << 2),
    (b"ZA", category::ZONE_APPEND),
    (b"ZR", category::ZONE_APPEND << 1),
    (b"ZF", category::ZONE_APPEND << 3),
    (b"ZO", category::ZONE_APPEND << 4),
    (b"ZC", category::ZONE_APPEND << 5),
    (b"WZ", category::WRITE | category::ZONE_APPEND << 6),
    // A flush request also has the flag of a preflush, where blkparse has FN.
    (b"FF", category::FLUSH),
];

pub fn categories(rwbs: &[u8]) -> Option<u32> {
    // Nothing is made of an atomic write.
    let rwbs = rwbs.strip_suffix(b"U").unwrap_or(rwbs);
    let special = OPERATIONS.iter().find(|(letters, _)| rwbs.starts_with(letters));
    match special {
        Some((letters, operation)) => Some(operation | categories_of(&rwbs[letters.len()..])?),
        None => categories_of(rwbs).filter(|_| !rwbs.is_empty()),
    }
}
