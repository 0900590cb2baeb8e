//! The probes' settings and tables.

use std::collections::BTreeSet;
use std::mem::offset_of;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::ptr;
use std::sync::atomic::Ordering;

use aya::EbpfLoader;
use aya::maps::{MapData, RingBuf};
use iorec_abi::calls::short_buckets;
use iorec_abi::config::Config;
use iorec_abi::notes::{
    CgroupName, ExitNote, FileName, FrameName, LONG_NAME, MountNote, SHORT_NAME, StackNote,
};
use iorec_abi::spread;
use iorec_abi::tables::{SEEN_ENTRIES, Tables, VECTOR_ENTRIES};
use iorec_abi::{RING_MARGIN, WAKE_DIVISOR, contention, device_filter, reach};

use super::call_tables::CallTables;
use super::error::Error;
use super::families::Detail;
use super::fit::Fit;
use super::locked_memory::Unlimited;
use super::mapped::MappedArray;
use super::permission::refusal;
use super::programs::Programs;
use super::ring_size::RingSize;
use super::rings::Rings;
use super::shared_tables::SharedTables;
use super::wait_tables::WaitTables;
use super::{relocations, syscalls};
use crate::host::files::PathComponent;

/// Built from recorder-ebpf/ by `make ebpf`.
pub(super) static OBJECT: &[u8] =
    aya::include_bytes_aligned!(concat!(env!("CARGO_MANIFEST_DIR"), "/probes.bpf.o"));
pub(super) static OLDER_OBJECT: &[u8] =
    aya::include_bytes_aligned!(concat!(env!("CARGO_MANIFEST_DIR"), "/older-probes.bpf.o"));

#[derive(Clone, Copy, Default)]
pub struct Filters {
    /// If set, nothing is recorded until [`Probes::set_device_modes`] says what.
    pub by_device: bool,
    /// One that will be selected whole.
    pub first_device: Option<u32>,
    pub cgroup: Option<u32>,
    pub slow_call_ns: u64,
    pub long_wait_ns: u64,
    /// [`Config::recorder_pid`] and the next two, if the recorder's own I/O is to be left out.
    pub recorder: [u32; 3],
}

