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

#[derive(Clone, Copy, FromBytes)]
pub struct Place {
    pub mount: Mount,
    pub dentry: Dentry,
}

#[derive(FromBytes)]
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
    visits_left: u32,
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
            visits_left: MAX_VISITS,
            may_be_covered: 0,
        })
    }

    #[inline(always)]
    pub fn run(&mut self) {
        extern "C" fn step(_step: u64, walk: &mut Walk) -> i64 {
            let goes_on =
                if walk.may_be_covered != 0 { walk.enter_mount() } else { walk.take_name() };
            goes_on.is_none().into()
        }
        obscure(self);
        repeat(MAX_STEPS, self, step);
    }

    #[inline(always)]
    fn enter_mount(&mut self) -> Option<()> {
        let head = self.at.mount.0 + u64::from(config!(offsets.mount_children));
        match self.search(head, self.at.dentry.0, 0, is_mounted_on)? {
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
        let child = Dentry(self.search(head, name, length, is_named)?);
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

    /// Zero if the list has no such member, and `None` if it is too long to tell.
    #[inline(always)]
    fn search(
        &mut self,
        head: u64,
        wanted: u64,
        length: u64,
        visit: extern "C" fn(u64, &mut Search) -> i64,
    ) -> Option<u64> {
        let mut search = Search { head, node: head, wanted, length, found: 0 };
        let visits = repeat(self.visits_left, &mut search, visit);
        self.visits_left = self.visits_left.wrapping_sub(visits);
        (self.visits_left != 0).then_some(search.found)
    }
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

struct Search {
    head: u64,
    node: u64,
    /// The address of a name of that length, or of a mount point.
    wanted: u64,
    length: u64,
    found: u64,
}

impl Search {
    /// The next member, whose link lies at that offset. A list ends at its head, or with null.
    #[inline(always)]
    fn advance(&mut self, offset: u32) -> Option<u64> {
        self.node = peek(self.node);
        (self.node != 0 && self.node != self.head).then(|| self.node.wrapping_sub(offset.into()))
    }
}

extern "C" fn is_named(_step: u64, search: &mut Search) -> i64 {
    let Some(child) = search.advance(config!(offsets.dentry_sibling)).map(Dentry) else { return 1 };
    // One that was removed stays in the list while it is in use. One that is moved meanwhile
    // leads into another folder's list.
    let is_found = child.hash_and_length() >> 32 == search.length
        && text::are_same(child.name(), search.wanted, search.length)
        && child.hashed() != 0
        && child.parent().0 + u64::from(config!(offsets.dentry_children)) == search.head;
    if is_found {
        search.found = child.0;
    }
    is_found.into()
}

extern "C" fn is_mounted_on(_step: u64, search: &mut Search) -> i64 {
    let Some(mount) = search.advance(config!(offsets.mount_sibling)).map(Mount) else { return 1 };
    let is_found = mount.mount_point().0 == search.wanted;
    if is_found {
        search.found = mount.0;
    }
    is_found.into()
}
