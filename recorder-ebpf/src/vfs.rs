//! The hooks at which file operations begin and end.
//!
//! System calls are taken at their tracepoints, which no compiler can inline away and which
//! kernels that refuse fentry still offer.

use aya_ebpf::programs::BtfTracePointContext;
use iorec_abi::calls::{Call, form, op, via};

use crate::files::{StoredFile, file_of};
use crate::kernel::{Registers, Task, address_in, address_of};
use crate::pending::Entry;
use crate::probe_read::{File, Iocb, UringRequest};
use crate::syscalls::{Meanings, Syscall, call_numbered};
use crate::{actions, calls, filter, mappings, path_calls, paths, pending, transfers};

/// `LOCK_NB` and `LOCK_UN`, with which flock does not wait for another's lock.
const FLOCK_RETURNS: u64 = 4 | 8;
/// `F_SETLKW`, `F_SETLKW64` and `F_OFD_SETLKW`.
const FCNTL_WAITS: [u32; 3] = [7, 14, 38];
const F_SETFL: u32 = 4;
/// Without it, msync does nothing.
const MS_SYNC: u64 = 4;

/// Flags of a page fault and of its result:
/// <https://github.com/gregkh/linux/blob/v6.12.122/include/linux/mm_types.h#L1446-L1453>
/// <https://github.com/gregkh/linux/blob/v6.12.122/include/linux/mm_types.h#L1324-L1332>
mod fault {
    pub const TRIED: u32 = 1 << 5;
    pub const AREA_LOCKED: u32 = 1 << 12;
    pub const MAJOR: u32 = 0x4;
    pub const RETRY: u32 = 0x400;
    /// Out of memory, SIGBUS, poisoned memory and SIGSEGV.
    pub const FAILED: u32 = 0x73;
    pub const EFAULT: i64 = 14;
}

/// Flags of an io_uring request, as in its submission entry:
/// <https://github.com/gregkh/linux/blob/v6.12.122/include/linux/io_uring_types.h#L451-L457>
/// <https://github.com/gregkh/linux/blob/v6.12.122/include/uapi/linux/io_uring.h#L119-L127>
mod uring {
    pub const FIXED_FILE: u32 = 1 << 0;
    pub const SKIPS_COMPLETION: u32 = 1 << 6;
}

programs! { btf_tracepoint, BtfTracePointContext:
    sys_enter(context) {
        let meanings = Meanings::of(context.arg(1))?;
        let task = Task::current();
        let call = meanings.call_for(task)?;
        let mut syscall = Syscall { registers: Registers(context.arg(0)), task };
        if !crate::IS_OLDER && call.0 <= op::WRITE.into() {
            if transfers::begin(task, syscall.descriptor(), call) {
                return Some(());
            }
            // Kept until now, the registers would cost the short way one of the processor's.
            syscall = Syscall::of(task);
        }
        enter(syscall, call).then_some(())
    }

    sys_exit(context) {
        if !crate::IS_OLDER {
            let tid = Task::current().tid().into();
            let home = pending::home(tid);
            let is_done = match home.key == tid {
                true => home.start_ns == 0 || transfers::end(home, context.arg(1)).is_some(),
                false => home.displaced == 0,
            };
            if is_done {
                return None;
            }
        }
        leave(context).then_some(())
    }
}

rarely! {
    fn enter(syscall: Syscall, call: Call) -> bool {
        begin(syscall, call).is_some()
    }

    fn leave(context: &BtfTracePointContext) -> bool {
        let (task, result) = (Task::current(), context.arg(1));
        let number = Registers(context.arg(0)).number();
        let Some(entry) = call_numbered(number.into(), task).and_then(|_| calls::of_thread(task)) else {
            return false;
        };
        match entry.state.call {
            call if call.form() == form::DESCRIPTOR => calls::end_of_thread(entry, task, result),
            call if call.has(Call::LINGERS) => _ = calls::end_lingering(),
            call if call.is_by_path() => path_calls::end(entry, task, result),
            _ => actions::end(entry, task, result),
        }
        true
    }
}

#[inline(always)]
fn begin(syscall: Syscall, mut call: Call) -> Option<()> {
    let task = syscall.task;
    if call.form() != form::DESCRIPTOR {
        syscall.note_place();
        if call.is_by_path() {
            return path_calls::begin(task, call);
        }
        match call.form() {
            form::FLOCK if syscall.second() & FLOCK_RETURNS == 0 => {}
            form::FCNTL if FCNTL_WAITS.contains(&(syscall.second() as u32)) => {}
            form::FCNTL if syscall.second() as u32 == F_SETFL => {
                transfers::forget(task, syscall.descriptor());
                return None;
            }
            form::IOCTL => return actions::begin_ioctl(syscall),
            form::TWO_DESCRIPTORS => return begin_copy(syscall, call.via()),
            form::MAPPING if syscall.third() & MS_SYNC != 0 => return begin_msync(syscall, call),
            form::NOTHING => return begin_without_file(call),
            _ => return None,
        }
        call = Call::new(op::LOCK, via::SYSCALL);
    }
    let descriptor = syscall.descriptor();
    if let Some(open) = task.open_file(descriptor)
        && let Ok(file) = StoredFile::of_open(open, call.op())
    {
        let file = file?;
        let begun = calls::begin_with(task, task.tid().into(), call, &file, |state| {
            // Direct I/O will need the name for its bios.
            if file.flags & Call::DIRECT != 0 {
                state.name = paths::known_name(open, &mut state.before_sleep);
            }
        });
        return begun.then_some(());
    }
    let file = StoredFile::or_array(file_of(task, descriptor), call.op())?;
    if file.flags & Call::OF_ARRAY != 0 {
        return actions::begin_on_array(syscall, file.device);
    }
    calls::begin(task.tid().into(), call, &file).then_some(())
}

