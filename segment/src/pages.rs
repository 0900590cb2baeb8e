//! Encodes a column of integers as the body of one Parquet data page.
//!
//! The parquet crate's encoders handle every type and every value one by one, and cost more than
//! all the rest of the recorder. These do the same job for integers alone, in whole columns, and
//! prefer whole bytes, which zstd compresses better and faster. The crate still writes the file.
//! The encodings are those of <https://parquet.apache.org/docs/file-format/data-pages/encodings/>.

use std::ops::{BitAnd, BitOr, BitXor, Shr};

use parquet::basic::Encoding;

/// The usual sizes, which every reader supports.
const BLOCK: usize = 128;
const MINIBLOCK: usize = 32;
/// Those that DuckDB writes. Steps of one byte have no use for a choice of widths.
const STEPS_BLOCK: usize = 2048;
const STEPS_MINIBLOCK: usize = 256;

/// So few are told apart as cheaply as the steps between them.
const FEW_VALUES: usize = 8;

/// How a column's values follow each other, on the whole.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Course {
    Rising,
    /// Each is near the one before.
    Wandering,
    Any,
}

/// Narrow numbers stay narrow, so that one instruction takes many of them.
trait Word:
    Copy
    + Into<u64>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Shr<u32, Output = Self>
{
    fn truncate(word: u64) -> Self;
    fn minus(self, other: Self) -> Self;
}

macro_rules! words {
    ($($variant:ident $word:ty),*) => {
        /// Signed numbers are given as their 64 bits.
        #[derive(Clone, Copy)]
        pub enum Values<'a> {
            $($variant(&'a [$word]),)*
        }

        impl Values<'_> {
            fn is_empty(self) -> bool {
                match self {
                    $(Self::$variant(values) => values.is_empty(),)*
                }
            }

            /// Appends them in the encoding that suits them. Returns it, with its dictionary if
            /// it has one.
            pub fn write(self, course: Course, page: &mut Vec<u8>) -> (Encoding, Option<Progression>) {
                match self {
                    $(Self::$variant(values) => write_values(values, course, page),)*
                }
            }
        }

        $(
            impl Word for $word {
                fn truncate(word: u64) -> Self {
                    word as Self
                }

                fn minus(self, other: Self) -> Self {
                    self.wrapping_sub(other)
                }
            }

            impl<'a> From<&'a [$word]> for Values<'a> {
                fn from(values: &'a [$word]) -> Self {
                    Self::$variant(values)
                }
            }
        )*
    };
}

words!(U8 u8, U16 u16, U32 u32, U64 u64);

/// A column's values, and for a nullable one, which rows have them.
pub struct Cells<'a> {
    pub values: Values<'a>,
    /// One bit for each row, lowest first.
    pub present: &'a [u8],
}

impl Cells<'_> {
    /// Definition levels, with their length in front.
    pub fn write_levels(&self, rows: usize, page: &mut Vec<u8>) {
        let start = page.len() + 4;
        page.resize(start, 0);
        if self.values.is_empty() {
            write_repeated_zero(rows, page);
        } else {
            write_varint((self.present.len() as u64) << 1 | 1, page);
            page.extend_from_slice(self.present);
        }
        let length = (page.len() - start) as u32;
        page[start - 4..start].copy_from_slice(&length.to_le_bytes());
    }
}

/// A dictionary that needs no look-ups: `first`, `first + step` and so on, where `step` is a
/// power of two.
#[derive(Clone, Copy)]
pub struct Progression {
    first: i64,
    shift: u32,
    pub length: usize,
}

impl Progression {
    /// `None` if the values are too far apart for it to pay.
    #[inline(always)]
    fn covering<W: Word>(values: &[W]) -> Option<Self> {
        // Every value lies between these two, and has the bits in which they agree.
        let (all, any) = values
            .iter()
            .fold((values[0], values[0]), |(all, any), &value| (all & value, any | value));
        let varying: u64 = (all ^ any).into();
        let shift = varying.trailing_zeros() % 64;
        let length = usize::try_from(varying >> shift).ok()?.checked_add(1)?;
        (length <= 256 || length <= (values.len() / 8).min(1 << 16)).then_some(Self {
            first: all.into() as i64,
            shift,
            length,
        })
    }

