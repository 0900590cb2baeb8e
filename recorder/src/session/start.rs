//! Starts a run: checks what was asked for, attaches the probes and opens the first segment.

use std::collections::BTreeSet;
use std::path::Path;

use iorec_abi::{device_filter, kind};
use iorec_schema::rows::Segment;
use iorec_schema::subject;
use iorec_tracker::RunWriter;

use super::error::Error;
use super::filter::DeviceFilter;
use super::names::HostNames;
use super::notice::Notice;
use super::options::Options;
use super::output::{Output, disk_name};
use super::triggers::Triggers;
use crate::error::SystemError;
use crate::host::clock::Clock;
use crate::host::devices::Devices;
use crate::host::feedback::FeedbackGuard;
use crate::host::mounts::Mounts;
use crate::host::processes::Processes;
use crate::host::sysfs::Sysfs;
use crate::host::text::join_words;
use crate::host::{cgroups, facts, memory};
use crate::kernel::families::{Detail, Family, Level};
use crate::kernel::fit::Fit;
use crate::kernel::permission::require_privileges;
use crate::kernel::probes::{Filters, Probes};
use crate::kernel::ring_size::RingSize;
use crate::kernel::rings::Rings;
use crate::notice::Notifier;
use crate::sampler::{Reach, Sampler};
use crate::store::{self, Host, Store};
use crate::upload::Target;

/// The recorder's own memory and its probes' tables, roughly.
const OWN_BYTES: u64 = 64 << 20;

pub struct Started {
    pub rings: Rings,
    pub output: Output,
    pub triggers: Triggers,
    pub levels: Vec<Level>,
    /// On the monotonic clock.
    pub start_ns: u64,
}

/// Mistakes that need no privileges to find are reported first.
pub fn start(options: &Options, notifier: Notifier<Notice>) -> Result<Started, Error> {
    let mut devices = Devices::new(Sysfs::of_this_host(), &options.devices)?;
    let cgroup = options.cgroup.as_deref().map(cgroups::resolve).transpose()?;
    let size = RingSize::new(facts::ring_count(), options.buffer_bytes)?;
    let triggers = Triggers::new(options)?;
    let asked = Vec::from_iter(devices.selection.names());
    let guard = FeedbackGuard { asked: asked.clone(), allows_feedback: options.allows_feedback };
    let (target, has_feedback) = check_destinations(options, &guard, &notifier)?;
    require_privileges()?;
    let fit = Fit::running_kernel(&families(options, has_feedback)?, options.detail)?;
    let filters = filters(options, &devices, cgroup.as_ref().map(|(id, _)| *id))?;
    let (mut probes, mut rings) = Probes::load(&fit, size, filters)?;
    let host = facts::describe_host();
    let host_name = options.host_name.is_none().then(|| host.host.clone());
    let host = Segment { host: options.host_name.clone().unwrap_or(host.host), ..host };
    let clock = Clock::start();
    let (now_ns, for_store) =
        (clock.steady_ns(clock.monotonic_ns()), notifier.wrapping(Notice::Store));
    let owner = Host { name: host.host.clone(), boot_id: host.boot_id.clone() };
    let store = Store::open(&options.store, guard, target, owner, now_ns, for_store)?;
    let needed = store.memory_bytes().unwrap_or(0).saturating_add(size.bytes() + OWN_BYTES);
    if let Some(limit) = memory::limit_bytes().filter(|&limit| limit < needed) {
        notifier.notify(Notice::MayRunOutOfMemory { needed, limit });
    }
    let mounts = Mounts::of_this_process();
    let mut filter = DeviceFilter::new(filters.first_device);
    filter.apply(&probes, &devices.selection, &mounts)?;

    let has_readings = options.families.contains(&Family::Waits);
    let sampler = has_readings.then(|| Sampler::open(Path::new("/"), clock, reach(options)));

    // Until the last probe is attached, an I/O could show its start and not its end.
    probes.programs.attach()?;
    let marker = Segment {
        run: format!("{:016x}", fastrand::u64(..)),
        detail: options.detail.name().to_owned(),
        device_filter: join_words(asked),
        cgroup_filter: cgroup.map(|(_, path)| path),
        ..with_coverage(host, &probes, sampler.as_ref())
    };
    let vfs_min_ns = marker.has_recorded(subject::VFS).then_some(filters.slow_call_ns as i64);
    let wait_min_ns = marker.has_recorded(subject::WAITS).then_some(filters.long_wait_ns as i64);
    probes.tables.take_counts();
    probes.waits.take_totals();
    let start_ns = clock.monotonic_ns();
    rings.merge(start_ns, |records| {
        for record in records.iter().filter_map(|slot| slot.get(kind::DISK)) {
            devices.remember(devices.inspect(record.disk, &disk_name(record)).0);
        }
        Ok::<_, Error>(())
    })?;
    probes.forget_dirtiers();
    probes.programs.list_sleepers().map_err(SystemError::trying_to("list the sleeping tasks"))?;

    let marker = Segment {
        start_ts_ns: clock.steady_ns(start_ns),
        monotonic_offset_ns: clock.offset_ns,
        vfs_min_ns,
        wait_min_ns,
        ..marker
    };
    let names = HostNames {
        operations: fit.operations,
        cgroups: Default::default(),
        files: Default::default(),
        processes: Processes::new(Path::new("/proc")),
        stacks: Default::default(),
        devices,
        mounts,
    };
    let mut writer = RunWriter::new(&store.descriptor_path(), marker, names);
    writer.gather_pieces();
    writer.set_alarms(triggers.limits());
    let mut output = Output {
        probes,
        filter,
        clock,
        writer,
        sampler,
        store,
        events: 0,
        counted: 0,
        unchecked_records: 0,
        loss_end_ns: 0,
        counted_ns: start_ns,
        processes_met_ns: start_ns,
        calls_doubtful_until_ns: 0,
        has_aging_names: false,
        has_warned_of_loss: false,
        failure: None,
        fault: None,
        host_name,
        notifier,
    };
    let present = output.writer.namer().devices.present_numbers();
    output.note_stacks(&present);
    output.with_sampler(Sampler::read_pools);
    Ok(Started { rings, output, triggers, levels: levels(options, has_feedback), start_ns })
}

