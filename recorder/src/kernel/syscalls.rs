//! Which system calls are file operations. The numbers are x86-64's and i386's, which never change:
//! <https://github.com/gregkh/linux/blob/v6.12.122/arch/x86/entry/syscalls/syscall_64.tbl>
//! <https://github.com/gregkh/linux/blob/v6.12.122/arch/x86/entry/syscalls/syscall_32.tbl>

use iorec_abi::calls::{Call, SYSCALLS, op, via};

/// Operation, way of asking, and the 64-bit and 32-bit numbers.
const CALLS: [(u8, u8, &[usize], &[usize]); 10] = [
    // read, pread64, readv, preadv, preadv2, and the same for writes.
    (op::READ, via::SYSCALL, &[0, 17, 19, 295, 327], &[3, 180, 145, 333, 378]),
    (op::WRITE, via::SYSCALL, &[1, 18, 20, 296, 328], &[4, 181, 146, 334, 379]),
    (op::COPY, via::SENDFILE, &[40], &[187, 239]),
    (op::COPY, via::SPLICE, &[275], &[313]),
    (op::COPY, via::COPY_FILE_RANGE, &[326], &[377]),
    (op::FSYNC, via::SYSCALL, &[74], &[118]),
    (op::FDATASYNC, via::SYSCALL, &[75], &[148]),
    (op::SYNC_FILE_RANGE, via::SYSCALL, &[277], &[314]),
    (op::SYNCFS, via::SYSCALL, &[306], &[344]),
    // open, creat, openat, open_by_handle_at and openat2.
    (op::OPEN, via::SYSCALL, &[2, 85, 257, 304, 437], &[5, 8, 295, 342, 437]),
];

pub fn table() -> [u16; 2 * SYSCALLS] {
    let mut table = [0; 2 * SYSCALLS];
    for (operation, way, numbers, numbers_32) in CALLS {
        let numbers_32 = numbers_32.iter().map(|number| SYSCALLS + number);
        for position in numbers.iter().copied().chain(numbers_32) {
            table[position] = Call::new(operation, way).0 as u16;
        }
    }
    table
}
