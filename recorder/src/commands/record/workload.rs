//! The command after `--`.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitCode, ExitStatus};

use rustix::process::{Pid, Signal, kill_process};

use crate::error::SystemError;

/// There may be none. It is told to end when the recording does.
pub struct Workload(Option<Child>);

impl Workload {
    pub fn start(command: &[OsString]) -> Result<Self, SystemError> {
        let Some((program, arguments)) = command.split_first() else {
            return Ok(Self(None));
        };
        let child = Command::new(program).args(arguments).spawn();
        Ok(Self(Some(child.map_err(SystemError::trying_to(format!("run {program:?}")))?)))
    }

    pub fn status(&mut self) -> Result<Option<ExitStatus>, SystemError> {
        self.0.as_mut().map_or(Ok(None), |child| {
            child.try_wait().map_err(SystemError::trying_to("wait for the command"))
        })
    }
}

impl Drop for Workload {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0
            && matches!(child.try_wait(), Ok(None))
        {
            // It is not waited for: on a stuck disk it may never end.
            let _ = kill_process(Pid::from_child(child), Signal::TERM);
        }
    }
}

/// As a shell reports it.
pub fn exit_code(status: ExitStatus) -> ExitCode {
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    ExitCode::from(code.unwrap_or(1) as u8)
}
