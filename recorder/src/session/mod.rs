//! One run of the recorder: drains the probes, and decides when to seal and when to take a snapshot.

mod budget;
mod error;
mod filter;
mod loss;
mod names;
mod notice;
mod options;
mod output;
mod readings;
pub mod rules;
mod start;
mod stepping;
mod steps;
mod triggers;

use std::convert::Infallible;
use std::fs::File;
use std::os::fd::BorrowedFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use iorec_schema::rows::Trigger;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

pub use self::error::Error;
pub use self::notice::Notice;
pub use self::options::Options;
use self::output::Output;
use self::start::Started;
use self::steps::Steps;
use self::triggers::Triggers;
use crate::alert::{self, Alert, Alerts};
use crate::error::SystemError;
use crate::host::clock::nanoseconds;
use crate::host::mounts::Mounts;
use crate::kernel::rings::Rings;
use crate::metrics::{Board, Listener};
use crate::notice::Notifier;
use crate::sampler::Sampler;
use crate::status::Status;
use crate::store::snapshots::{self, MANUAL};
use crate::store::{SnapshotError, SnapshotRequest, Store};

/// How long a row of the histogram covers.
const COUNTING_NS: u64 = 1_000_000_000;
/// How often skipped probe runs are counted, at most. It takes a system call for each probe.
const SKIP_CHECK_NS: u64 = 90_000_000;
/// How soon a segment that cannot be written makes way for a new try.
const RETRY_NS: i64 = 1_000_000_000;
/// Milliseconds that the last drain waits for a probe that is in the middle of a record.
const FINISH_TRIES: u32 = 1000;
/// Not zero, so that a probe that was preempted in the middle of a record can finish it.
const BACKLOG_PAUSE: Duration = Duration::from_micros(100);
/// How often the thread that watches the pieces is asked, while it has one.
const SIGNS_PAUSE: Duration = Duration::from_millis(50);
/// How long the recorder's exit waits for alerts, while it waits for uploads too.
const ALERTS_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Session {
    rings: Rings,
    output: Output,
    triggers: Triggers,
    /// They come with `--cpu-budget`.
    steps: Option<Steps>,
    alerts: Option<Alerts>,
    /// It comes with `--metrics`.
    board: Option<Arc<Board>>,
    rules_fired: u64,
    mount_list: Option<File>,
    is_idle: bool,
    /// Whether there have been events since skips were last counted.
    may_have_skips: bool,
    rotate_ns: i64,
    started_ns: u64,
    /// The stream is complete up to this monotonic time.
    drained_ns: u64,
    /// When the loss counters were last read.
    overflow_checked_ns: u64,
    skips_checked_ns: u64,
}

impl Session {
    pub fn start(options: &Options, notifier: Notifier<Notice>) -> Result<Self, Error> {
        let Started { rings, mut output, triggers, levels, start_ns } =
            start::start(options, notifier)?;
        let marker = output.writer.marker();
        let steps =
            options.cpu_percent.map(|percent| Steps::new(percent, levels, marker, start_ns));
        Ok(Self {
            rings,
            output,
            triggers,
            steps,
            alerts: None,
            board: None,
            rules_fired: 0,
            mount_list: Mounts::open_list(),
            is_idle: false,
            may_have_skips: false,
            rotate_ns: nanoseconds(options.rotate),
            started_ns: start_ns,
            drained_ns: start_ns,
            overflow_checked_ns: start_ns,
            skips_checked_ns: start_ns,
        })
    }

    /// What is being recorded, for people.
    pub fn description(&mut self) -> String {
        let marker = self.output.writer.marker();
        let devices = marker.device_filter.as_deref().unwrap_or("all disks");
        match &marker.cgroup_filter {
            Some(cgroup) => format!("{devices} for cgroup {cgroup:?}"),
            None => devices.to_owned(),
        }
    }

