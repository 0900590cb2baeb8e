//! Divides a call's time among throttles, I/O, the journal and the rest.
//!
//! The probes measure how long the call's thread slept, and whether for I/O. Throttles and commits
//! explain no more of a call than those sleeps leave room for.

use std::hash::Hash;
use std::ops::ControlFlow;

use iorec_schema::activity::{Commit, FileCall, Throttle, throttle_kind};
use iorec_schema::thinned::Sample;
use iorec_segment::ReadError;
use rustc_hash::FxHashMap;

use super::call::{end_ns, is_async, is_durable, queue_times, submits_for_others};
use crate::model::pair::pair_segment;
use crate::model::pair::rows::IoRow;
use crate::model::periods::Periods;
use crate::model::recording::WorkUnit;
use crate::model::recording::names::{NamedContext, Names};
use crate::model::sampled::Sampled;

#[derive(Default)]
pub struct ExplainedCall {
    pub call: FileCall,
    /// In the thinned past, what it stands for.
    pub sample: Option<Box<Sample>>,
    pub throttled_ns: Option<i64>,
    pub io_wait_ns: Option<i64>,
    pub journal_ns: Option<i64>,
    pub journal_id: Option<i64>,
    pub waited_for: Option<&'static str>,
}

pub fn explain_calls(unit: &WorkUnit, names: &Names) -> Result<Vec<ExplainedCall>, ReadError> {
    let calls = unit.sampled::<FileCall>(names)?;
    let Some(oldest_ns) = calls.iter().map(|call| call.ts_ns).min() else { return Ok(Vec::new()) };
    let mut found = Found::default();
    found.add(&unit.activity(names)?, &unit.activity(names)?, names);
    for segment in unit.earlier().take_while(|segment| segment.files.marker.end_ts_ns > oldest_ns) {
        let (files, names) = (&segment.files, Names::read(segment)?);
        let mut throttles: Vec<Throttle> = files.activity(names.contexts.len())?;
        throttles.retain(|throttle| throttle.open_ns.is_none());
        found.add(&throttles, &files.activity(names.contexts.len())?, &names);
    }
    let waits = Waits { completions: completions(unit, &calls, names)?, ..Waits::from(found) };
    let explain = |Sampled { row, sample }| ExplainedCall { sample, ..waits.explain(row, names) };
    Ok(calls.into_iter().map(explain).collect())
}

/// By the time of a Q and its thread, or `None` for a worker.
type Completions = FxHashMap<(i64, Option<i64>), Option<i64>>;

/// When each first or last bio of an io_uring call completed. The call's own
/// completion is posted only when its task gets round to it.
/// <https://github.com/gregkh/linux/blob/v6.12.122/io_uring/rw.c#L541-L542>
fn completions(
    unit: &WorkUnit,
    calls: &[Sampled<FileCall>],
    names: &Names,
) -> Result<Completions, ReadError> {
    let of_uring = calls.iter().filter(|call| is_uring(names.context(call.context as u32)));
    let mut completions = Completions::default();
    for call in of_uring {
        let tid = names.context(call.context as u32).row.tid;
        for queue_ns in queue_times(call).into_iter().flat_map(<[_; 2]>::from) {
            completions.extend([((queue_ns, tid), None), ((queue_ns, None), None)]);
        }
    }
    if !completions.is_empty() && !unit.segment.is_thinned() {
        let _whole = pair_segment(unit, |ios: &mut Vec<IoRow>, names| {
            for io in ios.drain(..) {
                let submitter = &names.context(io.extent.context).row;
                completions
                    .entry((io.ts_ns, submitter.tid.filter(|_| !submits_for_others(submitter))))
                    .and_modify(|found| *found = io.steps.complete_ns.max(*found));
            }
            ControlFlow::Continue(())
        })?;
    }
    Ok(completions)
}

fn is_uring(context: &NamedContext) -> bool {
    context.row.via.as_deref() == Some("io_uring")
}

/// The wait of one I/O.
struct IoWait {
    queue_ns: i64,
    tid: Option<i64>,
    /// `None` if only its end, the I/O's Q, was seen.
    period: Option<(i64, i64)>,
}

type Lists<K, V> = FxHashMap<K, Vec<V>>;