#[inline(always)]
fn begin_copy(syscall: Syscall, way: u8) -> Option<()> {
    let stored = |descriptor| StoredFile::new(file_of(syscall.task, descriptor as u32), op::COPY);
    let (source, target) = match way {
        via::SENDFILE => (syscall.second(), syscall.first()),
        _ => (syscall.first(), syscall.third()),
    };
    // With a pipe or a socket at one end, it is a read or a write.
    let (operation, file) = match (stored(source), stored(target)) {
        (Some(_), Some(target)) => (op::COPY, target),
        (None, Some(target)) => (op::WRITE, target),
        (source, None) => (op::READ, source?),
    };
    calls::begin(syscall.task.tid().into(), Call::new(operation, way), &file).then_some(())
}

#[inline(always)]
fn begin_msync(syscall: Syscall, call: Call) -> Option<()> {
    let task = syscall.task;
    let Some(file) = mappings::file_at(task, syscall.first()) else {
        return begin_without_file(call);
    };
    let file = StoredFile::new(file, op::MSYNC)?;
    let file = StoredFile { flags: file.flags & Call::DEVICE, ..file };
    calls::begin(task.tid().into(), Call::new(op::MSYNC, via::SYSCALL), &file).then_some(())
}

#[inline(always)]
fn begin_without_file(call: Call) -> Option<()> {
    (filter::keeps_files_on(0) && calls::begin_listed(call, 0, 0)).then_some(())
}

programs! { fentry, FEntryContext:
    fault_enter(context) {
        filter::follows_files()?;
        let (task, file) = (Task::current(), address_in(context.arg(0), config!(offsets.area_file)));
        // A fault inside a call is part of that call.
        if file == 0 || calls::of_thread(task).is_some_and(|entry| entry.state.call.op() != op::FAULT) {
            return None;
        }
        let file = StoredFile::new(File(file), op::FAULT)?;
        // A mapping goes through the cache however its file was opened.
        let file = StoredFile { flags: file.flags & Call::DEVICE, ..file };
        calls::begin(task.tid().into(), Call::new(op::FAULT, via::MMAP), &file).then_some(())
    }

    libaio_read(context) {
        begin_libaio(context.arg(0), op::READ)
    }

    libaio_write(context) {
        begin_libaio(context.arg(0), op::WRITE)
    }

    libaio_complete(context) {
        filter::follows_files()?;
        calls::end_asynchronous(Entry::find(address_of(context.arg(0)))?, context.arg(1));
        Some(())
    }
}

programs! { fexit, FExitContext:
    fault_exit(context) {
        filter::follows_files()?;
        let task = Task::current();
        let entry = calls::of_thread(task).filter(|entry| entry.state.call.op() == op::FAULT)?;
        let (flags, outcome) = (context.arg::<u32>(2), context.arg::<u32>(4));
        // The kernel may take several attempts at one fault. The one that waited counts:
        // https://github.com/gregkh/linux/blob/v6.12.122/mm/memory.c#L6030-L6055
        let has_waited = entry.state.slept_ns != 0 || outcome & fault::MAJOR != 0;
        let is_repeat = flags & fault::TRIED != 0;
        let will_start_afresh = outcome & fault::RETRY != 0 && flags & fault::AREA_LOCKED != 0;
        if !has_waited && (is_repeat || will_start_afresh) {
            entry.state.device = 0;
        }
        calls::end_of_thread(entry, task, if outcome & fault::FAILED != 0 { -fault::EFAULT } else { 0 });
        Some(())
    }
}

#[inline(always)]
fn begin_libaio(iocb: *const u8, operation: u8) -> Option<()> {
    filter::follows_files()?;
    let iocb = Iocb(address_of(iocb));
    begin_async(iocb.0, Call::new(operation, via::LIBAIO), StoredFile::new(iocb.file(), operation))
}

/// A request that ended unseen must not lend its start to the next one at its address.
#[inline(always)]
fn begin_async(key: u64, call: Call, file: Option<StoredFile>) -> Option<()> {
    if !file.is_some_and(|file| calls::begin(key, call, &file)) {
        Entry::find(key)?.release();
    }
    Some(())
}

/// That of the request's `kiocb`, which is what its bios lead to.
#[inline(always)]
fn uring_key(request: UringRequest) -> u64 {
    request.0.wrapping_add(config!(offsets.uring_command).into())
}

programs! { raw_tracepoint, RawTracePointContext:
    io_uring_submit(context) {
        let request = UringRequest(context.arg(0));
        let operation = match request.opcode() {
            1 | 4 | 22 | 60 => op::READ,
            2 | 5 | 23 | 61 => op::WRITE,
            3 if request.sync_flags() == 0 => op::FSYNC,
            3 => op::FDATASYNC,
            8 => op::SYNC_FILE_RANGE,
            _ => 0,
        };
        let flags = request.flags();
        // The request has no file yet. A registered one is known only at completion.
        let file = match operation {
            0 => None,
            _ if flags & uring::SKIPS_COMPLETION != 0 => None,
            _ if flags & uring::FIXED_FILE != 0 => Some(StoredFile::default()),
            _ => StoredFile::new(file_of(Task::current(), request.descriptor()), operation),
        };
        begin_async(uring_key(request), Call::new(operation, via::IO_URING), file)
    }

    io_uring_complete(context) {
        let request = Some(UringRequest(context.arg(1))).filter(|request| request.0 != 0)?;
        let entry = Entry::find(uring_key(request))?;
        let file = StoredFile::new(request.file(), entry.state.call.op());
        calls::set_file(entry.state, &file.unwrap_or_default());
        calls::end_asynchronous(entry, request.result().into());
        Some(())
    }
}