    pub fn write(self, value_bytes: usize, page: &mut Vec<u8>) {
        for index in 0..self.length as i64 {
            page.extend_from_slice(
                &self.first.wrapping_add(index << self.shift).to_le_bytes()[..value_bytes],
            );
        }
    }

    #[inline(always)]
    fn write_indices<W: Word>(self, values: &[W], page: &mut Vec<u8>) {
        if self.length == 1 {
            page.push(1);
            return write_repeated_zero(values.len(), page);
        }
        let index_bytes = if self.length <= 256 { 1 } else { 2 };
        page.push(8 * index_bytes as u8);
        let groups = values.len().div_ceil(8);
        write_varint((groups as u64) << 1 | 1, page);
        let end = page.len() + groups * 8 * index_bytes;
        let first = W::truncate(self.first as u64);
        let indices = values.iter().map(|&value| ((value ^ first) >> self.shift).into());
        match index_bytes {
            1 => page.extend(indices.map(|index| index as u8)),
            _ => page.extend(indices.flat_map(|index| (index as u16).to_le_bytes())),
        }
        page.resize(end, 0);
    }
}

fn write_values<W: Word>(
    values: &[W],
    course: Course,
    page: &mut Vec<u8>,
) -> (Encoding, Option<Progression>) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_wide_registers<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: the CPU has just been found to have that feature.
        return unsafe {
            with_wide_registers(
                #[inline(always)]
                || choose_and_write(values, course, page),
            )
        };
    }
    choose_and_write(values, course, page)
}

#[inline(always)]
fn choose_and_write<W: Word>(
    values: &[W],
    course: Course,
    page: &mut Vec<u8>,
) -> (Encoding, Option<Progression>) {
    if values.is_empty() {
        return (Encoding::PLAIN, None);
    }
    if course != Course::Rising
        && let Some(progression) = Progression::covering(values)
    {
        let wanders = course == Course::Wandering && progression.length > FEW_VALUES;
        if wanders && write_steps(values, page) {
            return (Encoding::DELTA_BINARY_PACKED, None);
        }
        progression.write_indices(values, page);
        return (Encoding::RLE_DICTIONARY, Some(progression));
    }
    write_deltas(values, page);
    (Encoding::DELTA_BINARY_PACKED, None)
}

/// Deltas that each fit a byte, which stands for the same one throughout. Otherwise it writes nothing.
#[inline(always)]
fn write_steps<W: Word>(values: &[W], page: &mut Vec<u8>) -> bool {
    const LEAST: i64 = i8::MIN as i64;
    let step = |(&earlier, &later): (&W, &W)| later.minus(earlier).minus(W::truncate(LEAST as u64));
    let steps = |from: usize| values[from..].iter().zip(&values[from + 1..]).map(step);
    let any = steps(0).fold(W::truncate(0), BitOr::bitor);
    // In a narrower word, a step that wraps around would pass for a small one.
    if size_of::<W>() < size_of::<i32>() || any.into() > u8::MAX.into() {
        return false;
    }
    for header in [STEPS_BLOCK, STEPS_BLOCK / STEPS_MINIBLOCK, values.len()] {
        write_varint(header as u64, page);
    }
    write_signed(values[0].into() as i64, page);
    for first in (0..values.len() - 1).step_by(STEPS_BLOCK) {
        let count = (values.len() - 1 - first).min(STEPS_BLOCK);
        write_signed(LEAST, page);
        page.extend_from_slice(&[u8::BITS as u8; STEPS_BLOCK / STEPS_MINIBLOCK]);
        let end = page.len() + count.next_multiple_of(STEPS_MINIBLOCK);
        page.extend(steps(first).take(count).map(|step| step.into() as u8));
        page.resize(end, 0);
    }
    true
}

