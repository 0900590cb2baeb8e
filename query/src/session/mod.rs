//! The commands, for a program that runs many on one recording and takes their results as Arrow.
//!
//! They parse the same flags and run the same code. But they leave the process alone: its standard
//! streams, its signals and its exit.

mod call;

use std::ffi::OsString;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::Parser;
use iorec_analysis::engine::statements;
use iorec_analysis::environment::Environment;
use iorec_analysis::error::Error as AnalysisError;
use iorec_analysis::scratch::{Scratch, ScratchFolder};

pub use self::call::Call;
use crate::cli::{Cli, Format, Recorded};
use crate::commands;
use crate::error::Error;
pub use crate::error::Fault;
use crate::kept::Kept;
pub use crate::output::Event;
use crate::program::{self, Program};

/// How long closing waits for cancelled calls, which might otherwise make their folders again.
const PATIENCE: Duration = Duration::from_secs(1);

pub struct Session {
    environment: Environment,
    /// Each running call holds it too.
    kept: Arc<Kept>,
    /// It holds the environment's scratch folders.
    _folder: ScratchFolder,
    scratch_of_folder: Scratch,
}

#[derive(Parser)]
struct RecordedFlags {
    #[command(flatten)]
    recorded: Recorded,
}

impl Session {
    /// It has the time zone, temporary space and AWS settings that the command would have now.
    pub fn new() -> Result<Self, AnalysisError> {
        let of_process = program::environment_of_process();
        let folder = of_process.scratch.folder_in(&program::scratch_folder())?;
        let Environment { scratch, .. } =
            Environment::new((*of_process.zone).clone(), folder.to_path_buf());
        Ok(Self {
            scratch_of_folder: of_process.scratch.clone(),
            environment: Environment { scratch, on_job: Arc::new(call::watch_job), ..of_process },
            kept: Arc::new(Kept::new(folder.to_path_buf())),
            _folder: folder,
        })
    }

    /// The first call, which must end before another starts. `flags` name a recording and a period.
    pub fn open(&self, flags: Vec<OsString>) -> std::io::Result<Call> {
        self.start(async |program| {
            program.open_timeline(&parse::<RecordedFlags>(flags)?.recorded, None).map(drop)
        })
    }

    /// `arguments` are a command's name and its flags, without a format.
    pub fn run(&self, arguments: Vec<OsString>) -> std::io::Result<Call> {
        self.start(async |program| commands::run(program, parse::<Cli>(arguments)?.command).await)
    }

    /// A repeat runs only the last statement, as the others have had their effect.
    pub fn sql(&self, flags: Vec<OsString>, sql: String, is_repeat: bool) -> std::io::Result<Call> {
        self.start(async move |program| {
            let engine = program.open_for_sql(&parse::<RecordedFlags>(flags)?.recorded)?;
            let reply = match statements::split(&sql)?.pop().filter(|_| is_repeat) {
                Some(last) => engine.ask(last).await?,
                None => engine.ask_script(&sql).await?,
            };
            program.output(Format::Arrow)?.print_reply(reply).await
        })
    }

    /// Removes the scratch folders. Drop the calls first.
    pub fn close(&self) {
        self.environment.scratch.remove_all(|| {});
        let began = Instant::now();
        while Arc::strong_count(&self.kept) > 1 && began.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_millis(2));
        }
        self.kept.close();
        self.scratch_of_folder.remove_all(|| {});
    }

    fn start(
        &self,
        work: impl AsyncFnOnce(&Program) -> Result<(), Error> + Send + 'static,
    ) -> std::io::Result<Call> {
        let environment = Environment { warnings: Default::default(), ..self.environment.clone() };
        Call::start(|channel| Program::in_session(environment, &self.kept, channel), work)
    }
}

fn parse<T: Parser>(arguments: Vec<OsString>) -> Result<T, Error> {
    T::try_parse_from(["ioquery".into()].into_iter().chain(arguments)).map_err(|mistake| {
        let text = mistake.to_string();
        let is_of_mistake = |part: &&str| !part.starts_with("Usage:") && !part.contains("'--help'");
        let parts = text.trim_start_matches("error: ").split("\n\n").take_while(is_of_mistake);
        Error::Usage(Vec::from_iter(parts).join("\n"))
    })
}
