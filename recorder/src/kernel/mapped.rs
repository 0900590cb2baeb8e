//! The memory of a BPF array, mapped into this process.

use std::marker::PhantomData;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use aya::maps::MapData;
use aya_obj::generated::bpf_map_type::BPF_MAP_TYPE_ARRAY;
use iorec_schema::probe::Record;
use iorec_schema::probe::tables::{MAX_BYTES, PerRing, Tables};
use memmap2::{MmapOptions, MmapRaw};

use super::permission::refusal;
use super::rings::RingSize;
use crate::error::Error;

/// `BPF_F_MMAPABLE`.
const MAPPABLE: u32 = 1 << 10;

pub struct MappedArray<T> {
    memory: Arc<MmapRaw>,
    start: usize,
    length: usize,
    element: PhantomData<T>,
}

impl MappedArray<u8> {
    /// The map must have that many bytes.
    pub fn new(map: &MapData, length: usize) -> Result<Self, Error> {
        let memory = MmapOptions::new().len(length).map_raw(map.fd().as_fd().as_raw_fd());
        let memory = memory.map_err(Error::system("map the probes' tables"))?.into();
        Ok(Self { memory, start: 0, length, element: PhantomData })
    }

    /// `length` elements, from byte `start` on.
    pub fn part<T>(&self, start: usize, length: usize) -> MappedArray<T> {
        assert!(start.is_multiple_of(align_of::<T>()));
        assert!(start + length * size_of::<T>() <= self.length);
        let (memory, start) = (Arc::clone(&self.memory), self.start + start);
        MappedArray { memory, start, length, element: PhantomData }
    }
}

impl<T> MappedArray<T> {
    pub fn length(&self) -> usize {
        self.length
    }

    /// Valid and aligned for as long as `self` lives. Probes may write there at any time.
    #[inline]
    pub fn pointer(&self, index: usize) -> *mut T {
        assert!(index < self.length);
        self.memory.as_mut_ptr().wrapping_add(self.start).cast::<T>().wrapping_add(index)
    }
}

impl MappedArray<u64> {
    pub fn word(&self, index: usize) -> &AtomicU64 {
        // SAFETY: the pointer is valid and aligned, and probes access the word only as a whole.
        unsafe { AtomicU64::from_ptr(self.pointer(index)) }
    }

    pub fn clear(&self) {
        (0..self.length).for_each(|index| self.word(index).store(0, Ordering::SeqCst));
    }
}

/// The map that holds [`Tables`] and each [`PerRing`].
pub struct SharedTables {
    map: MapData,
    pub bytes: MappedArray<u8>,
    pub ring_stride: usize,
}

impl SharedTables {
    pub fn new(size: RingSize) -> Result<Self, Error> {
        let total = |stride| size_of::<Tables>() + size.rings as usize * stride;
        let with_slots = size_of::<PerRing>() + (size_of::<Record>() << size.shift);
        let ring_stride =
            if total(with_slots) < MAX_BYTES { with_slots } else { size_of::<PerRing>() };
        let bytes = total(ring_stride);
        let shape =
            aya_obj::Map::new_from_params(BPF_MAP_TYPE_ARRAY as u32, 4, bytes as u32, 1, MAPPABLE);
        let map = MapData::create(shape, "TABLES", None);
        let map = map.map_err(refusal("create the probes' tables"))?;
        Ok(Self { bytes: MappedArray::new(&map, bytes)?, map, ring_stride })
    }

    pub fn descriptor(&self) -> RawFd {
        self.map.fd().as_fd().as_raw_fd()
    }

    pub fn holds_slots(&self) -> bool {
        self.ring_stride > size_of::<PerRing>()
    }

    /// For each ring, `length` elements from byte `start` of its [`PerRing`] on.
    pub fn of_each_ring<T>(&self, start: usize, length: usize) -> Vec<MappedArray<T>> {
        let rings = (size_of::<Tables>()..self.bytes.length).step_by(self.ring_stride);
        rings.map(|ring| self.bytes.part(ring + start, length)).collect()
    }
}
