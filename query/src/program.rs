//! Fits the library to this process: its time zone, temporary space, AWS settings and terminal.

use std::path::PathBuf;
use std::sync::Arc;

use iorec_analysis::engine::Engine;
use iorec_analysis::environment::{AwsEnvironment, Environment};
use iorec_analysis::model::selection::Selection;
use iorec_analysis::model::unmatched::Unmatched;
use jiff::tz::TimeZone;

use crate::cli::{Format, Recorded};
use crate::error::Error;
use crate::kept::Kept;
use crate::opening::{Opening, Purpose};
use crate::output::{Channel, Messages, Output, progress};
use crate::signals::Signals;

pub struct Program {
    pub environment: Environment,
    pub messages: Messages,
    pub signals: Signals,
    kept: Option<Arc<Kept>>,
}

impl Program {
    pub fn new() -> Self {
        let mut environment = environment_of_process();
        environment.standard_input = Some(|| Box::new(std::io::stdin()));
        let messages = Messages::new(&environment, None);
        let of_jobs = messages.clone();
        environment.on_job = Arc::new(move |job| progress::start(job, &of_jobs));
        Self { environment, messages, signals: Signals::default(), kept: None }
    }

    /// For one command of many, whose output all goes to the channel.
    pub fn in_session(environment: Environment, kept: &Arc<Kept>, channel: Channel) -> Self {
        let messages = Messages::new(&environment, Some(channel));
        Self { environment, messages, signals: Signals::default(), kept: Some(Arc::clone(kept)) }
    }

    pub fn environment_for(&self, recorded: &Recorded) -> Environment {
        Environment { memory_bytes: recorded.memory.as_u64(), ..self.environment.clone() }
    }

    pub fn open(&self, recorded: &Recorded) -> Result<Engine, Error> {
        self.open_at(recorded, None)
    }

    pub fn open_for_sql(&self, recorded: &Recorded) -> Result<Engine, Error> {
        self.open_for(Purpose::Sql, recorded, None)
    }

    /// With the thinned past where events are gone. `at` is what `--at` gives.
    pub fn open_timeline(&self, recorded: &Recorded, at: Option<&str>) -> Result<Engine, Error> {
        self.open_for(Purpose::Timeline, recorded, at)
    }

    pub fn open_at(&self, recorded: &Recorded, at: Option<&str>) -> Result<Engine, Error> {
        self.open_for(Purpose::Events, recorded, at)
    }

    /// Prints the recording's urgent warnings at once, as the first result may be long in coming.
    fn open_for(
        &self,
        purpose: Purpose,
        recorded: &Recorded,
        at: Option<&str>,
    ) -> Result<Engine, Error> {
        let (path, environment) = (&recorded.recording, self.environment_for(recorded));
        let opening = Opening::new(recorded, at, purpose);
        let engine = match self.kept.as_ref().filter(|kept| kept.is_for(path)) {
            Some(kept) => kept.engine(path, opening, environment, &self.messages),
            None => opening.recording(path, &environment).and_then(|it| opening.engine(it)),
        };
        self.messages.print_urgent_warnings();
        let engine = engine?;
        self.messages.opened(Selection::default().hosts_in(&engine.recording));
        Ok(engine)
    }

    /// Warns of each filter that matches nothing.
    pub fn check(&self, engine: &Engine, selection: &Selection) -> Unmatched {
        let unmatched = Unmatched::find(&engine.recording, selection);
        unmatched.misses.iter().for_each(|miss| self.messages.warn(miss));
        unmatched
    }

    /// The same for a comparison. It names the side, unless both miss alike.
    pub fn check_both(&self, before: &Engine, after: &Engine, selection: &Selection) {
        let [before, after] =
            [before, after].map(|side| Unmatched::find(&side.recording, selection).misses);
        for miss in &before {
            self.messages
                .warn(format!("{}{miss}", if after.contains(miss) { "" } else { "before: " }));
        }
        for miss in after.iter().filter(|miss| !before.contains(miss)) {
            self.messages.warn(format!("after: {miss}"));
        }
    }

    pub fn output(&self, format: Format) -> Result<Output, Error> {
        Output::new(format, self.environment.zone.clone(), self.messages.clone())
    }

    pub fn finish(&self) {
        self.environment.scratch.remove_all(|| {});
        self.messages.print_warnings();
    }
}

pub fn environment_of_process() -> Environment {
    let aws = AwsEnvironment::new(std::env::vars_os(), std::env::home_dir());
    Environment { aws, ..Environment::new(TimeZone::system(), scratch_folder()) }
}

/// /tmp is often in memory, where large files do not belong.
pub fn scratch_folder() -> PathBuf {
    let on_disk = "/var/tmp";
    let is_usable = rustix::fs::access(on_disk, rustix::fs::Access::WRITE_OK).is_ok();
    if std::env::var_os("TMPDIR").is_none() && is_usable {
        on_disk.into()
    } else {
        std::env::temp_dir()
    }
}
