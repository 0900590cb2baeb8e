//! A task that stalled for seconds, with no other cause at work. That is never health.

use iorec_schema::activity::FileCall;
use iorec_schema::subject;
use iorec_schema::waits::Wait;
use iorec_segment::ReadError;
use rustc_hash::FxHashMap;
use serde_json::Value;

use crate::contention::IntervalUnion;
use crate::diagnosis::advice::{Advice, command, show_stack, text};
use crate::diagnosis::case::{Case, Phrases};
use crate::diagnosis::cause::Cause;
use crate::diagnosis::confidence::Confidence;
use crate::diagnosis::episode::Episode;
use crate::diagnosis::evidence::figures::time;
use crate::diagnosis::evidence::{EvidenceQuery, sleeps};
use crate::diagnosis::harm::{Harm, Harms};
use crate::diagnosis::inputs::{Call, SegmentData, Stall};
use crate::diagnosis::need::Need;
use crate::diagnosis::profile::{Blames, Class, Profile};
use crate::diagnosis::scope::{Scope, has_disk};
use crate::diagnosis::thresholds::{STALL_AT_WORKING_DISK_NS, STUCK_NS, WORKING_BYTES_PER_S};
use crate::model::periods::Periods;
use crate::model::waits::Kind;
use crate::sql::op_is_among;

const CALLS: &str = "\
SELECT ts, op, file, comm, pid, dur_ns, open_ns, io_wait_ns, journal_ns, throttled_ns
FROM {thinned}vfs
WHERE {scope} AND {task} AND NOT {patient} AND coalesce(dur_ns, open_ns) >= {stall} AND {during}
ORDER BY coalesce(dur_ns, open_ns) DESC, ts LIMIT 5";

const IOS: &str = "\
SELECT ts, op, sector, bytes, state, q2d_ns, {latency} AS dur_ns, comm, file
FROM io
WHERE {scope} AND {victim} AND (state = 'in_flight' OR {latency} >= {stall}) AND {during}
ORDER BY dur_ns DESC NULLS LAST, ts LIMIT 5";

/// Its state is that of one segment.
#[derive(Default)]
pub struct UnexplainedStall {
    sees_disks: bool,
    /// By thread, its stalled sleeps and I/Os, and the calls so far, as one wait can show as each.
    ios: FxHashMap<Option<i64>, Vec<(i64, i64)>>,
    calls: FxHashMap<Option<i64>, IntervalUnion>,
}

impl Cause for UnexplainedStall {
    fn profile(&self) -> Profile {
        const NEEDS: &[Need] = &[Need::to_find(subject::VFS, "stalls above the block layer")];
        Profile {
            name: "unexplained_stall",
            class: Class::Unexplained,
            blames: Blames::Nobody,
            needs: NEEDS,
            is_wait_for_io: true,
        }
    }

    fn detect(&mut self, segment: &SegmentData, harms: &mut Harms) -> Result<(), ReadError> {
        self.sees_disks = segment.unit.segment.files.marker.has_recorded(subject::BLOCK);
        // The slowest I/Os alone do not tell a stall from a deep queue. The calls do.
        let disks = segment.traffic.disks_with_io_of(STALL_AT_WORKING_DISK_NS);
        for disk in disks.filter(|_| !segment.is_thinned()) {
            for io in disk.ios.iter().filter(|io| io.blocked_ns >= STALL_AT_WORKING_DISK_NS) {
                let context = segment.traffic.names.context(io.context);
                if !is_at_work(io.bytes.into(), io.latency_ns())
                    && !context.is_from_above
                    && segment.period.touches(io.queue_ns, io.end_ns)
                {
                    // A volume's I/O shows again on the disk beneath it.
                    let earlier = self.ios.entry(context.row.tid).or_default();
                    let harm = less(Harm::of_io(disk, io), earlier);
                    earlier.push((io.queue_ns, io.end_ns));
                    add(harms, Scope::Disk(disk.name.clone()), harm);
                }
            }
        }
        Ok(())
    }

    /// A sleep in a call is seen as that call. Others are page faults, or began before the recording.
    fn claim_stall(&mut self, stall: &Stall, harms: &mut Harms) -> bool {
        let (sleep, kind) = (stall.sleep, stall.sleep.kind());
        let is_stall = sleep.call.is_none()
            && sleep.row.length_ns() >= STALL_AT_WORKING_DISK_NS
            && !sleep.row.has(Wait::INTERRUPTIBLE)
            && (kind != Kind::Unknown || sleep.row.has(Wait::FOR_IO));
        if is_stall {
            self.ios.entry(Some(sleep.task.tid)).or_default().push(sleep.period());
            harms.add(stall.host_scope(), None, stall.harm());
        }
        is_stall
    }

