//! The placeholders that stand in the probes' instructions for what only the recorder knows. It
//! relocates them before it loads the probes, as libbpf does for CO-RE, so reading a setting or a
//! kernel field takes one instruction.

/// Plus its position in [`crate::config::Config`], a setting: the constant of a move, of
/// arithmetic or of a comparison.
pub const SETTING: i32 = 0x10EC_0000;
/// Plus that position, a setting that is the offset of a load. The stack is far smaller than this.
pub const OFFSET: i16 = -0x7000;
/// An address in [`crate::tables`]: the low half of a 64-bit constant whose high half says how far
/// into them it is.
pub const TABLES: i32 = 0x10EC_7AB1;
/// The helper that stands for the kernel function `bpf_rdonly_cast`.
pub const CAST: i32 = 0x10EC_CA57;
