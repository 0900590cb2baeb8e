//! One run of the recorder: drains the probes into segments and accounts for what was lost.

use std::collections::BTreeSet;
use std::time::Duration;

use iorec_schema::probe::{Record, device_filter, failure, kind};
use iorec_schema::rows::{Segment, loss_source, name_from_bytes};
use iorec_schema::subject;
use iorec_segment::SegmentWriter;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::cli::RecordOptions;
use crate::error::Error;
use crate::folder::Folder;
use crate::host::clock::Clock;
use crate::host::devices::Devices;
use crate::host::mounts::Mounts;
use crate::host::sysfs::Sysfs;
use crate::host::{HostNames, cgroups, facts, join_words};
use crate::kernel::fit::Fit;
use crate::kernel::hooks;
use crate::kernel::permission::require_privileges;
use crate::kernel::probes::{Filters, Note, Probes};
use crate::kernel::rings::{Overflow, RingSize, Rings};

/// How long a row of the histogram covers.
const COUNTING_NS: u64 = 1_000_000_000;
/// A segment is sealed before it passes this share of `--keep`, so that deletion goes in small steps.
const SEGMENTS_IN_KEEP: u64 = 8;
/// Records between checks of the open segment's size.
const SIZE_CHECK_EVERY: u64 = 4096;
/// Milliseconds that the last drain waits for a probe that is in the middle of a record.
const FINISH_TRIES: u32 = 1000;

/// Not zero, so that a probe that was preempted in the middle of a record can finish it.
const BACKLOG_PAUSE: Duration = Duration::from_micros(100);

#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub events: u64,
    pub lost: i64,
    pub segments: u64,
    pub bytes: u64,
}

pub struct Session {
    rings: Rings,
    output: Output,
    rotate_ns: i64,
    /// The stream is complete up to this monotonic time.
    drained_ns: u64,
    /// When the loss counters were last read.
    overflow_checked_ns: u64,
    skips_checked_ns: u64,
}

/// Everything that a record can affect.
struct Output {
    probes: Probes,
    clock: Clock,
    writer: SegmentWriter<HostNames>,
    folder: Folder,
    segment_bytes: u64,
    /// No segment is cut short before this: a query finds a loss through the segment that spans it.
    loss_end_ns: i64,
    /// When the histogram was last emptied, on the monotonic clock, as is the next.
    counted_ns: u64,
    /// A call that began by then may have returned unseen.
    calls_doubtful_until_ns: u64,
    totals: Totals,
}

