//! Fits the library to this process: its time zone, temporary space, AWS settings and terminal.

use std::path::PathBuf;
use std::sync::Arc;

use iorec_analysis::engine::Engine;
use iorec_analysis::environment::{AwsEnvironment, Environment};
use iorec_analysis::model::recording::Recording;
use jiff::tz::TimeZone;

use crate::cli::{Format, Recorded};
use crate::error::Error;
use crate::output::{Messages, Output, progress};
use crate::signals::Signals;

pub struct Program {
    pub environment: Environment,
    pub messages: Messages,
    pub signals: Signals,
}

impl Program {
    pub fn new() -> Self {
        let mut environment = Environment::new(TimeZone::system(), scratch_folder());
        environment.aws = AwsEnvironment::new(std::env::vars_os(), std::env::home_dir());
        environment.standard_input = Some(|| Box::new(std::io::stdin()));
        let messages = Messages::new(&environment);
        let of_jobs = messages.clone();
        environment.on_job = Arc::new(move |job| progress::start(job, &of_jobs));
        Self { environment, messages, signals: Signals::default() }
    }

    pub fn environment_for(&self, recorded: &Recorded) -> Environment {
        Environment { memory_bytes: recorded.memory.as_u64(), ..self.environment.clone() }
    }

    /// Prints the recording's warnings at once, as the first result may be long in coming.
    pub fn open(&self, recorded: &Recorded) -> Result<Engine, Error> {
        let engine = Engine::open(&recorded.source(), &self.environment_for(recorded));
        self.messages.print_warnings();
        Ok(engine?)
    }

    /// The same for the moment that `--at` gives.
    pub fn open_at(&self, recorded: &Recorded, at: &str) -> Result<Engine, Error> {
        let recording =
            Recording::open_at(&recorded.recording, at, &self.environment_for(recorded));
        let engine = recording.and_then(Engine::over);
        self.messages.print_warnings();
        Ok(engine?)
    }

    pub fn output(&self, format: Format) -> Result<Output, Error> {
        Output::stdout(format, self.environment.zone.clone(), self.messages.clone())
    }

    pub fn finish(&self) {
        self.environment.scratch.remove_all(|| {});
        self.messages.print_warnings();
    }
}

/// /tmp is often in memory, where large files do not belong.
fn scratch_folder() -> PathBuf {
    let on_disk = "/var/tmp";
    let is_usable = rustix::fs::access(on_disk, rustix::fs::Access::WRITE_OK).is_ok();
    if std::env::var_os("TMPDIR").is_none() && is_usable {
        on_disk.into()
    } else {
        std::env::temp_dir()
    }
}
