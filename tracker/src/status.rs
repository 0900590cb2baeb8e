//! Between the kernel's `blk_status_t` and errnos.

/// The `blk_status_t` that a record needs to report this errno, or else EIO.
pub fn status_of_errno(wanted: i64) -> u32 {
    const IO_ERROR: u32 = 10;
    (1..u8::MAX.into()).find(|&status| errno(status) == Some(wanted)).unwrap_or(IO_ERROR)
}

/// The errno for a `blk_status_t`, or `None` for success. The codes are macros, absent from BTF.
/// Those named here have kept their numbers; EIO stands for the rest, though the kernel has
/// other errnos for some of them:
/// <https://github.com/gregkh/linux/blob/v6.12.122/include/linux/blk_types.h#L98-L171>
/// <https://github.com/gregkh/linux/blob/v6.12.122/block/blk-core.c#L138-L167>
#[inline(always)]
pub fn errno(status: u32) -> Option<i64> {
    Some(match status {
        0 => return None,
        1 => 95,  // EOPNOTSUPP
        2 => 110, // ETIMEDOUT
        3 => 28,  // ENOSPC
        4 => 67,  // ENOLINK
        5 => 121, // EREMOTEIO
        6 => 52,  // EBADE
        7 => 61,  // ENODATA
        8 => 84,  // EILSEQ
        9 => 12,  // ENOMEM
        11 => 78, // EREMCHG
        12 => 11, // EAGAIN
        13 => 16, // EBUSY
        19 => 22, // EINVAL
        // Older kernels give the errno itself.
        _ if status.cast_signed() < 0 => -i64::from(status.cast_signed()),
        _ => 5,
    })
}
