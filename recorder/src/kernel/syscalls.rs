//! Which system calls are file operations. The numbers are x86-64's and i386's, which never change:
//! <https://github.com/gregkh/linux/blob/v6.12.122/arch/x86/entry/syscalls/syscall_64.tbl>
//! <https://github.com/gregkh/linux/blob/v6.12.122/arch/x86/entry/syscalls/syscall_32.tbl>

use iorec_abi::calls::form::{
    DESCRIPTOR, FCNTL, FLOCK, HANDLE, IOCTL, LATER_PATH, LATER_PATH_AT, MAPPING, NOTHING, PATH,
    PATH_AT, TWO_DESCRIPTORS,
};
use iorec_abi::calls::{Call, SYSCALLS, op, via};

const fn call(operation: u8, form: u8) -> Call {
    Call::new(operation, via::SYSCALL).with_form(form)
}

const fn copy(way: u8) -> Call {
    Call::new(op::COPY, way).with_form(TWO_DESCRIPTORS)
}

/// Each with its 64-bit and 32-bit numbers. The latter include a call's older and wider versions.
const CALLS: &[(Call, &[usize], &[usize])] = &[
    // read, pread64, readv, preadv, preadv2, and the same for writes.
    (call(op::READ, DESCRIPTOR), &[0, 17, 19, 295, 327], &[3, 180, 145, 333, 378]),
    (call(op::WRITE, DESCRIPTOR), &[1, 18, 20, 296, 328], &[4, 181, 146, 334, 379]),
    (copy(via::SENDFILE), &[40], &[187, 239]),
    (copy(via::SPLICE), &[275], &[313]),
    (copy(via::COPY_FILE_RANGE), &[326], &[377]),
    (call(op::FSYNC, DESCRIPTOR), &[74], &[118]),
    (call(op::FDATASYNC, DESCRIPTOR), &[75], &[148]),
    (call(op::SYNC_FILE_RANGE, DESCRIPTOR), &[277], &[314]),
    (call(op::SYNCFS, DESCRIPTOR), &[306], &[344]),
    (call(op::MSYNC, MAPPING), &[26], &[144]),
    (call(op::SYNC, NOTHING), &[162], &[36]),
    // open and creat; openat and openat2; open_by_handle_at.
    (call(op::OPEN, PATH), &[2, 85], &[5, 8]),
    (call(op::OPEN, PATH_AT), &[257, 437], &[295, 437]),
    (call(op::OPEN, HANDLE), &[304], &[342]),
    (call(op::CLOSE, DESCRIPTOR), &[3], &[6]),
    (call(op::TRUNCATE, DESCRIPTOR), &[77], &[93, 194]),
    (call(op::TRUNCATE, PATH), &[76], &[92, 193]),
    (call(op::FALLOCATE, DESCRIPTOR), &[285], &[324]),
    (call(op::READDIR, DESCRIPTOR), &[78, 217], &[89, 141, 220]),
    // fstat and fstatfs.
    (call(op::STAT, DESCRIPTOR), &[5, 138], &[28, 108, 197, 100, 269]),
    // stat, lstat, access, readlink and statfs.
    (call(op::STAT, PATH), &[4, 6, 21, 89, 137], &[18, 106, 195, 84, 107, 196, 33, 85, 99, 268]),
    // newfstatat, statx, faccessat, faccessat2 and readlinkat.
    (call(op::STAT, PATH_AT), &[262, 332, 269, 439, 267], &[300, 383, 307, 439, 305]),
    // unlink and rmdir.
    (call(op::UNLINK, PATH), &[87, 84], &[10, 40]),
    (call(op::UNLINK, PATH_AT), &[263], &[301]),
    (call(op::RENAME, PATH), &[82], &[38]),
    (call(op::RENAME, PATH_AT), &[264, 316], &[302, 353]),
    (call(op::MKDIR, PATH), &[83], &[39]),
    (call(op::MKDIR, PATH_AT), &[258], &[296]),
    // mknod; mknodat and linkat; link and symlink; symlinkat.
    (call(op::CREATE, PATH), &[133], &[14]),
    (call(op::CREATE, PATH_AT), &[259, 265], &[297, 303]),
    (call(op::CREATE, LATER_PATH), &[86, 88], &[9, 83]),
    (call(op::CREATE, LATER_PATH_AT), &[266], &[304]),
    // fchmod and fchown.
    (call(op::SETATTR, DESCRIPTOR), &[91, 93], &[94, 95, 207]),
    // chmod, chown, lchown, utime and utimes.
    (call(op::SETATTR, PATH), &[90, 92, 94, 132, 235], &[15, 182, 212, 16, 198, 30, 271]),
    // fchmodat, fchmodat2, fchownat, futimesat and utimensat.
    (call(op::SETATTR, PATH_AT), &[268, 452, 260, 261, 280], &[306, 452, 298, 299, 320, 412]),
    (call(op::UMOUNT, PATH), &[166], &[22, 52]),
    (call(op::LOCK, FLOCK), &[73], &[143]),
    (call(op::LOCK, FCNTL), &[72], &[55, 221]),
    // The command decides its operation.
    (call(0, IOCTL), &[16], &[54]),
];

pub fn table() -> [u32; 2 * SYSCALLS] {
    let mut table = [0; 2 * SYSCALLS];
    for &(call, numbers, numbers_32) in CALLS {
        let numbers_32 = numbers_32.iter().map(|number| SYSCALLS + number);
        for position in numbers.iter().copied().chain(numbers_32) {
            table[position] = call.0;
        }
    }
    table
}
