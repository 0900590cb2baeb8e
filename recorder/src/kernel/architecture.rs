//! What differs between CPUs and, being macros, is not in BTF.

use super::syscalls;

pub struct Architecture {
    name: &'static str,
    /// `O_DIRECT`.
    pub opened_direct: u32,
    /// The bit of a thread's status or flags that says that its system call is a 32-bit one.
    pub in_32_bit_call: u32,
    pub reorders_stores: bool,
    pub syscalls: syscalls::Numbering,
}

/// `TS_COMPAT` and `TIF_32BIT`:
/// <https://github.com/gregkh/linux/blob/v6.12.122/arch/x86/include/asm/thread_info.h#L223>
/// <https://github.com/gregkh/linux/blob/v6.12.122/arch/arm64/include/asm/thread_info.h>
static KNOWN: [Architecture; 2] = [
    Architecture {
        name: "x86_64",
        opened_direct: 0o40_000,
        in_32_bit_call: 1 << 1,
        reorders_stores: false,
        syscalls: syscalls::Numbering::X86,
    },
    Architecture {
        name: "aarch64",
        opened_direct: 0o200_000,
        in_32_bit_call: 1 << 22,
        reorders_stores: true,
        syscalls: syscalls::Numbering::Arm,
    },
];

impl Architecture {
    pub fn named(name: &str) -> Option<&'static Self> {
        KNOWN.iter().find(|known| known.name == name)
    }
}
