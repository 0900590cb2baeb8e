//! A DataFusion session over one recording.

use std::sync::{Arc, OnceLock};

use datafusion::catalog::TableProvider;
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::logical_expr::{LogicalPlan, TableScan};
use datafusion::physical_plan::collect;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::future::try_join;
use futures::{StreamExt, TryFutureExt, TryStreamExt};

use super::answer::{Answer, Batches, Reply};
use super::context::Context;
use super::guard::read_only;
use super::statements::{self, Statement};
use super::tables::{self, BuiltIn, ByContext, InMemory, IoSum, Scan, SharedScan, TableRow};
use super::user_sql::{literals, own_names, short_calls, units};
use crate::contention::LazyBaselines;
use crate::environment::Environment;
use crate::error::Error;
use crate::model::filter::{Filter, Level};
use crate::model::recording::{Recording, Source};
use crate::model::selection::Selection;
use crate::scratch::ScratchFolder;
use crate::time::Zone;
use crate::warning::Warning;

type Check = fn(&LogicalPlan) -> Result<(), Error>;

enum Author {
    User,
    Analysis,
}

/// Clones share everything, including the tables that queries have made.
#[derive(Clone)]
pub struct Engine {
    pub recording: Arc<Recording>,
    pub(crate) baselines: Arc<LazyBaselines>,
    context: Arc<Context>,
    built_in: Arc<BuiltIn>,
    spill_folder: Arc<ScratchFolder>,
}

impl Engine {
    pub fn open(source: &Source, environment: &Environment) -> Result<Self, Error> {
        Self::over(Recording::open(source, environment)?)
    }

    /// Adds the recording's warnings to its environment's, so that no answer comes without them.
    pub fn over(recording: Recording) -> Result<Self, Error> {
        let Environment { warnings, zone, .. } = &recording.environment;
        warnings.add(recording.warnings_to_sum_up(zone));
        Self::over_copy(recording)
    }

    /// For a copy of a recording whose warnings have been given.
    pub(crate) fn over_copy(recording: Recording) -> Result<Self, Error> {
        let Environment { scratch, memory_bytes, .. } = &recording.environment;
        let memory = FairSpillPool::new((*memory_bytes).try_into().unwrap_or(usize::MAX));
        let spill_folder = Arc::new(scratch.folder()?);
        let runtime = RuntimeEnvBuilder::new().with_memory_pool(Arc::new(memory));
        let runtime = runtime.with_temp_file_path(spill_folder.to_path_buf()).build_arc()?;
        let recording = Arc::new(recording);
        let events = if recording.filled.is_empty() {
            Arc::clone(&recording)
        } else {
            Arc::new(recording.events_only())
        };
        let baselines = Arc::new(LazyBaselines::new(events));
        Self::new(recording, baselines, runtime, spill_folder)
    }

    /// What is usual for a disk is still learnt from the whole.
    pub(crate) fn over_part(&self, part: Recording) -> Result<Self, Error> {
        let Self { baselines, context, spill_folder, .. } = self.clone();
        Self::new(Arc::new(part), baselines, context.session.runtime_env(), spill_folder)
    }

    /// Without what the thinned past fills in.
    pub(crate) fn events_only(&self) -> Result<Self, Error> {
        if self.recording.filled.is_empty() {
            Ok(self.clone())
        } else {
            self.over_part(self.recording.events_only())
        }
    }

    fn new(
        recording: Arc<Recording>,
        baselines: Arc<LazyBaselines>,
        runtime: Arc<RuntimeEnv>,
        spill_folder: Arc<ScratchFolder>,
    ) -> Result<Self, Error> {
        let context = Arc::new(Context::new(runtime, &recording.environment)?);
        let built_in = Arc::new(tables::register(&context.session, &recording, &baselines)?);
        Ok(Self { recording, baselines, context, built_in, spill_folder })
    }

    pub fn zone(&self) -> &Zone {
        &self.recording.environment.zone
    }

    /// Where every analysis begins. It fails if there are no events to analyse, or if the
    /// selection names what the recording lacks.
    pub(crate) fn filter(&self, selection: &Selection, level: Level) -> Result<Filter, Error> {
        self.recording.require_segments()?;
        Filter::new(selection, &self.recording, level)
    }

    /// Runs a user's statement, which may have durations and times of day, and is warned about.
    pub async fn ask(&self, statement: Statement) -> Result<Reply, Error> {
        self.ask_if(statement, |_| Ok(())).await
    }

    async fn ask_if(&self, statement: Statement, is_allowed: Check) -> Result<Reply, Error> {
        self.recording.environment.warnings.add(self.recording.all_lacks());
        let (engine, units) = (self.clone(), Arc::new(OnceLock::new()));
        let found = Arc::clone(&units);
        let prepare = move |plan| {
            is_allowed(&plan)?;
            let plan = literals::resolve(plan, engine.recording.span_for_times(), engine.zone())?;
            engine.warn_of_short_calls(&plan);
            found.get_or_init(|| units::of_result(&plan));
            Ok(plan)
        };
        let batches = self.run(statement, Author::User, prepare).await?;
        Ok(Reply { batches, units: units.get().cloned().unwrap_or_default() })
    }

    /// Runs each of a user's statements, and gives the last one's result. The others must have none.
    pub async fn ask_script(&self, sql: &str) -> Result<Reply, Error> {
        self.ask_script_if(sql, |_| Ok(())).await
    }

    /// The same for SQL that may reach nothing but the recording and the tables that it makes in memory.
    pub async fn ask_read_only(&self, sql: &str) -> Result<Reply, Error> {
        self.ask_script_if(sql, read_only::check).await
    }