#[derive(Default)]
struct Found {
    /// By thread: when it was itself asleep in a throttle, and that or when a limit held its I/O.
    blocked: Lists<i64, (i64, i64)>,
    throttled: Lists<i64, (i64, i64)>,
    /// By file, when a limit held I/O for it.
    held: Lists<String, (i64, i64)>,
    of_ios: Vec<IoWait>,
    /// By cgroup, when a limit released I/O whose wait was not measured, and for which file.
    releases: Lists<String, (i64, Option<String>)>,
    /// By device: end, start and id.
    commits: Lists<String, (i64, i64, i64)>,
}

impl Found {
    fn add(&mut self, throttles: &[Throttle], commits: &[Commit], names: &Names) {
        for throttle in throttles {
            let context = names.context(throttle.context as u32);
            let (row, ts_ns) = (&context.row, throttle.ts_ns);
            let length_ns = throttle.dur_ns.or(throttle.open_ns).or(throttle.planned_ns);
            let period = length_ns.map(|length_ns| (ts_ns, ts_ns.saturating_add(length_ns)));
            self.of_ios.extend(throttle.queue_ts_ns.map(|queue_ns| IoWait {
                queue_ns,
                tid: row.tid,
                period,
            }));
            let Some(period) = period else {
                let cgroup = context.cgroup().unwrap_or_default().to_owned();
                self.releases.entry(cgroup).or_default().push((ts_ns, row.file.clone()));
                continue;
            };
            let tid = row.tid.unwrap_or_default();
            self.throttled.entry(tid).or_default().push(period);
            if row.op != throttle_kind::IO_MAX {
                self.blocked.entry(tid).or_default().push(period);
            } else if let Some(file) = &row.file {
                self.held.entry(file.clone()).or_default().push(period);
            }
        }
        for commit in commits {
            let device = names.context(commit.context as u32).volume().to_owned();
            let end_ns = commit.ts_ns.saturating_add(commit.dur_ns);
            self.commits.entry(device).or_default().push((
                end_ns,
                commit.ts_ns,
                names.id_base + commit.id,
            ));
        }
    }
}

/// The same, ready for look-ups.
struct Waits {
    blocked: FxHashMap<i64, Periods>,
    throttled: FxHashMap<i64, Periods>,
    held: FxHashMap<String, Periods>,
    completions: Completions,
    of_ios: Vec<IoWait>,
    releases: Lists<String, (i64, Option<String>)>,
    commits: Lists<String, (i64, i64, i64)>,
}

impl From<Found> for Waits {
    fn from(found: Found) -> Self {
        fn merge<K: Hash + Eq>(lists: Lists<K, (i64, i64)>) -> FxHashMap<K, Periods> {
            lists.into_iter().map(|(key, periods)| (key, periods.into_iter().collect())).collect()
        }
        let Found { blocked, throttled, held, mut of_ios, mut releases, mut commits } = found;
        of_ios.sort_by_key(|wait| wait.queue_ns);
        releases.values_mut().for_each(|releases| releases.sort());
        commits.values_mut().for_each(|commits| commits.sort_unstable());
        Self {
            blocked: merge(blocked),
            throttled: merge(throttled),
            held: merge(held),
            completions: FxHashMap::default(),
            of_ios,
            releases,
            commits,
        }
    }
}

/// The part of a sorted list whose times lie from `start_ns` to `end_ns`.
fn during<T>(sorted: &[T], (start_ns, end_ns): (i64, i64), time: impl Fn(&T) -> i64) -> &[T] {
    let from = &sorted[sorted.partition_point(|item| time(item) < start_ns)..];
    &from[..from.partition_point(|item| time(item) <= end_ns)]
}

/// What the throttles account for.
enum Throttled {
    /// With the rest of the time spent waiting for I/O.
    Measured { throttled_ns: i64, io_wait_ns: i64 },
    /// A limit held I/O for a time that is unknown. If it was the call's, until this long after its start.
    Unmeasured(Option<i64>),
}

