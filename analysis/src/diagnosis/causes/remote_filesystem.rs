//! Tasks that waited for the server of a file system, which was slow or gone.

use std::collections::BTreeMap;

use iorec_schema::readings::{DeviceState, state};
use iorec_schema::subject;
use serde_json::Value;

use super::dirty_throttle::DirtyThrottle;
use crate::diagnosis::advice::{Advice, text};
use crate::diagnosis::case::{Case, Phrases};
use crate::diagnosis::cause::Cause;
use crate::diagnosis::confidence::Confidence;
use crate::diagnosis::episode::Episode;
use crate::diagnosis::evidence::figures::time;
use crate::diagnosis::evidence::{EvidenceQuery, shared, sleeps};
use crate::diagnosis::harm::Harms;
use crate::diagnosis::inputs::{Call, SegmentData, Stall};
use crate::diagnosis::need::Need;
use crate::diagnosis::profile::{Blames, Class, Profile};
use crate::diagnosis::scope::Scope;
use crate::diagnosis::symptom::Symptom;
use crate::diagnosis::thresholds::{
    LONG_PAUSE_NS, SLOW_SERVER_FACTOR, SLOW_SERVER_NS, STUCK_NS, WORKING_BYTES_PER_S,
};
use crate::model::link::is_async;
use crate::model::waits::{Kind, Sleep};
use crate::sql::literal;
use crate::text::duration;

const LOG: &str = "\
SELECT ts, message FROM {thinned}kernel_log WHERE {host} AND kind = 'not_responding' AND {during} ORDER BY ts LIMIT 3";

const KINDS: [Kind; 5] = [Kind::Nfs, Kind::Smb, Kind::Fuse, Kind::Ceph, Kind::NineP];

/// The sleeps at one site of one mount, which are of one kind of request.
#[derive(Clone, Copy, Default)]
struct Requests {
    /// The length of the shortest.
    best_ns: Option<i64>,
    /// The time in those that could be harms, and their number.
    long_ns: f64,
    long_count: f64,
    /// The part of that in requests that were small, and slow for any server.
    slow_ns: f64,
}

#[derive(Default)]
pub struct RemoteFileSystem {
    requests: BTreeMap<(Scope, Option<String>), Requests>,
    /// The segment's mounts that have a server.
    mounts: Vec<(Kind, DeviceState)>,
}

impl RemoteFileSystem {
    /// The first sleep along the chain that is for a server, and its mount if that can be told.
    fn find<'a>(&self, stall: &Stall<'a>) -> Option<(&'a Sleep, Kind, Scope)> {
        stall.chain().find_map(|sleep| {
            let volume = sleep.call.as_ref().and_then(|call| call.volume.as_ref());
            let of_call = self.mounts.iter().find(|(_, mount)| Some(&mount.device) == volume);
            let kind = match sleep.kind() {
                kind if kind.is_remote() => kind,
                // Until it is woken, a wait for a page does not show whose file that is.
                Kind::Read | Kind::Refault | Kind::Writeback => of_call?.0,
                _ => return None,
            };
            let mut alike =
                self.mounts.iter().filter(|(other, _)| *other == kind).map(|(_, it)| &it.device);
            let only = alike.next().filter(|first| alike.all(|other| other == *first));
            let only = only.map(|device| Scope::FileSystem(stall.disk(device)));
            let own = stall
                .scope_of(sleep)
                .filter(|scope| of_call.is_some() || !matches!(scope, Scope::Disk(_)));
            Some((sleep, kind, own.or(only).unwrap_or(stall.host_scope())))
        })
    }
}

impl Cause for RemoteFileSystem {
    fn profile(&self) -> Profile {
        const NEEDS: &[Need] = &[Need::to_find(subject::WAITS, "remote_filesystem")];
        Profile {
            name: "remote_filesystem",
            class: Class::Held,
            blames: Blames::Scope,
            needs: NEEDS,
            is_wait_for_io: false,
        }
    }

    fn prepare(&mut self, segment: &SegmentData) {
        let mounts = segment.readings.states_during(state::MOUNT, (i64::MIN, i64::MAX));
        self.mounts = Vec::from_iter(
            mounts.filter_map(|one| Some((Kind::of_mount(&one.value)?, one.clone()))),
        );
    }

