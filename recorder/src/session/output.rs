//! Takes records into the open segment, and seals it.

use std::io;
use std::time::Duration;

use iorec_abi::records::block::DiskName;
use iorec_abi::records::vfs::SlowCall;
use iorec_abi::records::waits::Sleep;
use iorec_abi::{RingSlot, kind};
use iorec_schema::rows::{loss_source, name_from_bytes};
use iorec_segment::WriteError;
use iorec_tracker::RunWriter;

use super::error::Error;
use super::filter::DeviceFilter;
use super::names::HostNames;
use super::notice::Notice;
use crate::host::clock::Clock;
use crate::host::facts;
use crate::host::text::join_words;
use crate::kernel::probes::{Note, Probes};
use crate::kernel::rings::MAX_RUN;
use crate::notice::Notifier;
use crate::sampler::Sampler;
use crate::store::Store;

/// How long a summary covers, at least.
const SUMMARY_NS: i64 = 60_000_000_000;
/// How long a seal waits for /proc to tell of the newest processes, and how long the last one does.
const PROCESS_WAIT: Duration = Duration::from_millis(5);
const LAST_PROCESS_WAIT: Duration = Duration::from_millis(200);

/// Everything that a record can affect. No step of it fails, so the open segment can always be sealed.
pub struct Output {
    pub probes: Probes,
    pub filter: DeviceFilter,
    pub clock: Clock,
    pub writer: RunWriter<HostNames>,
    /// It comes with the `waits` family.
    pub sampler: Option<Sampler>,
    pub store: Store,
    pub events: u64,
    /// File operations and sleeps, most of which have no record.
    pub counted: u64,
    /// Since the open segment's size was last checked.
    pub unchecked_records: usize,
    /// No segment is cut short before this: a query finds a loss through the segment that spans it.
    pub loss_end_ns: i64,
    /// When the histogram was last emptied, on the monotonic clock, as is the next.
    pub counted_ns: u64,
    /// The processes of the records up to then have been looked up.
    pub processes_met_ns: u64,
    /// A call that began by then may have returned unseen.
    pub calls_doubtful_until_ns: u64,
    /// Names that the open segment needs will go when their table next ages.
    pub has_aging_names: bool,
    pub has_warned_of_loss: bool,
    /// Why the last segment was lost, if it was.
    pub failure: Option<WriteError>,
    /// Why the run must end, if it must.
    pub fault: Option<Error>,
    /// The host's own name as it was last seen, unless the run was given another.
    pub host_name: Option<String>,
    pub notifier: Notifier<Notice>,
}

impl Output {
    #[inline]
    pub fn push(&mut self, records: &[RingSlot]) {
        for records in records.chunks(self.records_between_checks()) {
            if self.filter.may_drop() { self.push_each(records) } else { self.push_all(records) }
        }
    }

    /// Of the open segment's size, which has to leave room for them.
    #[inline]
    fn records_between_checks(&self) -> usize {
        (self.store.segment_bytes as usize / 1024).clamp(MAX_RUN / 4, MAX_RUN)
    }

    /// Any record may change what is wanted of those after it.
    #[inline(never)]
    fn push_each(&mut self, mut records: &[RingSlot]) {
        while let [first, rest @ ..] = records {
            let is_plain = |slot: &&RingSlot| !slot.is(kind::DISK) && !self.filter.drops(slot);
            let plain = records.iter().take_while(is_plain).count();
            if plain > 0 || first.is(kind::DISK) {
                self.push_all(&records[..plain.max(1)]);
            }
            records = &rest[plain.saturating_sub(1)..];
        }
    }

    #[inline]
    fn push_all(&mut self, mut records: &[RingSlot]) {
        let Some(last) = records.last() else { return };
        let last_ns = self.clock.steady_ns(last.ts_ns);
        self.events += records.len() as u64;
        self.unchecked_records += records.len();
        while let [record, rest @ ..] =
            &records[self.writer.push_fast(records, self.clock.offset_ns)..]
        {
            let ts_ns = self.clock.steady_ns(record.ts_ns);
            self.events -= u64::from(
                record.is(kind::DISK)
                    || record.is(kind::LINK)
                    || record.is(kind::PAGES)
                    || record.is(kind::VECTORS)
                    || record.is(kind::WAKE)
                    || record.is(kind::RESUME),
            );
            match record.get(kind::DISK) {
                Some(disk) => {
                    self.add_disk(disk, ts_ns);
                    if self.filter.may_drop() {
                        self.events -= rest.len() as u64;
                        return self.push_each(rest);
                    }
                }
                None => self.writer.push_slow(record, ts_ns),
            }
            records = rest;
        }
        if self.unchecked_records >= self.records_between_checks() {
            self.unchecked_records = 0;
            if last_ns > self.loss_end_ns && self.is_full() {
                self.seal(last_ns);
            }
        }
    }