impl Waits {
    fn explain(&self, call: FileCall, names: &Names) -> ExplainedCall {
        let context = names.context(call.context as u32);
        let Some(dur_ns) = call.dur_ns else { return ExplainedCall { call, ..Default::default() } };
        let (journal_ns, journal_id) = self.journal(&call, context);
        let throttled = if is_async(context) {
            self.of_async(&call, context)
        } else {
            self.of_thread(&call, context)
        };
        let explained =
            ExplainedCall { call, journal_ns: Some(journal_ns), journal_id, ..Default::default() };
        match throttled {
            Some(Throttled::Measured { throttled_ns, io_wait_ns }) => {
                let journal_ns = journal_ns.min(dur_ns - throttled_ns - io_wait_ns).max(0);
                let device_ns = io_wait_ns + journal_ns;
                let shares = [
                    (dur_ns - device_ns - throttled_ns, "neither"),
                    (device_ns, "device"),
                    (throttled_ns, "throttled"),
                ];
                let waited_for = shares.into_iter().max().map(|(_, name)| name);
                ExplainedCall {
                    throttled_ns: Some(throttled_ns),
                    io_wait_ns: Some(io_wait_ns),
                    journal_ns: Some(journal_ns),
                    waited_for,
                    ..explained
                }
            }
            Some(Throttled::Unmeasured(Some(until_ns))) if until_ns > dur_ns / 2 => {
                ExplainedCall { waited_for: Some("throttled"), ..explained }
            }
            _ => ExplainedCall {
                waited_for: (journal_ns > dur_ns / 2 && context.row.op.ends_with("sync"))
                    .then_some("device"),
                ..explained
            },
        }
    }

    fn of_thread(&self, call: &FileCall, context: &NamedContext) -> Option<Throttled> {
        let (asleep_ns, window) = (call.io_wait_ns?, (call.ts_ns, end_ns(call)));
        let within = |periods: Option<&Periods>| {
            periods.map_or(0, |periods| periods.within(window.0, window.1))
        };
        let (tid, file) = (context.row.tid?, context.row.file.as_ref());
        let blocked_ns = within(self.blocked.get(&tid));
        // Through the cache, a call can wait for I/O that another thread submitted.
        let is_cached = call.flags & FileCall::DIRECT == 0;
        let of_file_ns = within(file.filter(|_| is_cached).and_then(|file| self.held.get(file)));
        let throttled_ns =
            within(self.throttled.get(&tid)).max(of_file_ns).min(asleep_ns).max(blocked_ns);
        let io_wait_ns = (asleep_ns - throttled_ns).max(0);

        let releases = context.cgroup().and_then(|cgroup| self.releases.get(cgroup));
        let releases = during(releases.map_or(&[], Vec::as_slice), window, |release| release.0);
        // Dirty throttling, which is measured, may already explain most of the call.
        if releases.is_empty() || io_wait_ns <= throttled_ns {
            return Some(Throttled::Measured { throttled_ns, io_wait_ns });
        }
        let own =
            releases.iter().rfind(|(_, released)| file.is_some() && released.as_ref() == file);
        Some(Throttled::Unmeasured(own.map(|(ts_ns, _)| (ts_ns - window.0).min(asleep_ns))))
    }

    /// Only direct I/O leads back to its call, so of any other nothing is known.
    fn of_async(&self, call: &FileCall, context: &NamedContext) -> Option<Throttled> {
        let (first_ns, last_ns) = queue_times(call)?;
        let own =
            during(&self.of_ios, (first_ns, last_ns), |wait| wait.queue_ns).iter().filter(|wait| {
                wait.queue_ns == first_ns || wait.queue_ns == last_ns || wait.tid == context.row.tid
            });
        let Some(periods) = own.map(|wait| wait.period).collect::<Option<Periods>>() else {
            return Some(Throttled::Unmeasured(Some(last_ns - call.ts_ns)));
        };
        let completion = |queue_ns| {
            [context.row.tid, None]
                .into_iter()
                .find_map(|tid| *self.completions.get(&(queue_ns, tid))?)
        };
        let end_ns = match is_uring(context) {
            true => completion(first_ns)?.max(completion(last_ns)?),
            false => end_ns(call),
        };
        let io_wait_ns = (end_ns - first_ns - periods.within(first_ns, end_ns)).max(0);
        Some(Throttled::Measured { throttled_ns: periods.within(call.ts_ns, end_ns), io_wait_ns })
    }

    /// The time that commits account for, and the last of them.
    fn journal(&self, call: &FileCall, context: &NamedContext) -> (i64, Option<i64>) {
        let commits = self.commits.get(context.volume()).filter(|_| is_durable(call, context));
        let window = (call.ts_ns, end_ns(call));
        let ended = during(commits.map_or(&[], Vec::as_slice), window, |commit| commit.0);
        let periods: Periods =
            ended.iter().map(|&(end_ns, start_ns, _)| (start_ns, end_ns)).collect();
        let journal_ns =
            periods.within(window.0, window.1).min(call.other_wait_ns.unwrap_or(i64::MAX));
        (journal_ns, ended.last().filter(|_| journal_ns > 0).map(|&(.., id)| id))
    }
}
