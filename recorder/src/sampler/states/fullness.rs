//! How full a local file system is.

use iorec_schema::readings::state;
use rustix::fs::{AtFlags, Mode, OFlags, StatVfs, StatxFlags, fstatvfs, open, statx};

use super::mount_table::Door;

pub fn read(door: &Door) -> Vec<(&'static str, Option<String>)> {
    let counts = count(door);
    let of = |share: fn(&StatVfs) -> Option<u64>| Some(share(counts.as_ref()?)?.to_string());
    vec![
        (state::USED_PCT, of(|it| percent(it.f_blocks.checked_sub(it.f_bfree)?, it.f_bavail))),
        (state::INODES_USED_PCT, of(|it| percent(it.f_files.checked_sub(it.f_ffree)?, it.f_ffree))),
    ]
}

/// The mount is busy for the microseconds that this takes. Until its id has shown that nothing
/// else is mounted there by now, no file system is asked anything, and no automount is set off.
fn count(door: &Door) -> Option<StatVfs> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let place = open(&door.path, flags, Mode::empty()).ok()?;
    let found =
        statx(&place, "", AtFlags::EMPTY_PATH | AtFlags::STATX_DONT_SYNC, StatxFlags::MNT_ID);
    (found.ok()?.stx_mnt_id == door.mount_id).then(|| fstatvfs(&place).ok())?
}

/// Rounded up as df does, and so without what is reserved for root.
fn percent(used: u64, available: u64) -> Option<u64> {
    let all = u128::from(used) + u128::from(available);
    (all > 0).then(|| (u128::from(used) * 100).div_ceil(all) as u64)
}
