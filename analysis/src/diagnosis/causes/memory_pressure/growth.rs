//! Finds the cgroup that filled the host.

use std::collections::BTreeMap;

use iorec_schema::readings::Pressure;

use crate::diagnosis::thresholds::{MOST_OF_GROWTH, NOTABLE_GROWTH_SHARE, REFAULT_SHARE};
use crate::model::owner::Owner;

/// One cgroup's samples, or the host's, in order.
type Series<'a> = [&'a Pressure];

/// The one whose own memory grew most or, failing that, that holds most of the host's. A cache counts
/// last, as any reader's grows into whatever is free.
pub fn grower<'a>(pressure: impl Iterator<Item = &'a Pressure>) -> Option<String> {
    let mut all = BTreeMap::<Option<&str>, Vec<&Pressure>>::new();
    pressure.for_each(|row| all.entry(row.cgroup.as_deref()).or_default().push(row));
    let host = all.remove(&None)?;
    all.remove(&Some("/"));
    let host_bytes = host.iter().find_map(|row| row.memory_limit_bytes)?;
    let innermost = |measure: &dyn Fn(&Series) -> i64| {
        let sizes = all.iter().filter_map(|(&path, rows)| Some((path?, measure(rows) as f64)));
        let sizes = Vec::from_iter(sizes);
        let &(top, largest) = sizes.iter().max_by(|one, other| one.1.total_cmp(&other.1))?;
        // A slice grows with the service in it, which says more.
        let is_below =
            |path: &str| Owner { cgroup: Some(path.into()), ..Owner::default() }.is_in_cgroup(top);
        let alike = sizes
            .iter()
            .filter(|(path, bytes)| *bytes >= MOST_OF_GROWTH * largest && is_below(path));
        let (path, _) = alike.max_by_key(|(path, _)| path.matches('/').count())?;
        (largest >= NOTABLE_GROWTH_SHARE * host_bytes as f64).then(|| path.to_string())
    };
    innermost(&|rows| own_growth(rows, &host))
        .or_else(|| {
            innermost(&|rows| {
                Some(most_own(rows)).filter(|bytes| bytes * 2 > host_bytes).unwrap_or(0)
            })
        })
        .or_else(|| innermost(&cache_growth))
}

/// Whether most of what was reclaimed was wanted again.
pub fn is_thrashing(row: &Pressure) -> bool {
    let back_bytes = row.refaulted_bytes.unwrap_or(0) + row.swapped_in_bytes.unwrap_or(0);
    back_bytes > 0 && back_bytes as f64 >= REFAULT_SHARE * row.reclaimed_bytes.unwrap_or(0) as f64
}

/// What no file backs, in memory or in swap.
fn own_bytes(row: &Pressure) -> Option<i64> {
    Some(row.anon_bytes? + row.swap_bytes.unwrap_or(0))
}

fn most_own(rows: &Series) -> i64 {
    rows.iter().filter_map(|row| own_bytes(row)).max().unwrap_or(0)
}

/// One that is large when it is first seen has grown if the host has by as much.
fn own_growth(rows: &Series, host: &Series) -> i64 {
    let was_unseen = rows[0].ts_ns >= host[0].ts_ns + host[0].dur_ns;
    match most_own(rows) {
        bytes if was_unseen && growth(host, own_bytes) * 2 >= bytes => bytes,
        _ => growth(rows, own_bytes),
    }
}

/// One that mostly refaults is only getting its own cache back.
fn cache_growth(rows: &Series) -> i64 {
    let grown_bytes = growth(rows, |row| row.cache_bytes);
    let refaulted_bytes: i64 = rows.iter().filter_map(|row| row.refaulted_bytes).sum();
    if refaulted_bytes as f64 >= REFAULT_SHARE * grown_bytes as f64 { 0 } else { grown_bytes }
}

/// The largest rise from any sample to a later one.
fn growth(rows: &Series, size: impl Fn(&Pressure) -> Option<i64>) -> i64 {
    let step = |(least, rise): (i64, i64), bytes: i64| {
        (least.min(bytes), rise.max(bytes.saturating_sub(least)))
    };
    rows.iter().filter_map(|row| size(row)).fold((i64::MAX, 0), step).1
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Synthetic samples of a host of 1,000 bytes: each cgroup's own memory and cache, by second.
    fn grower_of(cgroups: &[(&str, [(i64, i64); 2])]) -> Option<String> {
        let host = ("", [(900, 100); 2]);
        let rows = [&host].into_iter().chain(cgroups).flat_map(|&(path, sizes)| {
            (0..).zip(sizes).map(move |(ts_ns, (anon, cache))| Pressure {
                ts_ns,
                dur_ns: 1,
                cgroup: Some(path.to_owned()).filter(|path| !path.is_empty()),
                memory_limit_bytes: Some(1000),
                anon_bytes: Some(anon),
                cache_bytes: Some(cache),
                ..Pressure::default()
            })
        });
        grower(Vec::from_iter(rows).iter())
    }

    #[test]
    fn the_service_that_grew_is_named_before_its_slice_and_before_a_larger_one() {
        let (slice, leak) = (("/a", [(610, 0), (900, 0)]), ("/a/leak", [(10, 0), (290, 0)]));
        assert_eq!(grower_of(&[slice, leak, ("/a/big", [(600, 0); 2])]).unwrap(), "/a/leak");
    }

    #[test]
    fn a_cache_is_blamed_last_and_a_steady_host_has_no_culprit() {
        let (scan, steady) = (("/scan", [(5, 0), (5, 400)]), ("/steady", [(300, 50); 2]));
        assert_eq!(grower_of(&[scan, ("/leak", [(0, 0), (100, 0)])]).unwrap(), "/leak");
        assert_eq!(grower_of(&[scan, steady]).unwrap(), "/scan");
        assert_eq!(grower_of(&[steady]), None);
    }
}