    #[inline(never)]
    pub fn is_full(&mut self) -> bool {
        self.writer.is_full(self.store.segment_bytes, 2 * self.records_between_checks() as u64)
    }

    /// Gives up the open segment if its folder has gone.
    pub fn check_folder(&mut self) {
        if let Err(error) = self.store.check_folder() {
            self.writer.fail(error);
            self.writer.move_to(&self.store.descriptor_path());
        }
    }

    #[cold]
    fn add_disk(&mut self, record: &DiskName, ts_ns: i64) {
        self.select_devices();
        self.filter.note_new_disk(record.disk, record.ts_ns);
        let (disk, replaces_another) =
            self.writer.namer().devices.inspect(record.disk, &disk_name(record));
        // Within a segment, a number means one device.
        if replaces_another {
            self.seal(ts_ns);
        }
        self.writer.namer().devices.remember(disk);
        self.note_stacks(&[record.disk]);
    }

    /// Tells the tracker of the volumes at those devices, so that it can follow those that send no
    /// remap.
    pub fn note_stacks(&mut self, numbers: &[u32]) {
        for &number in numbers {
            for (device, lower) in self.writer.namer().devices.stacks_around(number) {
                self.writer.set_lower_devices(device, lower);
            }
        }
        self.update_vectors();
    }

    pub fn update_vectors(&mut self) {
        if let Some(disks) = self.writer.take_disks_needing_vectors() {
            self.probes.send_vectors_of(&disks);
        }
    }

    /// Follows the devices that have come and gone, or joined a stack.
    pub fn select_devices(&mut self) {
        if self.writer.namer().devices.selection.is_everything() {
            return;
        }
        let reused = self.writer.namer().devices.selection.refresh();
        if !reused.is_empty() {
            // What has been counted so far is of the earlier devices.
            self.count_calls();
            self.filter.note_reuse(&reused, self.clock.monotonic_ns());
        }
        let HostNames { devices, mounts, .. } = self.writer.namer();
        if let Err(error) = self.filter.apply(&self.probes, &devices.selection, mounts) {
            self.fault.get_or_insert(error.into());
        }
        self.writer.marker().device_filter = join_words(devices.selection.names());
    }

    pub fn read_notes(&mut self) {
        let HostNames { cgroups, files, mounts, devices, stacks, processes, .. } =
            self.writer.namer();
        self.probes.drain_notes(|note| match note {
            Note::Cgroup(note) => cgroups.add(note),
            Note::File(component) => files.add_component(component),
            Note::Mount(note) => files.add_mount(note),
            Note::Frame(note) => stacks.add_frame(note),
            Note::Stack(note) => stacks.add_stack(note),
            Note::Exit(note) => processes.add_exit(note),
        });
        let has_new_mounts = mounts.refresh();
        if has_new_mounts {
            self.probes.programs.attach_late();
        }
        if files.resolve_paths(mounts, |number| devices.describe(number).device) {
            self.probes.forget_files();
            self.has_aging_names = true;
        }
        if cgroups.age() {
            self.probes.forget_cgroups();
        }
        if stacks.age() {
            self.probes.forget_stacks();
        }
        if has_new_mounts || devices.selection.is_stale() {
            self.select_devices();
        }
        if has_new_mounts {
            self.with_sampler(Sampler::note_new_mounts);
        }
    }

    /// Looks up the processes of the records up to `until_ns`. That can start a thread.
    pub fn meet_processes(&mut self, until_ns: u64, wait: Duration) {
        let since_ns = std::mem::replace(&mut self.processes_met_ns, until_ns);
        let seen = self.writer.take_seen_processes();
        let processes = &mut self.writer.namer().processes;
        processes.meet(seen, since_ns);
        processes.collect(until_ns, wait);
    }

    pub fn count_calls(&mut self) {
        self.counted_ns = self.clock.monotonic_ns();
        let mut counts = self.probes.tables.take_counts();
        self.counted += counts.iter().map(|(_, count)| count).sum::<u64>();
        counts.retain(|(key, _)| !self.filter.drops_files_on(key.device, self.counted_ns));
        let end_ns = self.clock.steady_ns(self.counted_ns);
        self.writer.count_calls(counts, end_ns);
        if self.sampler.is_some() {
            let sleeps = self.probes.waits.take_totals();
            self.counted += sleeps.iter().map(|it| it.short_count + it.long_count).sum::<u64>();
            self.writer.count_sleeps(sleeps, end_ns);
        }
    }