    fn claim_stall(&mut self, stall: &Stall, harms: &mut Harms) -> bool {
        let Some((sleep, kind, scope)) = self.find(stall) else { return false };
        let (length_ns, harm) = (sleep.row.length_ns(), stall.harm());
        // A hypervisor's share is only as quick as its busy host lets it be.
        if kind == Kind::NineP && length_ns < STUCK_NS {
            return true;
        }
        let requests =
            self.requests.entry((scope.clone(), sleep.site().map(str::to_owned))).or_default();
        requests.best_ns = Some(requests.best_ns.unwrap_or(length_ns).min(length_ns));
        if !sleep.is_short() {
            (requests.long_ns, requests.long_count) =
                (requests.long_ns + harm.total_ns, requests.long_count + harm.count);
            let is_slow = length_ns as f64 >= SLOW_SERVER_NS && !is_at_work(sleep, stall.segment);
            requests.slow_ns += if is_slow || length_ns >= STUCK_NS { harm.total_ns } else { 0.0 };
            harms.add(scope, None, harm);
        }
        true
    }

    /// No task sleeps for an asynchronous call. Its own queue can make it slow, but not for seconds.
    fn observe_call(&mut self, call: &Call, harms: &mut Harms) {
        let is_remote =
            || self.mounts.iter().any(|(_, mount)| mount.device == call.context.volume());
        if call.length_ns >= STUCK_NS && is_async(call.context) && is_remote() {
            self.requests.entry((call.scope(), None)).or_default().slow_ns += call.length_ns as f64;
            harms.add(call.scope(), None, call.harm(call.length_ns));
        }
    }

    fn merge(&mut self, next: Self) {
        for (key, next) in next.requests {
            let known = self.requests.entry(key).or_default();
            known.best_ns = known.best_ns.into_iter().chain(next.best_ns).min();
            known.long_ns += next.long_ns;
            known.long_count += next.long_count;
            known.slow_ns += next.slow_ns;
        }
    }

    /// A server is as far away as it is. It is at fault if it was far quicker at another time, or if
    /// no server should be so slow.
    fn is_significant(&self, episode: &Episode) -> bool {
        let own = self
            .requests
            .iter()
            .filter(|((scope, _), _)| scope == episode.scope)
            .map(|(_, own)| own);
        let is_slow = own.clone().map(|own| own.slow_ns).sum::<f64>() >= LONG_PAUSE_NS;
        let has_slowed = own.max_by_key(|own| own.long_ns as i64).is_some_and(|own| {
            own.best_ns
                .is_some_and(|ns| own.long_ns / own.long_count >= SLOW_SERVER_FACTOR * ns as f64)
        });
        episode.is_costly()
            && !episode.is_sporadic()
            && (is_slow || (has_slowed && episode.is_mostly_blocked()))
    }

    fn counts_sleeps(&self) -> bool {
        true
    }

    fn explains(&self, symptom: &Symptom) -> bool {
        symptom.class == Class::CallDelay || symptom.is::<DirtyThrottle>()
    }

    /// Unless it is not known which mount it is, all who use it wait.
    fn reaches_others(&self, symptom: &Symptom) -> bool {
        symptom.is_on_roots_device
    }

    fn evidence(&self, case: &Case) -> Vec<EvidenceQuery> {
        let mut condition = sleeps::of_kinds(&KINDS);
        let mut all = Vec::new();
        if let Some(name) = case.scope.device() {
            let device = literal(&name.device);
            condition = format!("(device = {device} OR (device IS NULL AND {condition}))");
            all.push(sleeps::states(case, "The mount", "name = 'mount'"));
            all.push(shared::calls("The calls that waited", "true"));
        }
        all.extend(sleeps::sleeps(&condition));
        all.push(EvidenceQuery::new("What the kernel logged", LOG));
        all
    }

    fn confidence(&self, case: &Case) -> Confidence {
        let longest_ns = sleeps::longest_ns(case).unwrap_or(0.0);
        Confidence::high_if(case.scope.device().is_some() && longest_ns >= SLOW_SERVER_NS)
    }

