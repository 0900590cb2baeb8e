//! When each disk was at work on discards, and whose they were.

use std::collections::BTreeMap;

use crate::contention::{Amount, Disk, Role};
use crate::diagnosis::inputs::SegmentData;
use crate::diagnosis::thresholds::{DISCARDS_LINGER_NS, DISCARDS_TELL_NS, LINGERING_DISCARD_BYTES};
use crate::model::owner::Owner;

/// Discards with no whole window between them.
pub struct Burst {
    pub since_ns: i64,
    /// When the last ended or, if the disk turned slow with them, when that passed.
    pub until_ns: i64,
    /// Who sent most of their bytes. It is not known if the kernel did.
    pub sender: Owner,
    /// The sender did not send them, but freed their blocks.
    pub is_inferred: bool,
}

struct Discard {
    since_ns: i64,
    until_ns: i64,
    party: u32,
    bytes: i64,
    /// Its bytes are those of an I/O too, but that may end in a later segment, after seconds of pieces.
    is_request: bool,
}

fn discards(disk: &Disk) -> Vec<Discard> {
    let ios = disk.amounts().map(|Amount { since_ns, until_ns, party, bytes, .. }| Discard {
        since_ns,
        until_ns,
        party,
        bytes,
        is_request: false,
    });
    let requests = disk.requests.iter().filter(|_| disk.sums.is_empty()).map(|it| Discard {
        since_ns: it.start_ns,
        until_ns: it.end_ns,
        party: it.party,
        bytes: it.bytes.into(),
        is_request: true,
    });
    let is_discard = |it: &Discard| disk.parties.all[it.party as usize].role == Role::Discard;
    let mut all = Vec::from_iter(ios.chain(requests).filter(is_discard));
    all.sort_by_key(|it| it.since_ns);
    all
}

/// In order of time.
pub fn bursts(segment: &SegmentData, disk: &Disk) -> Vec<Burst> {
    if disk.parties.all.iter().all(|party| party.role != Role::Discard) {
        return Vec::new();
    }
    let window_ns = segment.baselines.window_ns;
    let mut all = Vec::<(i64, Vec<Discard>)>::new();
    for io in discards(disk) {
        match all.last_mut() {
            Some((until_ns, ios)) if io.since_ns <= *until_ns + window_ns => {
                *until_ns = io.until_ns.max(*until_ns);
                ios.push(io);
            }
            _ => all.push((io.until_ns, vec![io])),
        }
    }
    let baseline = segment.baselines.disk(&disk.name);
    let is_slow = |ns: i64| baseline.slowdown(baseline.window_at(ns, window_ns)).data > 1.0;
    let burst = |(end_ns, ios): (i64, Vec<Discard>)| {
        let mut counted = BTreeMap::<u32, [i64; 2]>::new();
        for io in &ios {
            counted.entry(io.party).or_default()[usize::from(io.is_request)] += io.bytes;
        }
        let by_party =
            BTreeMap::from_iter(counted.into_iter().map(|(party, [a, b])| (party, a.max(b))));
        let (since_ns, mut until_ns) = (ios[0].since_ns, end_ns);
        // A drive may answer at once, and do the work afterwards.
        if by_party.values().sum::<i64>() >= LINGERING_DISCARD_BYTES
            && !is_slow(since_ns - window_ns)
        {
            let later = (end_ns..end_ns + DISCARDS_LINGER_NS).step_by(window_ns as usize);
            for ns in later.filter(|&ns| is_slow(ns)) {
                if ns - until_ns <= DISCARDS_TELL_NS {
                    until_ns = ns;
                }
            }
        }
        let party =
            by_party.into_iter().max_by_key(|&(_, bytes)| bytes).map_or(0, |(party, _)| party);
        let sender = disk.parties.all[party as usize].owner.clone();
        Burst { since_ns, until_ns, sender, is_inferred: false }
    };
    all.into_iter().map(burst).collect()
}
