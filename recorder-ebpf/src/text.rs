//! Strings that lie in the running task's memory or in the kernel's.

use aya_ebpf::helpers::generated::{bpf_probe_read_kernel, bpf_probe_read_user};
use iorec_abi::mix;
use iorec_abi::notes::LONG_NAME;
use zerocopy::FromBytes;

use crate::kernel::repeat;
use crate::probe_read::obscure;

/// `None` if its page is not in memory.
#[inline(always)]
pub fn read<T: FromBytes>(address: u64) -> Option<T> {
    let mut value = T::new_zeroed();
    let (target, size) = ((&raw mut value).cast(), size_of::<T>() as u32);
    // SAFETY: either helper writes `size` bytes, and any bytes are a valid `T`.
    let status = unsafe {
        if address.cast_signed() < 0 {
            bpf_probe_read_kernel(target, size, address as _)
        } else {
            bpf_probe_read_user(target, size, address as _)
        }
    };
    (status == 0).then_some(value)
}

/// Zero if it cannot be read. The verifier checks an exported function once, and any other at
/// each call.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn byte_at(address: u64) -> u64 {
    read::<u8>(address).map_or(0, u64::from)
}

#[inline(always)]
pub fn byte(address: u64) -> u8 {
    byte_at(address) as u8
}

/// Up to the next slash, or the end.
#[inline(always)]
pub fn name_length(start: u64) -> u64 {
    measure_name(start)
}

loop_bodies! {
    fn measure_name(start: u64) -> u64 {
        #[inline(always)]
        extern "C" fn ends(index: u64, start: &mut u64) -> i64 {
            matches!(byte(*start + index), 0 | b'/').into()
        }
        u64::from(repeat(LONG_NAME as u32, &mut { start }, ends)).wrapping_sub(1)
    }
}

#[inline(always)]
pub fn are_same(one: u64, other: u64, length: u64) -> bool {
    have_same_bytes(one, other, length) != 0
}

/// Zero if they differ. They are not empty.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn have_same_bytes(one: u64, other: u64, length: u64) -> u64 {
    #[inline(always)]
    extern "C" fn step(_step: u64, [one, other, left]: &mut [u64; 3]) -> i64 {
        let before = *left;
        *left = compare_last(*one, *other, before);
        (*left == 0 || *left == before).into()
    }
    let mut state = [one, other, length];
    obscure(&mut state);
    repeat(LONG_NAME as u32, &mut state, step);
    (state[2] == 0).into()
}

loop_bodies! {
    /// How many bytes are left that may differ.
    fn compare_last(one: u64, other: u64, left: u64) -> u64 {
        // A call of `byte` would be one more than the verifier lets calls be deep.
        left - u64::from(read::<u8>(one + left - 1) == read(other + left - 1))
    }
}

/// Of as much of the string as a note holds.
#[inline(always)]
pub fn hash(seed: u64, start: u64) -> u64 {
    #[inline(always)]
    extern "C" fn add(index: u64, [start, hash]: &mut [u64; 2]) -> i64 {
        let next = byte(*start + index);
        *hash = mix(*hash, next.into());
        (next == 0).into()
    }
    let mut state = [start, seed];
    repeat(LONG_NAME as u32, &mut state, add);
    state[1]
}
