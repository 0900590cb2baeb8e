//! A DataFusion session over one recording.

use std::path::PathBuf;
use std::sync::Arc;

use datafusion::execution::SendableRecordBatchStream;
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion::sql::parser::{DFParser, Statement};
use futures::TryStreamExt;
use jiff::tz::TimeZone;

use crate::cli::Source;
use crate::error::Error;
use crate::recording::{self, Recording};
use crate::{output, percentile, tables, time};

pub struct Engine {
    pub recording: Recording,
    session: SessionContext,
}

impl Engine {
    /// Prints the recording's warnings, so that no answer comes without them.
    pub fn open(source: &Source) -> Result<Self, Error> {
        let zone = TimeZone::system();
        let recording = Recording::open(
            &source.recording,
            source.since.as_deref(),
            source.until.as_deref(),
            &zone,
        )?;
        Self::over(recording, source)
    }

    pub fn over(recording: Recording, source: &Source) -> Result<Self, Error> {
        recording::warnings(&recording, &TimeZone::system())
            .iter()
            .for_each(|warning| output::report("warning", warning));

        let memory = FairSpillPool::new(source.memory.as_u64().try_into().unwrap_or(usize::MAX));
        let mut runtime = RuntimeEnvBuilder::new().with_memory_pool(Arc::new(memory));
        if let Some(folder) = spill_folder() {
            runtime = runtime.with_temp_file_path(folder);
        }
        let config = SessionConfig::new()
            .with_information_schema(true)
            .set_str("datafusion.execution.time_zone", &time::SQL_ZONE);
        let session = SessionContext::new_with_config_rt(config, runtime.build_arc()?);
        session.register_udaf(percentile::function());
        tables::register(&session, &recording)?;
        Ok(Self { recording, session })
    }

    pub fn require_segments(&self) -> Result<(), Error> {
        self.recording
            .segments()
            .next()
            .map(drop)
            .ok_or_else(|| self.recording.outside(&TimeZone::system()))
    }

    pub fn parse(sql: &str) -> Result<Vec<Statement>, Error> {
        // With old Mac line ends, a comment would swallow all that follows it.
        let sql = if sql.contains('\n') { sql.to_owned() } else { sql.replace('\r', "\n") };
        Ok(DFParser::parse_sql(sql.trim_start_matches('\u{feff}'))?.into())
    }

    pub async fn run(&self, statement: Statement) -> Result<SendableRecordBatchStream, Error> {
        let plan = self.session.state().statement_to_plan(statement).await?;
        Ok(self.session.execute_logical_plan(plan).await?.execute_stream().await?)
    }

    /// Runs each statement, and gives the last one's result. The others must have none.
    pub async fn run_script(&self, sql: &str) -> Result<SendableRecordBatchStream, Error> {
        let mut statements = Self::parse(sql)?;
        let last = statements.pop().ok_or_else(|| Error::Usage("the query is empty".into()))?;
        for statement in statements {
            let result = self.run(statement).await?;
            if !result.schema().fields().is_empty() {
                return Err(Error::Usage(
                    "only the last statement may be a query; use `ioquery shell` for several"
                        .into(),
                ));
            }
            result.try_collect::<Vec<_>>().await?;
        }
        self.run(last).await
    }
}

/// /tmp is often in memory, where spilling gains nothing. `None` leaves the choice to `TMPDIR`.
fn spill_folder() -> Option<PathBuf> {
    let on_disk = "/var/tmp";
    let is_usable = rustix::fs::access(on_disk, rustix::fs::Access::WRITE_OK).is_ok();
    (std::env::var_os("TMPDIR").is_none() && is_usable).then(|| on_disk.into())
}
