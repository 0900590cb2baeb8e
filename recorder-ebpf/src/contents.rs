//! Finds out what a bio carries, and for which file.

use iorec_abi::calls::Call;
use iorec_abi::pending::Pending;
use iorec_abi::records::block::{Content, OP_MASK, OP_WRITE};
use iorec_abi::{Flags, kind};

use crate::kernel::{self, Bio, Task, address_in, address_of, glance, glance_wide, low_half};
use crate::pending::Entry;
use crate::probe_read::{File, Inode, Page, Vector, file_type};
use crate::relocations::wrapping_entry;
use crate::ring::Ring;
use crate::{calls, files, filter, partitions, paths, writeback};

/// `IOCB_DIRECT`:
/// <https://github.com/gregkh/linux/blob/v6.12.122/include/linux/fs.h#L359>
const DIRECT_IOCB: u32 = 1 << 17;
/// The low bits of a page's mapping, which are set if it belongs to no file:
/// <https://github.com/gregkh/linux/blob/v6.12.122/include/linux/page-flags.h#L673-L676>
const MAPPING_TAGS: u64 = 3;

/// More than the size of XFS's `xlog_in_core`.
const LOG_BUFFER_BYTES: u64 = 512;

#[derive(Default)]
pub struct Contents {
    pub content: Content,
    /// The key of the file's name, or zero.
    pub name: u64,
    /// The address of the `kiocb` that asked for direct I/O, or zero.
    iocb: u64,
    /// For a Q, which may use the memos, about when it is. Otherwise zero.
    now_ns: u64,
}

impl Contents {
    /// Whether the bio is of the thread's own direct call, whose file has a name. Any thread that is in a
    /// call is no kernel thread.
    #[inline(always)]
    pub fn is_of_call(bio: Bio, op_flags: u32, state: &Pending) -> bool {
        state.start_ns != 0
            && state.call.has(Call::DIRECT)
            && state.name != 0
            && op_flags & (OP_MASK & !OP_WRITE) == 0
            && !has_bit!(op_flags, op_metadata)
            && is_of_process(bio.vectors().page(), op_flags & OP_WRITE != 0)
    }

    #[inline(always)]
    pub fn of(bio: Bio, task: Task, ring: Ring, now_ns: u64) -> Self {
        let mut contents = Self { now_ns, ..Self::default() };
        let op_flags = bio.op_flags();
        if !finds_files() || op_flags & OP_MASK > OP_WRITE || bio.size() == 0 {
            return contents;
        }
        let is_write = op_flags & OP_MASK == OP_WRITE;
        // ext4 writes a file's data from its journal's thread too:
        // https://github.com/gregkh/linux/blob/v6.12.122/fs/jbd2/commit.c#L546
        let is_journal_thread =
            task.is_kernel_thread() && task.comm()[0] << 24 == u64::from_ne_bytes(*b"\0\0\0jbd2/");
        if op_flags & config!(op_metadata) != 0 {
            let journal = config!(op_journal);
            contents.content = match is_write {
                _ if is_journal_thread => Content::Journal,
                true if op_flags & journal == journal && is_log_buffer(bio) => Content::Log,
                _ => Content::Metadata,
            };
            if !is_write
                && op_flags & config!(op_readahead) == 0
                && let Some(entry) = calls::of_thread(task)
            {
                entry.state.call.0 |= Call::READS_METADATA;
            }
            return contents;
        }
        if !is_journal_thread
            && bio.vector_index() == 0
            && is_of_process(bio.vectors().page(), is_write)
        {
            contents.inspect_direct(bio, task);
            return contents;
        }
        let vectors = address_in(bio.0, config!(offsets.bio_vectors));
        let vector = u64::from(bio.vector_index()) * u64::from(config!(vector_struct_size));
        let folio = Vector(vectors + vector).page().folio();
        let inode = contents.inspect_page(folio, is_write);
        match contents.content {
            Content::Cached if is_write => report_pages(bio, ring, inode, folio),
            Content::Cached | Content::Swap => {}
            _ if is_journal_thread => contents.content = Content::Journal,
            Content::Unknown => drop(contents.inspect_direct(bio, task)),
            _ => {}
        }
        contents
    }

    /// Returns the inode, if the page is part of its cache.
    #[inline(never)]
    fn inspect_page(&mut self, folio: Page, is_write: bool) -> Inode {
        let flags = folio.flags() as u32;
        let is_marked = is_marked(flags.into(), is_write);
        if is_marked && flags & config!(page_swapping) == config!(page_swapping) {
            self.content = Content::Swap;
            return Inode(0);
        }
        let mapping = folio.mapping();
        if mapping.0 == 0 || mapping.0 & MAPPING_TAGS != 0 {
            return Inode(0);
        }
        let inode = mapping.host();
        if inode.mapping() != mapping {
            return Inode(0);
        }
        if inode.file_type() == file_type::BLOCK_DEVICE && (!is_marked || inode.is_held_device()) {
            self.content = Content::Metadata;
        } else if is_marked {
            (self.content, self.name) = (Content::Cached, calls::name_cache(inode));
        }
        inode
    }

    #[inline(always)]
    fn inspect_direct(&mut self, bio: Bio, task: Task) -> bool {
        if let Some(entry) = calls::of_thread(task)
            && entry.state.call.has(Call::DIRECT)
        {
            (self.content, self.name) = (Content::Direct, calls::name(entry.state));
            return true;
        }
        self.inspect_asynchronous(bio)
    }

