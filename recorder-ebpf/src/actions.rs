//! Calls that act on a whole file system or device. Each gets a record, to say who did it.

use iorec_abi::calls::{Call, form, op, via};
use iorec_abi::notes::MAPPER_FOLDER;

use crate::files::{StoredFile, file_of};
use crate::kernel::Task;
use crate::pending::Entry;
use crate::probe_read::File;
use crate::ring::now_ns;
use crate::syscalls::Syscall;
use crate::{calls, filter, paths, sleeps, text};

/// They are the same for 32-bit programs:
/// <https://github.com/gregkh/linux/blob/v6.12.122/include/uapi/linux/fs.h>
/// <https://github.com/gregkh/linux/blob/v6.12.122/include/uapi/linux/btrfs.h>
/// <https://github.com/gregkh/linux/blob/v6.12.122/include/uapi/linux/dm-ioctl.h>
mod command {
    pub const FIFREEZE: u32 = 0xc004_5877;
    pub const FITHAW: u32 = 0xc004_5878;
    pub const FITRIM: u32 = 0xc018_5879;
    pub const BLKDISCARD: u32 = 0x1277;
    pub const BLKSECDISCARD: u32 = 0x127d;
    pub const BLKZEROOUT: u32 = 0x127f;
    pub const BTRFS_IOC_SCRUB: u32 = 0xc400_941b;
    pub const BTRFS_IOC_BALANCE_V2: u32 = 0xc400_9420;
    pub const DM_DEV_SUSPEND: u32 = 0xc138_fd06;
    pub const DM_TARGET_MSG: u32 = 0xc138_fd0e;
}

/// Offsets in `struct dm_ioctl`, and its flags.
mod mapper {
    /// The number of /dev/mapper/control.
    pub const CONTROL: u32 = 10 << 20 | 236;
    pub const DATA_START: u64 = 16;
    pub const FLAGS: u64 = 28;
    pub const DEVICE: u64 = 40;
    pub const NAME: u64 = 48;
    /// In `struct dm_target_msg`.
    pub const MESSAGE: u64 = 8;
    pub const SUSPEND: u32 = 1 << 1;
    /// `DM_SKIP_LOCKFS_FLAG` and `DM_NOFLUSH_FLAG`.
    pub const LEAVES_FILE_SYSTEM: u32 = 1 << 10 | 1 << 11;
}

#[inline(always)]
pub fn begin_ioctl(syscall: Syscall) -> Option<()> {
    let operation = match syscall.second() as u32 {
        command::FIFREEZE => op::FREEZE,
        command::FITHAW => op::THAW,
        command::FITRIM => op::TRIM,
        command::BLKDISCARD | command::BLKSECDISCARD | command::BLKZEROOUT => op::DISCARD,
        command::BTRFS_IOC_SCRUB | command::BTRFS_IOC_BALANCE_V2 => op::CHECK,
        command::DM_DEV_SUSPEND => return begin_on_volume(syscall, suspension(syscall.third())?),
        command::DM_TARGET_MSG => {
            let data = syscall.third() + u64::from(word(syscall.third(), mapper::DATA_START)?);
            return begin_on_volume(syscall, check(data + mapper::MESSAGE)?);
        }
        _ => return None,
    };
    let file = StoredFile::new(file_of(syscall.task, syscall.first() as u32), operation)?;
    begin(action(operation, 0), file.device, paths::name_file(File(file.file)))
}

/// For a write to the `sync_action` of that array.
#[inline(always)]
pub fn begin_on_array(syscall: Syscall, device: u32) -> Option<()> {
    let call = Call(check(syscall.second())?.0 | Call::OF_ARRAY);
    begin(call, device, 0)
}

/// A volume that is given by name is filtered once its number is known.
#[inline(always)]
fn begin_on_volume(syscall: Syscall, call: Call) -> Option<()> {
    let (device, name) = (volume_number(syscall.third()), syscall.third() + mapper::NAME);
    let control = file_of(syscall.task, syscall.first() as u32).inode().device();
    if control != mapper::CONTROL || (device != 0 && !filter::keeps_files_on(device)) {
        return None;
    }
    let name = if text::byte(name) == 0 { 0 } else { paths::name_text(MAPPER_FOLDER, name) };
    begin(Call(call.0 | Call::OF_MAPPER), device, name)
}

#[inline(always)]
fn begin(call: Call, device: u32, name: u64) -> Option<()> {
    calls::begin_listed(call, device, name).then_some(())
}

/// Also for the other calls that were listed when they began.
#[inline(always)]
pub fn end(mut entry: Entry, task: Task, result: i64) {
    let state = &mut *entry.state;
    if state.call.has(Call::OF_MAPPER) && state.device == 0 {
        state.device = volume_number(Syscall::of(task).third());
    }
    let end_ns = now_ns();
    let is_due = calls::is_slow(end_ns.saturating_sub(state.start_ns))
        || (state.call.is_action() && result >= 0)
        || calls::keeps_failure(state.call, result);
    if is_due && (state.device == 0 || filter::keeps_files_on(state.device)) {
        sleeps::settle(state, task);
        calls::push(state, end_ns, result);
    }
    entry.empty();
}

#[inline(always)]
fn action(operation: u8, flags: u32) -> Call {
    Call(Call::new(operation, via::SYSCALL).with_form(form::IOCTL).0 | flags)
}

#[inline(always)]
fn word(request: u64, offset: u64) -> Option<u32> {
    text::read(request + offset)
}

#[inline(always)]
fn suspension(request: u64) -> Option<Call> {
    Some(match word(request, mapper::FLAGS)? {
        flags if flags & mapper::SUSPEND == 0 => action(op::RESUME, 0),
        flags if flags & mapper::LEAVES_FILE_SYSTEM != 0 => action(op::SUSPEND, 0),
        _ => action(op::SUSPEND, Call::FREEZES),
    })
}

/// Zero if the request has none. The kernel fills it in when a suspend or a resume succeeds.
#[inline(always)]
fn volume_number(request: u64) -> u32 {
    let encoded = word(request, mapper::DEVICE).unwrap_or(0);
    (encoded >> 8 & 0xfff) << 20 | encoded & 0xff | encoded >> 12 & 0xf_ff00
}

/// `None` unless the text is `check` or `repair`. No other command of an array begins like them.
#[inline(always)]
fn check(command: u64) -> Option<Call> {
    const CHECK: u32 = u32::from_ne_bytes(*b"chec");
    const REPAIR: u32 = u32::from_ne_bytes(*b"repa");
    match (word(command, 0)?, text::byte(command + 4)) {
        (CHECK, b'k') => Some(action(op::CHECK, 0)),
        (REPAIR, b'i') => Some(action(op::CHECK, Call::REPAIRS)),
        _ => None,
    }
}
