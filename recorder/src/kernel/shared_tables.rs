//! The BPF array in which the probes and the recorder share their tables and rings.

use std::os::fd::{AsFd, AsRawFd, RawFd};

use aya::Ebpf;
use aya::maps::{Map, MapData};
use aya_obj::generated::bpf_map_type::BPF_MAP_TYPE_ARRAY;
use iorec_abi::RingSlot;
use iorec_abi::tables::{MAX_BYTES, PerRing, Tables};
use memmap2::MmapOptions;

use super::error::Error;
use super::mapped::MappedArray;
use super::permission::refusal;
use super::ring_size::RingSize;
use super::rings::Rings;
use crate::error::SystemError;

/// <https://github.com/gregkh/linux/blob/v6.12.122/include/uapi/linux/bpf.h#L1391>
const BPF_F_MMAPABLE: u32 = 1 << 10;

/// The map that holds [`Tables`] and each [`PerRing`].
pub struct SharedTables {
    map: MapData,
    pub bytes: MappedArray<u8>,
    pub ring_stride: usize,
}

impl SharedTables {
    pub fn new(size: RingSize) -> Result<Self, Error> {
        let total = |stride| size_of::<Tables>() + size.rings as usize * stride;
        let with_slots = size_of::<PerRing>() + (size_of::<RingSlot>() << size.shift);
        let ring_stride =
            if total(with_slots) < MAX_BYTES { with_slots } else { size_of::<PerRing>() };
        let bytes = total(ring_stride);
        let shape = aya_obj::Map::new_from_params(
            BPF_MAP_TYPE_ARRAY as u32,
            4,
            bytes as u32,
            1,
            BPF_F_MMAPABLE,
        );
        let map = MapData::create(shape, "TABLES", None);
        let map = map.map_err(refusal("create the probes' tables"))?;
        Ok(Self { bytes: map_memory(&map, bytes)?, map, ring_stride })
    }

    pub fn descriptor(&self) -> RawFd {
        self.map.fd().as_fd().as_raw_fd()
    }

    pub fn holds_slots(&self) -> bool {
        self.ring_stride > size_of::<PerRing>()
    }

    /// For each ring, `length` elements from byte `start` of its [`PerRing`] on.
    pub fn of_each_ring<T>(&self, start: usize, length: usize) -> Vec<MappedArray<T>> {
        let rings = (size_of::<Tables>()..self.bytes.length()).step_by(self.ring_stride);
        rings.map(|ring| self.bytes.part(ring + start, length)).collect()
    }

    /// The rings, whose slots are either here or in the object's own map.
    pub fn rings(&self, ebpf: &Ebpf, size: RingSize) -> Result<Rings, Error> {
        let length = 1 << size.shift;
        let slots = match ebpf.map("SLOTS") {
            Some(Map::Array(map)) if !self.holds_slots() => {
                let all = map_memory(map, size.slots() as usize * size_of::<RingSlot>())?;
                let starts = (0..all.length()).step_by(length * size_of::<RingSlot>());
                starts.map(|start| all.part(start, length)).collect()
            }
            _ => self.of_each_ring(size_of::<PerRing>(), length),
        };
        Ok(Rings::new(size, self.of_each_ring(0, 1), slots))
    }
}

/// The map must have that many bytes (`array_map_mmap`):
/// <https://github.com/gregkh/linux/blob/v6.12.122/kernel/bpf/arraymap.c#L560-L574>
fn map_memory(map: &MapData, length: usize) -> Result<MappedArray<u8>, SystemError> {
    let memory = MmapOptions::new().len(length).map_raw(map.fd().as_fd().as_raw_fd());
    memory.map(MappedArray::new).map_err(SystemError::trying_to("map the probes' tables"))
}
