//! The system call that a task is in, and its arguments.

use aya_ebpf::helpers::generated::bpf_task_pt_regs;
use iorec_abi::calls::{Call, SYSCALLS};

use crate::kernel::{Registers, Task};

/// `TS_COMPAT`: the task is in a 32-bit system call:
/// <https://github.com/gregkh/linux/blob/v6.12.122/arch/x86/include/asm/thread_info.h#L223>
const IN_32_BIT_CALL: u32 = 2;

#[derive(Clone, Copy)]
pub struct Syscall {
    pub registers: Registers,
    pub task: Task,
}

impl Syscall {
    #[inline(always)]
    pub fn of(task: Task) -> Self {
        // SAFETY: the verifier checks that it is a task.
        let registers = unsafe { bpf_task_pt_regs(task.0.cast_mut().cast()) };
        Self { registers: Registers(registers as _), task }
    }

    #[inline(always)]
    fn is_32_bit(self) -> bool {
        self.task.status() & IN_32_BIT_CALL != 0
    }

    /// `None` unless it may be a file operation.
    #[inline(always)]
    pub fn call(self) -> Option<Call> {
        call_numbered(self.registers.number(), self.task)
    }

    #[inline(always)]
    pub fn first(self) -> u64 {
        if self.is_32_bit() { self.registers.first_32().into() } else { self.registers.first() }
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

#[inline(always)]
pub fn call_numbered(number: u64, task: Task) -> Option<Call> {
    if number >= SYSCALLS as u64 {
        return None;
    }
    let table = if task.status() & IN_32_BIT_CALL == 0 { 0 } else { SYSCALLS };
    let entry = entry!(syscalls[table as u64 + number]);
    // SAFETY: the entry is in the tables.
    let call = unsafe { *entry };
    (call != 0).then_some(Call(call))
}