    fn culprit_place(&self, case: &Case) -> Option<String> {
        match sleeps::longest_state(case) {
            Some(mount) => {
                Some(format!("{} ({})", mount["mount_point"].as_str()?, server(case, mount)))
            }
            None if case.scope.device().is_none() => Some(format!("a mount of {}", protocol(case))),
            None => None,
        }
    }

    fn blocked_ns(&self, case: &Case) -> Option<f64> {
        sleeps::blocked_ns(case)
    }

    fn summary(&self, case: &Case) -> String {
        let Phrases { victim, place, .. } = case.phrases();
        let logged = if case.rows(LOG).is_empty() {
            ""
        } else {
            " The kernel logged that a server was not responding."
        };
        let longest_call = case.rows(shared::CALLS).first().and_then(|row| time(row, "max_ns"));
        let waited = match (sleeps::waited(case), longest_call) {
            (waited, Some(longest)) if waited == "waited" => format!("waited up to {longest}"),
            (waited, _) => waited,
        };
        format!(
            "The server of {} was slow or gone, and {victim} {waited}.{logged}{}",
            self.culprit_place(case).unwrap_or(place),
            sleeps::still_waiting(case)
        )
    }

    fn advice(&self, case: &Case) -> Vec<Advice> {
        let mount = sleeps::longest_state(case);
        let server = mount.map_or("the server".into(), |mount| server(case, mount));
        let longest = sleeps::longest_ns(case).map(duration);
        let took = longest.map(|time| format!("One request took {time}. ")).unwrap_or_default();
        vec![text(match protocol(case) {
            "FUSE" => format!(
                "{took}Look at the program that serves it ({server}): whether it was stopped, had no CPU or \
                 memory, or was waiting for its own storage."
            ),
            _ => format!(
                "{took}Look at {server} and the network to it at that time, and at whether its other \
                 clients waited too. This host's disks have no part in it."
            ),
        })]
    }
}

/// A sync of much data takes long, though the call itself moves none.
fn is_at_work(sleep: &Sleep, segment: &SegmentData) -> bool {
    let is_flush =
        sleep.call.as_ref().is_none_or(|call| call.op.contains("sync") || call.op == "close");
    let rows = segment.readings.pressure_on(&sleep.task.owner, sleep.period()).filter(|_| is_flush);
    let own = rows.filter(|row| row.cgroup.is_some() == sleep.task.owner.has_own_cgroup());
    let unwritten = own.filter_map(|row| Some(row.dirty_bytes? + row.writeback_bytes?)).max();
    let bytes = unwritten.max(sleep.call.as_ref().map(|call| call.bytes)).unwrap_or(0);
    bytes as f64 * 1e9 >= WORKING_BYTES_PER_S * sleep.row.length_ns() as f64
}

fn protocol(case: &Case) -> &'static str {
    let of_mount =
        sleeps::longest_state(case).and_then(|mount| Kind::of_mount(mount["value"].as_str()?));
    let names = case.rows(sleeps::SLEEPS).iter().flat_map(|row| [&row["kind"], &row["root_kind"]]);
    let of_sleeps =
        names.filter_map(|name| KINDS.into_iter().find(|kind| *name == kind.name())).next();
    match of_mount.or(of_sleeps) {
        Some(Kind::Nfs) => "NFS",
        Some(Kind::Smb) => "SMB",
        Some(Kind::Fuse) => "FUSE",
        Some(Kind::Ceph) => "Ceph",
        Some(Kind::NineP) => "9p",
        _ => "a remote file system",
    }
}

/// What is mounted and, for FUSE, the program that answered.
fn server(case: &Case, mount: &Value) -> String {
    let source = mount["source"].as_str().or(mount["value"].as_str()).unwrap_or_default();
    let answered = case.rows(sleeps::SLEEPS).iter().filter(|row| row["kind"] == Kind::Fuse.name());
    match answered.filter_map(|row| row["waker_comm"].as_str()).next() {
        Some(program) if program != source => format!("{source}, served by {program}"),
        _ => source.to_owned(),
    }
}
