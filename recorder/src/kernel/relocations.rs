//! Replaces the placeholders in the probes' instructions: see [`iorec_abi::relocations`].

use std::os::fd::RawFd;

use iorec_abi::config::Config;
use iorec_abi::relocations::{CAST, OFFSET, SETTING, TABLES};
use object::{Object, ObjectSection, SectionKind};

/// Operation codes, as in the kernel's BPF instruction set (RFC 9669).
mod code {
    pub const MOVE_32: u8 = 0xb4;
    pub const MOVE_64: u8 = 0xb7;
    /// Multiply, AND and modulo; jump if at least, if any bit is set and if less. Each with a constant.
    pub const WITH_SETTING: [u8; 6] = [0x27, 0x57, 0x97, 0x35, 0x45, 0xa5];
    pub const WIDE_CONSTANT: u8 = 0x18;
    pub const CALL: u8 = 0x85;
    pub const LOADS: [u8; 4] = [0x61, 0x69, 0x71, 0x79];
}

/// As the source register, these say that a constant is a map's value, and that a call is to a
/// kernel function (`BPF_PSEUDO_MAP_VALUE` and `BPF_PSEUDO_KFUNC_CALL`):
/// <https://github.com/gregkh/linux/blob/v6.12.122/include/uapi/linux/bpf.h#L1316>
/// <https://github.com/gregkh/linux/blob/v6.12.122/include/uapi/linux/bpf.h#L1346>
const MAP_VALUE: u8 = 2 << 4;
const KERNEL_FUNCTION: u8 = 2 << 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Instruction {
    code: u8,
    registers: u8,
    offset: i16,
    value: i32,
}

impl Instruction {
    fn parse([code, registers, offset @ .., a, b, c, d]: [u8; 8]) -> Self {
        let (offset, value) = (i16::from_le_bytes(offset), i32::from_le_bytes([a, b, c, d]));
        Self { code, registers, offset, value }
    }

    fn bytes(self) -> [u8; 8] {
        let ([low, high], [a, b, c, d]) = (self.offset.to_le_bytes(), self.value.to_le_bytes());
        [self.code, self.registers, low, high, a, b, c, d]
    }
}

/// A copy of the object that is ready to load. `place` gives the map that holds a byte of the
/// tables, and how far into it that is.
pub fn apply(
    object: &[u8],
    config: &Config,
    place: impl Fn(usize) -> (RawFd, usize),
) -> Result<Vec<u8>, String> {
    let file = object::File::parse(object).expect("the probe object is an ELF file");
    let mut result = object.to_vec();
    let texts = file.sections().filter(|section| section.kind() == SectionKind::Text);
    for (start, length) in texts.filter_map(|section| section.file_range()) {
        let mut text = result[start as usize..][..length as usize].as_chunks_mut().0.iter_mut();
        while let Some(bytes) = text.next() {
            let low = Instruction::parse(*bytes);
            if (low.code, low.value) == (code::WIDE_CONSTANT, TABLES)
                && let Some(next) = text.next()
            {
                let high = Instruction::parse(*next);
                let (map, offset) = place(high.value as usize);
                *bytes =
                    Instruction { registers: low.registers | MAP_VALUE, value: map, ..low }.bytes();
                *next = Instruction { value: offset as i32, ..high }.bytes();
            } else {
                *bytes = relocate(low, config)?.bytes();
            }
        }
    }
    Ok(result)
}

fn relocate(original: Instruction, config: &Config) -> Result<Instruction, String> {
    let setting = |position: i32| config.words().get(usize::try_from(position).ok()? / 4).copied();
    let Instruction { code, offset, value, .. } = original;
    Ok(match code {
        code::MOVE_64 if let Some(setting) = setting(value.wrapping_sub(SETTING)) => {
            Instruction { code: code::MOVE_32, value: setting as i32, ..original }
        }
        _ if code::WITH_SETTING.contains(&code)
            && let Some(setting) = setting(value.wrapping_sub(SETTING)) =>
        {
            Instruction { value: setting as i32, ..original }
        }
        _ if code::LOADS.contains(&code)
            && let Some(setting) = setting(i32::from(offset) - i32::from(OFFSET)) =>
        {
            let too_far = |_| format!("has a field {setting} bytes into its struct");
            Instruction { offset: setting.try_into().map_err(too_far)?, ..original }
        }
        code::CALL if value == CAST => match config.cast_function as i32 {
            0 => Instruction { code: code::MOVE_64, value: 0, ..original },
            value => Instruction { registers: KERNEL_FUNCTION, value, ..original },
        },
        _ => original,
    })
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use super::*;

    #[test]
    fn only_placeholders_are_replaced() {
        let mut config = Config { rings: u32::MAX, ..Config::ZERO };
        config.offsets.bio_size = 40;
        let relocated = |config: &Config, code, offset, value| {
            let result = relocate(Instruction { code, registers: 1, offset, value }, config)?;
            Ok::<_, String>((result.code, result.offset, result.value))
        };
        let rings = SETTING + offset_of!(Config, rings) as i32;
        let size = OFFSET + offset_of!(Config, offsets.bio_size) as i16;
        assert_eq!(relocated(&config, 0xb7, 0, rings), Ok((0xb4, 0, -1)));
        assert_eq!(relocated(&config, 0x61, size, 0), Ok((0x61, 40, 0)));
        assert_eq!(relocated(&config, 0x57, 0, rings), Ok((0x57, 0, -1)));
        assert_eq!(relocated(&config, 0xa5, 3, rings), Ok((0xa5, 3, -1)));
        assert_eq!(relocated(&config, 0x85, 0, CAST), Ok((0xb7, 0, 0)));
        for (code, offset, value) in [(0xb7, 0, i32::MIN), (0x79, -512, 0), (0x79, i16::MAX, 0)] {
            assert_eq!(relocated(&config, code, offset, value), Ok((code, offset, value)));
        }
        config.offsets.bio_size = 40_000;
        assert!(relocated(&config, 0x61, size, 0).unwrap_err().contains("40000 bytes"));
    }
}
