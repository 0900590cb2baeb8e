//! What is in a patch of a heat map: its slowest I/Os, who sent them, and what sets them apart.

use std::collections::BTreeMap;

use serde::Serialize;

use super::differences::{Difference, Facets};
use super::listed::{Listed, Slowest};
use super::patch::Patch;
use super::queries;
use super::tally::{ByOwner, entry, foremost, total};
use crate::error::Error;
use crate::explore::explorer::Explorer;
use crate::explore::grid::brief;
use crate::explore::kept::ios::{Io, Ios, Sort, bucket_of};
use crate::explore::kept::store::Cancel;
use crate::explore::kept::sums::{Means, Sums};
use crate::explore::party::{OwnerKey, Party};
use crate::explore::scope::Scope;
use crate::model::recording::Recording;
use crate::time::Period;

const MOST_LISTED: usize = 100;
const MOST_SENDERS: usize = 12;
const MOST_OF_A_SENDER: usize = 5;

#[derive(Serialize)]
pub struct Contents {
    ios: f64,
    rest_ios: f64,
    is_estimated: bool,
    slowest: Vec<Listed>,
    senders: Vec<Sender>,
    differences: Vec<Difference>,
    means: BothMeans,
    sql: String,
}

#[derive(Serialize)]
struct Sender {
    host: String,
    owner: Party,
    ios: f64,
    share: f64,
    rest_share: Option<f64>,
    slowest: Vec<Listed>,
}

#[derive(Serialize)]
struct BothMeans {
    patch: Option<Means>,
    rest: Option<Means>,
}

/// A pid or a name on another host is another's.
type OnHost = (String, OwnerKey);

/// What one core has seen.
struct Seen {
    /// In the patch, and outside it.
    owners: [ByOwner<Sums, OnHost>; 2],
    facets: Facets,
    slowest: Slowest,
    slowest_by_owner: BTreeMap<OnHost, Slowest>,
    is_estimated: bool,
}

struct Question<'a> {
    recording: &'a Recording,
    scope: &'a Scope,
    /// Of the patch and the rest together.
    period: Period,
    inside: Period,
    buckets: Option<(usize, usize)>,
}

pub fn contents(
    explorer: &Explorer,
    scope: &Scope,
    patch: &Patch,
    cancel: &Cancel,
) -> Result<Contents, Error> {
    let recording = &*explorer.engine.recording;
    let (shown, directory) = (scope.period(recording), recording.directory());
    let inside = patch.period.unwrap_or(shown);
    let question =
        Question { recording, scope, period: shown.hull(inside), inside, buckets: patch.buckets };
    let add = |seen: &mut Seen, ios: &Ios| seen.add(ios, &question);
    let mut seen = Seen::new();
    for part in explorer.scan_ios((scope, question.period, cancel), Seen::new, add)? {
        seen.merge(part);
    }

    let Seen { owners: [inside, rest], facets, slowest, mut slowest_by_owner, is_estimated } = seen;
    let [all_inside, all_rest] = [&inside, &rest].map(total);
    // The thinned past has no sums by latency.
    let means = |sums: Sums| sums.means().filter(|_| !is_estimated);
    let sender = |key: &OnHost| {
        let ((one, sums), slowest) = (&inside[key], slowest_by_owner.remove(key));
        let rest_ios = rest.get(key).map_or(0.0, |(_, sums)| sums.ios);
        Sender {
            host: key.0.clone(),
            owner: key.1.party(one, directory),
            ios: brief(sums.ios),
            share: brief(sums.ios / all_inside.ios),
            rest_share: (all_rest.ios > 0.0).then(|| brief(rest_ios / all_rest.ios)),
            slowest: slowest.map(|own| own.list(scope, directory)).unwrap_or_default(),
        }
    };
    let is_kept = |(_, key): &OnHost| scope.kept_owners.contains(key);
    let mut senders =
        Vec::from_iter(foremost(&inside, is_kept, MOST_SENDERS).into_iter().map(sender));
    senders.sort_by(|one, other| other.ios.total_cmp(&one.ios));
    Ok(Contents {
        ios: all_inside.ios.round(),
        rest_ios: all_rest.ios.round(),
        is_estimated,
        slowest: slowest.list(scope, directory),
        senders,
        differences: facets.differences(),
        means: BothMeans { patch: means(all_inside), rest: means(all_rest) },
        sql: queries::patch(recording, scope, patch),
    })
}

