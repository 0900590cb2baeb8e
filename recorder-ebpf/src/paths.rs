//! Sends a file's path, a level at a time, while the file is sure to exist. Records carry its key.
//!
//! A path is relative to its file system, so that a file has one name for whichever process,
//! container or flusher touches it. The recorder puts a mount point in front.

use aya_ebpf::bindings::{BPF_RB_FORCE_WAKEUP, BPF_RB_NO_WAKEUP};
use aya_ebpf::helpers::generated::{bpf_probe_read_kernel_str, bpf_probe_read_user_str};
use iorec_abi::notes::{FileName, LONG_NAME, MAX_PATH_DEPTH, MountNote, SHORT_NAME};
use iorec_abi::{failure, mix};

use crate::kernel::{OpenFile, Task, address_in, repeat};
use crate::probe_read::{Dentry, File, Inode, Mount, obscure};
use crate::ring::{NOTES, count_failure, wake_recorder_if_notes_pile_up};
use crate::text;

#[inline(always)]
fn is_seen(key: u64) -> bool {
    let entry = entry!(seen_names[key]);
    // SAFETY: the entry is in the tables.
    unsafe { *entry == key }
}

#[inline(always)]
fn mark_seen(key: u64) {
    let entry = entry!(seen_names[key]);
    // SAFETY: the entry is in the tables. A race only repeats an announcement.
    unsafe { entry.write_volatile(key) };
}

/// Tells an inode from a later one at the same address or with the same number.
#[inline(always)]
pub fn identify(inode: Inode) -> u64 {
    identity(inode.0, inode.number(), inode.generation())
}

#[inline(always)]
fn identity(address: u64, number: u64, generation: u32) -> u64 {
    mix(mix(mix(0, address), number), generation.into())
}

/// What [`name_file`] would give if it had nothing to send, and otherwise zero. `scratch` must be
/// in the tables: a pointer that is read back from there is a number to the verifier.
#[inline(always)]
pub fn known_name(file: OpenFile, scratch: &mut u64) -> u64 {
    let (dentry, inode) = (file.dentry(), file.inode());
    let scratch = &raw mut *scratch;
    // SAFETY: it comes from a reference.
    let address = unsafe {
        scratch.write_volatile(inode.0 as u64);
        scratch.read_volatile()
    };
    let key = mix(identity(address, inode.number(), inode.generation()), dentry.hash_and_length());
    if is_seen(key) { key } else { 0 }
}

loop_bodies! {
    /// The kernel's hash of a name covers its folder too, so a rename or a move changes the key:
    /// <https://github.com/gregkh/linux/blob/v6.12.122/fs/namei.c#L2230-L2234>
    fn key_of(dentry: u64) -> u64 {
        mix(identify(Dentry(dentry).inode()), Dentry(dentry).hash_and_length())
    }
}

/// The key of the name under which a file was opened, or zero.
#[inline(always)]
pub fn name_file(file: File) -> u64 {
    name_file_at(file.0)
}

/// The verifier checks an exported function once, and any other at each call.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn name_file_at(address: u64) -> u64 {
    let file = File(address);
    let (dentry, inode) = (file.dentry(), file.inode());
    // The file beneath an overlay has the overlay's path:
    // https://github.com/gregkh/linux/blob/v6.12.122/fs/backing-file.c#L57-L58
    if dentry.inode() != inode {
        return name(inode.any_dentry());
    }
    let key = mix(identify(inode), dentry.hash_and_length());
    if !is_seen(key) {
        announce_mounts(Mount::around(file.public_mount()));
        return name(dentry);
    }
    key
}

