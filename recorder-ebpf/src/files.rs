//! Decides whether a file is one whose calls are recorded, and on which device it lies.

use iorec_abi::calls::{Call, op};
use iorec_abi::memos::{FileMarks, LIFE_NS};

use crate::filter;
use crate::kernel::{OpenFile, Task};
use crate::probe_read::{Device, File, FileSystem, file_type, peek};

pub const OVERLAY_MAGIC: u64 = 0x794c_7630;
const SYSFS_MAGIC: u64 = 0x6265_6572;
/// `BDI_CAP_WRITEBACK`:
/// <https://github.com/gregkh/linux/blob/v6.12.122/include/linux/backing-dev.h#L124>
const WRITES_BACK: u32 = 1;
/// `O_DSYNC`, which is part of `O_SYNC`:
/// <https://github.com/gregkh/linux/blob/v6.12.122/include/uapi/asm-generic/fcntl.h#L42-L81>
const OPENED_SYNCED: u32 = 0o10_000;

/// Null if the task has no such descriptor.
#[inline(always)]
pub fn file_of(task: Task, descriptor: u32) -> File {
    let table = task.files().table();
    if descriptor >= table.length() {
        return File(0);
    }
    peek(table.files() + 8 * u64::from(descriptor))
}

/// Zeros on a kernel that does not reuse a file at once, or cannot give it a type.
#[inline(always)]
pub fn marks_of(file: u64) -> FileMarks {
    if config!(cast_function) == 0 { FileMarks::default() } else { marks_in(OpenFile::at(file)) }
}

#[inline(always)]
pub fn marks_in(open: OpenFile) -> FileMarks {
    FileMarks {
        inode: open.inode().0 as u64,
        dentry: open.dentry().0 as u64,
        flags: open.flags().into(),
    }
}

#[inline(always)]
pub fn has_marks(file: u64, marks: &FileMarks) -> bool {
    config!(cast_function) == 0 || {
        let own = marks_of(file);
        own.inode == marks.inode && own.dentry == marks.dentry && own.flags == marks.flags
    }
}

/// Until when a memo of a file holds. Zero if a later file could not be told from it.
#[inline(always)]
pub fn remembered_until(now_ns: u64) -> u64 {
    if config!(reuses_files) == 0 || config!(cast_function) != 0 { now_ns + LIFE_NS } else { 0 }
}

/// A regular file on storage, or a block device, that passes the device filter.
#[derive(Clone, Copy, Default)]
pub struct StoredFile {
    pub file: u64,
    pub device: u32,
    /// Flags of [`Call`].
    pub flags: u32,
}

impl StoredFile {
    /// A folder counts too, unless `operation` moves data or opens it.
    #[inline(always)]
    pub fn new(file: File, operation: u8) -> Option<Self> {
        let mut found = Self::default();
        find(file, allows_folder(operation), false, &mut found).then_some(found)
    }

    /// The same, or for a write an array's `sync_action`, which has [`Call::OF_ARRAY`].
    #[inline(always)]
    pub fn or_array(file: File, operation: u8) -> Option<Self> {
        let mut found = Self::default();
        find(file, allows_folder(operation), operation == op::WRITE, &mut found).then_some(found)
    }

    /// The same without helper calls. It fails for what only [`Self::or_array`] can settle.
    #[inline(always)]
    pub fn of_open(file: OpenFile, operation: u8) -> Result<Option<Self>, Unsettled> {
        let inode = file.inode();
        let (device, flags) = match inode.mode() & file_type::MASK {
            file_type::BLOCK_DEVICE => (inode.device(), Call::DEVICE),
            kind if kind == file_type::REGULAR
                || (kind == file_type::FOLDER && allows_folder(operation)) =>
            {
                let file_system = inode.file_system();
                let device = file_system.device();
                if !stores(device, || file_system.backing().capabilities()) {
                    return match file_system.magic() {
                        OVERLAY_MAGIC => Err(Unsettled),
                        SYSFS_MAGIC if operation == op::WRITE => Err(Unsettled),
                        _ => Ok(None),
                    };
                }
                (device, 0)
            }
            _ => return Ok(None),
        };
        let is_kept = device != 0 && filter::keeps_files_on(device);
        Ok(is_kept.then(|| Self {
            file: file.0 as u64,
            device,
            flags: flags | flags_of(file.flags()),
        }))
    }
}

