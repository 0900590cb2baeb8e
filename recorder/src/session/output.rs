//! Takes records into the open segment, and seals it.

use std::io;

use iorec_abi::records::block::DiskName;
use iorec_abi::records::vfs::SlowCall;
use iorec_abi::{RingSlot, device_filter, kind};
use iorec_schema::rows::name_from_bytes;
use iorec_segment::WriteError;
use iorec_tracker::RunWriter;

use super::error::Error;
use super::names::HostNames;
use super::notice::Notice;
use crate::host::clock::Clock;
use crate::host::devices::Devices;
use crate::host::facts;
use crate::host::mounts::Mounts;
use crate::kernel::probes::{Note, Probes};
use crate::kernel::rings::MAX_RUN;
use crate::notice::Notifier;
use crate::store::Store;

/// How long a summary covers, at least.
const SUMMARY_NS: i64 = 60_000_000_000;

/// Everything that a record can affect.
pub struct Output {
    pub probes: Probes,
    pub clock: Clock,
    pub writer: RunWriter<HostNames>,
    pub store: Store,
    pub events: u64,
    /// Since the open segment's size was last checked.
    pub unchecked_records: usize,
    /// No segment is cut short before this: a query finds a loss through the segment that spans it.
    pub loss_end_ns: i64,
    /// When the histogram was last emptied, on the monotonic clock, as is the next.
    pub counted_ns: u64,
    /// A call that began by then may have returned unseen.
    pub calls_doubtful_until_ns: u64,
    /// Names that the open segment needs will go when their table next ages.
    pub has_aging_names: bool,
    pub has_warned_of_loss: bool,
    /// Why the last segment was lost, if it was.
    pub failure: Option<WriteError>,
    pub notifier: Notifier<Notice>,
}

impl Output {
    /// Takes at most [`MAX_RUN`] records.
    #[inline]
    pub fn push(&mut self, mut records: &[RingSlot]) -> Result<(), Error> {
        let Some(last) = records.last() else { return Ok(()) };
        let last_ns = self.clock.steady_ns(last.ts_ns);
        self.events += records.len() as u64;
        self.unchecked_records += records.len();
        while let [record, rest @ ..] =
            &records[self.writer.push_fast(records, self.clock.offset_ns)..]
        {
            let ts_ns = self.clock.steady_ns(record.ts_ns);
            self.events -=
                u64::from(record.is(kind::DISK) || record.is(kind::LINK) || record.is(kind::PAGES));
            match record.get(kind::DISK) {
                Some(disk) => self.add_disk(disk, ts_ns)?,
                None => self.writer.push_slow(record, ts_ns),
            }
            records = rest;
        }
        if self.unchecked_records >= MAX_RUN {
            self.unchecked_records = 0;
            if last_ns > self.loss_end_ns && self.is_full() {
                self.seal(last_ns)?;
            }
        }
        Ok(())
    }

    #[inline(never)]
    pub fn is_full(&mut self) -> bool {
        self.writer.is_full(self.store.segment_bytes, 2 * MAX_RUN as u64)
    }

    /// Gives up the open segment if its folder has gone.
    pub fn check_folder(&mut self) {
        if let Err(error) = self.store.check_folder() {
            self.writer.fail(error);
            self.writer.move_to(&self.store.descriptor_path());
        }
    }

    #[cold]
    fn add_disk(&mut self, record: &DiskName, ts_ns: i64) -> Result<(), Error> {
        let (disk, replaces_another) =
            self.writer.namer().devices.inspect(record.disk, &disk_name(record));
        // Within a segment, a number means one device.
        if replaces_another {
            self.seal(ts_ns)?;
        }
        self.writer.namer().devices.remember(disk);
        Ok(())
    }

    pub fn read_notes(&mut self) -> Result<(), Error> {
        let HostNames { cgroups, files, mounts, devices, .. } = self.writer.namer();
        self.probes.drain_notes(|note| match note {
            Note::Cgroup(note) => cgroups.add(note),
            Note::File(component) => files.add_component(component),
            Note::Mount(note) => files.add_mount(note),
        });
        if mounts.refresh() {
            select_devices(&self.probes, devices, mounts)?;
            self.probes.programs.attach_late();
        }
        if files.resolve_paths(mounts, |number| devices.describe(number).device) {
            self.probes.forget_files();
            self.has_aging_names = true;
        }
        if cgroups.age() {
            self.probes.forget_cgroups();
        }
        Ok(())
    }

    pub fn count_calls(&mut self) {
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
            self.writer.add_open_call(&SlowCall { ts_ns: now_ns, ..call }, end_ns);
        }
    }

    #[cold]
    pub fn seal(&mut self, end_ns: i64) -> Result<(), Error> {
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
        marker.upload_dropped = self.store.upload_state().map(|state| state.dropped as i64);
        let is_last = marker.is_last;

        self.check_folder();
        match self.writer.seal(end_ns) {
            Ok(sealed) => {
                if self.failure.take().is_some() {
                    self.notifier.notify(Notice::WritesRecovered);
                }
                self.store.add_segment(&sealed);
            }
            Err(error) => {
                let error = self.store.with_own_path(error);
                if self.failure.is_none() && !is_last {
                    self.notifier.notify(Notice::WritesFailing(copy_of(&error)));
                }
                self.failure = Some(error);
            }
        }
        if is_last || end_ns - self.writer.summary_start_ns() >= SUMMARY_NS {
            self.summarise();
        }
        self.store.enforce_limits(end_ns, is_last);
        if self.store.is_suspended() {
            self.check_folder();
        }
        if self.writer.lost_events > 0 && !std::mem::replace(&mut self.has_warned_of_loss, true) {
            self.notifier.notify(Notice::LosingEvents);
        }
        self.probes.forget_files();
        self.has_aging_names = false;
        Ok(())
    }

    /// While writes fail, the period just grows.
    pub fn summarise(&mut self) {
        if self.failure.is_none() {
            let rows = self.writer.take_summary();
            self.store.add_summary(&rows, self.writer.marker());
        }
    }
}

/// An `io::Error` cannot be cloned.
fn copy_of(WriteError { path, cause }: &WriteError) -> WriteError {
    WriteError { path: path.clone(), cause: io::Error::new(cause.kind(), cause.to_string()) }
}

pub fn select_devices(probes: &Probes, devices: &Devices, mounts: &Mounts) -> Result<(), Error> {
    let holding = devices.holding_files();
    let own_numbers = mounts.backing_devices.iter().filter(|(_, device)| holding.contains(device));
    let files = own_numbers.map(|(number, _)| number).chain(&holding);
    let mut all = files.map(|number| (number, &device_filter::FILES)).chain(&devices.selected);
    Ok(all.try_for_each(|(&number, &mode)| probes.select_device(number, mode))?)
}

pub fn disk_name(record: &DiskName) -> String {
    name_from_bytes(record.name.map(u64::to_ne_bytes).as_flattened())
}
