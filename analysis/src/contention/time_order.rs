//! Sorts by time what lies nearly in order already, as I/Os do that are listed as they end.

use std::iter::repeat_n;

use super::reused::Reused;

/// The positions of the items in order of their times and, where those are equal, as they came.
pub fn time_order<T>(items: &[T], time_ns: impl Fn(&T) -> i64) -> Reused<u32> {
    let (first_ns, last_ns) = (items.iter().map(&time_ns))
        .fold((i64::MAX, i64::MIN), |(first, last), ns| (first.min(ns), last.max(ns)));
    // They are dealt into about as many stretches of time, each of which is then sorted by itself.
    let shift = (last_ns.abs_diff(first_ns) / (items.len() as u64 + 2) + 1).ilog2();
    let stretch = |item: &T| (time_ns(item).abs_diff(first_ns) >> shift) as usize;
    let stretches = if items.is_empty() { 0 } else { (last_ns.abs_diff(first_ns) >> shift) + 1 };
    let mut ends = Reused::from_iter(repeat_n(0u32, stretches as usize));
    items.iter().for_each(|item| ends[stretch(item)] += 1);
    let (mut order, mut before) = (Reused::from_iter(repeat_n(0, items.len())), 0);
    ends.iter_mut().for_each(|count| before += std::mem::replace(count, before));
    for (position, item) in (0..).zip(items) {
        let next = &mut ends[stretch(item)];
        order[*next as usize] = position;
        *next += 1;
    }
    if shift == 0 {
        return order;
    }
    let mut start = 0;
    for &end in &ends {
        if end - start > 1 {
            order[start as usize..end as usize].sort_by_key(|&at| time_ns(&items[at as usize]));
        }
        start = end;
    }
    order
}

pub fn in_time_order<T: Copy>(items: &[T], time_ns: impl Fn(&T) -> i64) -> Reused<T> {
    time_order(items, time_ns).iter().map(|&position| items[position as usize]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_stable_sort() {
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (count, shift) = (random.usize(..300), random.u32(..64));
            let mut items = Vec::from_iter((0..count).map(|at| (random.i64(..) >> shift, at)));
            items.extend([(i64::MIN, 0), (i64::MAX, 0)].into_iter().take(seed as usize % 3));
            let sorted = in_time_order(&items, |item| item.0);
            items.sort_by_key(|item| item.0);
            assert_eq!(*sorted, items, "seed {seed}");
        }
    }
}
