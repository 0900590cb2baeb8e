//! Runs a probe for each task. Once it is attached, that needs no privilege but the one to call bpf(2).

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use aya::programs::{Iter, ProgramError};
use aya_obj::generated::{bpf_attach_type, bpf_attr, bpf_cmd};

/// aya's link serves for one reading only.
pub struct TaskList(OwnedFd);

impl TaskList {
    pub fn attach(program: &Iter) -> Result<Self, ProgramError> {
        let program = std::os::fd::AsFd::as_fd(program.fd()?).as_raw_fd() as u32;
        let link = create(bpf_cmd::BPF_LINK_CREATE, |attributes| {
            attributes.link_create.__bindgen_anon_1.prog_fd = program;
            attributes.link_create.attach_type = bpf_attach_type::BPF_TRACE_ITER as u32;
        });
        Ok(Self(link?))
    }

    /// What the probe writes, for the tasks of this process's PID namespace.
    pub fn read(&self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open()?.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// The probe runs only until it has filled the buffer.
    pub fn read_start(&self, buffer: &mut [u8]) -> io::Result<usize> {
        self.open()?.read(buffer)
    }

    fn open(&self) -> io::Result<File> {
        let link = self.0.as_raw_fd() as u32;
        create(bpf_cmd::BPF_ITER_CREATE, |attributes| attributes.iter_create.link_fd = link)
            .map(File::from)
    }
}

/// For a command that returns a new descriptor.
fn create(command: bpf_cmd, fill: impl FnOnce(&mut bpf_attr)) -> io::Result<OwnedFd> {
    // SAFETY: the attributes are plain integers, for which zero is valid, and the kernel only reads
    // them. Nothing else owns the descriptor that it returns.
    unsafe {
        let mut attributes: bpf_attr = std::mem::zeroed();
        fill(&mut attributes);
        let size = size_of_val(&attributes);
        match libc::syscall(libc::SYS_bpf, command as libc::c_int, &raw const attributes, size) {
            ..0 => Err(io::Error::last_os_error()),
            descriptor => Ok(OwnedFd::from_raw_fd(descriptor as i32)),
        }
    }
}
