//! Loads and attaches the probes. Dropping them detaches them.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::atomic::Ordering;
use std::{io, ptr};

use aya::maps::{MapData, RingBuf};
use aya::programs::BtfTracePoint;
use aya::{Ebpf, EbpfLoader, Pod};
use iorec_schema::probe::{CgroupName, Config, SEEN_ENTRIES, device_filter};

use super::fit::{Fit, Tracepoint};
use super::mapped::MappedArray;
use super::permission::refusal;
use super::rings::{RingSize, Rings};
use crate::error::Error;

/// Built from recorder-ebpf/ by `make ebpf`.
static OBJECT: &[u8] =
    aya::include_bytes_aligned!(concat!(env!("CARGO_MANIFEST_DIR"), "/probes.bpf.o"));

#[derive(Clone, Copy)]
#[repr(transparent)]
struct Settings(Config);

// SAFETY: `Config` is `repr(C)` and made of `u32`s only, so it has no padding.
unsafe impl Pod for Settings {}

#[derive(Clone, Copy, Default)]
pub struct Filters {
    /// If set, nothing is recorded until [`Probes::select_device`] says what.
    pub by_device: bool,
    pub cgroup: Option<u32>,
}

struct Program {
    tracepoint: &'static Tracepoint,
    descriptor: OwnedFd,
    skipped: u64,
}

pub struct Probes {
    ebpf: Ebpf,
    programs: Vec<Program>,
    notes: RingBuf<MapData>,
    devices: MappedArray<u64>,
    seen_cgroups: MappedArray<u64>,
}

impl Probes {
    pub fn load(fit: &Fit, size: RingSize, filters: Filters) -> Result<(Self, Rings), Error> {
        let settings = Settings(Config {
            rings: size.rings,
            ring_shift: size.shift,
            filter_devices: filters.by_device.into(),
            filter_cgroup: filters.cgroup.unwrap_or(0),
            ..fit.config
        });
        let mut ebpf = EbpfLoader::new()
            // Offsets come from `settings`, so there is nothing to relocate.
            .btf(None)
            .override_global("CONFIG", &settings, true)
            .map_max_entries("RINGS", size.rings)
            .map_max_entries("SLOTS", size.slots())
            .load(OBJECT)
            .map_err(refusal("create the probes' tables"))?;

        let btf = aya::Btf::from_sys_fs().map_err(refusal("share its BTF"))?;
        let mut programs = Vec::new();
        for &tracepoint in &fit.present {
            let refused = || refusal(format!("load the probe for {}", tracepoint.name));
            let program = program(&mut ebpf, tracepoint);
            program.load(tracepoint.name, &btf).map_err(refused())?;
            let descriptor = program.fd().map_err(refused())?.as_fd().try_clone_to_owned();
            let descriptor = descriptor.map_err(Error::system("keep a probe open"))?;
            programs.push(Program { tracepoint, descriptor, skipped: 0 });
        }

        let rings = Rings::new(&ebpf, size)?;
        let devices = MappedArray::new(&ebpf, "DEVICES", device_filter::ENTRIES as usize)?;
        let seen_cgroups = MappedArray::new(&ebpf, "SEEN_CGROUPS", SEEN_ENTRIES as usize)?;
        let notes = ebpf.take_map("NOTES").expect("the probe object defines it");
        let notes = RingBuf::try_from(notes).map_err(refusal("map the note ring"))?;
        Ok((Self { ebpf, programs, notes, devices, seen_cgroups }, rings))
    }

    pub fn attach(&mut self) -> Result<(), Error> {
        for Program { tracepoint, .. } in &self.programs {
            let refused = refusal(format!("attach the probe for {}", tracepoint.name));
            program(&mut self.ebpf, tracepoint).attach().map_err(refused)?;
        }
        Ok(())
    }

    /// `mode` is one of [`device_filter`]'s. A whole disk stays selected whole.
    pub fn select_device(&self, device: u32, mode: u64) -> Result<(), Error> {
        for step in 0..device_filter::REACH {
            let entry = self.devices.word(device_filter::position(device, step) as usize);
            let old = entry.load(Ordering::Relaxed);
            if old == 0 || old as u32 == device {
                if old >> 32 != device_filter::ALL {
                    entry.store(mode << 32 | u64::from(device), Ordering::Relaxed);
                }
                return Ok(());
            }
        }
        Err(Error::TooManyDevices)
    }

    /// Readable when a probe has asked for the recorder's attention.
    pub fn wakeups(&self) -> BorrowedFd<'_> {
        // SAFETY: the descriptor belongs to `self.notes`, which outlives the borrow.
        unsafe { BorrowedFd::borrow_raw(self.notes.as_raw_fd()) }
    }

    pub fn drain_notes(&mut self, mut sink: impl FnMut(&CgroupName)) {
        while let Some(note) = self.notes.next() {
            if note.len() == size_of::<CgroupName>() {
                // SAFETY: the length matches, and any bytes make a valid `CgroupName`.
                sink(&unsafe { ptr::read_unaligned(note.as_ptr().cast()) });
            }
        }
    }

    /// Has the probes send each cgroup's name again when they next see it.
    pub fn forget_cgroups(&self) {
        self.seen_cgroups.clear();
    }

    /// The runs of each probe that the kernel has skipped since the last call.
    pub fn take_skipped(&mut self) -> Result<Vec<(&'static Tracepoint, u64)>, Error> {
        let mut skipped = Vec::new();
        for program in &mut self.programs {
            let total = recursion_misses(program.descriptor.as_fd());
            let total = total.map_err(Error::system("count skipped probe runs"))?;
            if total > program.skipped {
                skipped.push((program.tracepoint, total - program.skipped));
                program.skipped = total;
            }
        }
        Ok(skipped)
    }
}

fn program<'a>(ebpf: &'a mut Ebpf, tracepoint: &Tracepoint) -> &'a mut BtfTracePoint {
    let program = ebpf.program_mut(tracepoint.name).and_then(|program| program.try_into().ok());
    program.expect("the probe object has a tp_btf program for each tracepoint")
}

/// aya has no accessor for this field.
fn recursion_misses(program: BorrowedFd<'_>) -> io::Result<u64> {
    use aya_obj::generated::{bpf_attr, bpf_cmd, bpf_prog_info};

    // SAFETY: both structs are plain integers, for which zero is valid. The kernel writes at most
    // `info_len` bytes to `info`, which outlives the call.
    unsafe {
        let mut info: bpf_prog_info = std::mem::zeroed();
        let mut attributes: bpf_attr = std::mem::zeroed();
        attributes.info.bpf_fd = program.as_raw_fd() as u32;
        attributes.info.info_len = size_of_val(&info) as u32;
        attributes.info.info = &raw mut info as u64;
        let command = bpf_cmd::BPF_OBJ_GET_INFO_BY_FD as libc::c_int;
        match libc::syscall(libc::SYS_bpf, command, &raw mut attributes, size_of_val(&attributes)) {
            0 => Ok(info.recursion_misses),
            _ => Err(io::Error::last_os_error()),
        }
    }
}
