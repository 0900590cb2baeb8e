//! A map whose size is bounded: it keeps at least the last `LIMIT` entries, and at most twice that.

use std::hash::Hash;

use rustc_hash::FxHashMap;

pub struct Generations<K, V, const LIMIT: usize> {
    current: FxHashMap<K, V>,
    previous: FxHashMap<K, V>,
    has_aged: bool,
}

impl<K, V, const LIMIT: usize> Default for Generations<K, V, LIMIT> {
    fn default() -> Self {
        Self { current: FxHashMap::default(), previous: FxHashMap::default(), has_aged: false }
    }
}

impl<K: Hash + Eq, V, const LIMIT: usize> Generations<K, V, LIMIT> {
    pub fn insert(&mut self, key: K, value: V) {
        if self.current.len() >= LIMIT {
            (self.previous, self.has_aged) = (std::mem::take(&mut self.current), true);
        }
        self.current.insert(key, value);
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        self.current.get(key).or_else(|| self.previous.get(key))
    }

    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        self.current.get_mut(key).or_else(|| self.previous.get_mut(key))
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        let older = self.previous.remove(key);
        self.current.remove(key).or(older)
    }

    /// Whether a new generation has begun since the last call.
    pub fn take_has_aged(&mut self) -> bool {
        std::mem::take(&mut self.has_aged)
    }
}
