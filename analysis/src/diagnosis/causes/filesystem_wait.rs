//! Calls that slept with no I/O or throttle to explain it, as on a lock or a frozen file system.

use iorec_schema::activity::FileCall;
use iorec_schema::subject;
use iorec_schema::waits::Wait;
use rustc_hash::FxHashMap;

use crate::diagnosis::advice::{Advice, show_stack, text};
use crate::diagnosis::case::{Case, Phrases};
use crate::diagnosis::cause::Cause;
use crate::diagnosis::confidence::Confidence;
use crate::diagnosis::episode::Episode;
use crate::diagnosis::evidence::{EvidenceQuery, shared, sleeps};
use crate::diagnosis::harm::Harms;
use crate::diagnosis::inputs::{Call, SegmentData};
use crate::diagnosis::need::Need;
use crate::diagnosis::profile::{Blames, Class, Profile};
use crate::diagnosis::scope::{Scope, has_disk};
use crate::diagnosis::thresholds::LEAST_LONG_WAIT_NS;
use crate::model::waits::Kind;
use crate::sql::op_is_among;
use crate::text::duration;

#[derive(Default)]
pub struct FilesystemWait {
    has_waits: bool,
    /// By call of the segment, its sleeps for I/O that it did not tell the scheduler were so.
    quiet_io_ns: FxHashMap<i64, i64>,
}

impl Cause for FilesystemWait {
    fn profile(&self) -> Profile {
        const NEEDS: &[Need] = &[Need::to_find(subject::VFS, "filesystem_wait"), Need::LIBAIO];
        Profile {
            name: "filesystem_wait",
            class: Class::CallDelay,
            blames: Blames::File,
            needs: NEEDS,
            is_wait_for_io: false,
        }
    }

    fn prepare(&mut self, segment: &SegmentData) {
        self.has_waits = segment.unit.segment.files.marker.has_recorded(subject::WAITS);
        for sleep in segment.sleeps.own().iter().filter(|sleep| !sleep.row.has(Wait::FOR_IO)) {
            if let (Some(call), Kind::Io | Kind::Read | Kind::Writeback) =
                (&sleep.call, sleep.kind())
            {
                let id = call.id - segment.traffic.names.id_base;
                *self.quiet_io_ns.entry(id).or_default() += sleep.row.blocked_ns();
            }
        }
    }

    fn claim_call(&mut self, call: &mut Call, harms: &mut Harms) -> bool {
        let for_io_ns = || self.quiet_io_ns.get(&call.explained.call.id).copied().unwrap_or(0);
        let sleep_ns = long_sleep_ns(call).map(|sleep_ns| sleep_ns - for_io_ns());
        let Some(sleep_ns) = sleep_ns.filter(|&ns| call.is_long(ns)) else { return false };
        harms.add(call.scope(), None, call.take(sleep_ns));
        true
    }

    fn merge(&mut self, next: Self) {
        self.has_waits |= next.has_waits;
    }

    /// One call can be many requests to a server that is well. Waits show each of them.
    fn is_significant(&self, episode: &Episode) -> bool {
        episode.is_costly() && !(self.has_waits && matches!(episode.scope, Scope::FileSystem(_)))
    }

    fn evidence(&self, case: &Case) -> Vec<EvidenceQuery> {
        // Without a disk, the wait for I/O is the one in question.
        let is_unexplained = match case.scope {
            Scope::FileSystem(_) => "true",
            _ => "coalesce(waited_for, 'neither') = 'neither'",
        };
        let long = format!(
            "{is_unexplained} AND op NOT LIKE '%sync%' AND NOT {} AND coalesce(dur_ns, open_ns) >= {LEAST_LONG_WAIT_NS}",
            op_is_among(FileCall::PATIENT)
        );
        let mut all = vec![
            shared::calls("The calls that waited, and what explains them", &long),
            shared::victims_calls(&long),
        ];
        all.extend(sleeps::longest_stacks(case));
        all
    }

    /// It names where the time went, and not why.
    fn confidence(&self, _: &Case) -> Confidence {
        Confidence::Medium
    }

    fn summary(&self, case: &Case) -> String {
        let Phrases { victim, file, .. } = case.phrases();
        let mean = case.figure(shared::VICTIMS_CALLS, "mean_ns").map(duration);
        format!(
            "Calls by {victim}, mostly on {file}, slept with no I/O or throttle to explain it.{}{}",
            mean.map(|mean| format!(" They took {mean} on average.")).unwrap_or_default(),
            sleeps::where_it_slept(case)
        )
    }

    fn advice(&self, case: &Case) -> Vec<Advice> {
        let file = case.file.as_deref().unwrap_or("the file");
        let what = text(format!(
            "Look for a frozen file system (as during a snapshot), another holder of the lock on \
             {file}, or a slow server behind NFS or FUSE."
        ));
        [vec![what], show_stack(case)].concat()
    }
}

/// How long the call slept for neither a disk nor the journal, if that is long.
pub fn long_sleep_ns(call: &Call) -> Option<i64> {
    let (explained, row) = (call.explained, &call.context.row);
    let other_ns = explained.call.other_wait_ns.unwrap_or(0);
    let sleep_ns = match explained.call.dur_ns {
        None => call.length_ns,
        Some(_) if has_disk(call.context) || call.read_order.is_some() => {
            other_ns - explained.journal_ns.unwrap_or(0)
        }
        // Without a disk, a wait for a page is a wait for the file system's server.
        Some(_) => other_ns + explained.io_wait_ns.unwrap_or(0),
    };
    // These also wait for a flusher, a lock, a pipe or a socket, by design.
    let waits_by_design = || {
        row.op.contains("sync")
            || FileCall::is_patient(&row.op)
            || matches!(row.via.as_deref(), Some("sendfile" | "splice"))
    };
    (call.is_long(sleep_ns) && !waits_by_design()).then_some(sleep_ns)
}
