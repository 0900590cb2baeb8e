//! The system call that a task is in, and its arguments.

use aya_ebpf::helpers::generated::bpf_task_pt_regs;
use iorec_abi::calls::{Call, SYSCALLS};
use iorec_abi::tables::Tables;

use crate::IS_OLDER;
use crate::kernel::{Registers, Task, address_in, address_of};
use crate::relocations::table;

#[derive(Clone, Copy)]
pub struct Syscall {
    pub registers: Registers,
    pub task: Task,
}

impl Syscall {
    #[inline(always)]
    pub fn of(task: Task) -> Self {
        // SAFETY: the offset is in the tables, and the verifier checks that it is a task.
        let registers = unsafe {
            if IS_OLDER {
                stack_of(task) + *registers_offset()
            } else {
                bpf_task_pt_regs(task.0.cast_mut().cast()) as u64
            }
        };
        Self { registers: Registers(registers as _), task }
    }

    /// Lets the older build find any task's registers from now on. They all lie equally far into
    /// their stacks, by an amount that BTF does not show.
    #[inline(always)]
    pub fn note_place(self) {
        // SAFETY: it is in the tables, and all who write it write the same.
        unsafe {
            if IS_OLDER && *registers_offset() == 0 {
                *registers_offset() = address_of(self.registers.0) - stack_of(self.task);
            }
        }
    }

    #[inline(always)]
    fn is_32_bit(self) -> bool {
        has_bit!(self.task.status(), in_32_bit_call)
    }

    /// `None` unless it may be a file operation.
    #[inline(always)]
    pub fn call(self) -> Option<Call> {
        call_numbered(self.registers.number().into(), self.task)
    }

    #[inline(always)]
    pub fn first(self) -> u64 {
        if self.is_32_bit() { self.registers.first_32().into() } else { self.registers.first() }
    }

    /// The first, as the kernel takes one.
    #[inline(always)]
    pub fn descriptor(self) -> u32 {
        if self.is_32_bit() { self.registers.first_32() } else { self.registers.first_low() }
    }

    #[inline(always)]
    pub fn second(self) -> u64 {
        if self.is_32_bit() { self.registers.second_32().into() } else { self.registers.second() }
    }

    #[inline(always)]
    pub fn third(self) -> u64 {
        if self.is_32_bit() { self.registers.third_32().into() } else { self.registers.third() }
    }
}

/// What a number stands for in 64-bit programs, and above that in 32-bit ones.
#[derive(Clone, Copy)]
pub struct Meanings(u64);

impl Meanings {
    /// `None` for most calls, which so end without a look at their task.
    #[inline(always)]
    pub fn of(number: u64) -> Option<Self> {
        if number >= SYSCALLS as u64 {
            return None;
        }
        let entry = entry!(syscalls[number]);
        // SAFETY: the entry is in the tables.
        let calls = unsafe { *entry };
        (calls != 0).then_some(Self(calls))
    }

    #[inline(always)]
    pub fn call_for(self, task: Task) -> Option<Call> {
        let call = if has_bit!(task.status(), in_32_bit_call) { self.0 >> 32 } else { self.0 };
        (call as u32 != 0).then_some(Call(call as u32))
    }
}

#[inline(always)]
pub fn call_numbered(number: u64, task: Task) -> Option<Call> {
    Meanings::of(number)?.call_for(task)
}

#[inline(always)]
fn registers_offset() -> *mut u64 {
    table::<_, { core::mem::offset_of!(Tables, registers_offset) }>(|tables| {
        &tables.registers_offset
    })
}

#[inline(always)]
fn stack_of(task: Task) -> u64 {
    address_in(task.0, config!(offsets.task_stack))
}