    async fn ask_script_if(&self, sql: &str, is_allowed: Check) -> Result<Reply, Error> {
        let mut statements = statements::split(sql)?;
        let last = statements.pop().ok_or(Error::EmptyQuery)?;
        for statement in statements {
            finish_without_result(self.ask_if(statement, is_allowed).await?.batches).await?;
        }
        self.ask_if(last, is_allowed).await
    }

    /// The same for an analysis's SQL.
    pub async fn run_script(&self, sql: &str) -> Result<Batches, Error> {
        let mut statements = statements::split(sql)?;
        let last = statements.pop().ok_or(Error::EmptyQuery)?;
        for statement in statements {
            finish_without_result(self.run(statement, Author::Analysis, Ok).await?).await?;
        }
        self.run(last, Author::Analysis, Ok).await
    }

    /// `prepare` runs on the statement's threads, whose stacks fit its plan.
    async fn run(
        &self,
        statement: Statement,
        author: Author,
        prepare: impl FnOnce(LogicalPlan) -> Result<LogicalPlan, Error> + Send + 'static,
    ) -> Result<Batches, Error> {
        let (context, built_in) = (Arc::clone(&self.context), Arc::clone(&self.built_in));
        let threads = context.threads_for(&[&statement])?;
        let begin = async move {
            let plan = prepare(match author {
                Author::User => own_names::plan(&context, &built_in, statement).await?,
                Author::Analysis => context.plan(statement).await?,
            })?;
            Ok(built_in.execute(&context.session, plan).await?.execute_stream().await?)
        };
        let batches = threads.stream(begin).await?;
        // The result may outlive the engine, and needs its scratch folders until it ends.
        let (schema, engine) = (batches.schema(), self.clone());
        let batches = batches.inspect(move |_| {
            let _held = &engine;
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(schema, batches)))
    }

    fn warn_of_short_calls(&self, plan: &LogicalPlan) {
        let limits =
            self.recording.segments().filter_map(|segment| segment.files.marker.vfs_min_ns);
        let Some(min_ns) = limits.max().filter(|&ns| ns > 0) else { return };
        let is_vfs = |scan: &TableScan| self.built_in.is_scan_of("vfs", scan);
        let state = self.context.session.state();
        let functions = short_calls::biased_functions(plan, &state, &is_vfs, min_ns);
        if !functions.is_empty() {
            self.recording.environment.warnings.add([Warning::ShortCalls { functions, min_ns }]);
        }
    }

    /// For a result that is known to be small.
    pub async fn answer(&self, sql: &str) -> Result<Answer, Error> {
        let batches = self.run_script(sql).await?;
        Ok(Answer { schema: batches.schema(), batches: batches.try_collect().await? })
    }

    /// The same for a query of `io_sums` alone, which no user sees.
    pub(crate) async fn answer_from_sums(&self, sql: &str) -> Result<Answer, Error> {
        let sums = Scan::<IoSum>::new(&self.recording, &self.baselines);
        self.answer_from(IoSum::TABLE, Arc::new(sums), sql).await
    }

    /// The same for a query of that table alone.
    pub(crate) async fn answer_in_memory(
        &self,
        rows: InMemory,
        sql: &str,
    ) -> Result<Answer, Error> {
        self.answer_from(rows.name, Arc::new(rows.into_provider()?), sql).await
    }

    async fn answer_from(
        &self,
        name: &str,
        table: Arc<dyn TableProvider>,
        sql: &str,
    ) -> Result<Answer, Error> {
        let context =
            Context::new(self.context.session.runtime_env(), &self.recording.environment)?;
        context.session.register_table(name, table)?;
        Self { context: Arc::new(context), ..self.clone() }.answer(sql).await
    }

    pub(crate) fn by_context(&self, sql: &str) -> Result<ByContext, Error> {
        Ok(ByContext::new(&self.context.session.state(), self.zone(), sql)?)
    }

    /// Answers two queries that each read `io` once, from one pass over it.
    pub(crate) async fn answer_both(
        &self,
        first: &str,
        second: &str,
    ) -> Result<(Answer, Answer), Error> {
        let whole = &self.context.session;
        let scan = Arc::new(SharedScan::new(whole.table_provider("io").await?));
        let context = Context::new(whole.runtime_env(), &self.recording.environment)?;
        context.session.register_table("io", Arc::clone(&scan) as _)?;
        let only = |sql| statements::split(sql)?.pop().ok_or(Error::EmptyQuery);
        let (first, second) = (only(first)?, only(second)?);
        let threads = context.threads_for(&[&first, &second])?;
        let both = async move {
            let state = context.session.state();
            let first = state.create_physical_plan(&context.plan(first).await?).await?;
            let second = state.create_physical_plan(&context.plan(second).await?).await?;
            let [first, second] = [first, second].map(|plan| {
                let schema = plan.schema();
                collect(plan, state.task_ctx()).map_ok(|batches| Answer { schema, batches })
            });
            Ok(try_join(try_join(first, second), scan.feed(&state)).await?.0)
        };
        threads.run(both).await
    }
}

async fn finish_without_result(result: Batches) -> Result<(), Error> {
    if !result.schema().fields().is_empty() {
        return Err(Error::SeveralQueries);
    }
    result.try_collect::<Vec<_>>().await?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(flavor = "multi_thread")]
    async fn queries_that_share_a_pass_answer_as_they_do_alone() {
        let source = Source::whole(concat!(env!("CARGO_MANIFEST_DIR"), "/../samples/mixed"));
        let engine = Engine::open(&source, &Environment::for_tests()).unwrap();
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