impl Question<'_> {
    #[inline]
    fn has_bucket(&self, bucket: usize) -> bool {
        self.buckets.is_none_or(|(low, high)| low <= bucket && bucket <= high)
    }

    #[inline]
    fn has(&self, io: Io, sort: Sort) -> bool {
        self.inside.contains(io.row.start_us * 1000)
            && (self.buckets.is_none()
                || sort.is_measured() && self.has_bucket(bucket_of(io.row.felt_ns)))
    }
}

impl Seen {
    fn new() -> Self {
        Self {
            owners: Default::default(),
            facets: Facets::default(),
            slowest: Slowest::new(MOST_LISTED),
            slowest_by_owner: BTreeMap::new(),
            is_estimated: false,
        }
    }

    fn add(&mut self, ios: &Ios, question: &Question) {
        let &Question { recording, scope, period, inside, .. } = question;
        if !period.touches(ios.span.start_ns, ios.span.end_ns) {
            return;
        }
        let key_of = |owner| (ios.names.host.clone(), scope.key_of(owner));
        let mut keys = BTreeMap::new();
        let mut slot_of = |sort: Sort| {
            let (key, count) = (key_of(&ios.owners[sort.context as usize]), keys.len());
            *keys.entry(key).or_insert(count)
        };
        let counts_once = |sort: &Sort| sort.is_top_layer || !scope.devices.is_empty();
        let selected = |sort: &Sort| counts_once(sort) && ios.is_selected(*sort, scope);
        let slots = Vec::from_iter(ios.sorts.iter().map(|it| selected(it).then(|| slot_of(*it))));
        let mut lists = vec![Slowest::new(MOST_OF_A_SENDER); keys.len()];
        let mut sums = vec![[Sums::default(); 2]; ios.sorts.len()];

        let is_thinned = ios.is_thinned();
        ios.each(recording, period, |io| {
            let number = io.row.sort as usize;
            let is_in_view = period.contains(io.row.start_us * 1000);
            let Some(slot) = slots[number].filter(|_| is_in_view) else { return };
            let is_inside = question.has(io, ios.sorts[number]);
            if is_inside {
                self.slowest.offer(ios, io);
                lists[slot].offer(ios, io);
            }
            if !is_thinned {
                io.add_to(&mut sums[number][usize::from(!is_inside)], ios.sorts[number]);
            }
        });
        for window in ios.windows(&ios.window_counts, recording, period) {
            let ((bucket, count), [own, rest]) = (window.content, &mut sums[window.sort as usize]);
            let share =
                if question.has_bucket(bucket.into()) { window.share_in(inside) } else { 0.0 };
            own.ios += f64::from(count) * share;
            rest.ios += f64::from(count) * (window.share_in(period) - share);
            self.is_estimated = true;
        }

        let all = ios.sorts.iter().zip(sums).zip(slots).filter(|(_, slot)| slot.is_some());
        for ((&sort, sums), _) in all.filter(|((_, sums), _)| sums[0].ios + sums[1].ios > 0.0) {
            let owner = &ios.owners[sort.context as usize];
            self.facets.add(ios, sort, sums.map(|side| side.ios));
            for (owners, sums) in self.owners.iter_mut().zip(sums).filter(|(_, it)| it.ios > 0.0) {
                entry(owners, key_of(owner), owner).add(&sums, 1.0);
            }
        }
        for (key, slot) in keys {
            self.add_slowest(key, std::mem::replace(&mut lists[slot], Slowest::new(0)));
        }
    }

    fn add_slowest(&mut self, key: OnHost, more: Slowest) {
        self.slowest_by_owner.entry(key).or_insert(Slowest::new(MOST_OF_A_SENDER)).merge(more);
    }

    fn merge(&mut self, other: Self) {
        for (own, more) in self.owners.iter_mut().zip(other.owners) {
            more.into_iter().for_each(|(key, (one, sums))| entry(own, key, &one).add(&sums, 1.0));
        }
        self.facets.merge(other.facets);
        self.slowest.merge(other.slowest);
        other.slowest_by_owner.into_iter().for_each(|(key, more)| self.add_slowest(key, more));
        self.is_estimated |= other.is_estimated;
    }
}