pub struct Unsettled;

#[inline(always)]
fn allows_folder(operation: u8) -> bool {
    operation >= op::FSYNC && operation != op::OPEN
}

#[inline(always)]
fn flags_of(opened: u32) -> u32 {
    let direct = if has_bit!(opened, opened_direct) { Call::DIRECT } else { 0 };
    direct | if opened & OPENED_SYNCED != 0 { Call::SYNCED } else { 0 }
}

#[inline(never)]
fn find(mut file: File, allows_folder: bool, allows_array: bool, found: &mut StoredFile) -> bool {
    let inode = file.inode();
    let kind = inode.file_type();
    let (mut device, mut flags) = (0, 0);
    if kind == file_type::BLOCK_DEVICE {
        (device, flags) = (inode.device(), Call::DEVICE);
    } else if kind == file_type::REGULAR || (kind == file_type::FOLDER && allows_folder) {
        let file_system = inode.file_system();
        device = storage_of(file_system);
        if device == 0 && kind == file_type::REGULAR {
            match file_system.magic() {
                OVERLAY_MAGIC => {
                    file = beneath_overlay(file);
                    device = storage_of(file.inode().file_system());
                }
                SYSFS_MAGIC if allows_array => (device, flags) = (array_of(file), Call::OF_ARRAY),
                _ => {}
            }
        }
    }
    if device == 0 || !filter::keeps_files_on(device) {
        return false;
    }
    *found = StoredFile { file: file.0, device, flags: flags | flags_of(file.flags()) };
    true
}

/// For the file of sysfs that is `md/sync_action` in a device's folder, that device. Otherwise zero.
#[inline(always)]
fn array_of(file: File) -> u32 {
    let (setting, folder) = (file.dentry(), file.dentry().parent());
    let is_action = config!(follows_paths) != 0
        && peek::<u64>(setting.name()) == u64::from_ne_bytes(*b"sync_act")
        && peek::<u32>(setting.name() + 8) == u32::from_ne_bytes(*b"ion\0")
        && peek::<u32>(folder.name()) << 8 == u32::from_ne_bytes(*b"\0md\0");
    if !is_action {
        return 0;
    }
    Device::around(folder.parent().inode().node().object()).number()
}

/// As by `chattr +S` or `mount -o sync`.
#[inline(always)]
pub fn is_always_synced(file: File) -> bool {
    /// `S_SYNC` and `SB_SYNCHRONOUS`:
    /// <https://github.com/gregkh/linux/blob/v6.12.122/include/linux/fs.h#L2317>
    /// <https://github.com/gregkh/linux/blob/v6.12.122/include/linux/fs.h#L1222>
    const FLAGS: (u32, u64) = (1, 16);
    let inode = file.inode();
    inode.flags() & FLAGS.0 != 0 || inode.file_system().flags() & FLAGS.1 != 0
}

/// tmpfs and proc do not. btrfs and NFS have numbers of major zero too, but they write back.
#[inline(always)]
fn stores(device: u32, capabilities: impl FnOnce() -> u32) -> bool {
    device >> 20 != 0 || capabilities() & WRITES_BACK != 0
}

/// Its device number, or zero for one that stores nothing.
#[inline(always)]
pub fn storage_of(file_system: FileSystem) -> u32 {
    let device = file_system.device();
    if stores(device, || file_system.backing().capabilities()) { device } else { 0 }
}

/// Overlayfs points to the real file or, on later kernels, to a struct that begins with it:
/// <https://github.com/gregkh/linux/blob/v6.12.122/fs/overlayfs/file.c#L170>
#[inline(always)]
fn beneath_overlay(file: File) -> File {
    let private = File(file.private());
    let mapping = private.mapping();
    if mapping.0 != 0 && private.inode().mapping() == mapping { private } else { peek(private.0) }
}
