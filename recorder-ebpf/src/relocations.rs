//! The instructions that the recorder relocates: see [`iorec_abi::relocations`].

use core::arch::asm;
use core::mem::{transmute, transmute_copy};

use iorec_abi::relocations::{CAST, OFFSET, SETTING, TABLES};
use iorec_abi::tables::Tables;

/// A pointer whose type the verifier knows. It may be null.
pub type Pointer = *const u8;

/// What one load instruction can give: an integer or a pointer, or a wrapper of one.
///
/// # Safety
/// Any bytes must be a valid value of the type.
pub unsafe trait Scalar {}

macro_rules! scalars {
    ($($type:ty),*) => {$(
        // SAFETY: any bytes are a valid integer or raw pointer.
        unsafe impl Scalar for $type {}
    )*};
}

scalars!(u8, u16, u32, u64, i64, Pointer);

/// A setting. The verifier sees a constant, and removes the code that it rules out.
macro_rules! config {
    ($($field:ident).+) => {
        crate::relocations::setting::<{ position!($($field).+) }>()
    };
}

/// Whether the kernel is older in that way. It is known to be false in the first build.
macro_rules! older {
    ($flag:ident) => {
        crate::IS_OLDER && config!(older.$flag) != 0
    };
}

/// Whether a number has the bit that a setting gives. It takes no more than a constant would.
macro_rules! has_bit {
    ($value:expr, $field:ident) => {
        crate::relocations::has_any::<{ position!($field) }>(u64::from($value))
    };
}

/// Whether a number is below a setting, which must be below 2^31. Likewise.
macro_rules! is_below {
    ($value:expr, $field:ident) => {
        crate::relocations::is_below::<{ position!($field) }>($value)
    };
}

/// An argument of one of the block tracepoints that once began with the queue.
macro_rules! argument {
    ($context:ident, $tracepoint:ident.$which:ident) => {{
        const POSITION: usize = core::mem::offset_of!(iorec_abi::older::Arguments, $which) / 4;
        if crate::IS_OLDER {
            let context = aya_ebpf::EbpfContext::as_ptr($context).cast_const().cast();
            field!(context, older.arguments.$tracepoint.$which)
        } else {
            $context.arg(POSITION)
        }
    }};
}

/// Reads a kernel object at the offset that a setting gives.
macro_rules! field {
    ($object:expr, $($field:ident).+) => {
        crate::relocations::load::<_, { position!($($field).+) }>($object)
    };
}

macro_rules! position {
    ($($field:ident).+) => {
        core::mem::offset_of!(iorec_abi::config::Config, $($field).+)
    };
}

/// A pointer to an entry of one of the tables. The index wraps around.
macro_rules! entry {
    ($table:ident[$index:expr]) => {{
        use iorec_abi::tables::Tables;
        let table =
            crate::relocations::table::<_, { core::mem::offset_of!(Tables, $table) }>(|tables| {
                &tables.$table
            });
        crate::relocations::wrapping_entry(table, $index)
    }};
}

#[inline(always)]
pub fn setting<const POSITION: usize>() -> u32 {
    let value: u64;
    // SAFETY: it only sets a register, to what the recorder takes from a `u32`.
    unsafe {
        asm!("{} = {}", out(reg) value, const SETTING + POSITION as i32, options(nomem, nostack));
        core::hint::assert_unchecked(value <= u32::MAX.into());
    }
    value as u32
}

#[inline(always)]
pub fn has_any<const POSITION: usize>(value: u64) -> bool {
    // SAFETY: it only tests a register.
    unsafe {
        asm!(
            "if {} & {} goto {}",
            in(reg) value,
            const SETTING + POSITION as i32,
            label { return true },
            options(nomem, nostack),
        );
    }
    false
}

#[inline(always)]
pub fn is_below<const POSITION: usize>(value: u64) -> bool {
    // SAFETY: it only tests a register.
    unsafe {
        asm!(
            "if {} >= {} goto {}",
            in(reg) value,
            const SETTING + POSITION as i32,
            label { return false },
            options(nomem, nostack),
        );
    }
    true
}

/// Does arithmetic with a setting, which must be below 2^31.
#[cfg(not(feature = "older"))]
macro_rules! with_setting {
    ($value:expr, $operator:literal, $field:ident) => {{
        let mut value: u64 = $value;
        // SAFETY: it only computes.
        unsafe {
            core::arch::asm!(
                concat!("{} ", $operator, "= {}"),
                inout(reg) value,
                const iorec_abi::relocations::SETTING + position!($field) as i32,
                options(pure, nomem, nostack),
            );
        }
        value
    }};
}

/// A probe that asks for a field twice may get its first reading again, as a load costs seven
/// instructions on Linux 6.1.
#[inline(always)]
#[expect(clippy::pointers_in_nomem_asm_block, reason = "no Rust code writes a kernel object")]
pub fn load<T: Scalar, const POSITION: usize>(object: Pointer) -> T {
    const { assert!(matches!(size_of::<T>(), 1 | 2 | 4 | 8)) };
    let value: u64;
    macro_rules! load {
        ($type:literal) => {
            asm!(
                concat!("{} = *(", $type, " *)({} - {})"),
                lateout(reg) value,
                in(reg) object,
                const -(OFFSET as i32) - POSITION as i32,
                options(pure, nomem, nostack),
            )
        };
    }
    // SAFETY: the verifier checks the offset and size against the object's BTF type before the
    // program may run, and the kernel turns a load through a bad pointer into zero. A narrow load
    // clears the rest of its register, whose first bytes are its value on this little-endian
    // target, and any bytes are a valid `T`.
    unsafe {
        match size_of::<T>() {
            1 => load!("u8"),
            2 => load!("u16"),
            4 => load!("u32"),
            _ => load!("u64"),
        }
        core::hint::assert_unchecked(value <= u64::MAX >> (64 - 8 * size_of::<T>()));
        transmute_copy(&value)
    }
}

/// What lies that far into the tables. The function only gives its type.
#[inline(always)]
pub fn table<T, const POSITION: usize>(_field: fn(&Tables) -> &T) -> *mut T {
    address::<T, POSITION>()
}

#[inline(always)]
pub fn address<T, const POSITION: usize>() -> *mut T {
    let address;
    // SAFETY: it only sets a register.
    unsafe {
        asm!(
            "{} = {} ll",
            out(reg) address,
            const (POSITION as u64) << 32 | TABLES as u64,
            options(nomem, nostack),
        );
    }
    address
}

#[inline(always)]
pub fn wrapping_entry<T, const N: usize>(table: *mut [T; N], mut index: u64) -> *mut T {
    const { assert!(N.is_power_of_two()) };
    // SAFETY: it only masks a register. The compiler would drop a mask that it can prove idle,
    // which the verifier may not be able to.
    unsafe { asm!("{} &= {}", inout(reg) index, const N - 1, options(pure, nomem, nostack)) };
    table.cast::<T>().wrapping_add(index as usize)
}

/// Tells the verifier an address's type, by its BTF id. Null on a kernel that cannot.
#[inline(always)]
pub fn cast(address: u64, type_id: u32) -> Pointer {
    // SAFETY: that is the kernel function's signature, and it accepts any address.
    unsafe {
        transmute::<usize, extern "C" fn(u64, u32) -> Pointer>(CAST as usize)(address, type_id)
    }
}
