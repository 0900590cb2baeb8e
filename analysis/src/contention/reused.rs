//! A large vector whose memory serves its thread's next segment. The allocator would give it back to
//! the kernel, and faulting it in again takes a fifth of a pass.

use std::any::Any;
use std::cell::RefCell;
use std::ops::{Deref, DerefMut};

/// The allocator keeps smaller ones itself.
const LEAST_BYTES: usize = 128 << 10;
const MAX_SPARES: usize = 32;

thread_local! {
    /// Empty vectors, the oldest first.
    static SPARES: RefCell<Vec<Box<dyn Any>>> = const { RefCell::new(Vec::new()) };
}

pub struct Reused<T: 'static>(Vec<T>);

impl<T> Reused<T> {
    pub const EMPTY: Self = Self(Vec::new());

    /// The largest.
    pub fn spare() -> Self {
        Self::best_spare(Some)
    }

    /// Not a much larger one, which would be cut down to size.
    fn spare_for(length: usize) -> Self {
        Self::best_spare(|room| (room <= 4 * length).then_some(room))
    }

    fn best_spare(merit: impl Fn(usize) -> Option<usize>) -> Self {
        let spare = SPARES.with_borrow_mut(|spares| {
            let merits = spares.iter().enumerate().filter_map(|(position, spare)| {
                Some((merit(spare.downcast_ref::<Vec<T>>()?.capacity())?, position))
            });
            spares.remove(merits.max()?.1).downcast().ok()
        });
        Self(spare.map_or_else(Vec::new, |spare| *spare))
    }
}

impl<T> Drop for Reused<T> {
    fn drop(&mut self) {
        if size_of_val(self.0.as_slice()) >= LEAST_BYTES {
            self.0.shrink_to(2 * self.0.len());
            self.0.clear();
            SPARES.with_borrow_mut(|spares| {
                spares.drain(..(spares.len() + 1).saturating_sub(MAX_SPARES));
                spares.push(Box::new(std::mem::take(&mut self.0)));
            });
        }
    }
}

impl<T> Deref for Reused<T> {
    type Target = Vec<T>;

    fn deref(&self) -> &Vec<T> {
        &self.0
    }
}

impl<T> DerefMut for Reused<T> {
    fn deref_mut(&mut self) -> &mut Vec<T> {
        &mut self.0
    }
}

impl<T> FromIterator<T> for Reused<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let items = items.into_iter();
        let length = items.size_hint().0;
        let is_large = length.saturating_mul(size_of::<T>()) >= LEAST_BYTES;
        let mut all = if is_large { Self::spare_for(length) } else { Self::EMPTY };
        all.extend(items);
        all
    }
}

impl<'a, T> IntoIterator for &'a Reused<T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
