//! One run of the recorder: drains the probes, and decides when to seal and when to take a snapshot.

mod output;

use std::collections::BTreeSet;
use std::fs::File;
use std::os::fd::BorrowedFd;
use std::path::PathBuf;
use std::time::Duration;

use iorec_schema::probe::{device_filter, kind};
use iorec_schema::rows::{Segment, Trigger, loss_source};
use iorec_schema::subject;
use iorec_segment::SegmentWriter;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use self::output::{Output, disk_name, select_devices};
use crate::cli::values::nanoseconds;
use crate::cli::{Detail, Family, RecordOptions};
use crate::error::Error;
use crate::host::clock::Clock;
use crate::host::devices::Devices;
use crate::host::feedback::Guard;
use crate::host::mounts::Mounts;
use crate::host::sysfs::Sysfs;
use crate::host::{HostNames, cgroups, facts, join_words};
use crate::kernel::fit::Fit;
use crate::kernel::permission::require_privileges;
use crate::kernel::probes::{Filters, Probes};
use crate::kernel::rings::{RingSize, Rings};
use crate::status::Status;
use crate::store::{MANUAL, Store, Wish};
use crate::triggers::Triggers;
use crate::upload::Target;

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

pub struct Session {
    rings: Rings,
    output: Output,
    triggers: Triggers,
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
    pub fn start(options: &RecordOptions) -> Result<Self, Error> {
        let mut devices = Devices::new(Sysfs::of_this_host(), &options.devices)?;
        let cgroup = options.cgroup.as_deref().map(cgroups::resolve).transpose()?;
        let size = RingSize::new(facts::ring_count(), options.buffer)?;
        let triggers = Triggers::new(options)?;
        let guard = Guard { asked: devices.asked.clone(), is_lenient: options.allow_feedback };
        let target = Target::new(options, &guard)?;
        let folders = [Some(options.out.as_path()), target.as_ref().and_then(Target::folder)];
        let mut has_feedback = false;
        for folder in folders.into_iter().flatten() {
            has_feedback |= guard.check(folder)?;
        }
        guard.mention_swap(&options.out);
        require_privileges()?;
        // Only the dirtier tells the writeback of the recorder's files from any other.
        let families: Vec<_> = options
            .probes
            .iter()
            .copied()
            .chain(has_feedback.then_some(Family::Writeback))
            .collect();
        if options.detail == Detail::Lite && families.iter().any(|&family| family != Family::Block)
        {
            return Err(Error::Other(
                "--detail lite sees only requests, so it can neither go with the writeback and vfs probes nor leave out its own I/O".into(),
            ));
        }
        let fit = Fit::running_kernel(&families, options.detail)?;
        let filters = Filters {
            by_device: !devices.asked.is_empty(),
            first_device: (devices.selected.iter())
                .filter_map(|(&number, mode)| (mode & device_filter::ALL != 0).then_some(number))
                .min(),
            cgroup: cgroup.as_ref().map(|(id, _)| *id),
            slow_call_ns: options.vfs_min.as_nanos() as u64,
            recorder: match options.allow_feedback {
                true => facts::own_identity()
                    .map_err(Error::system("find this process's PID namespace"))?,
                false => [0; 3],
            },
        };
        let (mut probes, mut rings) = Probes::load(&fit, size, filters)?;
        let host = facts::describe_host();
        let host = Segment { host: options.host_name.clone().unwrap_or(host.host), ..host };
        let clock = Clock::start();
        let store =
            Store::open(options, guard, target, &host.host, clock.steady_ns(clock.monotonic_ns()))?;
        let mounts = Mounts::of_this_process();
        select_devices(&probes, &devices, &mounts)?;

        // Until the last probe is attached, an I/O could show its start and not its end.
        probes.programs.attach()?;
        let subjects = |is_recorded: bool| {
            let all = probes.programs.subjects();
            join_words(all.filter(|(_, lack)| lack.is_none() == is_recorded).map(|(name, _)| name))
        };
        let marker = Segment {
            run: format!("{:016x}", fastrand::u64(..)),
            detail: options.detail.name(),
            probes: join_words(probes.programs.attached().collect::<BTreeSet<_>>())
                .unwrap_or_default(),
            missing_probes: join_words(probes.programs.missing()),
            recorded: subjects(true),
            not_recorded: subjects(false),
            device_filter: join_words(&devices.asked),
            cgroup_filter: cgroup.map(|(_, path)| path),
            ..host
        };
        let vfs_min_ns = marker.has_recorded(subject::VFS).then_some(filters.slow_call_ns as i64);
        probes.tables.take_counts();
        let start_ns = clock.monotonic_ns();
        rings.merge(start_ns, |records| {
            for record in records.iter().filter(|record| record.kind() == kind::DISK) {
                devices.remember(devices.inspect(record.disk, &disk_name(record)).0);
            }
            Ok::<_, Error>(())
        })?;
        probes.forget_dirtiers();

        let marker = Segment {
            start_ts_ns: clock.steady_ns(start_ns),
            monotonic_offset_ns: clock.offset_ns,
            vfs_min_ns,
            ..marker
        };
        let names = HostNames {
            operations: fit.operations,
            cgroups: Default::default(),
            files: Default::default(),
            devices,
            mounts,
        };
        let mut writer = SegmentWriter::new(&store.anchor(), marker, names);
        writer.set_alarms(triggers.limits());
        let output = Output {
            probes,
            clock,
            writer,
            store,
            events: 0,
            unchecked_records: 0,
            loss_end_ns: 0,
            counted_ns: start_ns,
            calls_doubtful_until_ns: 0,
            has_aging_names: false,
            has_warned_of_loss: false,
            failure: None,
        };
        Ok(Self {
            rings,
            output,
            triggers,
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
    pub fn subject(&mut self) -> String {
        let marker = self.output.writer.marker();
        let devices = marker.device_filter.as_deref().unwrap_or("all disks");
        match &marker.cgroup_filter {
            Some(cgroup) => format!("{devices} for cgroup {cgroup:?}"),
            None => devices.to_owned(),
        }
    }

    /// What was asked for and cannot be had, for people.
    pub fn lacks(&self) -> Vec<&'static str> {
        let lacking = self.output.probes.programs.subjects().filter(|(_, lack)| lack.is_some());
        lacking.map(|(name, _)| name).collect()
    }

    /// If the last step found no event, how long it is until the segment is due.
    pub fn idle_time(&mut self) -> Option<Duration> {
        let age_ns = self.now_ns() - self.output.writer.marker().start_ts_ns;
        self.is_idle.then(|| Duration::from_nanos((self.rotate_ns - age_ns).max(0) as u64))
    }

    /// Sleeps until a ring fills, a mount changes, a signal comes, `door` is readable or `limit`
    /// has passed. Returns whether `door` is readable.
    pub fn wait(&self, limit: Duration, door: Option<BorrowedFd<'_>>) -> bool {
        // A full ring passes no mark, and so does not wake the recorder.
        let limit = if self.rings.has_backlog() { limit.min(BACKLOG_PAUSE) } else { limit };
        let wakeups = self.output.probes.wakeups();
        let readable = door.iter().chain([&wakeups]).map(|file| PollFd::new(file, PollFlags::IN));
        let changed = self.mount_list.iter().map(|file| PollFd::new(file, PollFlags::PRI));
        let mut watched: Vec<_> = readable.chain(changed).collect();
        // An interrupted wait is only a short one.
        let _ = poll(&mut watched, Timespec::try_from(limit).ok().as_ref());
        door.is_some() && !watched[0].revents().is_empty()
    }

    pub fn store(&mut self) -> &mut Store {
        &mut self.output.store
    }

    fn now_ns(&self) -> i64 {
        self.output.clock.steady_ns(self.drained_ns)
    }

    /// Drains the rings, and seals the segment if it is due.
    pub fn step(&mut self) -> Result<(), Error> {
        let events_before = self.output.events;
        self.drain(self.output.clock.monotonic_ns())?;
        self.is_idle = self.output.events == events_before;
        let now_ns = self.now_ns();
        let wishes = self.triggers.fire(self.output.writer.take_alarms(now_ns), now_ns);
        let is_failing = self.output.writer.has_failed() || self.output.failure.is_some();
        let age_ns = now_ns - self.output.writer.marker().start_ts_ns;
        let is_due = age_ns >= self.rotate_ns
            || (is_failing && age_ns >= RETRY_NS)
            || !wishes.is_empty()
            || self.output.has_aging_names
            || self.output.store.awaits_segment_by(now_ns)
            || (!self.is_idle && self.output.is_full());
        let unchecked_ns = self.drained_ns.saturating_sub(self.skips_checked_ns);
        self.may_have_skips |= !self.is_idle;
        if is_due || (self.may_have_skips && unchecked_ns >= SKIP_CHECK_NS) {
            self.count_skipped()?;
        }
        if is_due {
            self.output.seal(now_ns)?;
            self.pin_all(wishes);
        } else if self.drained_ns.saturating_sub(self.output.counted_ns) >= COUNTING_NS {
            self.output.count_calls();
            self.output.probes.programs.attach_late();
            self.output.check_folder();
        }
        Ok(())
    }

    /// Seals the open segment and pins the recent past. Returns the snapshot's folder.
    pub fn snapshot(&mut self, last: Duration, note: Option<String>) -> Result<PathBuf, Error> {
        self.drain(self.output.clock.monotonic_ns())?;
        self.count_skipped()?;
        let now_ns = self.now_ns();
        self.output.seal(now_ns)?;
        let trigger = Trigger {
            start_ts_ns: now_ns,
            end_ts_ns: now_ns,
            rule: MANUAL.into(),
            detail: note,
            ..Trigger::default()
        };
        self.pin(Wish { trigger, since_ns: now_ns - nanoseconds(last), until_ns: now_ns })
    }

    fn pin(&mut self, wish: Wish) -> Result<PathBuf, Error> {
        self.output.summarise();
        self.output.store.pin(wish, self.output.writer.marker())
    }

    fn pin_all(&mut self, wishes: Vec<Wish>) {
        for wish in wishes {
            let Trigger { rule, detail, .. } = wish.trigger.clone();
            let fired =
                format!("{rule} fired: {}", crate::terminal::harmless(&detail.unwrap_or_default()));
            match self.pin(wish) {
                Ok(folder) => say!("iorec: {fired}; snapshot {}", folder.display()),
                Err(error) => say!("iorec: warning: {fired}; no snapshot: {error}"),
            }
        }
    }

    /// All but the rates and the recorder's own use of the host.
    pub fn status(&mut self) -> Status {
        let (now_ns, recording) = (self.now_ns(), self.subject());
        let Output { writer, store, events, failure, .. } = &mut self.output;
        Status {
            recording,
            host: writer.marker().host.clone(),
            uptime_seconds: (self.drained_ns - self.started_ns) as f64 / 1e9,
            events: *events,
            lost_events: writer.lost_events as u64,
            write_error: failure.as_ref().map(ToString::to_string),
            ..store.status(now_ns)
        }
    }

    /// Seals the last segment, and gives uploads a while to catch up.
    pub fn finish(mut self) -> Result<Status, Error> {
        let end_ns = self.output.clock.monotonic_ns();
        for _ in 0..FINISH_TRIES {
            self.drain(end_ns)?;
            if self.drained_ns >= end_ns {
                break;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        self.count_skipped()?;
        let now_ns = self.now_ns();
        let wishes = self.triggers.fire(self.output.writer.take_alarms(now_ns), now_ns);
        self.output.writer.marker().is_last = true;
        self.output.seal(now_ns)?;
        self.pin_all(wishes);
        self.output.store.finish_uploads();
        let status = self.status();
        self.output.failure.map_or(Ok(status), |error| Err(error.into()))
    }

    fn drain(&mut self, until_ns: u64) -> Result<(), Error> {
        let checked_ns = std::mem::replace(&mut self.overflow_checked_ns, until_ns);
        let overflow = self.rings.take_overflow();
        self.output.read_notes()?;
        if let Some(overflow) = overflow {
            // The gap is marked where it began, so that what came before stays trustworthy.
            self.merge(overflow.start_ns.unwrap_or(checked_ns).min(until_ns))?;
            self.output.count_overflow(&overflow, checked_ns, self.drained_ns);
        }
        self.merge(until_ns)
    }

    fn merge(&mut self, until_ns: u64) -> Result<(), Error> {
        let reached_ns = self.rings.merge(until_ns, |records| self.output.push(records))?;
        self.drained_ns = reached_ns.max(self.drained_ns);
        Ok(())
    }

    fn count_skipped(&mut self) -> Result<(), Error> {
        self.may_have_skips = false;
        let Output { probes, clock, writer, calls_doubtful_until_ns, .. } = &mut self.output;
        let since_ns = std::mem::replace(&mut self.skips_checked_ns, clock.monotonic_ns());
        let skipped = probes.programs.take_skipped()?;
        let during = (clock.steady_ns(since_ns), clock.steady_ns(clock.monotonic_ns()));
        // Only without one of these can an I/O that has ended look as if it had not.
        let ending = [kind::COMPLETE, kind::BIO_COMPLETE, kind::DISPATCH, kind::REQUEST_MERGE];
        if skipped.iter().any(|(probe, _)| ending.contains(&probe.kind)) {
            writer.mark_skip(during.1);
        }
        if skipped.iter().any(|(probe, _)| probe.kind == kind::CALL) {
            *calls_doubtful_until_ns = clock.monotonic_ns();
        }
        for (probe, runs) in skipped {
            writer.count_loss(loss_source::PROBE_SKIPPED, probe.target, during, runs as i64);
        }
        Ok(())
    }
}
