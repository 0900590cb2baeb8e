//! The recording as it is now, while a recorder adds to it.

use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, Instant, SystemTime};

use iorec_analysis::explore::{Explorer, overview};
use serde_json::Value;
use tokio::sync::{Mutex, OnceCell};

use crate::failure::Failure;
use crate::work;

const LOCAL_PAUSE: Duration = Duration::from_millis(500);
const REMOTE_PAUSE: Duration = Duration::from_secs(10);
/// Listing a large ring, or diagnosing it, should leave the core mostly free.
const PAUSE_PER_WORK: u32 = 2;
/// A recorder seals a segment every ten seconds, unless it is told otherwise.
const QUIET_WHEN_STOPPED: Duration = Duration::from_secs(60);

pub struct Generation {
    pub number: u64,
    pub explorer: Explorer,
    overview: OnceCell<Value>,
    /// When it was found to differ from the one before.
    grew_at: Option<Instant>,
}

pub struct Live {
    current: RwLock<Arc<Generation>>,
    /// When to list the recording again, and what went wrong the last time.
    listing: Arc<Mutex<(Instant, Option<Failure>)>>,
    /// The latest, with its generation, and when another may begin.
    diagnosis: Arc<Mutex<Option<(u64, Value, Instant)>>>,
    /// As it was typed.
    pub path: String,
}

impl Generation {
    fn new(number: u64, explorer: Explorer) -> Arc<Self> {
        let grew_at = (number > 0).then(Instant::now);
        Arc::new(Self { number, explorer, overview: OnceCell::new(), grew_at })
    }

    /// The recorded host's clock may be far from this one's, so growth counts by itself.
    fn is_growing(&self) -> bool {
        let end_ns = self.explorer.engine.recording.recorded_period().end_ns;
        let end = SystemTime::UNIX_EPOCH + Duration::from_nanos(end_ns.max(0) as u64);
        let ages = [end.elapsed().ok(), self.grew_at.map(|at| at.elapsed())];
        ages.into_iter().flatten().any(|age| age < QUIET_WHEN_STOPPED)
    }
}

impl Live {
    pub fn new(explorer: Explorer, path: String) -> Self {
        Self {
            current: RwLock::new(Generation::new(0, explorer)),
            listing: Arc::new(Mutex::new((Instant::now() + LOCAL_PAUSE, None))),
            diagnosis: Arc::default(),
            path,
        }
    }

    pub fn current(&self) -> Arc<Generation> {
        Arc::clone(&self.current.read().unwrap_or_else(PoisonError::into_inner))
    }

    /// Looks for new segments first, unless that was done a moment ago.
    pub async fn overview(self: Arc<Self>) -> Result<Value, Failure> {
        let mut listing = Arc::clone(&self.listing).lock_owned().await;
        work::run(async move |_| {
            if Instant::now() >= listing.0 {
                let (began, old) = (Instant::now(), self.current());
                let failure = self.refresh(&old).err();
                let is_remote = old.explorer.engine.recording.is_remote();
                let least = if is_remote { REMOTE_PAUSE } else { LOCAL_PAUSE };
                *listing = (Instant::now() + least.max(began.elapsed() * PAUSE_PER_WORK), failure);
            }
            let now = self.current();
            let made = now.overview.get_or_try_init(|| overview::overview(&now.explorer));
            let mut overview = made.await?.clone();
            if let Some((failure, warnings)) =
                listing.1.as_ref().zip(overview["warnings"].as_array_mut())
            {
                let message = &failure.message;
                warnings
                    .push(format!("this is the recording as it was last read: {message}").into());
            }
            overview["generation"] = now.number.into();
            overview["is_growing"] = now.is_growing().into();
            overview["path"] = self.path.as_str().into();
            Ok(overview)
        })
        .await
    }

    fn refresh(&self, old: &Generation) -> Result<(), Failure> {
        if let Some(explorer) = old.explorer.refreshed()? {
            *self.current.write().unwrap_or_else(PoisonError::into_inner) =
                Generation::new(old.number + 1, explorer);
        }
        Ok(())
    }

    /// One diagnosis runs at a time, to its end, as every page needs the same.
    pub async fn findings(self: Arc<Self>) -> Result<Value, Failure> {
        let mut latest = Arc::clone(&self.diagnosis).lock_owned().await;
        match &*latest {
            Some((number, found, _)) if *number == self.current().number => {
                return Ok(found.clone());
            }
            Some((.., next)) => tokio::time::sleep_until((*next).into()).await,
            None => {}
        }
        let diagnosis = work::run(async move |_| {
            work::give_way();
            let (began, now) = (Instant::now(), self.current());
            let mut found = overview::findings(&now.explorer).await?;
            found["generation"] = now.number.into();
            *latest = Some((
                now.number,
                found.clone(),
                Instant::now() + began.elapsed() * PAUSE_PER_WORK,
            ));
            Ok(found)
        });
        tokio::spawn(diagnosis).await.map_err(Failure::internal)?
    }
}