    /// What was asked for and cannot be had, for people.
    pub fn missing_subjects(&self) -> Vec<&'static str> {
        let all = start::subjects(&self.output.probes, self.output.sampler.as_ref());
        all.filter(|(_, lack)| lack.is_some()).map(|(name, _)| name).collect()
    }

    /// Takes the first sample. That starts threads, so privileges must have been dropped.
    pub fn start_sampling(&mut self) {
        self.output.with_sampler(Sampler::begin_round);
    }

    /// So does this. `priority` is their nice value.
    pub fn start_helpers(
        &mut self,
        alerts: &alert::Options,
        metrics: Option<Listener>,
        priority: i32,
    ) -> Result<(), SystemError> {
        self.board = metrics.is_some().then(|| Board::new(self.output.writer.marker()).into());
        let limits = self.triggers.watch_limits();
        let thinning = self.output.store.start_thinning(limits, self.board.clone(), priority);
        thinning.map_err(SystemError::trying_to("start thinning the past"))?;
        let started =
            Alerts::start(alerts, priority, self.output.notifier.wrapping(Notice::Untold));
        self.alerts = Some(started.map_err(SystemError::trying_to("get ready to send alerts"))?);
        if let Some((listener, board)) = metrics.zip(self.board.clone()) {
            board.post_status(&self.status());
            let folder = self.output.store.path().to_owned();
            let page = move || board.page(Instant::now(), |it| snapshots::count_into(it, &folder));
            let serving = listener.start(priority, page);
            serving.map_err(SystemError::trying_to("start serving metrics"))?;
        }
        Ok(())
    }

    /// Leaves a complete status for Prometheus, if that is served.
    pub fn post_status(&self, status: &Status) {
        self.board.iter().for_each(|board| board.post_status(status));
    }

    /// If the last step found no event, how long it is until the segment is due.
    pub fn idle_time(&mut self) -> Option<Duration> {
        let age_ns = self.now_ns() - self.output.writer.marker().start_ts_ns;
        self.is_idle.then(|| Duration::from_nanos((self.rotate_ns - age_ns).max(0) as u64))
    }

    /// Sleeps until a ring fills, a mount changes, the kernel logs, a signal comes, `socket` is readable or `limit`
    /// has passed. Returns whether `socket` is readable.
    pub fn wait(&self, limit: Duration, socket: Option<BorrowedFd<'_>>) -> bool {
        // A full ring passes no mark, and so does not wake the recorder.
        let limit = if self.rings.has_backlog() { limit.min(BACKLOG_PAUSE) } else { limit };
        let limit = if self.output.store.awaits_signs() { limit.min(SIGNS_PAUSE) } else { limit };
        let wakeups = self.output.probes.wakeups();
        let log = self.output.sampler.as_ref().and_then(Sampler::log_file);
        let readable = socket
            .iter()
            .chain([&wakeups])
            .chain(&log)
            .map(|file| PollFd::new(file, PollFlags::IN));
        let changed = self.mount_list.iter().map(|file| PollFd::new(file, PollFlags::PRI));
        let mut watched: Vec<_> = readable.chain(changed).collect();
        // An interrupted wait is only a short one.
        let _ = poll(&mut watched, Timespec::try_from(limit).ok().as_ref());
        socket.is_some() && !watched[0].revents().is_empty()
    }

    pub fn store(&mut self) -> &mut Store {
        &mut self.output.store
    }

    fn now_ns(&self) -> i64 {
        self.output.clock.steady_ns(self.drained_ns)
    }

    /// Drains the rings, and seals the segment if it is due. After an error, all that is left to do
    /// is [`Self::finish`].
    pub fn step(&mut self) -> Result<(), Error> {
        let events_before = self.output.events;
        self.drain(self.output.clock.monotonic_ns());
        self.is_idle = self.output.events == events_before;
        self.output.update_vectors();
        self.output.meet_processes(self.drained_ns, Duration::ZERO);
        self.output.sample();
        let now_ns = self.now_ns();
        let signs = self.output.store.take_signs(false);
        let requests = self.triggers.fire(self.output.writer.take_alarms(now_ns), signs, now_ns);
        let is_failing = self.output.writer.has_failed() || self.output.failure.is_some();
        let age_ns = now_ns - self.output.writer.marker().start_ts_ns;
        let is_due = age_ns >= self.rotate_ns
            || (is_failing && age_ns >= RETRY_NS)
            || !requests.is_empty()
            || self.output.has_aging_names
            || self.output.store.awaits_segment_by(now_ns)
            || (!self.is_idle && self.output.is_full());
        let unchecked_ns = self.drained_ns.saturating_sub(self.skips_checked_ns);
        self.may_have_skips |= !self.is_idle;
        if is_due || (self.may_have_skips && unchecked_ns >= SKIP_CHECK_NS) {
            self.count_skipped();
        }
        if is_due {
            self.output.seal(now_ns);
            self.take_snapshots(requests);
        } else if self.drained_ns.saturating_sub(self.output.counted_ns) >= COUNTING_NS {
            self.output.count_calls();
            self.output.writer.end_window(now_ns);
            self.output.probes.programs.attach_late();
            self.output.check_folder();
            if self.output.writer.namer().devices.selection.is_any_absent() {
                self.output.select_devices();
            }
        }
        self.keep_to_budget();
        self.send_alerts(false);
        self.output.fault.take().map_or(Ok(()), Err)
    }

    /// Seals the open segment and keeps the recent past. Returns the snapshot's folder.
    pub fn snapshot(&mut self, last: Duration, note: Option<String>) -> Result<PathBuf, Error> {
        let now_ns = self.seal_now();
        let trigger = Trigger {
            start_ts_ns: now_ns,
            end_ts_ns: now_ns,
            rule: MANUAL.into(),
            detail: note,
            ..Trigger::default()
        };
        let since_ns = now_ns - nanoseconds(last);
        Ok(self.take_snapshot(SnapshotRequest { trigger, since_ns, until_ns: now_ns })?)
    }

    /// Returns the time.
    fn seal_now(&mut self) -> i64 {
        self.drain(self.output.clock.monotonic_ns());
        self.count_skipped();
        let now_ns = self.now_ns();
        self.output.seal(now_ns);
        now_ns
    }

    fn take_snapshot(&mut self, request: SnapshotRequest) -> Result<PathBuf, SnapshotError> {
        self.output.summarise();
        self.output.store.take_snapshot(request, self.output.writer.marker())
    }

    fn take_snapshots(&mut self, requests: Vec<SnapshotRequest>) {
        self.rules_fired += requests.len() as u64;
        for request in requests {
            let Trigger { rule, detail, .. } = request.trigger.clone();
            let (detail, snapshot) = (detail.unwrap_or_default(), self.take_snapshot(request));
            if snapshot.is_err() {
                self.triggers.rest_briefly(&rule, self.now_ns());
            }
            self.output.notifier.notify(Notice::RuleFired { rule, detail, snapshot });
        }
    }

    fn send_alerts(&mut self, is_last: bool) {
        for snapshot in self.output.store.take_completed_snapshots(is_last) {
            if let Some((alerts, alert)) =
                self.alerts.as_ref().zip(Alert::new(&snapshot.folder, &snapshot.triggers()))
            {
                alerts.send(&alert);
            }
        }
    }

    /// All but the rates and the recorder's own use of the host.
    pub fn status(&mut self) -> Status {
        let (now_ns, recording) = (self.now_ns(), self.description());
        let Output { writer, store, events, failure, .. } = &mut self.output;
        Status {
            recording,
            host: writer.marker().host.clone(),
            reduced: writer.marker().reduced.clone(),
            uptime_seconds: (self.drained_ns - self.started_ns) as f64 / 1e9,
            events: *events,
            lost_events: writer.lost_events as u64,
            rules_fired: self.rules_fired,
            write_error: failure.as_ref().map(ToString::to_string),
            ..store.status(now_ns)
        }
    }

    /// Seals the last segment, and gives uploads and alerts a while to catch up. Also returns why the run could
    /// not have gone on, if it could not.
    pub fn finish(mut self) -> Result<(Status, Option<Error>), Error> {
        self.drain(self.output.clock.monotonic_ns());
        self.output.take_last_sample();
        let end_ns = self.output.clock.monotonic_ns();
        for _ in 0..FINISH_TRIES {
            self.drain(end_ns);
            if self.drained_ns >= end_ns {
                break;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        self.count_skipped();
        let now_ns = self.now_ns();
        let alarms = self.output.writer.take_alarms(now_ns);
        self.output.writer.marker().is_last = true;
        self.output.seal(now_ns);
        let requests = self.triggers.fire(alarms, self.output.store.take_signs(true), now_ns);
        self.take_snapshots(requests);
        self.send_alerts(true);
        let deadline = Instant::now() + ALERTS_TIMEOUT;
        self.output.store.finish_uploads();
        self.alerts.take().into_iter().for_each(|alerts| alerts.finish(deadline));
        let status = self.status();
        let Output { failure, fault, .. } = self.output;
        failure.map_or(Ok((status, fault)), |error| Err(Error::LastSegmentLost(error)))
    }

    fn drain(&mut self, until_ns: u64) {
        let checked_ns = std::mem::replace(&mut self.overflow_checked_ns, until_ns);
        let overflow = self.rings.take_overflow();
        self.output.read_notes();
        if let Some(overflow) = overflow {
            // The gap is marked where it began, so that what came before stays trustworthy.
            self.merge(overflow.start_ns.unwrap_or(checked_ns).min(until_ns));
            self.output.count_overflow(&overflow, checked_ns, self.drained_ns);
        }
        self.merge(until_ns);
    }

    fn merge(&mut self, until_ns: u64) {
        let Ok(reached_ns) = self.rings.merge(until_ns, |records| {
            self.output.push(records);
            Ok::<_, Infallible>(())
        });
        self.drained_ns = reached_ns.max(self.drained_ns);
    }

    fn count_skipped(&mut self) {
        self.may_have_skips = false;
        let now_ns = self.output.clock.monotonic_ns();
        self.output.count_skipped(std::mem::replace(&mut self.skips_checked_ns, now_ns));
    }
}
