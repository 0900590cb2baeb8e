//! Requests that should take a device about equally long.

use iorec_schema::operation::{self, flag};
use iorec_schema::rows::{Context, Device};

use super::thresholds::SMALL_REQUEST_BYTES;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Op {
    Read,
    Write,
    /// To the journal, or with FUA.
    DurableWrite,
    Flush,
    /// Discards and the like, whose time says little about the device.
    #[default]
    Other,
}

impl Op {
    pub fn of(context: &Context) -> Self {
        let is_durable =
            context.flags & flag::FUA != 0 || context.content.as_deref() == Some("journal");
        match context.op.as_str() {
            operation::FLUSH => Self::Flush,
            operation::READ => Self::Read,
            operation::WRITE if is_durable => Self::DurableWrite,
            operation::WRITE | "zone_append" => Self::Write,
            _ => Self::Other,
        }
    }

    pub fn is_data(self) -> bool {
        matches!(self, Self::Read | Self::Write)
    }

    pub fn is_for_sync(self) -> bool {
        matches!(self, Self::DurableWrite | Self::Flush)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RequestKind {
    pub op: Op,
    /// Doublings beyond 4 KiB.
    pub size: u8,
    /// Told apart only on disks that seek.
    pub is_sequential: bool,
    pub is_misaligned: bool,
}

impl RequestKind {
    pub const FLUSH: Self =
        Self { op: Op::Flush, size: 0, is_sequential: false, is_misaligned: false };

    pub fn new(op: Op, bytes: u32) -> Self {
        let size = bytes.div_ceil(4096).next_power_of_two().ilog2() as u8;
        Self { op, size, is_sequential: false, is_misaligned: false }
    }

    pub fn is_small(self) -> bool {
        u32::from(self.size) <= (SMALL_REQUEST_BYTES / 4096).ilog2()
    }
}

/// Marks the requests of one disk that are misaligned or sequential, as they end.
pub struct Classifier {
    seeks: bool,
    head: Option<i64>,
}

impl Classifier {
    pub fn new(device: &Device) -> Self {
        Self { seeks: seeks(device), head: None }
    }

    #[inline(always)]
    pub fn kind(&mut self, device: &Device, op: Op, sector: i64, bytes: u32) -> RequestKind {
        let end = sector.saturating_add(i64::from(bytes >> 9));
        RequestKind {
            // A volume's own sectors say nothing about where its disks' blocks begin.
            is_misaligned: device.lower.is_none() && is_misaligned(device, op, sector, bytes),
            is_sequential: self.seeks && self.head.replace(end) == Some(sector),
            ..RequestKind::new(op, bytes)
        }
    }
}

/// Whether a write covers part of a physical block, or a read touches more of them than it needs.
#[inline]
pub fn is_misaligned(device: &Device, op: Op, sector: i64, bytes: u32) -> bool {
    let Some(block) = device.physical_block_size.filter(|&bytes| bytes > 512) else { return false };
    let start = sector.wrapping_mul(512).wrapping_sub(device.alignment_offset_bytes.unwrap_or(0));
    let (into_block, bytes) = (start.rem_euclid(block), i64::from(bytes));
    match op {
        _ if bytes == 0 => false,
        Op::Read => (into_block + bytes - 1) / block > (bytes - 1) / block,
        Op::Write | Op::DurableWrite => into_block != 0 || bytes % block != 0,
        Op::Flush | Op::Other => false,
    }
}

/// The same as a condition on `io`, from SQL for the block size and the alignment offset.
pub fn is_misaligned_sql(block: &str, offset: &str) -> String {
    format!(
        "CASE WHEN op = 'write' THEN (sector * 512 - {offset}) % {block} <> 0 OR bytes % {block} <> 0
              ELSE ((sector * 512 - {offset} + {block}) % {block} + bytes - 1) / {block} > (bytes - 1) / {block} END"
    )
}

/// Virtual disks claim to spin whatever is behind them.
pub fn seeks(device: &Device) -> bool {
    let is_real = |model: &str| !model.contains("QEMU") && !model.contains("Virtual");
    device.rotational == Some(true) && device.model.as_deref().is_some_and(is_real)
}
