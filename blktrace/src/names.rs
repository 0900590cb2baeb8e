//! What a capture's numbers are called in a recording.

use std::collections::BTreeMap;

use iorec_schema::operation::{self, flag};
use iorec_schema::probe::{OP_MASK, OP_WRITE};
use iorec_schema::rows::Device;
use iorec_segment::Namer;

use crate::survey::Survey;
use crate::trace::{LATER_OPERATIONS, Trace, category};

const FLAGS_SHIFT: u32 = 8;
const ROOT_CGROUP: u32 = 1;

/// The low bits of a record's `op_flags`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Op(u8);

impl Op {
    pub const READ: Self = Self(0);
    pub const WRITE: Self = Self(OP_WRITE as u8);
    pub const FLUSH: Self = Self(2);
    pub const DISCARD: Self = Self(3);
    pub const PASSTHROUGH: Self = Self(4);
    /// It neither reads nor writes, and the capture says no more.
    pub const OTHER: Self = Self(5);
    const FIRST_LATER: u8 = 6;
    pub const COUNT: usize = Self::FIRST_LATER as usize + LATER_OPERATIONS.len();

    pub fn index(self) -> usize {
        self.0.into()
    }

    #[inline]
    pub fn of(trace: &Trace) -> Self {
        let later = (trace.categories >> category::LATER_SHIFT).trailing_zeros() as usize;
        match () {
            () if trace.has(category::PASSTHROUGH) => Self::PASSTHROUGH,
            () if later < LATER_OPERATIONS.len() => Self(Self::FIRST_LATER + later as u8),
            () if trace.has(category::DISCARD) => Self::DISCARD,
            () if trace.bytes == 0 && trace.has(category::FLUSH) => Self::FLUSH,
            () if trace.bytes == 0 => Self::OTHER,
            () if trace.has(category::WRITE) => Self::WRITE,
            () if trace.has(category::READ) => Self::READ,
            () => Self::OTHER,
        }
    }

    /// With the flags of an event.
    #[inline]
    pub fn with_flags(self, trace: &Trace) -> u32 {
        let bit = |category, flag: i64| if trace.has(category) { flag as u32 } else { 0 };
        let flags = bit(category::FLUSH, flag::PREFLUSH)
            | bit(category::FUA, flag::FUA)
            | bit(category::AHEAD, flag::READAHEAD)
            | bit(category::SYNC, flag::SYNC)
            | bit(category::META, flag::METADATA);
        u32::from(self.0) | flags << FLAGS_SHIFT
    }

    fn name(self) -> &'static str {
        match self {
            Self::READ => operation::READ,
            Self::WRITE => operation::WRITE,
            Self::FLUSH => operation::FLUSH,
            Self::DISCARD => operation::DISCARD,
            Self::PASSTHROUGH => operation::PASSTHROUGH,
            Self::OTHER => "other",
            Self(later) => LATER_OPERATIONS[usize::from(later - Self::FIRST_LATER)],
        }
    }
}

pub struct Names {
    devices: BTreeMap<u32, Device>,
}

impl Names {
    pub fn new(survey: &Survey, given: &BTreeMap<u32, String>) -> Self {
        let named = |number: u32| match given.get(&number) {
            Some(name) => Device { device: name.clone(), ..Device::unnamed(number) },
            None => Device::unnamed(number),
        };
        let mut devices: BTreeMap<_, _> =
            given.keys().map(|&number| (number, named(number))).collect();
        for (&traced, habits) in &survey.devices {
            let disk = habits.disk.unwrap_or(traced);
            devices.entry(disk).or_insert_with(|| named(disk)).recorded = true;
            let disk = named(disk).device;
            for &source in habits.sources.keys() {
                let device = devices.entry(source).or_insert_with(|| named(source));
                let start = habits.partition_start(traced, source);
                if source == traced || (start.is_some() && !survey.devices.contains_key(&source)) {
                    if source != traced || habits.disk.is_some() {
                        (device.parent, device.start_sector) = (Some(disk.clone()), start);
                        device.recorded = true;
                    }
                } else {
                    let others = device.lower.take().map_or(String::new(), |lower| lower + " ");
                    device.lower = Some(others + &disk);
                }
            }
        }
        Self { devices }
    }

    pub fn partitions(&self) -> impl Iterator<Item = u32> {
        self.devices.iter().filter(|(_, device)| device.parent.is_some()).map(|(&number, _)| number)
    }

    pub fn recorded(&self) -> impl Iterator<Item = &Device> {
        self.devices.values().filter(|device| device.recorded)
    }

    pub fn name(&self, number: u32) -> String {
        self.describe(number).device
    }

    fn describe(&self, number: u32) -> Device {
        self.devices.get(&number).cloned().unwrap_or_else(|| Device::unnamed(number))
    }
}

impl Namer for Names {
    fn operation(&self, op_flags: u32) -> (String, i64) {
        (Op((op_flags & OP_MASK) as u8).name().to_owned(), (op_flags >> FLAGS_SHIFT).into())
    }

    /// A capture has no paths, only the inode number of the cgroup's folder.
    fn cgroup(&self, id: u32) -> Option<String> {
        Some(if id == ROOT_CGROUP { "/".to_owned() } else { format!("inode:{id}") })
    }

    fn device(&mut self, number: u32) -> Device {
        self.describe(number)
    }
}
