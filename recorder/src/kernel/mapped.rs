//! A BPF array mapped into this process.

use std::marker::PhantomData;
use std::os::fd::{AsFd, AsRawFd};
use std::sync::atomic::{AtomicU64, Ordering};

use aya::Ebpf;
use aya::maps::Map;
use memmap2::{MmapOptions, MmapRaw};

use crate::error::Error;

pub struct MappedArray<T> {
    memory: MmapRaw,
    length: usize,
    element: PhantomData<T>,
}

impl<T> MappedArray<T> {
    /// `T` and `length` must be those that the map was created with.
    pub fn new(ebpf: &Ebpf, name: &str, length: usize) -> Result<Self, Error> {
        const { assert!(size_of::<T>().is_multiple_of(8), "the kernel pads elements to 8 bytes") };
        let Some(Map::Array(map)) = ebpf.map(name) else {
            unreachable!("the probe object defines array {name}");
        };
        let memory =
            MmapOptions::new().len(length * size_of::<T>()).map_raw(map.fd().as_fd().as_raw_fd());
        let memory = memory.map_err(Error::system(format!("map the probes' {name} table")))?;
        Ok(Self { memory, length, element: PhantomData })
    }

    /// Valid and aligned for as long as `self` lives. Probes may write there at any time.
    #[inline]
    pub fn pointer(&self, index: usize) -> *mut T {
        assert!(index < self.length);
        self.memory.as_mut_ptr().cast::<T>().wrapping_add(index)
    }
}

impl MappedArray<u64> {
    pub fn length(&self) -> usize {
        self.length
    }

    pub fn word(&self, index: usize) -> &AtomicU64 {
        // SAFETY: the pointer is valid and aligned, and probes access the word only as a whole.
        unsafe { AtomicU64::from_ptr(self.pointer(index)) }
    }

    pub fn clear(&self) {
        (0..self.length).for_each(|index| self.word(index).store(0, Ordering::SeqCst));
    }
}