    fn observe_call(&mut self, call: &Call, harms: &mut Harms) {
        if call.length_ns < STUCK_NS || FileCall::is_patient(&call.context.row.op) {
            return;
        }
        let (explained, row) = (call.explained, &call.context.row);
        let [io_ns, other_ns] = [explained.call.io_wait_ns, explained.call.other_wait_ns];
        let asleep_ns = match row.via.as_deref() {
            // These also wait for a pipe or a socket, by design.
            Some("sendfile" | "splice") => io_ns.unwrap_or(0),
            _ => io_ns.zip(other_ns).map_or(call.length_ns, |(io_ns, other_ns)| io_ns + other_ns),
        };
        // Had that disk stopped, it would be stuck I/O.
        let is_for_disk = self.sees_disks
            && has_disk(call.context)
            && (explained.waited_for != Some("neither") || row.op.contains("sync"));
        let least_ns = if is_for_disk { STALL_AT_WORKING_DISK_NS } else { STUCK_NS };
        let bytes = match row.op.as_str() {
            "open" => 0,
            op if op.contains("sync") => call.bytes_sent(),
            _ => explained.call.result.unwrap_or(0),
        };
        if asleep_ns >= least_ns && !is_at_work(bytes, call.length_ns) {
            let harm = call.own_harm(asleep_ns);
            let new_ns = self.calls.entry(row.tid).or_default().add(harm.since_ns, harm.until_ns);
            let harm = Harm { blocked_ns: asleep_ns.min(new_ns) as f64, ..harm };
            add(harms, call.scope(), less(harm, self.ios.get(&row.tid).map_or(&[], Vec::as_slice)));
        }
    }

    fn is_significant(&self, _: &Episode) -> bool {
        true
    }

    fn evidence(&self, case: &Case) -> Vec<EvidenceQuery> {
        let mut all = vec![
            EvidenceQuery::new("The calls that stalled", CALLS)
                .with("stall", STUCK_NS)
                .with("patient", op_is_among(FileCall::PATIENT)),
            EvidenceQuery::new("The I/Os that took long", IOS).with("stall", STUCK_NS),
        ];
        all.extend(sleeps::longest_stacks(case));
        all
    }

    fn confidence(&self, _: &Case) -> Confidence {
        Confidence::Low
    }

    fn summary(&self, case: &Case) -> String {
        let Phrases { victim, place, .. } = case.phrases();
        let longest = case.rows(CALLS).first().or(case.rows(IOS).first()).and_then(describe);
        format!(
            "On {place}, {victim} stalled{}.{} The cause is unknown: nothing that was recorded \
             explains it.",
            longest.unwrap_or_default(),
            sleeps::where_it_slept(case)
        )
    }

    fn advice(&self, case: &Case) -> Vec<Advice> {
        let what = match case.scope {
            Scope::FileSystem(_) => {
                "This file system has no disk of its own. If it is NFS, SMB or FUSE, look at its \
                 server and the network. The kernel may have logged a reason:"
            }
            _ => {
                "Look for a sync of much data, a frozen file system, a lock, or a device that was \
                 not recorded. The kernel may have logged a reason:"
            }
        };
        [vec![text(what), command("dmesg -T | tail -n 50")], show_stack(case)].concat()
    }
}

fn is_at_work(bytes: i64, length_ns: i64) -> bool {
    bytes as f64 * 1e9 >= WORKING_BYTES_PER_S * length_ns as f64
}

/// Without the time that its thread's I/Os have counted.
fn less(harm: Harm, counted: &[(i64, i64)]) -> Harm {
    let counted_ns =
        Periods::from_iter(counted.iter().copied()).within(harm.since_ns, harm.until_ns);
    Harm { blocked_ns: (harm.blocked_ns - counted_ns as f64).max(0.0), ..harm }
}

fn add(harms: &mut Harms, scope: Scope, harm: Harm) {
    if harm.blocked_ns > 0.0 {
        harms.add(scope, None, harm);
    }
}

/// The end of a sentence, from a row of either query.
fn describe(row: &Value) -> Option<String> {
    let took = time(row, "dur_ns").map(|length| format!("took {length}"));
    let took =
        took.or(time(row, "open_ns").map(|length| format!("had not ended after {length}")))?;
    let file = row["file"].as_str().map(|file| format!(" of {file}")).unwrap_or_default();
    Some(format!(": its {}{file} {took}", row["op"].as_str()?))
}
