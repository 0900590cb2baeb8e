//! Follows a path through the kernel's cache of names, as the running task would.
//!
//! No tracepoint gives the file that a path led to, and the path alone does not tell its file system:
//! there are links, and each container has mounts of its own. The cache's hash table is out of a
//! probe's reach, so this searches each folder's list of children, without a lock and not for long.

use zerocopy::FromBytes;

use crate::files::file_of;
use crate::kernel::{Task, address_in, repeat};
use crate::probe_read::{Dentry, Folders, Mount, file_type, obscure, peek};
use crate::text;

/// `AT_FDCWD`.
pub const CURRENT_FOLDER: u32 = -100i32 as u32;
/// A name takes up to three: for itself, its mounts and its slash.
const MAX_STEPS: u32 = 128;
/// Children and mounts that one walk looks at. It may run with interrupts off.
const MAX_VISITS: u32 = 4096;
/// The older build makes them in a loop within a loop.
const VISITS_IN_TURN: u32 = if crate::IS_OLDER { 32 } else { 1 };
const MAX_TURNS: u32 = MAX_VISITS / VISITS_IN_TURN;
/// Added to a search's result: the member that was sought, or zero.
const DONE: u64 = 1;

#[derive(Clone, Copy, FromBytes)]
pub struct Place {
    pub mount: Mount,
    pub dentry: Dentry,
}

#[derive(Clone, Copy, FromBytes)]
pub struct Walk {
    /// How far the path itself has led, leaving aside a link that is still being followed.
    pub reached: Place,
    /// The address of what is left of the path from there, or zero.
    pub rest: u64,
    /// Not zero if the file is sure to be on the file system of `reached`.
    pub is_sure: u32,
    stops_at_folder: u32,
    at: Place,
    next: u64,
    /// Where the path goes on after the link that `next` is in, or zero.
    after_link: u64,
    turns_left: u32,
    may_be_covered: u32,
}

impl Walk {
    /// `path` may be null, for the file of `folder` itself.
    #[inline(always)]
    pub fn new(folder: u32, path: u64, stops_at_folder: bool) -> Option<Self> {
        let first = if path == 0 { 0 } else { text::read::<u8>(path)? };
        let at = if first == b'/' {
            root()
        } else if folder == CURRENT_FOLDER {
            let folders = folders();
            Place { mount: Mount::around(folders.current_mount()), dentry: folders.current() }
        } else {
            let file = file_of(Task::current(), folder);
            Place { mount: Mount::around(file.public_mount()), dentry: file.dentry() }
        };
        Some(Self {
            reached: at,
            rest: path,
            is_sure: 0,
            stops_at_folder: stops_at_folder.into(),
            at,
            next: path,
            after_link: 0,
            turns_left: MAX_TURNS,
            may_be_covered: 0,
        })
    }

    #[cfg(not(feature = "older"))]
    #[inline(always)]
    pub fn run(&mut self) {
        extern "C" fn step(_step: u64, walk: &mut Walk) -> i64 {
            walk.step().is_none().into()
        }
        obscure(self);
        repeat(MAX_STEPS, self, step);
    }

    /// An exported function cannot be given the walk, which therefore lies in a map meanwhile. The
    /// probes that follow paths are neither preempted nor run by interrupts, so a CPU needs just one.
    #[cfg(feature = "older")]
    #[inline(always)]
    pub fn run(&mut self) {
        use aya_ebpf::maps::PerCpuArray;

        #[aya_ebpf::macros::map]
        static WALK: PerCpuArray<Walk> = PerCpuArray::with_max_entries(1, 0);

        loop_bodies! {
            fn step_along_path() -> u64 {
                // SAFETY: it is a map value, which nothing else uses meanwhile.
                WALK.get_ptr_mut(0).and_then(|walk| unsafe { (*walk).step() }).is_none().into()
            }
        }
        let Some(shared) = WALK.get_ptr_mut(0) else { return };
        // SAFETY: as above.
        unsafe {
            *shared = *self;
            repeat(MAX_STEPS, &mut (), {
                #[inline(always)]
                extern "C" fn step(_step: u64, _: &mut ()) -> i64 {
                    step_along_path() as i64
                }
                step
            });
            *self = *shared;
        }
    }

    #[inline(always)]
    fn step(&mut self) -> Option<()> {
        if self.may_be_covered != 0 { self.enter_mount() } else { self.take_name() }
    }

    #[inline(always)]
    fn enter_mount(&mut self) -> Option<()> {
        let head = self.at.mount.0 + u64::from(config!(offsets.mount_children));
        match self.search(head, self.at.dentry.0, 0)? {
            0 => self.may_be_covered = 0,
            found => self.at = Place { mount: Mount(found), dentry: Mount(found).root() },
        }
        Some(())
    }

