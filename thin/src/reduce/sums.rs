//! Adds up rows by a key.

use std::hash::Hash;

use rustc_hash::FxHashMap;

/// A row for each key, in their order.
pub fn add_up<K: Hash + Ord + Clone, R>(
    rows: impl Iterator<Item = (K, R)>,
    add: impl Fn(&mut R, &R),
) -> Vec<R> {
    let mut sums = FxHashMap::<K, R>::default();
    for (key, row) in rows {
        sums.entry(key).and_modify(|sum| add(sum, &row)).or_insert(row);
    }
    let mut sums = Vec::from_iter(sums);
    sums.sort_unstable_by(|one, other| one.0.cmp(&other.0));
    sums.into_iter().map(|(_, row)| row).collect()
}
