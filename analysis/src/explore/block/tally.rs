//! Sums by disk, owner and operation, from which a picture chooses what to show.

use std::collections::BTreeMap;

use crate::error::Error;
use crate::explore::explorer::Explorer;
use crate::explore::kept::ios::{Ios, Sort};
use crate::explore::kept::store::Cancel;
use crate::explore::kept::sums::Sums;
use crate::explore::party::OwnerKey;
use crate::explore::scope::Scope;
use crate::model::owner::Owner;
use crate::model::recording::{DiskName, Recording};
use crate::time::Period;

/// With one of the owners that the key stands for.
pub type ByOwner<T> = BTreeMap<OwnerKey, (Owner, T)>;

/// A process is named alike whichever of its threads is met first.
pub fn entry<'a, T: Default>(all: &'a mut ByOwner<T>, key: OwnerKey, owner: &Owner) -> &'a mut T {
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
    pub owners: ByOwner<f64>,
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
                *entry(&mut self.owners, key.clone(), owner) += sums.ios;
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
        for (key, (owner, ios)) in other.owners {
            *entry(&mut self.owners, key, &owner) += ios;
        }
        for (op, ios) in other.ops {
            *self.ops.entry(op).or_default() += ios;
        }
    }
}

pub fn total(owners: &ByOwner<Sums>) -> Sums {
    let mut total = Sums::default();
    owners.values().for_each(|(_, sums)| total.add(sums, 1.0));
    total
}

/// Those that the scope keeps, and then those with the largest share of the bytes, I/Os or time.
pub fn foremost<'a>(owners: &'a ByOwner<Sums>, scope: &Scope, most: usize) -> Vec<&'a OwnerKey> {
    let all = total(owners);
    let weight = |key: &OwnerKey| {
        let own = &owners[key].1;
        let shares = [own.bytes / all.bytes, own.ios / all.ios, own.felt_ns / all.felt_ns];
        shares.into_iter().fold(0.0, f64::max)
    };
    let mut keys = Vec::from_iter(owners.keys());
    keys.sort_by(|one, other| weight(other).total_cmp(&weight(one)));
    let mut room =
        most.saturating_sub(keys.iter().filter(|key| scope.kept_owners.contains(key)).count());
    keys.retain(|key| {
        scope.kept_owners.contains(key) || room.checked_sub(1).map(|less| room = less).is_some()
    });
    keys
}
