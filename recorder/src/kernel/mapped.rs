//! The memory of a BPF array, mapped into this process.

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use memmap2::MmapRaw;

pub struct MappedArray<T> {
    memory: Arc<MmapRaw>,
    start: usize,
    length: usize,
    element: PhantomData<T>,
}

impl MappedArray<u8> {
    pub fn new(memory: MmapRaw) -> Self {
        Self { length: memory.len(), memory: memory.into(), start: 0, element: PhantomData }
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
