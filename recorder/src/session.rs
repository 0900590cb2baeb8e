//! One run of the recorder: drains the probes into segments and accounts for what was lost.

use std::time::Duration;

use iorec_schema::probe::{Record, kind};
use iorec_schema::rows::{Segment, loss_source, name_from_bytes};
use iorec_segment::SegmentWriter;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::cli::RecordOptions;
use crate::error::Error;
use crate::folder::Folder;
use crate::host::clock::Clock;
use crate::host::devices::Devices;
use crate::host::sysfs::Sysfs;
use crate::host::{HostNames, cgroups, facts, join_words};
use crate::kernel::fit::{Fit, TRACEPOINTS};
use crate::kernel::permission::require_privileges;
use crate::kernel::probes::{Filters, Probes};
use crate::kernel::rings::{Overflow, RingSize, Rings};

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
    totals: Totals,
}

impl Session {
    pub fn start(options: &RecordOptions) -> Result<Self, Error> {
        let mut devices = Devices::new(Sysfs::of_this_host(), &options.devices)?;
        let cgroup = options.cgroup.as_deref().map(cgroups::resolve).transpose()?;
        let size = RingSize::new(facts::ring_count(), options.buffer)?;
        require_privileges()?;
        let fit = Fit::running_kernel(options.detail)?;
        let filters = Filters {
            by_device: !devices.asked.is_empty(),
            cgroup: cgroup.as_ref().map(|(id, _)| *id),
        };
        let (mut probes, mut rings) = Probes::load(&fit, size, filters)?;
        let folder = Folder::open(&options.out, options.keep)?;
        select_devices(&probes, &devices)?;
        let marker = Segment {
            run: format!("{:016x}", fastrand::u64(..)),
            detail: options.detail.name(),
            probes: join_words(fit.present.iter().map(|tracepoint| tracepoint.name))
                .unwrap_or_default(),
            missing_probes: join_words(fit.missing.iter().map(|tracepoint| tracepoint.name)),
            device_filter: join_words(&devices.asked),
            cgroup_filter: cgroup.map(|(_, path)| path),
            ..facts::describe_host()
        };

        // Until the last probe is attached, an I/O could show its start and not its end.
        probes.attach()?;
        let clock = Clock::start();
        let start_ns = clock.monotonic_ns();
        rings.merge(start_ns, |record| {
            if record.kind() == kind::DISK {
                devices.remember(devices.inspect(record.disk, &disk_name(record)).0);
            }
            Ok::<_, Error>(())
        })?;

        let marker = Segment {
            start_ts_ns: clock.steady_ns(start_ns),
            monotonic_offset_ns: clock.offset_ns,
            ..marker
        };
        let names = HostNames { operations: fit.operations, cgroups: Default::default(), devices };
        let output = Output {
            probes,
            clock,
            writer: SegmentWriter::new(&options.out, marker, names),
            segment_bytes: options.rotate_size.min(folder.keep_bytes / SEGMENTS_IN_KEEP),
            folder,
            loss_end_ns: 0,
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
        if is_due { self.output.seal(now_ns) } else { Ok(()) }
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
        self.output.read_notes();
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
        let Output { probes, clock, writer, .. } = &mut self.output;
        let since_ns = std::mem::replace(&mut self.skips_checked_ns, clock.monotonic_ns());
        let skipped = probes.take_skipped()?;
        let during = (clock.steady_ns(since_ns), clock.steady_ns(clock.monotonic_ns()));
        // Only without one of these can an I/O that has ended look as if it had not.
        let ending = [kind::COMPLETE, kind::BIO_COMPLETE, kind::DISPATCH, kind::REQUEST_MERGE];
        if skipped.iter().any(|(probe, _)| ending.contains(&probe.kind)) {
            writer.mark_skip(during.1);
        }
        for (probe, runs) in skipped {
            writer.count_loss(loss_source::PROBE_SKIPPED, probe.name, during, runs as i64);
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
            kind::LINK => {}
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

    fn read_notes(&mut self) {
        let cgroups = &mut self.writer.namer().cgroups;
        self.probes.drain_notes(|note| cgroups.add(note));
    }

    fn count_overflow(&mut self, overflow: &Overflow, checked_ns: u64, drained_ns: u64) {
        let steady = |monotonic_ns| self.clock.steady_ns(monotonic_ns);
        let since_check = (steady(checked_ns), steady(self.clock.monotonic_ns()));
        let during = (steady(overflow.start_ns.unwrap_or(checked_ns)), steady(overflow.end_ns));
        if overflow.end_ns != 0 {
            self.writer.mark_gap(steady(drained_ns), during.1);
            self.loss_end_ns = during.1;
        }
        if overflow.truncated_links > 0 {
            self.writer.mark_skip(since_check.1);
        }
        let tracepoints = TRACEPOINTS.iter().map(|tracepoint| (tracepoint.kind, tracepoint.name));
        let dropped = tracepoints.chain([(kind::LINK, "bio_link"), (kind::DISK, "disk_name")]).map(
            |(kind, name)| {
                (
                    loss_source::RING_OVERFLOW,
                    name,
                    (during.0.min(during.1), during.1),
                    overflow.records[kind as usize],
                )
            },
        );
        let failed =
            [("cgroup_name", overflow.cgroup_names), ("bio_link", overflow.truncated_links)]
                .map(|(name, count)| (loss_source::MAP_FAILURE, name, since_check, count));
        for (source, name, during, count) in dropped.chain(failed).filter(|&(.., count)| count > 0)
        {
            self.writer.count_loss(source, name, during, count as i64);
        }
    }

    #[cold]
    fn seal(&mut self, end_ns: i64) -> Result<(), Error> {
        self.read_notes();
        let devices = &mut self.writer.namer().devices;
        devices.refresh();
        select_devices(&self.probes, devices)?;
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
        if self.writer.namer().cgroups.age() {
            self.probes.forget_cgroups();
        }
        Ok(())
    }
}

fn select_devices(probes: &Probes, devices: &Devices) -> Result<(), Error> {
    devices.selected.iter().try_for_each(|(&number, &mode)| probes.select_device(number, mode))
}

fn disk_name(record: &Record) -> String {
    name_from_bytes(record.disk_name().map(u64::to_ne_bytes).as_flattened())
}
