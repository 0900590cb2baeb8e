//! What is known of the owners that harms name: what each is for, and how it uses a disk.

use std::collections::{BTreeMap, BTreeSet};

use super::thresholds::{
    BULK_BYTES_PER_WAIT, BULK_DEPTH, FELT_OVER_NS, LEAST_BULK_BYTES, WORKING_BYTES_PER_S,
};
use crate::contention::{Role, Sum, Traffic};
use crate::model::owner::Owner;
use crate::model::title::role_in;

/// By host and owner.
#[derive(Default)]
pub struct Parties(BTreeMap<String, BTreeMap<Owner, Known>>);

#[derive(Clone, Default)]
pub struct Known {
    /// The part of its title that says what it is for, as `postgres: checkpointer`.
    pub role: Option<String>,
    pub parent: Option<Owner>,
    bytes: f64,
    /// How often one of its threads began to wait for a disk.
    waits: f64,
    /// Over its busiest segment, from its first I/O there to its last.
    bytes_per_s: f64,
    blocked_ns: f64,
    /// The sum of the latencies of its reads and direct writes.
    data_ns: f64,
}

impl Parties {
    pub fn of(traffic: &Traffic) -> Self {
        let mut all = BTreeMap::<Owner, Known>::new();
        for context in &traffic.names.contexts {
            let row = &context.row;
            if row.title.is_some() || row.parent_pid.is_some() {
                let parent =
                    Owner { cgroup: None, comm: row.parent_comm.clone(), pid: row.parent_pid };
                all.entry(Owner::of(context)).or_default().add(Known {
                    role: row.title.as_deref().map(|title| role_in(title).to_owned()),
                    parent: Some(parent).filter(Owner::is_known),
                    ..Known::default()
                });
            }
        }
        for disk in &traffic.disks {
            let mut by_party = vec![Known::default(); disk.parties.all.len()];
            let mut spans = vec![None; by_party.len()];
            for Sum { total, window, waiter, .. } in &disk.sums {
                let (known, role) =
                    (&mut by_party[*waiter as usize], disk.parties.all[*waiter as usize].role);
                let [bytes, blocked_ns, all_ns] =
                    [total.bytes, total.blocked_ns, total.total_ns].map(|sum| sum as f64);
                known.add(Known {
                    bytes,
                    waits: total.count as f64 * blocked_ns / all_ns.max(1.0),
                    bytes_per_s: bytes * 1e9 / window.length_ns().max(FELT_OVER_NS) as f64,
                    blocked_ns,
                    data_ns: if role == Role::Data { all_ns } else { 0.0 },
                    ..Known::default()
                });
            }
            for io in disk.ios.iter().filter(|_| disk.sums.is_empty()) {
                let known = &mut by_party[io.party as usize];
                known.bytes += f64::from(io.bytes);
                spans[io.party as usize].get_or_insert((io.queue_ns, 0)).1 = io.end_ns;
                known.blocked_ns += io.blocked_ns as f64;
                if disk.party_of(io).role == Role::Data {
                    known.data_ns += io.latency_ns() as f64;
                }
                known.waits += f64::from(io.blocked_ns > 0 && io.blocked_ns == io.latency_ns());
            }
            for ((party, mut known), span) in disk.parties.all.iter().zip(by_party).zip(spans) {
                if let Some((since_ns, until_ns)) = span {
                    known.bytes_per_s =
                        known.bytes * 1e9 / (until_ns - since_ns).max(FELT_OVER_NS) as f64;
                }
                all.entry(party.owner.clone()).or_default().add(known);
            }
        }
        Self(BTreeMap::from([(traffic.names.host.clone(), all)]))
    }

    /// Takes in only the `named` owners, as a host may start processes without end.
    pub fn merge(&mut self, next: Self, named: &BTreeSet<Owner>) {
        for (host, owners) in next.0 {
            let all = self.0.entry(host).or_default();
            for (owner, known) in owners {
                if named.contains(&owner) || all.contains_key(&owner) {
                    all.entry(owner).or_default().add(known);
                }
            }
        }
    }

    pub fn get(&self, host: &str, owner: &Owner) -> Option<&Known> {
        self.0.get(host)?.get(owner)
    }

    pub fn owners(&self, host: &str) -> impl Iterator<Item = &Owner> {
        self.0.get(host).into_iter().flat_map(BTreeMap::keys)
    }

    /// Whether it moves so much for each time that it waits that throughput is all that it feels.
    pub fn is_bulk(&self, host: &str, owner: &Owner) -> bool {
        self.get(host, owner).is_some_and(|known| {
            (known.bytes >= LEAST_BULK_BYTES.max(BULK_BYTES_PER_WAIT * known.waits)
                && known.bytes_per_s >= WORKING_BYTES_PER_S)
                || known.data_ns > BULK_DEPTH * known.blocked_ns
        })
    }

    /// With its role in place of its name, if it has one.
    pub fn titled(&self, host: &str, owner: Owner) -> Owner {
        let role = self.get(host, &owner).and_then(|known| known.role.clone());
        Owner { comm: role.or(owner.comm), ..owner }
    }
}

impl Known {
    /// A new process still has its parent's title for a moment, so the later one holds.
    fn add(&mut self, later: Self) {
        self.role = later.role.or(self.role.take());
        self.parent = self.parent.take().or(later.parent);
        self.bytes += later.bytes;
        self.waits += later.waits;
        self.bytes_per_s = self.bytes_per_s.max(later.bytes_per_s);
        self.blocked_ns += later.blocked_ns;
        self.data_ns += later.data_ns;
    }
}
