//! Sums by disk, owner and operation, from which a picture chooses what to show.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::Error;
use crate::explore::explorer::Explorer;
use crate::explore::kept::ios::{Ios, Sort};
use crate::explore::kept::store::Cancel;
use crate::explore::kept::sums::Sums;
use crate::explore::party::{OwnerKey, Party};
use crate::explore::scope::Scope;
use crate::model::owner::Owner;
use crate::model::recording::{Directory, DiskName, Recording};
use crate::time::Period;

/// With one of the owners that the key stands for.
pub type ByOwner<T, Key = OwnerKey> = BTreeMap<Key, (Owner, T)>;

/// A process is named alike whichever of its threads is met first.
pub fn entry<'a, T: Default, Key: Ord>(
    all: &'a mut ByOwner<T, Key>,
    key: Key,
    owner: &Owner,
) -> &'a mut T {
    let (one, sum) = all.entry(key).or_insert_with(|| (owner.clone(), T::default()));
    if owner < one {
        one.clone_from(owner);
    }
    sum
}

#[derive(Default)]
pub struct Tally {
    /// Of what the scope selects.
    pub disks: BTreeMap<DiskName, ByOwner<Sums>>,
    /// Of its disks, whatever owners and operations it selects. Each I/O counts once.
    senders: BTreeMap<(String, Owner), f64>,
    pub ops: BTreeMap<String, f64>,
}

impl Ios {
    pub fn disk(&self, sort: Sort) -> DiskName {
        DiskName { host: self.names.host.clone(), device: self.context(sort).device.clone() }
    }

    pub fn is_selected(&self, sort: Sort, scope: &Scope) -> bool {
        scope.has_device(&self.context(sort).device)
            && scope.has_op(self.op(sort))
            && scope.has_owner(&self.owners[sort.context as usize])
    }

    /// By sort, of those that began in the period.
    pub fn sums_in(&self, period: Period, recording: &Recording) -> Vec<Sums> {
        if self.is_within(period, recording) {
            return self.sums.clone();
        }
        let mut sums = vec![Sums::default(); self.sorts.len()];
        for window in self.windows(&self.window_sums, recording, period) {
            sums[window.sort as usize].add(&window.content.0, window.share_in(period));
        }
        if !self.is_thinned() {
            self.each(recording, period, |io| {
                if period.contains(io.row.start_us * 1000) {
                    let number = io.row.sort as usize;
                    io.add_to(&mut sums[number], self.sorts[number]);
                }
            });
        }
        sums
    }
}

impl Tally {
    pub fn of(
        explorer: &Explorer,
        scope: &Scope,
        period: Period,
        cancel: &Cancel,
    ) -> Result<Self, Error> {
        let recording = &explorer.engine.recording;
        let add = |tally: &mut Self, ios: &Ios| tally.add(ios, scope, period, recording);
        let mut all = Self::default();
        for part in explorer.scan_ios((scope, period, cancel), Self::default, add)? {
            all.merge(part);
        }
        Ok(all)
    }

    /// The busiest owners, each with the I/Os that a filter for it selects. Those can be more than
    /// its own, as a name may be in several cgroups, and a cgroup has others below it.
    pub fn choices(&self, scope: &Scope, most: usize, directory: &Directory) -> Vec<(Party, f64)> {
        let mut groups = ByOwner::<f64>::new();
        for ((_, owner), ios) in &self.senders {
            *entry(&mut groups, scope.key_of(owner), owner) += ios;
        }
        let mut groups = Vec::from_iter(groups);
        groups.sort_by(|(_, one), (_, other)| other.1.total_cmp(&one.1));
        let choice = |(key, (one, _)): (OwnerKey, (Owner, f64))| {
            let selected = || self.senders.iter().filter(|((_, owner), _)| key.matches(owner));
            let mut party = key.party(&one, directory);
            if let OwnerKey::Pid(pid) = key
                && BTreeSet::from_iter(selected().map(|((host, _), _)| host)).len() > 1
            {
                party.name = format!("pid {pid}, on several hosts");
            }
            (party, selected().map(|(_, ios)| ios).sum())
        };
        groups.into_iter().take(most).map(choice).collect()
    }

    fn add(&mut self, ios: &Ios, scope: &Scope, period: Period, recording: &Recording) {
        // A disk is shown too if its only I/O began earlier, and is still under way.
        let mut is_under_way = vec![false; ios.sorts.len()];
        if ios.span.start_ns < period.start_ns {
            ios.each(recording, period, |io| {
                let start_ns = io.row.start_us * 1000;
                is_under_way[io.row.sort as usize] |=
                    period.touches(start_ns, start_ns + io.latency_ns() as i64);
            });
        }
        let all = ios.sorts.iter().zip(ios.sums_in(period, recording)).zip(is_under_way);
        for ((&sort, sums), is_under_way) in all {
            if !(sums.ios > 0.0 || is_under_way) || !scope.has_device(&ios.context(sort).device) {
                continue;
            }
            let owner = &ios.owners[sort.context as usize];
            let key = scope.key_of(owner);
            if sort.is_top_layer || !scope.devices.is_empty() {
                *self.senders.entry((ios.names.host.clone(), owner.clone())).or_default() +=
                    sums.ios;
                *self.ops.entry(ios.op(sort).to_owned()).or_default() += sums.ios;
            }
            if ios.is_selected(sort, scope) {
                entry(self.disks.entry(ios.disk(sort)).or_default(), key, owner).add(&sums, 1.0);
            }
        }
    }

    fn merge(&mut self, other: Self) {
        for (disk, owners) in other.disks {
            let own = self.disks.entry(disk).or_default();
            for (key, (owner, sums)) in owners {
                entry(own, key, &owner).add(&sums, 1.0);
            }
        }
        for (sender, ios) in other.senders {
            *self.senders.entry(sender).or_default() += ios;
        }
        for (op, ios) in other.ops {
            *self.ops.entry(op).or_default() += ios;
        }
    }
}

pub fn total<Key>(owners: &ByOwner<Sums, Key>) -> Sums {
    let mut total = Sums::default();
    owners.values().for_each(|(_, sums)| total.add(sums, 1.0));
    total
}

/// Those that are kept, and then those with the largest share of the bytes, I/Os or time.
pub fn foremost<Key: Ord>(
    owners: &ByOwner<Sums, Key>,
    is_kept: impl Fn(&Key) -> bool,
    most: usize,
) -> Vec<&Key> {
    let all = total(owners);
    let weight = |key: &Key| {
        let own = &owners[key].1;
        let shares = [own.bytes / all.bytes, own.ios / all.ios, own.felt_ns / all.felt_ns];
        shares.into_iter().fold(0.0, f64::max)
    };
    let mut keys = Vec::from_iter(owners.keys());
    keys.sort_by(|one, other| weight(other).total_cmp(&weight(one)));
    let mut room = most.saturating_sub(keys.iter().filter(|key| is_kept(key)).count());
    keys.retain(|key| is_kept(key) || room.checked_sub(1).map(|less| room = less).is_some());
    keys
}
