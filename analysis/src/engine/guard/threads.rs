//! The threads on which one statement is parsed, planned, run and dropped.

use std::cell::OnceCell;
use std::sync::{Arc, Weak};
use std::thread::{self, ScopedJoinHandle};

use datafusion::error::DataFusionError;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{StreamExt, stream};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{mpsc, oneshot};

use super::limits::PLAN_DEPTH;
use crate::engine::answer::Batches;
use crate::error::Error;
use crate::shutdown;

const NAME: &str = "iorec-query";
const LEAST_STACK_BYTES: usize = 8 << 20;
/// An unoptimised build takes up to 54 KiB for a level. Only the part that is used takes memory.
const STACK_BYTES_PER_LEVEL: usize = if cfg!(debug_assertions) { 64 << 10 } else { 16 << 10 };

thread_local! {
    static OWNER: OnceCell<Weak<()>> = const { OnceCell::new() };
}

/// Whether this is one of some [`Threads`] that have been dropped.
pub fn is_cancelled() -> bool {
    OWNER.with(|owner| owner.get().is_some_and(|owner| owner.strong_count() == 0))
}

/// Whether a panic on this thread will be reported as a query's error.
pub fn is_in_query() -> bool {
    thread::current().name() == Some(NAME)
}

/// Dropping them cancels their work.
pub struct Threads {
    runtime: Option<Runtime>,
    _wanted: Arc<()>,
}

impl Threads {
    /// For work that nests no deeper than `levels`.
    pub fn new(levels: usize) -> Result<Self, Error> {
        let mut builder = Builder::new_multi_thread();
        builder.thread_name(NAME).thread_stack_size(stack_bytes(levels)).enable_all();
        let wanted = Arc::new(());
        let owner = Arc::downgrade(&wanted);
        builder.on_thread_start(move || OWNER.with(|own| drop(own.set(owner.clone()))));
        let runtime = builder.build().map_err(DataFusionError::IoError)?;
        Ok(Self { runtime: Some(runtime), _wanted: wanted })
    }

    pub async fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T, Error>> + Send + 'static,
    ) -> Result<T, Error> {
        let runtime = self.runtime.as_ref().expect("it is taken only when dropped");
        runtime.spawn(work).await.map_err(|panic| DataFusionError::ExecutionJoin(panic.into()))?
    }

    /// The batches are made on these threads too, once the first is asked for.
    pub async fn stream(
        self,
        begin: impl Future<Output = Result<Batches, Error>> + Send + 'static,
    ) -> Result<Batches, Error> {
        let ((sender, mut receiver), (ask, asked)) = (mpsc::channel(1), oneshot::channel());
        let pass_on = async move |mut batches: Batches| {
            asked.await.ok()?;
            loop {
                let place = sender.reserve().await.ok()?;
                let batch = batches.next().await?;
                let has_failed = batch.is_err();
                place.send(batch);
                if has_failed {
                    return Some(());
                }
            }
        };
        let begun =
            async { begin.await.map(|batches| (batches.schema(), tokio::spawn(pass_on(batches)))) };
        let (schema, task) = self.run(begun).await?;

        let mut ask = Some(ask);
        let batches = stream::poll_fn(move |context| {
            let _ = ask.take().map(|ask| ask.send(()));
            receiver.poll_recv(context)
        });
        let panic = stream::once(async move {
            let _threads = self;
            task.await.err().map(|panic| Err(DataFusionError::ExecutionJoin(panic.into())))
        });
        let batches = batches.chain(panic.filter_map(std::future::ready));
        Ok(Box::pin(RecordBatchStreamAdapter::new(schema, batches)))
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        // After a LIMIT or a closed pipe, scans may still be running.
        self.runtime.take().into_iter().for_each(shutdown::in_background);
    }
}

/// Dropping a tree recurses too.
pub fn drop_deep<T: Send>(value: T, levels: usize) {
    thread::scope(|scope| {
        let builder = thread::Builder::new().stack_size(stack_bytes(levels));
        let _ = builder.spawn_scoped(scope, move || drop(value)).map(ScopedJoinHandle::join);
    });
}

fn stack_bytes(levels: usize) -> usize {
    LEAST_STACK_BYTES + levels.min(PLAN_DEPTH) * STACK_BYTES_PER_LEVEL
}