/// The key of the dentry's name, or zero.
#[inline(always)]
pub fn name(dentry: Dentry) -> u64 {
    name_dentry_at(dentry.0)
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn name_dentry_at(address: u64) -> u64 {
    let dentry = Dentry(address);
    if dentry.0 == 0 {
        return 0;
    }
    let key = key_of(dentry.0);
    if is_seen(key) {
        return key;
    }
    // A file that was opened by its handle, as by nfsd, may have no place in the tree:
    // https://github.com/gregkh/linux/blob/v6.12.122/fs/dcache.c#L1973-L1986
    if dentry.parent() == dentry && dentry.file_system().root() != dentry {
        return 0;
    }
    let mut walk = PathWalk { dentry, key, folder: 0, is_whole: 0 };
    obscure(&mut walk.folder);
    repeat(MAX_PATH_DEPTH, &mut walk, send_level);
    wake_recorder_if_notes_pile_up();
    if walk.is_whole == 0 {
        count_failure(failure::FILE_NAME);
        return 0;
    }
    mark_seen(key);
    mark_seen(!walk.folder);
    key
}

/// The key of the name that a path in the task's memory makes below a folder. The path may be null.
#[inline(always)]
pub fn name_within(mount: Mount, folder: Dentry, path: u64) -> u64 {
    name_within_at(mount.0, folder.0, path)
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn name_within_at(mount: u64, folder: u64, path: u64) -> u64 {
    announce_mounts(Mount(mount));
    match name(Dentry(folder)) {
        key if key == 0 || path == 0 => key,
        key => name_text(key, path),
    }
}

/// The same below the name with that key.
#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn name_text(parent: u64, path: u64) -> u64 {
    let key = text::hash(parent, path);
    if is_seen(key) {
        return key;
    }
    let Some(mut entry) = NOTES.reserve::<FileName<LONG_NAME>>(0) else {
        count_failure(failure::FILE_NAME);
        return 0;
    };
    let note = entry.as_mut_ptr();
    // SAFETY: as in `send`.
    unsafe {
        ((*note).key, (*note).parent, (*note).device, (*note).is_used) = (key, parent, 0, 1);
        bpf_probe_read_user_str((&raw mut (*note).name).cast(), LONG_NAME as u32, path as _);
    }
    entry.submit(BPF_RB_NO_WAKEUP.into());
    wake_recorder_if_notes_pile_up();
    mark_seen(key);
    key
}

struct PathWalk {
    dentry: Dentry,
    key: u64,
    /// The key of the folder that holds the file. Its complement marks it as sent, since a folder
    /// that is synced needs a note that says that it is used.
    folder: u64,
    is_whole: u64,
}

#[inline(always)]
extern "C" fn send_level(_step: u64, walk: &mut PathWalk) -> i64 {
    let (dentry, parent) = (walk.dentry, walk.dentry.parent());
    let parent_key = if parent == dentry { 0 } else { key_of(parent.0) };
    if send_name(dentry.0, walk.key, parent_key, walk.folder) == 0 {
        return 1;
    }
    if walk.folder == 0 {
        walk.folder = parent_key;
    }
    if parent_key == 0 || is_seen(!parent_key) {
        walk.is_whole = 1;
        return 1;
    }
    (walk.dentry, walk.key) = (parent, parent_key);
    0
}

loop_bodies! {
    /// Zero if there is no room. Only the file itself is sent before its `folder` is known.
    fn send_name(dentry: u64, key: u64, parent: u64, folder: u64) -> u64 {
        let dentry = Dentry(dentry);
        if dentry.hash_and_length() >> 32 < SHORT_NAME as u64 {
            send::<SHORT_NAME>(dentry, key, parent, folder == 0).into()
        } else {
            send::<LONG_NAME>(dentry, key, parent, folder == 0).into()
        }
    }
}

#[inline(always)]
fn send<const ROOM: usize>(dentry: Dentry, key: u64, parent: u64, is_used: bool) -> bool {
    let Some(mut entry) = NOTES.reserve::<FileName<ROOM>>(0) else { return false };
    let note = entry.as_mut_ptr();
    // SAFETY: `note` is the reserved entry. The helper stays within the length given, ends the
    // name with a NUL, and zeroes it if the source cannot be read.
    unsafe {
        (*note).key = key;
        (*note).parent = parent;
        (*note).device = dentry.file_system().device();
        (*note).is_used = is_used.into();
        bpf_probe_read_kernel_str((&raw mut (*note).name).cast(), ROOM as u32, dentry.name() as _);
    }
    entry.submit(BPF_RB_NO_WAKEUP.into());
    true
}

/// For the file systems that the recorder does not find among its own mounts.
#[inline(always)]
fn announce_mounts(mount: Mount) {
    #[inline(always)]
    extern "C" fn step(_step: u64, [mount, root]: &mut [u64; 2]) -> i64 {
        *mount = send_mount(*mount, *root);
        (*mount == 0).into()
    }
    let id = identify_mount(mount);
    if !is_seen(id) {
        let root = address_in(Task::current().file_system(), config!(offsets.fs_root_mount));
        repeat(MAX_PATH_DEPTH, &mut [mount.0, Mount::around(root).0], step);
        mark_seen(id);
    }
}

#[inline(always)]
fn identify_mount(mount: Mount) -> u64 {
    mix(mix(mix(0, mount.0), mount.root().0), mount.mount_point().0)
}

loop_bodies! {
    /// Returns the mount above, or zero.
    fn send_mount(mount: u64, root: u64) -> u64 {
        let (is_top, mount) = (mount == root, Mount(mount));
        let parent = mount.parent();
        // No path leads to a detached mount, such as overlayfs keeps of its layers:
        // https://github.com/gregkh/linux/blob/v6.12.122/fs/namespace.c#L2317-L2318
        if !is_top && (parent == mount || parent.0 == 0) {
            return 0;
        }
        let note = MountNote {
            id: identify_mount(mount),
            parent: if is_top { 0 } else { identify_mount(parent) },
            root: name(mount.root()),
            mount_point: if is_top { 0 } else { name(mount.mount_point()) },
        };
        // The recorder should read its own mounts before a short-lived one is gone.
        let _ = NOTES.output::<MountNote>(note, BPF_RB_FORCE_WAKEUP.into());
        if is_top { 0 } else { parent.0 }
    }
}