    #[inline(never)]
    fn inspect_asynchronous(&mut self, bio: Bio) -> bool {
        // A direct I/O's state begins with its `kiocb`. A single bio is part of that state, and any
        // other points to it:
        // https://github.com/gregkh/linux/blob/v6.12.122/fs/iomap/direct-io.c#L37-L38
        // https://github.com/gregkh/linux/blob/v6.12.122/block/fops.c#L110-L119
        let (address, device) = (self.address_of(bio), partitions::of(bio));
        let around =
            |offset: u32| if offset == 0 { 0 } else { address.wrapping_sub(offset.into()) };
        self.inspect_direct_state(bio.private(), 0)
            || self.inspect_direct_state(around(config!(offsets.direct_io_bio)), device)
            || self.inspect_direct_state(around(config!(offsets.simple_direct_io_bio)), device)
    }

    /// A pointer that is read back from the tables is a number to the verifier.
    #[inline(always)]
    fn address_of(&self, bio: Bio) -> u64 {
        let Some(ring) = Ring::own().filter(|_| self.now_ns != 0) else { return address_of(bio.0) };
        // SAFETY: it is in the tables, and is this program's alone on this CPU.
        unsafe {
            let scratch = &raw mut (*ring.memos()).scratch;
            scratch.write_volatile(bio.0 as u64);
            scratch.read_volatile()
        }
    }

    /// `state` may be any bytes at all. Its file must be on `device`, unless that is zero.
    #[inline(never)]
    fn inspect_direct_state(&mut self, state: u64, device: u32) -> bool {
        if state == 0 {
            return false;
        }
        let iocb = glance_wide(state);
        let field = |offset: u32| iocb.wrapping_add(offset.into());
        if glance(field(config!(offsets.iocb_flags))) & DIRECT_IOCB == 0 {
            return false;
        }
        let file = File(glance_wide(field(config!(offsets.iocb_file))));
        let (device, known) = (u64::from(device), Ring::own().filter(|_| self.now_ns != 0));
        // SAFETY: it is in the tables, and is this program's alone on this CPU.
        let known = known.map(|ring| unsafe {
            &mut *wrapping_entry(&raw mut (*ring.memos()).names, file.0 >> 8)
        });
        if let Some(known) = &known
            && self.now_ns < known.until_ns
            && (known.file, known.device) == (file.0, device)
            && files::has_marks(file.0, &known.marks)
        {
            (self.content, self.name, self.iocb) = (Content::Direct, known.name, iocb);
            return true;
        }
        let mapping = file.mapping();
        let inode = mapping.host();
        let is_real = mapping.0 != 0
            && inode.mapping() == mapping
            && (device == 0
                || inode.device() == device as u32
                || inode.file_system().device() == device as u32);
        if is_real {
            (self.content, self.name, self.iocb) = (Content::Direct, paths::name_file(file), iocb);
            if let Some(known) = known {
                (known.file, known.device, known.name) = (file.0, device, self.name);
                (known.marks, known.until_ns) =
                    (files::marks_of(file.0), files::remembered_until(self.now_ns));
            }
        }
        is_real
    }

    /// Lets an asynchronous call find its bios, by the times of their records.
    #[inline(always)]
    pub fn note_queued(&self, ts_ns: u64) {
        if self.iocb != 0
            && let Some(Entry { state, .. }) = Entry::find(self.iocb)
        {
            if state.times[0] == 0 {
                state.times[0] = ts_ns;
            }
            (state.times[1], state.name) = (ts_ns, self.name);
        }
    }
}

#[inline(always)]
pub fn finds_files() -> bool {
    config!(finds_files) != 0 && filter::follows_files().is_some()
}

/// The cache marks the pages that it has under I/O. A buffer for direct I/O is not marked, even if
/// it is a mapped file.
#[inline(always)]
fn is_marked(page_flags: u64, is_write: bool) -> bool {
    if is_write { has_bit!(page_flags, page_writeback) } else { has_bit!(page_flags, page_locked) }
}

/// Whether direct loads show that a bio's page is a process's own memory, and is not being swapped.
#[inline(always)]
fn is_of_process(page: kernel::Page, is_write: bool) -> bool {
    low_half(page.head()) & 1 == 0
        && u64::from(low_half(page.mapping())) & MAPPING_TAGS != 0
        && !is_marked(page.flags(), is_write)
}

/// md writes its superblocks with a journal's flags too. XFS's bio is part of its log buffer,
/// which it also points to:
/// <https://github.com/gregkh/linux/blob/v6.12.122/drivers/md/md.c#L1029-L1032>
/// <https://github.com/gregkh/linux/blob/v6.12.122/fs/xfs/xfs_log.c#L1670-L1673>
#[inline(always)]
fn is_log_buffer(bio: Bio) -> bool {
    address_of(bio.0).wrapping_sub(bio.private()) < LOG_BUFFER_BYTES
}

#[inline(always)]
fn report_pages(bio: Bio, ring: Ring, inode: Inode, folio: Page) {
    writeback::note_written(inode);
    let (identity, first) = (paths::identify(inode), folio.index());
    ring.push(kind::PAGES, Flags::NONE, |record| {
        record.bio = bio.0 as u64;
        record.inode = identity;
        record.first_page = first;
        record.count = ((bio.size() - 1) >> config!(page_shift)) + 1;
    });
}