pub enum Note<'a> {
    Cgroup(&'a CgroupName),
    File(PathComponent),
    Mount(MountNote),
    Frame(&'a FrameName),
    Stack(&'a StackNote),
    Exit(ExitNote),
}

/// Dropping them detaches them.
pub struct Probes {
    /// They are the build for older kernels.
    pub is_older: bool,
    pub programs: Programs,
    pub tables: CallTables,
    pub waits: WaitTables,
    notes: RingBuf<MapData>,
    reach: MappedArray<u64>,
    devices: MappedArray<u64>,
    seen_cgroups: MappedArray<u64>,
    seen_names: MappedArray<u64>,
    seen_chunks: MappedArray<u64>,
    seen_frames: MappedArray<u64>,
    sends_vectors: MappedArray<u64>,
    frame_to_name: MappedArray<u64>,
    _shared: SharedTables,
}

impl Probes {
    pub fn load(fit: &Fit, size: RingSize, filters: Filters) -> Result<(Self, Rings), Error> {
        let [recorder_pid, recorder_device, recorder_inode] = filters.recorder;
        let config = Config {
            ring_slots: 1 << size.shift,
            ring_mask: (1 << size.shift) - 1,
            wake_mask: (1 << size.shift) / WAKE_DIVISOR as u32 - 1,
            ring_room: (1 << size.shift) - RING_MARGIN as u32,
            filter_devices: filters.by_device.into(),
            kept_device: filters
                .first_device
                .filter(|_| filters.cgroup.is_none())
                .unwrap_or(u32::MAX),
            filter_cgroup: filters.cgroup.unwrap_or(0),
            slow_call_low: filters.slow_call_ns as u32,
            slow_call_high: (filters.slow_call_ns >> 32) as u32,
            brief_call_ns: filters.slow_call_ns.min(i32::MAX as u64) as u32,
            long_wait_low: filters.long_wait_ns as u32,
            long_wait_high: (filters.long_wait_ns >> 32) as u32,
            filters_waits: fit.config.filters_waits & u32::from(filters.by_device),
            recorder_pid,
            recorder_device,
            recorder_inode,
            ..fit.config
        };
        let _unlimited = Unlimited::begin();
        // BTF does not show all that a verifier refuses. And the block layer is worth having even
        // where it objects to the way to files.
        let builds = if fit.is_older { &[true][..] } else { &[false, true] };
        let without_files =
            (config.finds_files != 0).then_some(Config { finds_files: 0, ..config });
        let mut first_refusal = None;
        for config in [config].into_iter().chain(without_files) {
            for &is_older in builds {
                match Self::load_with(config, is_older, fit, size) {
                    Err(refusal @ Error::Refused { .. }) => {
                        _ = first_refusal.get_or_insert(refusal)
                    }
                    Ok(first) if !is_older && first.0.programs.has_met_objection => {
                        let lacks = |loaded: &(Self, Rings)| {
                            loaded.0.programs.subjects().filter(|(_, lack)| lack.is_some()).count()
                        };
                        let older = Self::load_with(config, true, fit, size).ok();
                        return Ok(older
                            .filter(|older| lacks(older) < lacks(&first))
                            .unwrap_or(first));
                    }
                    result => return result,
                }
            }
        }
        Err(first_refusal.expect("there is a build to try"))
    }

    /// Loads and attaches them with a filter that lets nothing through, to see whether they can run.
    pub fn attach_idle(fit: &Fit) -> Result<Self, Error> {
        let filters = Filters { by_device: true, ..Filters::default() };
        let (mut probes, _) = Self::load(fit, RingSize::new(1, None)?, filters)?;
        probes.programs.attach()?;
        Ok(probes)
    }

    fn load_with(
        config: Config,
        is_older: bool,
        fit: &Fit,
        size: RingSize,
    ) -> Result<(Self, Rings), Error> {
        let (object, size, mut shared) = if is_older {
            let size = RingSize { rings: size.rings.max(contention::LEAST_RINGS), ..size };
            (OLDER_OBJECT, size, SharedTables::in_halves()?)
        } else {
            (OBJECT, size, SharedTables::new(size)?)
        };
        let config = Config {
            rings: size.rings,
            ring_stride: shared.ring_stride as u32,
            has_large_rings: (!shared.holds_slots()).into(),
            // A verifier that lacks loops lacks this too.
            cast_function: if is_older { 0 } else { config.cast_function },
            ..config
        };
        let calls = fit.architecture.map_or([0; _], |known| syscalls::table(known.syscalls));
        // SAFETY: they are mapped, and no probe reads them yet.
        unsafe {
            *shared.part(offset_of!(Tables, syscalls), 1).pointer(0) = calls;
            *shared.part(offset_of!(Tables, short_buckets), 1).pointer(0) = short_buckets();
        }
        let object = relocations::apply(object, &config, |position| shared.place(position))
            .map_err(|problem| Error::UnknownKernel { problem })?;
        let mut ebpf = EbpfLoader::new()
            // The offsets have been relocated already, which leaves nothing for CO-RE.
            .btf(None)
            .map_max_entries("SLOTS", if shared.holds_slots() { 1 } else { size.slots() })
            .map_max_entries("RINGS", size.rings)
            .load(&object)
            .map_err(refusal("create the probes' tables"))?;
        shared.map_rings(&ebpf, size)?;
        let rings = shared.rings(&ebpf, size)?;
        let seen = |start| shared.part(start, SEEN_ENTRIES as usize);
        let probes = Self {
            is_older,
            tables: CallTables::new(&shared),
            waits: WaitTables::new(&shared),
            reach: shared.part(offset_of!(Tables, reach), 1),
            devices: shared.part(offset_of!(Tables, devices), device_filter::ENTRIES as usize),
            seen_cgroups: seen(offset_of!(Tables, seen_cgroups)),
            seen_names: seen(offset_of!(Tables, seen_names)),
            seen_chunks: seen(offset_of!(Tables, seen_chunks)),
            seen_frames: seen(offset_of!(Tables, seen_frames)),
            sends_vectors: shared.part(offset_of!(Tables, sends_vectors), VECTOR_ENTRIES as usize),
            frame_to_name: shared.part(offset_of!(Tables, frame_to_name), 1),
            notes: RingBuf::try_from(ebpf.take_map("NOTES").expect("the probe object defines it"))
                .map_err(refusal("map the note ring"))?,
            programs: Programs::load(ebpf, &fit.subjects, config.finds_files != 0, is_older)?,
            _shared: shared,
        };
        probes.set_reach(if fit.detail == Detail::Lite { reach::REQUESTS } else { reach::FILES });
        Ok((probes, rings))
    }

    /// To one of [`reach`].
    pub fn set_reach(&self, reach: u64) {
        self.reach.word(0).store(reach, Ordering::SeqCst);
    }

    /// For before the probes above the block layer are attached again, as they have missed its end.
    pub fn forget_what_is_under_way(&self) {
        self.tables.forget_all_above_block();
        self.waits.forget_sleepers();
        self.forget_dirtiers();
    }

    /// Gives a device these of [`device_filter`]'s modes and no others. An entry without modes is
    /// free, but does not end a probe's search as zero does.
    pub fn set_device_modes(&self, device: u32, modes: u64) -> Result<(), Error> {
        let entries = (0..device_filter::REACH)
            .map(|step| self.devices.word(device_filter::position(device, step) as usize));
        let own = entries.clone().find(|entry| entry.load(Ordering::Relaxed) as u32 == device);
        let free = || entries.clone().find(|entry| entry.load(Ordering::Relaxed) >> 32 == 0);
        match own.or_else(free) {
            Some(entry) => entry.store(modes << 32 | u64::from(device), Ordering::Relaxed),
            None if modes == 0 => {}
            None => return Err(Error::TooManyDevices),
        }
        Ok(())
    }

    /// Replaces the disks whose bios say where their pages are listed.
    pub fn send_vectors_of(&self, disks: &BTreeSet<u32>) {
        let entries = BTreeSet::from_iter(disks.iter().map(|&disk| spread(disk, VECTOR_ENTRIES)));
        for entry in 0..VECTOR_ENTRIES {
            let word = self.sends_vectors.word(entry as usize);
            word.store(entries.contains(&entry).into(), Ordering::Relaxed);
        }
    }

    /// Readable when a probe has asked for the recorder's attention.
    pub fn wakeups(&self) -> BorrowedFd<'_> {
        // SAFETY: the descriptor belongs to `self.notes`, which outlives the borrow.
        unsafe { BorrowedFd::borrow_raw(self.notes.as_raw_fd()) }
    }

    pub fn drain_notes(&mut self, mut sink: impl FnMut(Note<'_>)) {
        while let Some(bytes) = self.notes.next() {
            // SAFETY: notes are made of integers, so any bytes of the right length make one.
            unsafe {
                if let Some(note) = read::<FileName<SHORT_NAME>>(&bytes) {
                    sink(Note::File(PathComponent::from(&note)));
                } else if let Some(note) = read::<FileName<LONG_NAME>>(&bytes) {
                    sink(Note::File(PathComponent::from(&note)));
                } else if let Some(note) = read(&bytes) {
                    sink(Note::Cgroup(&note));
                } else if let Some(note) = read(&bytes) {
                    sink(Note::Mount(note));
                } else if let Some(mut note) = read::<FrameName>(&bytes) {
                    if self.is_older {
                        self.frame_to_name.word(0).store(note.frame, Ordering::SeqCst);
                        self.programs.name_frame(&mut note.name);
                    }
                    sink(Note::Frame(&note));
                } else if let Some(note) = read(&bytes) {
                    sink(Note::Stack(&note));
                } else if let Some(note) = read(&bytes) {
                    sink(Note::Exit(note));
                }
            }
        }
    }

    /// Has the probes send each cgroup's name again when they next see it.
    pub fn forget_cgroups(&self) {
        self.seen_cgroups.clear();
    }

    /// The same for files and mounts.
    pub fn forget_files(&self) {
        self.seen_names.clear();
    }

    /// The same for stacks and their frames.
    pub fn forget_stacks(&self) {
        self.seen_frames.clear();
    }

    /// The same for who dirties each part of a file.
    pub fn forget_dirtiers(&self) {
        self.seen_chunks.clear();
    }
}

/// `None` unless the length is that of a `T`.
///
/// # Safety
/// Any bytes must make a valid `T`.
unsafe fn read<T>(bytes: &[u8]) -> Option<T> {
    // SAFETY: the length matches, and the caller's promise.
    (bytes.len() == size_of::<T>()).then(|| unsafe { ptr::read_unaligned(bytes.as_ptr().cast()) })
}
