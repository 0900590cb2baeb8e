//! Writers that slept in `balance_dirty_pages`.
//!
//! Its limits are the host's and the memory cgroup's, so the pages that fill them may be another
//! disk's or another owner's:
//! <https://github.com/gregkh/linux/blob/v6.12.122/mm/page-writeback.c#L1909-L1925>

use std::collections::BTreeMap;

use iorec_schema::activity::{Throttle, throttle_kind};
use iorec_schema::rows::words;
use iorec_schema::subject;
use iorec_segment::ReadError;
use rustc_hash::FxHashMap;

use super::cache_miss::CacheMiss;
use crate::contention::Disk;
use crate::diagnosis::advice::{Advice, command, text, whole_pages};
use crate::diagnosis::case::{Case, Phrases};
use crate::diagnosis::cause::Cause;
use crate::diagnosis::evidence::figures::throttled;
use crate::diagnosis::evidence::{EvidenceQuery, shared};
use crate::diagnosis::harm::{Harm, Harms};
use crate::diagnosis::inputs::SegmentData;
use crate::diagnosis::need::Need;
use crate::diagnosis::profile::{Blames, Class, Profile};
use crate::diagnosis::scope::Scope;
use crate::diagnosis::symptom::Symptom;
use crate::diagnosis::thresholds::{MOST_DIRTY_RATIO, OWN_DIRTY_PAGES_ONE_IN};
use crate::model::owner::Owner;
use crate::model::sampled::Sampled;
use crate::text::size;

#[derive(Default)]
pub struct DirtyThrottle;

impl Cause for DirtyThrottle {
    fn profile(&self) -> Profile {
        const NEEDS: &[Need] = &[Need::to_find(subject::DIRTY, "dirty_throttle"), Need::OWNERS];
        Profile {
            name: "dirty_throttle",
            class: Class::Throttle,
            blames: Blames::HeaviestUser,
            needs: NEEDS,
            is_wait_for_io: false,
        }
    }

    fn detect(&mut self, segment: &SegmentData, harms: &mut Harms) -> Result<(), ReadError> {
        let names = &segment.traffic.names;
        let context = |stall: &Throttle| names.context(stall.context as u32);
        let is_stall =
            |throttle: &&Sampled<Throttle>| context(throttle).row.op == throttle_kind::DIRTY;
        let stalls: Vec<_> = segment.throttles.iter().filter(is_stall).collect();
        let Some(fullest) = stalls.iter().max_by_key(|stall| stall.device_dirty_pages) else {
            return Ok(());
        };
        let (dirtiers, mut heaviest) = (dirtiers(segment, &stalls), FxHashMap::default());
        for stall in &stalls {
            let own_pages = stall.device_dirty_pages;
            let is_own = own_pages.map(|pages| pages * OWN_DIRTY_PAGES_ONE_IN) >= stall.dirty_pages;
            let filled = context(if is_own { stall } else { fullest });
            let process = heaviest.entry((&filled.device, is_own)).or_insert_with(|| {
                let suspects = dirtiers[filled.device.as_str()].iter().filter(|(owner, weight)| {
                    weight.stalled_ns > 0 || (!is_own && owner.is_known())
                });
                suspects.max_by_key(|&(_, weight)| weight).map(|(owner, _)| owner.clone())
            });
            let since_ns = stall.ts_ns + names.wall_drift_ns;
            let harm = Harm::of_wait(Owner::of(context(stall)), since_ns, length_ns(stall));
            let harm =
                Harm { process: process.clone(), ..harm }.standing_for(stall.sample.as_deref());
            harms.add(Scope::of(names, filled), process.as_ref().map(Owner::group), harm);
        }
        Ok(())
    }

    /// A stalled writer holds up the calls that wait for it. It does not make reads miss the cache.
    fn explains(&self, symptom: &Symptom) -> bool {
        symptom.class == Class::CallDelay && !symptom.is::<CacheMiss>()
    }

    fn evidence(&self, _: &Case) -> Vec<EvidenceQuery> {
        vec![shared::throttles("Who stalled", throttle_kind::DIRTY), shared::dirtiers()]
    }

