//! A DataFusion session over one recording.

use std::sync::Arc;

use datafusion::execution::SendableRecordBatchStream;
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::physical_plan::collect;
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion::sql::parser::{DFParser, Statement};
use futures::TryStreamExt;
use futures::future::try_join;
use jiff::tz::TimeZone;

use crate::cli::Recorded;
use crate::contention::LazyNorms;
use crate::error::Error;
use crate::output::answer::Answer;
use crate::recording::{self, Recording};
use crate::tables::SharedScan;
use crate::{output, overlaps, percentile, scratch, tables, time};

pub struct Engine {
    pub recording: Arc<Recording>,
    pub norms: Arc<LazyNorms>,
    session: SessionContext,
}

impl Engine {
    /// Prints the recording's warnings, so that no answer comes without them.
    pub fn open(source: &Recorded) -> Result<Self, Error> {
        let zone = TimeZone::system();
        let recording = Recording::open(
            &source.recording,
            source.since.as_deref(),
            source.until.as_deref(),
            &zone,
        )?;
        Self::over(recording, source)
    }

    pub fn over(recording: Recording, source: &Recorded) -> Result<Self, Error> {
        recording::warnings(&recording, &TimeZone::system())
            .iter()
            .for_each(|warning| output::report("warning", warning));
        Self::quietly(recording, source)
    }

    pub fn quietly(recording: Recording, source: &Recorded) -> Result<Self, Error> {
        let memory = FairSpillPool::new(source.memory.as_u64().try_into().unwrap_or(usize::MAX));
        let runtime = RuntimeEnvBuilder::new().with_memory_pool(Arc::new(memory));
        let runtime = runtime.with_temp_file_path(scratch::folder()?).build_arc()?;
        let recording = Arc::new(recording);
        Self::new(Arc::clone(&recording), Arc::new(LazyNorms::new(recording)), runtime)
    }

    /// What is usual for a disk is still learnt from the whole.
    pub fn over_part(&self, part: Recording) -> Result<Self, Error> {
        Self::new(Arc::new(part), Arc::clone(&self.norms), self.session.runtime_env())
    }

    fn new(
        recording: Arc<Recording>,
        norms: Arc<LazyNorms>,
        runtime: Arc<RuntimeEnv>,
    ) -> Result<Self, Error> {
        let session = new_session(runtime);
        tables::register(&session, &recording, &norms)?;
        Ok(Self { recording, norms, session })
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

    /// For a result that is known to be small.
    pub async fn answer(&self, sql: &str) -> Result<Answer, Error> {
        let batches = self.run_script(sql).await?;
        Ok(Answer { schema: batches.schema(), batches: batches.try_collect().await? })
    }

    /// The same for two queries that each read `io` once, from one pass over it.
    pub async fn answer_both(&self, first: &str, second: &str) -> Result<(Answer, Answer), Error> {
        let scan = Arc::new(SharedScan::new(self.session.table_provider("io").await?));
        let session = new_session(self.session.runtime_env());
        session.register_table("io", Arc::clone(&scan) as _)?;
        let plan = async |sql| session.sql(sql).await?.create_physical_plan().await;
        let [first, second] = [plan(first).await?, plan(second).await?].map(async |plan| {
            let schema = plan.schema();
            Ok(Answer { schema, batches: collect(plan, session.task_ctx()).await? })
        });
        Ok(try_join(try_join(first, second), scan.feed(&session.state())).await?.0)
    }
}

fn new_session(runtime: Arc<RuntimeEnv>) -> SessionContext {
    let config = SessionConfig::new()
        .with_information_schema(true)
        .set_str("datafusion.execution.time_zone", &time::SQL_ZONE);
    let session = SessionContext::new_with_config_rt(config, runtime);
    session.register_udaf(percentile::function());
    session.register_udtf(overlaps::NAME, Arc::new(overlaps::Function));
    session
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(flavor = "multi_thread")]
    async fn queries_that_share_a_pass_answer_as_they_do_alone() {
        let recording = concat!(env!("CARGO_MANIFEST_DIR"), "/../samples/mixed").into();
        let memory = bytesize::ByteSize::gib(1);
        let source = Recorded { recording, since: None, until: None, memory };
        let engine = Engine::open(&source).unwrap();
        let queries = [
            "SELECT count(*) FROM io",
            "SELECT host, op, sum(bytes) FROM io GROUP BY 1, 2 ORDER BY 1, 2",
            "SELECT io_id, q2c_ns FROM io WHERE op = 'read' ORDER BY 2 DESC, 1 LIMIT 3",
            "SELECT count(*) FROM (SELECT sector FROM io LIMIT 1)",
            "SELECT count(*) FROM io WHERE host = 'absent'",
            "SELECT count(*) FROM io WHERE false",
        ];
        let mut alone = Vec::new();
        for sql in queries {
            alone.push((sql, engine.answer(sql).await.unwrap().rows().unwrap()));
        }
        for (first, first_rows) in &alone {
            for (second, second_rows) in &alone {
                let both = engine.answer_both(first, second).await.unwrap();
                assert_eq!(&both.0.rows().unwrap(), first_rows, "{first} beside {second}");
                assert_eq!(&both.1.rows().unwrap(), second_rows, "{second} beside {first}");
            }
        }
    }
}