    /// Puts on record the slow calls that have not returned.
    fn add_open_calls(&mut self, end_ns: i64) {
        let Some(slow_ns) = self.writer.marker().vfs_min_ns else { return };
        let now_ns = (end_ns - self.clock.offset_ns) as u64;
        let began = self.calls_doubtful_until_ns..now_ns.saturating_sub(slow_ns as u64);
        let calls = self.probes.tables.open_calls(began);
        // A volume may be known only by a name in the notes.
        self.read_notes();
        for call in calls {
            if !self.filter.drops_files_on(call.device, call.start_ns) {
                self.writer.add_open_call(&SlowCall { ts_ns: now_ns, ..call }, end_ns);
            }
        }
    }

    /// The long sleeps that began by `end_ns` and have not ended.
    fn open_sleeps(&mut self, end_ns: i64) -> Vec<Sleep> {
        let Some(long_ns) = self.writer.marker().wait_min_ns else { return Vec::new() };
        let since_ns = ((end_ns - self.clock.offset_ns) as u64).saturating_sub(long_ns as u64);
        if !self.probes.waits.has_sleeper_since(since_ns) {
            return Vec::new();
        }
        let mut sleeps = self.probes.programs.list_sleepers().unwrap_or_else(|_| {
            self.writer.count_loss(loss_source::MAP_FAILURE, "sleep", (end_ns, end_ns), 1);
            Vec::new()
        });
        sleeps.retain(|sleep| sleep.start_ns <= since_ns);
        sleeps
    }

    #[cold]
    pub fn seal(&mut self, end_ns: i64) {
        self.count_calls();
        self.add_open_calls(end_ns);
        let sleeps = self.open_sleeps(end_ns);
        // The notes have their stacks.
        self.read_notes();
        for sleep in sleeps {
            self.writer.add_open_sleep(&sleep, self.clock.steady_ns(sleep.start_ns), end_ns);
        }
        self.select_devices();
        self.collect_readings();
        self.mention_notable_devices();
        let devices = &mut self.writer.namer().devices;
        devices.refresh_links();
        for number in devices.recorded_numbers() {
            self.writer.mention_device(number);
        }
        let marker = self.writer.marker();
        marker.wall_drift_ns = self.clock.wall_drift_ns(marker.wall_drift_ns);
        marker.dirty_settings = facts::dirty_settings();
        marker.upload_dropped = self.store.upload_state().map(|state| state.dropped as i64);
        let is_last = marker.is_last;
        let wait = if is_last { LAST_PROCESS_WAIT } else { PROCESS_WAIT };
        self.meet_processes((end_ns - self.clock.offset_ns) as u64, wait);
        // A process that /proc no longer had has left a note.
        self.read_notes();

        self.check_folder();
        let written = match self.writer.seal(end_ns) {
            Ok(sealed) => {
                if self.failure.take().is_some() {
                    self.notifier.notify(Notice::WritesRecovered);
                }
                self.store.add_segment(&sealed);
                Some(sealed.name)
            }
            Err(error) => {
                let error = self.store.with_own_path(error);
                if self.failure.is_none() && !is_last {
                    self.notifier.notify(Notice::WritesFailing(copy_of(&error)));
                }
                self.failure = Some(error);
                None
            }
        };
        if let Some(piece) = self.writer.take_piece() {
            self.store.add_piece(piece, written);
        }
        for number in self.filter.settle((end_ns - self.clock.offset_ns) as u64) {
            self.writer.namer().devices.forget(number);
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
        self.probes.forget_stacks();
        self.has_aging_names = false;
        self.check_host_name();
    }

    /// A run keeps its first name, by which its segments are found and uploaded.
    fn check_host_name(&mut self) {
        let now = facts::host_name();
        if let Some(seen) = self.host_name.as_mut().filter(|seen| **seen != now) {
            seen.clone_from(&now);
            let recorded = self.writer.marker().host.clone();
            self.notifier.notify(Notice::HostRenamed { now, recorded });
        }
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

pub fn disk_name(record: &DiskName) -> String {
    name_from_bytes(record.name.map(u64::to_ne_bytes).as_flattened())
}
