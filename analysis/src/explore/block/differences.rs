//! How the I/Os of a patch differ from the rest.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::explore::grid::brief;
use crate::explore::kept::ios::{Ios, Sort};
use crate::text::size;

const MOST_GIVEN: usize = 12;
/// Of one facet.
const MOST_VALUES: usize = 3;
/// Shares that are closer say nothing.
const LEAST_GAP: f64 = 0.1;

#[derive(Serialize)]
pub struct Difference {
    facet: &'static str,
    value: String,
    share: f64,
    rest_share: f64,
}

/// For each facet and value, its I/Os in the patch and outside it.
#[derive(Default)]
pub struct Facets(BTreeMap<&'static str, BTreeMap<Option<String>, [f64; 2]>>);

impl Facets {
    pub fn add(&mut self, ios: &Ios, sort: Sort, counts: [f64; 2]) {
        let context = ios.context(sort);
        let mut add = |facet, value| self.add_value(facet, value, counts);
        add("process", ios.owners[sort.context as usize].process());
        add("op", Some(ios.op(sort).to_owned()));
        add("flags", Some(context.rwbs.clone()));
        add("content", context.row.content.clone());
        // The thinned past knows neither, and so is in no share of them.
        if !ios.is_thinned() {
            add("size", Some(size(sort.bytes.into())));
            add("file", context.row.file.clone());
        }
    }

    fn add_value(&mut self, facet: &'static str, value: Option<String>, [inside, rest]: [f64; 2]) {
        let sums = self.0.entry(facet).or_default().entry(value).or_default();
        *sums = [sums[0] + inside, sums[1] + rest];
    }

    pub fn merge(&mut self, other: Self) {
        for (facet, values) in other.0 {
            values.into_iter().for_each(|(value, counts)| self.add_value(facet, value, counts));
        }
    }

    /// What is much commoner or rarer in the patch, with the largest gap first.
    pub fn differences(self) -> Vec<Difference> {
        let gap = |one: &Difference| one.share - one.rest_share;
        // What the patch has says more than what it lacks.
        let by_gap = |one: &Difference, other: &Difference| {
            let rank = |it| (gap(it) > 0.0, gap(it).abs());
            rank(other).partial_cmp(&rank(one)).unwrap_or(std::cmp::Ordering::Equal)
        };
        let mut all = Vec::new();
        for (facet, values) in self.0 {
            let [inside, rest] = [0, 1].map(|side| values.values().map(|it| it[side]).sum::<f64>());
            let each = values.into_iter().filter_map(|(value, counts)| {
                let (share, rest_share) = (brief(counts[0] / inside), brief(counts[1] / rest));
                Some(Difference { facet, value: value?, share, rest_share })
            });
            let mut telling = Vec::from_iter(each.filter(|one| gap(one).abs() >= LEAST_GAP));
            telling.sort_by(by_gap);
            all.extend(telling.into_iter().take(MOST_VALUES));
        }
        all.sort_by(by_gap);
        all.truncate(MOST_GIVEN);
        all
    }
}