impl Session {
    pub fn start(options: &RecordOptions) -> Result<Self, Error> {
        let mut devices = Devices::new(Sysfs::of_this_host(), &options.devices)?;
        let cgroup = options.cgroup.as_deref().map(cgroups::resolve).transpose()?;
        let size = RingSize::new(facts::ring_count(), options.buffer)?;
        require_privileges()?;
        let fit = Fit::running_kernel(&options.probes, options.detail)?;
        let filters = Filters {
            by_device: !devices.asked.is_empty(),
            cgroup: cgroup.as_ref().map(|(id, _)| *id),
            slow_call_ns: options.vfs_min.as_nanos() as u64,
        };
        let (mut probes, mut rings) = Probes::load(&fit, size, filters)?;
        let folder = Folder::open(&options.out, options.keep)?;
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
            ..facts::describe_host()
        };
        let vfs_min_ns = marker.has_recorded(subject::VFS).then_some(filters.slow_call_ns as i64);
        probes.tables.take_counts();
        let clock = Clock::start();
        let start_ns = clock.monotonic_ns();
        rings.merge(start_ns, |record| {
            if record.kind() == kind::DISK {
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
        let output = Output {
            probes,
            clock,
            writer: SegmentWriter::new(&options.out, marker, names),
            segment_bytes: options.rotate_size.min(folder.keep_bytes / SEGMENTS_IN_KEEP),
            folder,
            loss_end_ns: 0,
            counted_ns: start_ns,
            calls_doubtful_until_ns: 0,
            totals: Totals::default(),
        };
        Ok(Self {
            rings,
            output,
            rotate_ns: options.rotate.as_nanos().try_into().unwrap_or(i64::MAX),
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

    /// Sleeps until a ring fills, a signal comes or `limit` has passed.
    pub fn wait(&self, limit: Duration) {
        // A ring wakes the recorder only as it passes the mark, not while it stays above it.
        let limit = if self.rings.has_backlog() { limit.min(BACKLOG_PAUSE) } else { limit };
        let wakeups = self.output.probes.wakeups();
        // An interrupted wait is only a short one.
        let _ = poll(
            &mut [PollFd::new(&wakeups, PollFlags::IN)],
            Timespec::try_from(limit).ok().as_ref(),
        );
    }

    /// Drains the rings, and seals the segment if it is due.
    pub fn step(&mut self) -> Result<(), Error> {
        let events_before = self.output.totals.events;
        self.drain(self.output.clock.monotonic_ns())?;
        let now_ns = self.output.clock.steady_ns(self.drained_ns);
        let is_due = now_ns - self.output.writer.marker().start_ts_ns >= self.rotate_ns
            || self.output.writer.is_full(self.output.segment_bytes);
        if is_due || self.output.totals.events > events_before {
            self.count_skipped()?;
        }
        if is_due {
            return self.output.seal(now_ns);
        }
        if self.drained_ns.saturating_sub(self.output.counted_ns) >= COUNTING_NS {
            self.output.count_calls();
            self.output.probes.programs.attach_late();
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Totals, Error> {
        let end_ns = self.output.clock.monotonic_ns();
        for _ in 0..FINISH_TRIES {
            self.drain(end_ns)?;
            if self.drained_ns >= end_ns {
                break;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        self.count_skipped()?;
        self.output.writer.marker().is_last = true;
        self.output.seal(self.output.clock.steady_ns(self.drained_ns))?;
        Ok(self.output.totals)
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
        let reached_ns = self.rings.merge(until_ns, |record| self.output.push(record))?;
        self.drained_ns = reached_ns.max(self.drained_ns);
        Ok(())
    }

    fn count_skipped(&mut self) -> Result<(), Error> {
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

impl Output {
    #[inline]
    fn push(&mut self, record: &Record) -> Result<(), Error> {
        let ts_ns = self.clock.steady_ns(record.ts_ns);
        match record.kind() {
            kind::DISK => return self.meet_disk(record, ts_ns),
            kind::LINK | kind::PAGES => {}
            _ => self.totals.events += 1,
        }
        self.writer.push(record, ts_ns)?;
        if self.totals.events.is_multiple_of(SIZE_CHECK_EVERY)
            && ts_ns > self.loss_end_ns
            && self.writer.is_full(self.segment_bytes)
        {
            self.seal(ts_ns)?;
        }
        Ok(())
    }

    #[cold]
    fn meet_disk(&mut self, record: &Record, ts_ns: i64) -> Result<(), Error> {
        let (disk, replaces_another) =
            self.writer.namer().devices.inspect(record.disk, &disk_name(record));
        // Within a segment, a number means one device.
        if replaces_another {
            self.seal(ts_ns)?;
        }
        self.writer.namer().devices.remember(disk);
        Ok(())
    }

    fn read_notes(&mut self) -> Result<(), Error> {
        let HostNames { cgroups, files, mounts, devices, .. } = self.writer.namer();
        self.probes.drain_notes(|note| match note {
            Note::Cgroup(note) => cgroups.add(note),
            Note::File(level) => files.add_level(level),
            Note::Mount(note) => files.add_mount(note),
        });
        if mounts.refresh() {
            select_devices(&self.probes, devices, mounts)?;
            self.probes.programs.attach_late();
        }
        if files.settle(mounts, |number| devices.describe(number).device) {
            self.probes.forget_files();
        }
        if cgroups.age() {
            self.probes.forget_cgroups();
        }
        Ok(())
    }

    fn count_calls(&mut self) {
        self.counted_ns = self.clock.monotonic_ns();
        let counts = self.probes.tables.take_counts();
        self.writer.count_calls(counts, self.clock.steady_ns(self.counted_ns));
    }

    /// Puts on record the slow calls that have not returned.
    fn add_open_calls(&mut self, end_ns: i64) {
        let Some(slow_ns) = self.writer.marker().vfs_min_ns else { return };
        let now_ns = (end_ns - self.clock.offset_ns) as u64;
        let began = self.calls_doubtful_until_ns..now_ns.saturating_sub(slow_ns as u64);
        for call in self.probes.tables.open_calls(began) {
            self.writer.add_open_call(&Record { ts_ns: now_ns, ..call }, end_ns);
        }
    }

    fn count_overflow(&mut self, overflow: &Overflow, checked_ns: u64, drained_ns: u64) {
        let steady = |monotonic_ns| self.clock.steady_ns(monotonic_ns);
        let since_check = (steady(checked_ns), steady(self.clock.monotonic_ns()));
        let during = (steady(overflow.start_ns.unwrap_or(checked_ns)), steady(overflow.end_ns));
        if overflow.end_ns != 0 {
            self.writer.mark_gap(steady(drained_ns), during.1);
            self.loss_end_ns = during.1;
            self.probes.forget_dirtiers();
        }
        if overflow.failures[failure::BIO_LINK] > 0 {
            self.writer.mark_skip(since_check.1);
        }
        let dropped = (0..).zip(overflow.records).map(|(kind, count)| {
            let during = (during.0.min(during.1), during.1);
            (loss_source::RING_OVERFLOW, hooks::record_name(kind), during, count)
        });
        let failed = failure::NAMES.into_iter().zip(overflow.failures);
        let failed =
            failed.map(|(name, count)| (loss_source::MAP_FAILURE, name, since_check, count));
        for (source, name, during, count) in dropped.chain(failed).filter(|&(.., count)| count > 0)
        {
            self.writer.count_loss(source, name, during, count as i64);
        }
    }

    #[cold]
    fn seal(&mut self, end_ns: i64) -> Result<(), Error> {
        self.count_calls();
        self.add_open_calls(end_ns);
        self.read_notes()?;
        let HostNames { devices, mounts, .. } = self.writer.namer();
        devices.refresh();
        select_devices(&self.probes, devices, mounts)?;
        for number in devices.selected.clone().into_keys() {
            self.writer.mention_device(number);
        }
        let marker = self.writer.marker();
        marker.wall_drift_ns = self.clock.wall_drift_ns(marker.wall_drift_ns);
        marker.dirty_settings = facts::dirty_settings();

        let sealed = self.writer.seal(end_ns)?;
        if sealed.marker.lost_events > 0 && self.totals.lost == 0 {
            say!(
                "iorec: warning: events are being lost; `ioquery info` will show how many and why"
            );
        }
        self.totals.lost += sealed.marker.lost_events;
        self.totals.segments += 1;
        self.totals.bytes += self.folder.add(sealed.files);
        self.folder.make_room(if sealed.marker.is_last { 0 } else { self.segment_bytes });
        self.probes.forget_files();
        Ok(())
    }
}

fn select_devices(probes: &Probes, devices: &Devices, mounts: &Mounts) -> Result<(), Error> {
    let holding = devices.holding_files();
    let own_numbers = mounts.backing_devices.iter().filter(|(_, device)| holding.contains(device));
    let files = own_numbers.map(|(number, _)| number).chain(&holding);
    let mut all = files.map(|number| (number, &device_filter::FILES)).chain(&devices.selected);
    all.try_for_each(|(&number, &mode)| probes.select_device(number, mode))
}

fn disk_name(record: &Record) -> String {
    name_from_bytes(record.disk_name().map(u64::to_ne_bytes).as_flattened())
}
