//! DataFusion's context, with iorec's functions, and the views that queries have made in it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::{SessionConfig, SessionContext};

use super::guard::joins::Cancellable;
use super::guard::syntax::{self, ViewSizes};
use super::guard::threads::{self, Threads};
use super::guard::{growing_functions, plan};
use super::statements::Statement;
use super::{overlaps, percentile};
use crate::environment::Environment;
use crate::error::Error;

pub struct Context {
    pub session: SessionContext,
    /// Of all the views and prepared statements together.
    defined_levels: AtomicUsize,
    view_sizes: Mutex<ViewSizes>,
}

impl Context {
    pub fn new(runtime: Arc<RuntimeEnv>, environment: &Environment) -> Result<Self, Error> {
        let config = SessionConfig::new()
            .with_information_schema(true)
            .set_str("datafusion.execution.time_zone", environment.zone.arrow_name());
        let state = SessionStateBuilder::new().with_config(config).with_runtime_env(runtime);
        let state =
            state.with_default_features().with_physical_optimizer_rule(Arc::new(Cancellable));
        let session = SessionContext::new_with_state(state.build());
        session.register_udaf(percentile::function());
        percentile::of_buckets::functions().into_iter().for_each(|one| session.register_udaf(one));
        session.register_udtf(overlaps::NAME, Arc::new(overlaps::Function));
        growing_functions::limit(&session, environment.memory_bytes)?;
        Ok(Self { session, defined_levels: AtomicUsize::new(0), view_sizes: Mutex::default() })
    }

    pub fn threads_for(&self, statements: &[&Statement]) -> Result<Threads, Error> {
        let mut levels = self.defined_levels.load(Ordering::Relaxed);
        for statement in statements {
            levels += statement.levels();
            if statement.is_definition() {
                self.defined_levels.fetch_add(statement.levels(), Ordering::Relaxed);
            }
        }
        Threads::new(levels)
    }

    /// Only on the threads that [`Self::threads_for`] gave for it.
    pub async fn plan(&self, statement: Statement) -> Result<LogicalPlan, Error> {
        self.plan_in(self.session.state(), statement).await
    }

    /// The same against that state's tables.
    pub async fn plan_in(
        &self,
        state: SessionState,
        statement: Statement,
    ) -> Result<LogicalPlan, Error> {
        let view_sizes = || self.view_sizes.lock().unwrap_or_else(PoisonError::into_inner);
        let statement = statement.parse()?;
        let new_view = syntax::check(&statement, &view_sizes())?;
        let plan = state.statement_to_plan(statement).await?;
        plan::check(&plan)?;
        view_sizes().extend(new_view);
        Ok(plan)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        let levels = *self.defined_levels.get_mut();
        if levels > 0 {
            threads::drop_deep(std::mem::take(&mut self.session), levels);
        }
    }
}
