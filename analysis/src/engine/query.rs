use super::answer::{Answer, Batches};
use super::session::Engine;
use crate::error::Error;

/// An analysis's SQL, which has not run yet.
pub struct Query {
    engine: Engine,
    sql: String,
}

impl Query {
    pub(crate) fn new(engine: &Engine, sql: impl Into<String>) -> Self {
        Self { engine: engine.clone(), sql: sql.into() }
    }

    pub fn sql(&self) -> &str {
        &self.sql
    }

    pub async fn stream(&self) -> Result<Batches, Error> {
        self.engine.run_script(&self.sql).await
    }

    pub async fn answer(&self) -> Result<Answer, Error> {
        self.engine.answer(&self.sql).await
    }
}