/// Returns the target of uploads, and whether the run will write to a recorded disk.
fn check_destinations(
    options: &Options,
    guard: &FeedbackGuard,
    notifier: &Notifier<Notice>,
) -> Result<(Option<Target>, bool), Error> {
    let out = options.store.folder.as_path();
    let for_upload = notifier.wrapping(|notice| Notice::Store(store::Notice::Upload(notice)));
    let target = options.upload.as_ref().map(|upload| Target::new(upload, out, guard, &for_upload));
    let target = target.transpose()?;
    let mut has_feedback = false;
    for folder in [Some(out), target.as_ref().and_then(Target::folder)].into_iter().flatten() {
        has_feedback |= guard.check(folder)?;
    }
    if let Some(chain) = guard.swap_chain(out) {
        notifier.notify(Notice::MaySwapToRecorded { folder: out.to_owned(), chain });
    }
    Ok((target, has_feedback))
}

fn families(options: &Options, has_feedback: bool) -> Result<Vec<Family>, Error> {
    let mut families = options.families.clone();
    // Only the dirtier tells the writeback of the recorder's files from any other.
    families.extend(has_feedback.then_some(Family::Writeback));
    if options.detail == Detail::Lite && families.iter().any(|&family| family != Family::Block) {
        return Err(Error::NeedsMoreThanLite);
    }
    Ok(families)
}

/// Those that the budget can step through. Each keeps the block layer.
fn levels(options: &Options, has_feedback: bool) -> Vec<Level> {
    let has_block = options.families.contains(&Family::Block);
    let can_step = has_block && !has_feedback && options.detail != Detail::Lite;
    let has_others = options.families.iter().any(|&family| family != Family::Block);
    let levels =
        [(Level::Asked, true), (Level::Block, can_step && has_others), (Level::Lite, can_step)];
    levels.into_iter().filter_map(|(level, is_one)| is_one.then_some(level)).collect()
}

fn filters(options: &Options, devices: &Devices, cgroup: Option<u32>) -> Result<Filters, Error> {
    Ok(Filters {
        by_device: !devices.selection.is_everything(),
        first_device: (devices.selection.all())
            .filter_map(|(number, mode)| (mode & device_filter::ALL != 0).then_some(number))
            .min(),
        cgroup,
        slow_call_ns: options.vfs_min.as_nanos() as u64,
        long_wait_ns: options.wait_min.as_nanos() as u64,
        recorder: match options.allows_feedback {
            true => facts::own_identity()
                .map_err(SystemError::trying_to("find this process's PID namespace"))?,
            false => [0; 3],
        },
    })
}

fn reach(options: &Options) -> Reach {
    match (&options.cgroup, &options.devices[..]) {
        (Some(_), _) => Reach::None,
        (None, [_, ..]) => Reach::Memory,
        (None, []) => Reach::MemoryAndCpu,
    }
}

/// Each subject that was asked for, with what keeps it from being recorded.
pub fn subjects<'a>(
    probes: &'a Probes,
    sampler: Option<&'a Sampler>,
) -> impl Iterator<Item = (&'static str, Option<&'a str>)> {
    probes.programs.subjects().chain(sampler.into_iter().flat_map(Sampler::subjects))
}

/// Adds to a marker what the run records, and what it cannot.
pub fn with_coverage(marker: Segment, probes: &Probes, sampler: Option<&Sampler>) -> Segment {
    let subjects = |is_recorded: bool| {
        let all = subjects(probes, sampler);
        join_words(all.filter(|(_, lack)| lack.is_none() == is_recorded).map(|(name, _)| name))
    };
    Segment {
        probes: join_words(probes.programs.attached().collect::<BTreeSet<_>>()).unwrap_or_default(),
        missing_probes: join_words(probes.programs.missing()),
        recorded: subjects(true),
        not_recorded: subjects(false),
        ..marker
    }
}
