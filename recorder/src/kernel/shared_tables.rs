//! The BPF arrays in which the probes and the recorder share their tables and rings.

use std::ops::Range;
use std::os::fd::{AsFd, AsRawFd, RawFd};

use aya::Ebpf;
use aya::maps::{Map, MapData};
use aya_obj::generated::bpf_map_type::BPF_MAP_TYPE_ARRAY;
use iorec_abi::RingSlot;
use iorec_abi::tables::{MAX_BYTES, PerRing, SECOND_HALF, Tables};
use memmap2::MmapOptions;

use super::error::Error;
use super::mapped::MappedArray;
use super::permission::refusal;
use super::ring_size::RingSize;
use super::rings::Rings;
use crate::error::SystemError;

/// <https://github.com/gregkh/linux/blob/v6.12.122/include/uapi/linux/bpf.h#L1391>
const BPF_F_MMAPABLE: u32 = 1 << 10;

/// A map that holds the tables from some byte on.
struct Piece {
    start: usize,
    map: MapData,
    bytes: MappedArray<u8>,
}

/// The maps that hold [`Tables`] and, for the first build of the probes, each [`PerRing`].
pub struct SharedTables {
    pieces: Vec<Piece>,
    /// Each ring's [`PerRing`], and its slots if they follow that.
    per_ring: Option<MappedArray<u8>>,
    pub ring_stride: usize,
}

impl SharedTables {
    pub fn new(size: RingSize) -> Result<Self, Error> {
        let total = |stride| size_of::<Tables>() + size.rings as usize * stride;
        let with_slots = size_of::<PerRing>() + (size_of::<RingSlot>() << size.shift);
        let ring_stride =
            if total(with_slots) < MAX_BYTES { with_slots } else { size_of::<PerRing>() };
        let whole = Piece::new(0..total(ring_stride))?;
        let per_ring = whole.bytes.part(size_of::<Tables>(), size.rings as usize * ring_stride);
        Ok(Self { pieces: vec![whole], per_ring: Some(per_ring), ring_stride })
    }

    /// For the older probes, which bring the rings' maps themselves: see [`Self::map_rings`].
    pub fn in_halves() -> Result<Self, Error> {
        let pieces =
            vec![Piece::new(0..SECOND_HALF)?, Piece::new(SECOND_HALF..size_of::<Tables>())?];
        Ok(Self { pieces, per_ring: None, ring_stride: size_of::<PerRing>() })
    }

    pub fn map_rings(&mut self, ebpf: &Ebpf, size: RingSize) -> Result<(), Error> {
        if let Some(Map::Array(map)) = ebpf.map("RINGS") {
            self.per_ring = Some(map_memory(map, size.rings as usize * self.ring_stride)?);
        }
        Ok(())
    }

    fn piece(&self, position: usize) -> &Piece {
        self.pieces.iter().rfind(|piece| piece.start <= position).expect("the first starts at zero")
    }

    /// The map that holds a byte of the tables, and how far into it that is.
    pub fn place(&self, position: usize) -> (RawFd, usize) {
        let piece = self.piece(position);
        (piece.map.fd().as_fd().as_raw_fd(), position - piece.start)
    }

    /// `length` elements, from byte `start` of [`Tables`] on.
    pub fn part<T>(&self, start: usize, length: usize) -> MappedArray<T> {
        let piece = self.piece(start);
        piece.bytes.part(start - piece.start, length)
    }

    pub fn holds_slots(&self) -> bool {
        self.ring_stride > size_of::<PerRing>()
    }

    /// For each ring, `length` elements from byte `start` of its [`PerRing`] on.
    pub fn of_each_ring<T>(&self, start: usize, length: usize) -> Vec<MappedArray<T>> {
        let bytes = self.per_ring.as_ref().expect("the rings have been mapped");
        let rings = (0..bytes.length()).step_by(self.ring_stride);
        rings.map(|ring| bytes.part(ring + start, length)).collect()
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

impl Piece {
    fn new(bytes: Range<usize>) -> Result<Self, Error> {
        let (kind, length) = (BPF_MAP_TYPE_ARRAY as u32, bytes.len());
        let shape = aya_obj::Map::new_from_params(kind, 4, length as u32, 1, BPF_F_MMAPABLE);
        let map = MapData::create(shape, "TABLES", None);
        let map = map.map_err(refusal("create the probes' tables"))?;
        Ok(Self { start: bytes.start, bytes: map_memory(&map, length)?, map })
    }
}

/// The map must have that many bytes (`array_map_mmap`):
/// <https://github.com/gregkh/linux/blob/v6.12.122/kernel/bpf/arraymap.c#L560-L574>
fn map_memory(map: &MapData, length: usize) -> Result<MappedArray<u8>, SystemError> {
    let memory = MmapOptions::new().len(length).map_raw(map.fd().as_fd().as_raw_fd());
    memory.map(MappedArray::new).map_err(SystemError::trying_to("map the probes' tables"))
}