    fn summary(&self, case: &Case) -> String {
        let Phrases { place, culprit, victim, .. } = case.phrases();
        let stalls = throttled(case)
            .and_then(|(count, mean)| Some(format!(" {count} times, for {} on average", mean?)));
        format!(
            "Pages were dirtied faster than {place} wrote them, most of them by {culprit}. The \
             kernel stalled {victim}{}.",
            stalls.unwrap_or_default()
        )
    }

    fn advice(&self, case: &Case) -> Vec<Advice> {
        let Some(rate) = case.figure(shared::DIRTIERS, "disk_bytes_per_s") else {
            let check = "No writeback was seen to end. Check the disk or server that it goes to.";
            return vec![text(check)];
        };
        let now_bytes = case.figure(shared::THROTTLES, "limit_bytes");
        let limit = now_bytes.map(|bytes| {
            format!(" The limit of {} is {:.1} s of that.", size(bytes), bytes / rate)
        });
        let (limit, settings) = (limit.unwrap_or_default(), settings(case));
        let mut advice = vec![text(format!(
            "The disk wrote {}/s.{limit} The settings were {settings}.",
            size(rate)
        ))];
        // Throttling begins halfway between the two.
        let (start_bytes, limit_bytes) = (rate * 0.5, rate * 9.5);
        if now_bytes.is_some_and(|now_bytes| can_raise(case, now_bytes, limit_bytes)) {
            advice.push(text(format!(
                "If the host can spare {}, these start writeback after half a second's worth, and \
                 absorb a burst of five:",
                size(limit_bytes)
            )));
            advice.push(command(format!(
                "sysctl vm.dirty_background_bytes={} vm.dirty_bytes={}",
                whole_pages(start_bytes),
                whole_pages(limit_bytes)
            )));
        }
        advice.push(text(
            "A writer that outruns the disk for long stalls whatever the limit. A memory.high on \
             its cgroup keeps that from the others.",
        ));
        advice
    }
}

/// Whether the new limit is higher, and within the memory that a limit by ratio shows there is.
fn can_raise(case: &Case, now_bytes: f64, new_bytes: f64) -> bool {
    let fits = |ratio| new_bytes <= now_bytes / ratio * MOST_DIRTY_RATIO;
    new_bytes > now_bytes.max(case.dirty_setting("dirty_bytes").unwrap_or(0.0))
        && case.dirty_setting("dirty_ratio").is_none_or(fits)
}

/// How much of a dirtier an owner is.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Weight {
    /// Written from the page cache.
    bytes: u64,
    stalled_ns: i64,
}

/// By disk and owner.
fn dirtiers<'a>(
    segment: &SegmentData<'a>,
    stalls: &[&Sampled<Throttle>],
) -> BTreeMap<&'a str, BTreeMap<Owner, Weight>> {
    let names = &segment.traffic.names;
    let mut bytes = vec![0u64; names.contexts.len()];
    let amounts = segment.traffic.disks.iter().flat_map(Disk::amounts);
    amounts.for_each(|amount| bytes[amount.context as usize] += amount.bytes as u64);

    let mut dirtiers = BTreeMap::<&str, BTreeMap<Owner, Weight>>::new();
    for (context, bytes) in names.contexts.iter().zip(bytes) {
        if context.row.op == "write" && context.row.content.as_deref() == Some("cached") {
            let owners = dirtiers.entry(&context.device).or_default();
            owners.entry(Owner::of(context)).or_default().bytes += bytes;
        }
    }
    for stall in stalls {
        let context = names.context(stall.context as u32);
        let owners = dirtiers.entry(&context.device).or_default();
        owners.entry(Owner::of(context)).or_default().stalled_ns += length_ns(stall).max(1);
    }
    dirtiers
}

fn length_ns(stall: &Throttle) -> i64 {
    stall.dur_ns.or(stall.open_ns).or(stall.planned_ns).unwrap_or(0)
}

/// The host's limits on dirty pages that were in force, as last recorded.
fn settings(case: &Case) -> String {
    let settings = case.marker().into_iter().flat_map(|marker| words(&marker.dirty_settings));
    let limits = settings.filter(|word| word.contains("bytes") || word.contains("ratio"));
    limits.filter(|word| !word.ends_with("=0")).collect::<Vec<_>>().join(" ")
}
