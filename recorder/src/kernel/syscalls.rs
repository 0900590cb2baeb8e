//! Which system calls are file operations. Their numbers never change:
//! <https://github.com/gregkh/linux/blob/v6.12.122/arch/x86/entry/syscalls/syscall_64.tbl>
//! <https://github.com/gregkh/linux/blob/v6.12.122/arch/x86/entry/syscalls/syscall_32.tbl>
//! <https://github.com/gregkh/linux/blob/v6.12.122/scripts/syscall.tbl>
//! <https://github.com/gregkh/linux/blob/v6.12.122/arch/arm64/tools/syscall_32.tbl>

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

#[derive(Clone, Copy)]
pub enum Numbering {
    X86,
    Arm,
}

/// The 64-bit and the 32-bit numbers. The latter include a call's older and wider versions.
type Numbers = [&'static [usize]; 2];

/// Each with its numbers on x86 and on Arm. arm64 has only the later forms of calls by path.
#[rustfmt::skip]
const CALLS: &[(Call, Numbers, Numbers)] = &[
    // read, pread64, readv, preadv, preadv2, and the same for writes.
    (call(op::READ, DESCRIPTOR), [&[0, 17, 19, 295, 327], &[3, 180, 145, 333, 378]], [&[63, 67, 65, 69, 286], &[3, 180, 145, 361, 392]]),
    (call(op::WRITE, DESCRIPTOR), [&[1, 18, 20, 296, 328], &[4, 181, 146, 334, 379]], [&[64, 68, 66, 70, 287], &[4, 181, 146, 362, 393]]),
    (copy(via::SENDFILE), [&[40], &[187, 239]], [&[71], &[187, 239]]),
    (copy(via::SPLICE), [&[275], &[313]], [&[76], &[340]]),
    (copy(via::COPY_FILE_RANGE), [&[326], &[377]], [&[285], &[391]]),
    (call(op::FSYNC, DESCRIPTOR), [&[74], &[118]], [&[82], &[118]]),
    (call(op::FDATASYNC, DESCRIPTOR), [&[75], &[148]], [&[83], &[148]]),
    (call(op::SYNC_FILE_RANGE, DESCRIPTOR), [&[277], &[314]], [&[84], &[341]]),
    (call(op::SYNCFS, DESCRIPTOR), [&[306], &[344]], [&[267], &[373]]),
    (call(op::MSYNC, MAPPING), [&[26], &[144]], [&[227], &[144]]),
    (call(op::SYNC, NOTHING), [&[162], &[36]], [&[81], &[36]]),
    // open and creat; openat and openat2; open_by_handle_at.
    (call(op::OPEN, PATH), [&[2, 85], &[5, 8]], [&[], &[5, 8]]),
    (call(op::OPEN, PATH_AT), [&[257, 437], &[295, 437]], [&[56, 437], &[322, 437]]),
    (call(op::OPEN, HANDLE), [&[304], &[342]], [&[265], &[371]]),
    (call(op::CLOSE, DESCRIPTOR), [&[3], &[6]], [&[57], &[6]]),
    (call(op::TRUNCATE, DESCRIPTOR), [&[77], &[93, 194]], [&[46], &[93, 194]]),
    (call(op::TRUNCATE, PATH), [&[76], &[92, 193]], [&[45], &[92, 193]]),
    (call(op::FALLOCATE, DESCRIPTOR), [&[285], &[324]], [&[47], &[352]]),
    (call(op::READDIR, DESCRIPTOR), [&[78, 217], &[89, 141, 220]], [&[61], &[141, 217]]),
    // fstat and fstatfs.
    (call(op::STAT, DESCRIPTOR), [&[5, 138], &[28, 108, 197, 100, 269]], [&[80, 44], &[108, 197, 100, 267]]),
    // stat, lstat, access, readlink and statfs.
    (call(op::STAT, PATH), [&[4, 6, 21, 89, 137], &[18, 106, 195, 84, 107, 196, 33, 85, 99, 268]], [&[43], &[106, 195, 107, 196, 33, 85, 99, 266]]),
    // newfstatat, statx, faccessat, faccessat2 and readlinkat.
    (call(op::STAT, PATH_AT), [&[262, 332, 269, 439, 267], &[300, 383, 307, 439, 305]], [&[79, 291, 48, 439, 78], &[327, 397, 334, 439, 332]]),
    // unlink and rmdir.
    (call(op::UNLINK, PATH), [&[87, 84], &[10, 40]], [&[], &[10, 40]]),
    (call(op::UNLINK, PATH_AT), [&[263], &[301]], [&[35], &[328]]),
    (call(op::RENAME, PATH), [&[82], &[38]], [&[], &[38]]),
    (call(op::RENAME, PATH_AT), [&[264, 316], &[302, 353]], [&[38, 276], &[329, 382]]),
    (call(op::MKDIR, PATH), [&[83], &[39]], [&[], &[39]]),
    (call(op::MKDIR, PATH_AT), [&[258], &[296]], [&[34], &[323]]),
    // mknod; mknodat and linkat; link and symlink; symlinkat.
    (call(op::CREATE, PATH), [&[133], &[14]], [&[], &[14]]),
    (call(op::CREATE, PATH_AT), [&[259, 265], &[297, 303]], [&[33, 37], &[324, 330]]),
    (call(op::CREATE, LATER_PATH), [&[86, 88], &[9, 83]], [&[], &[9, 83]]),
    (call(op::CREATE, LATER_PATH_AT), [&[266], &[304]], [&[36], &[331]]),
    // fchmod and fchown.
    (call(op::SETATTR, DESCRIPTOR), [&[91, 93], &[94, 95, 207]], [&[52, 55], &[94, 95, 207]]),
    // chmod, chown, lchown, utime and utimes.
    (call(op::SETATTR, PATH), [&[90, 92, 94, 132, 235], &[15, 182, 212, 16, 198, 30, 271]], [&[], &[15, 182, 212, 16, 198, 269]]),
    // fchmodat, fchmodat2, fchownat, futimesat and utimensat.
    (call(op::SETATTR, PATH_AT), [&[268, 452, 260, 261, 280], &[306, 452, 298, 299, 320, 412]], [&[53, 452, 54, 88], &[333, 452, 325, 326, 348, 412]]),
    (call(op::UMOUNT, PATH), [&[166], &[22, 52]], [&[39], &[52]]),
    (call(op::LOCK, FLOCK), [&[73], &[143]], [&[32], &[143]]),
    (call(op::LOCK, FCNTL), [&[72], &[55, 221]], [&[25], &[55, 221]]),
    // The command decides its operation.
    (call(0, IOCTL), [&[16], &[54]], [&[29], &[54]]),
];

pub fn table(numbering: Numbering) -> [u64; SYSCALLS] {
    let mut table = [0; SYSCALLS];
    for &(call, x86, arm) in CALLS {
        let [numbers, numbers_32] = match numbering {
            Numbering::X86 => x86,
            Numbering::Arm => arm,
        };
        numbers.iter().for_each(|&number| table[number] |= u64::from(call.0));
        numbers_32.iter().for_each(|&number| table[number] |= u64::from(call.0) << 32);
    }
    table
}
