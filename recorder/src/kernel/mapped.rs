//! The memory of a BPF array, mapped into this process.

use std::marker::PhantomData;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use aya::maps::MapData;
use aya_obj::generated::bpf_map_type::BPF_MAP_TYPE_ARRAY;
use iorec_schema::probe::tables::{PerRing, Tables};
use memmap2::{MmapOptions, MmapRaw};

use super::permission::refusal;
use crate::error::Error;

/// `BPF_F_MMAPABLE`.
const MAPPABLE: u32 = 1 << 10;

pub struct MappedArray<T> {
    memory: Arc<MmapRaw>,
    start: usize,
    length: usize,
    element: PhantomData<T>,
}

impl<T> MappedArray<T> {
    /// The map must have that many bytes.
    pub fn new(map: &MapData, length: usize) -> Result<Self, Error> {
        const { assert!(size_of::<T>() == 1 || size_of::<T>().is_multiple_of(8), "the kernel pads") };
        let memory =
            MmapOptions::new().len(length * size_of::<T>()).map_raw(map.fd().as_fd().as_raw_fd());
        let memory = memory.map_err(Error::system("map the probes' tables"))?.into();
        Ok(Self { memory, start: 0, length, element: PhantomData })
    }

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
    bytes: MappedArray<u8>,
}

impl SharedTables {
    pub fn new(rings: u32) -> Result<Self, Error> {
        let size = size_of::<Tables>() + rings as usize * size_of::<PerRing>();
        let shape =
            aya_obj::Map::new_from_params(BPF_MAP_TYPE_ARRAY as u32, 4, size as u32, 1, MAPPABLE);
        let map = MapData::create(shape, "TABLES", None);
        let map = map.map_err(refusal("create the probes' tables"))?;
        Ok(Self { bytes: MappedArray::new(&map, size)?, map })
    }

    pub fn descriptor(&self) -> RawFd {
        self.map.fd().as_fd().as_raw_fd()
    }

    /// `length` elements, from byte `start` on.
    pub fn part<T>(&self, start: usize, length: usize) -> MappedArray<T> {
        assert!(start.is_multiple_of(align_of::<T>()));
        assert!(start + length * size_of::<T>() <= self.bytes.length);
        MappedArray { memory: Arc::clone(&self.bytes.memory), start, length, element: PhantomData }
    }
}