    #[inline(always)]
    fn take_name(&mut self) -> Option<()> {
        let first = text::byte(self.next);
        if first == b'/' {
            self.next += 1;
            return Some(());
        }
        if self.after_link == 0 {
            (self.reached, self.rest) = (self.at, if first == 0 { 0 } else { self.next });
        } else if first == 0 {
            (self.next, self.after_link) = (self.after_link, 0);
            return Some(());
        }
        if first == 0 {
            return self.arrive(true);
        }
        let (name, length) = (self.next, text::name_length(self.next));
        self.next += length;
        if first == b'.' && length == 1 {
            return Some(());
        }
        if first == b'.' && length == 2 && text::byte(name + 1) == b'.' {
            return self.go_up();
        }
        let is_last =
            self.after_link == 0 && (text::byte(self.next) == 0 || text::byte(self.next + 1) == 0);
        if is_last && self.stops_at_folder != 0 {
            return self.arrive(true);
        }
        let head = self.at.dentry.0 + u64::from(config!(offsets.dentry_children));
        let child = Dentry(self.search(head, name, length)?);
        match child.inode().file_type() {
            // A link or a mount point would be in the cache.
            0 => return self.arrive(is_last),
            // Whether the call follows it depends on flags.
            file_type::LINK if is_last => return None,
            file_type::LINK => return self.follow(child.inode().link()),
            _ => (self.at.dentry, self.may_be_covered) = (child, 1),
        }
        Some(())
    }

    #[inline(always)]
    fn arrive(&mut self, is_sure: bool) -> Option<()> {
        self.is_sure = is_sure.into();
        None
    }

    #[inline(always)]
    fn go_up(&mut self) -> Option<()> {
        if self.at.dentry == self.at.mount.root() || self.at.dentry == folders().root() {
            return None;
        }
        self.at.dentry = self.at.dentry.parent();
        Some(())
    }

    /// `target` is null unless the file system keeps it in the inode.
    #[inline(always)]
    fn follow(&mut self, target: u64) -> Option<()> {
        if target == 0 || self.after_link != 0 {
            return None;
        }
        (self.after_link, self.next) = (self.next, target);
        if text::byte(target) == b'/' {
            self.at = root();
        }
        Some(())
    }

    /// Looks for the child with a name of that length or, if that is zero, the mount on a dentry.
    /// Zero if the list has no such member, and `None` if it is too long to tell.
    #[inline(always)]
    fn search(&mut self, head: u64, wanted: u64, length: u64) -> Option<u64> {
        #[inline(always)]
        extern "C" fn step(_step: u64, search: &mut Search) -> i64 {
            search.node = visit_several(search.node, search.head, search.wanted, search.length);
            search.turns_left -= 1;
            (search.node & DONE != 0 || search.turns_left == 0).into()
        }
        let mut search = Search { node: head, head, wanted, length, turns_left: self.turns_left };
        obscure(&mut search);
        repeat(MAX_TURNS, &mut search, step);
        self.turns_left = search.turns_left;
        (self.turns_left != 0).then_some(search.node & !DONE)
    }
}

#[derive(FromBytes)]
struct Search {
    node: u64,
    head: u64,
    wanted: u64,
    length: u64,
    turns_left: u32,
}

#[inline(always)]
fn folders() -> Folders {
    Folders(address_in(Task::current().0, config!(offsets.task_fs)))
}

#[inline(always)]
fn root() -> Place {
    let folders = folders();
    Place { mount: Mount::around(folders.root_mount()), dentry: folders.root() }
}

// Each goes on from a node of the list, and returns the last that it looked at, or is [`DONE`].
loop_bodies! {
    fn visit_several(node: u64, head: u64, wanted: u64, length: u64) -> u64 {
        let mut node = node;
        for _ in 0..VISITS_IN_TURN {
            node = visit(node, head, wanted, length);
            if node & DONE != 0 {
                break;
            }
        }
        node
    }

    fn visit(node: u64, head: u64, wanted: u64, length: u64) -> u64 {
        let node: u64 = peek(node);
        // A list ends at its head, or with null.
        if node == 0 || node == head {
            return DONE;
        }
        if length == 0 {
            let mount = Mount(node.wrapping_sub(config!(offsets.mount_sibling).into()));
            return if mount.mount_point().0 == wanted { mount.0 | DONE } else { node };
        }
        let child = Dentry(node.wrapping_sub(config!(offsets.dentry_sibling).into()));
        // One that was removed stays in the list while it is in use. One that is moved meanwhile
        // leads into another folder's list.
        let is_found = child.hash_and_length() >> 32 == length
            && text::are_same(child.name(), wanted, length)
            && child.hashed() != 0
            && child.parent().0 + u64::from(config!(offsets.dentry_children)) == head;
        if is_found { child.0 | DONE } else { node }
    }
}