#[inline(always)]
fn write_deltas<W: Word>(values: &[W], page: &mut Vec<u8>) {
    for header in [BLOCK, BLOCK / MINIBLOCK, values.len()] {
        write_varint(header as u64, page);
    }
    write_signed(values[0].into() as i64, page);
    let mut deltas = [[0; MINIBLOCK]; BLOCK / MINIBLOCK];
    for (earlier, later) in values.chunks(BLOCK).zip(values[1..].chunks(BLOCK)) {
        let (used, padding) = deltas.as_flattened_mut().split_at_mut(later.len());
        padding.fill(0);
        for ((delta, &earlier), &later) in used.iter_mut().zip(earlier).zip(later) {
            *delta = later.into().wrapping_sub(earlier.into()) as i64;
        }
        // Any lower bound will do, and zero spares a pass over times, which never go back.
        let (mut least, mut bits) = (0, bits_of(&deltas));
        if bits.iter().any(|&bits| bits < 0) {
            let used = &mut deltas.as_flattened_mut()[..later.len()];
            least = used.iter().copied().min().unwrap_or(0);
            used.iter_mut().for_each(|delta| *delta = delta.wrapping_sub(least));
            bits = bits_of(&deltas);
        }
        write_signed(least, page);
        let mut bytes = [0; BLOCK / MINIBLOCK];
        for (bytes, bits) in bytes.iter_mut().zip(bits) {
            *bytes = (i64::BITS - bits.leading_zeros()).div_ceil(8) as u8;
        }
        page.extend_from_slice(&(u32::from_ne_bytes(bytes) * 8).to_ne_bytes());
        for (miniblock, bytes) in deltas.iter().zip(bytes) {
            write_miniblock(miniblock, bytes, page);
        }
    }
}

/// For each miniblock, the bits that any of its deltas has.
#[inline(always)]
fn bits_of(deltas: &[[i64; MINIBLOCK]; BLOCK / MINIBLOCK]) -> [i64; BLOCK / MINIBLOCK] {
    let mut bits = [0; BLOCK / MINIBLOCK];
    for (bits, miniblock) in bits.iter_mut().zip(deltas) {
        *bits = miniblock.iter().fold(0, |any, delta| any | delta);
    }
    bits
}

#[inline(always)]
fn narrowed<T: Copy + Default>(
    deltas: &[i64; MINIBLOCK],
    narrow: impl Fn(i64) -> T,
) -> [T; MINIBLOCK] {
    let mut all = [T::default(); MINIBLOCK];
    all.iter_mut().zip(deltas).for_each(|(narrower, &delta)| *narrower = narrow(delta));
    all
}

#[inline(always)]
fn write_miniblock(deltas: &[i64; MINIBLOCK], bytes: u8, page: &mut Vec<u8>) {
    fn write<const BYTES: usize>(deltas: &[i64; MINIBLOCK], page: &mut Vec<u8>) {
        let start = page.len();
        page.resize(start + BYTES * MINIBLOCK + 8, 0);
        let packed = &mut page[start..][..BYTES * MINIBLOCK + 8];
        // Each overwrites the zeros of the one before.
        for (index, delta) in deltas.iter().enumerate() {
            packed[index * BYTES..][..8].copy_from_slice(&delta.to_le_bytes());
        }
        page.truncate(start + BYTES * MINIBLOCK);
    }
    match bytes {
        0 => {}
        // These widths are a register's, so several are narrowed at once.
        1 => page.extend_from_slice(&narrowed(deltas, |it| it as u8)),
        2 => {
            page.extend_from_slice(narrowed(deltas, |it| (it as u16).to_le_bytes()).as_flattened())
        }
        4 => {
            page.extend_from_slice(narrowed(deltas, |it| (it as u32).to_le_bytes()).as_flattened())
        }
        3 => write::<3>(deltas, page),
        5 => write::<5>(deltas, page),
        6 => write::<6>(deltas, page),
        7 => write::<7>(deltas, page),
        _ => write::<8>(deltas, page),
    }
}

/// One run in the RLE and bit-packing hybrid, for a width of up to 8 bits.
fn write_repeated_zero(count: usize, page: &mut Vec<u8>) {
    write_varint((count as u64) << 1, page);
    page.push(0);
}

fn write_signed(value: i64, page: &mut Vec<u8>) {
    write_varint((value << 1 ^ value >> 63) as u64, page);
}

fn write_varint(mut value: u64, page: &mut Vec<u8>) {
    while value >= 0x80 {
        page.push(value as u8 | 0x80);
        value >>= 7;
    }
    page.push(value as u8);
}
