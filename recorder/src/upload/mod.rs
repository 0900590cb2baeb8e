//! Sends sealed files to a target, in a thread of its own, so that no outage reaches the drain.
//!
//! Files wait where they are. A file's name says all about it and a target never replaces one, so
//! sending again is always safe.

mod collector;
mod folder;
mod s3;
mod target;

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use iorec_schema::layout::SNAPSHOTS;
use serde::{Deserialize, Serialize};
use tokio::runtime::Runtime;
use tokio::time::error::Elapsed;
use tokio::time::{sleep, timeout};

use self::target::Failure;
pub use self::target::{Target, host_folder};
use crate::error::Error;
use crate::store::stored::Stored;
use crate::terminal::harmless;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// The longest from the start of one try to that of the next, and so the wait for a first answer.
const RETRY_EVERY: Duration = Duration::from_secs(8);
/// How long a transfer runs before the target is asked whether it is still there.
const PROBE_AFTER: Duration = Duration::from_secs(2);
/// A link slower than this counts as stalled.
const MIN_BYTES_PER_SECOND: u64 = 64 << 10;
/// How long the recorder's exit waits for what is left.
const FINISH_PATIENCE: Duration = Duration::from_secs(10);

/// Counts are of segments.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct UploadState {
    pub sent: u64,
    pub dropped: u64,
    pub backlog: u64,
    pub backlog_bytes: u64,
    /// Why the last try failed, if it did.
    pub error: Option<String>,
}

#[derive(Clone)]
struct Parcel {
    stored: Stored,
    may_be_there: bool,
}

#[derive(Default)]
struct Queue {
    /// Only the sender removes any.
    parcels: VecDeque<Parcel>,
    /// Their last files. Several snapshots may hold one segment.
    waiting: HashSet<PathBuf>,
    state: UploadState,
    is_finishing: bool,
    /// Failed tries since then.
    late_failures: u32,
}

impl Queue {
    /// Takes a parcel that has left the queue off the backlog.
    fn settle(&mut self, stored: &Stored, outcome: Outcome) {
        self.waiting.remove(&stored.last_file());
        let segments = u64::from(stored.is_segment());
        self.state.backlog -= segments;
        self.state.backlog_bytes -= stored.bytes;
        match outcome {
            Outcome::Sent => self.state.sent += segments,
            Outcome::Dropped => self.state.dropped += segments,
            Outcome::WasThere => {}
        }
    }
}

#[derive(Clone, Copy)]
enum Outcome {
    Sent,
    WasThere,
    Dropped,
}

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    changed: Condvar,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait_while(
        &self,
        limit: Duration,
        condition: impl FnMut(&mut Queue) -> bool,
    ) -> MutexGuard<'_, Queue> {
        self.changed
            .wait_timeout_while(self.lock(), limit, condition)
            .unwrap_or_else(PoisonError::into_inner)
            .0
    }
}

pub struct Uploader {
    shared: Arc<Shared>,
    unstarted: Option<Sender>,
    /// The target, if that is a folder.
    pub folder: Option<PathBuf>,
}

impl Uploader {
    pub fn new(target: Target, root: &Path, host: &str) -> Result<Self, Error> {
        target.prepare()?;
        let (shared, folder) = (Arc::<Shared>::default(), target.folder().map(Path::to_owned));
        let sender = Sender {
            shared: Arc::clone(&shared),
            target,
            root: root.to_owned(),
            host: host_folder(host),
        };
        Ok(Self { shared, unstarted: Some(sender), folder })
    }

    /// `priority` is the thread's nice value.
    pub fn start(&mut self, priority: i32) -> Result<(), Error> {
        let Some(sender) = self.unstarted.take() else { return Ok(()) };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let started = runtime.and_then(|runtime| {
            thread::Builder::new().name("iorec-upload".into()).spawn(move || {
                // It is no worse for keeping the drain's.
                let _ =
                    rustix::process::setpriority_process(Some(rustix::thread::gettid()), priority);
                sender.run(&runtime);
            })
        });
        started.map(drop).map_err(Error::system("start uploading"))
    }

    pub fn send(&self, stored: Stored, may_be_there: bool) {
        let mut queue = self.shared.lock();
        if !queue.waiting.insert(stored.last_file()) {
            return;
        }
        queue.state.backlog += u64::from(stored.is_segment());
        queue.state.backlog_bytes += stored.bytes;
        queue.parcels.push_back(Parcel { stored, may_be_there });
        self.shared.changed.notify_all();
    }

    pub fn state(&self) -> UploadState {
        self.shared.lock().state.clone()
    }

    /// Waits until all is sent, a fresh try has failed, or patience runs out.
    pub fn finish(&self) {
        self.shared.lock().is_finishing = true;
        self.shared.changed.notify_all();
        drop(self.shared.wait_while(FINISH_PATIENCE, |queue| {
            !queue.parcels.is_empty() && queue.late_failures < 2
        }));
    }
}

struct Sender {
    shared: Arc<Shared>,
    target: Target,
    root: PathBuf,
    host: String,
}

impl Sender {
    fn run(self, runtime: &Runtime) {
        let mut pause = FIRST_PAUSE;
        loop {
            let next = self
                .shared
                .wait_while(RETRY_EVERY, |queue| queue.parcels.is_empty())
                .parcels
                .front()
                .cloned();
            let Some(parcel) = next else { continue };
            let (began, is_retry) = (Instant::now(), pause != FIRST_PAUSE);
            let outcome = match runtime.block_on(self.deliver(&parcel, is_retry)) {
                Ok(outcome) => outcome,
                Err(Failure::Refused(problem)) => {
                    say!(
                        "iorec: warning: not uploading {}: {}",
                        parcel.stored.last_file().display(),
                        harmless(&problem)
                    );
                    Outcome::Dropped
                }
                Err(Failure::Outage(problem)) => {
                    self.note_outage(harmless(&problem));
                    drop(self.shared.wait_while(pause.saturating_sub(began.elapsed()), |queue| {
                        !queue.is_finishing || queue.late_failures >= 2
                    }));
                    pause = (pause * 2).min(RETRY_EVERY);
                    continue;
                }
            };
            let mut queue = self.shared.lock();
            queue.parcels.pop_front();
            queue.settle(&parcel.stored, outcome);
            let has_recovered =
                !matches!(outcome, Outcome::Dropped) && queue.state.error.take().is_some();
            let dropped = queue.state.dropped;
            drop(queue);
            self.shared.changed.notify_all();
            if has_recovered {
                say!("iorec: uploading again; {dropped} segments have been dropped so far");
            }
            if !matches!(outcome, Outcome::Dropped) {
                pause = FIRST_PAUSE;
            }
        }
    }

    /// Also counts what the ring has deleted meanwhile, which bounds the queue.
    fn note_outage(&self, problem: String) {
        let waiting = self.shared.lock().parcels.clone();
        let places = self.places();
        // The first may have arrived unanswered, which only the target can tell.
        let is_gone = |parcel: &Parcel| {
            places.iter().all(|place| !place.join(parcel.stored.last_file()).exists())
        };
        let mut gone = waiting
            .iter()
            .enumerate()
            .map(|(index, parcel)| index > 0 && is_gone(parcel))
            .collect::<Vec<_>>()
            .into_iter();
        let mut queue = self.shared.lock();
        for parcel in std::mem::take(&mut queue.parcels) {
            match gone.next() {
                Some(true) => queue.settle(&parcel.stored, Outcome::Dropped),
                _ => queue.parcels.push_back(parcel),
            }
        }
        queue.late_failures += u32::from(queue.is_finishing);
        let is_new = queue.state.error.replace(problem.clone()).is_none();
        drop(queue);
        self.shared.changed.notify_all();
        if is_new {
            say!("iorec: warning: cannot upload: {problem}\n  Segments wait in the ring.");
        }
    }

    /// The ring, and then the snapshots, which may hold what it no longer does.
    fn places(&self) -> Vec<PathBuf> {
        let snapshots = fs::read_dir(self.root.join(SNAPSHOTS)).into_iter().flatten().flatten();
        [self.root.clone()].into_iter().chain(snapshots.map(|snapshot| snapshot.path())).collect()
    }

    async fn deliver(
        &self,
        Parcel { stored, may_be_there }: &Parcel,
        is_retry: bool,
    ) -> Result<Outcome, Failure> {
        let stalled = |_| Failure::Outage("the target does not answer".into());
        // In an outage, a small question finds out sooner than a file would whether it is over.
        if (*may_be_there || is_retry)
            && timeout(RETRY_EVERY, self.target.has(&self.host, &stored.last_file()))
                .await
                .map_err(stalled)??
        {
            return Ok(if *may_be_there { Outcome::WasThere } else { Outcome::Sent });
        }
        // All is read first, so that a deletion cannot leave part of a segment at the target.
        let read_all = |place: &PathBuf| {
            stored
                .files()
                .map(|file| fs::read(place.join(file)))
                .collect::<io::Result<Vec<_>>>()
                .ok()
        };
        let Some(contents) = self.places().iter().find_map(read_all) else {
            return Ok(Outcome::Dropped);
        };
        for (file, content) in stored.files().zip(contents) {
            let limit =
                RETRY_EVERY + Duration::from_secs(content.len() as u64 / MIN_BYTES_PER_SECOND);
            tokio::select! {
                sent = timeout(limit, self.target.put(&self.host, &file, content)) => sent.map_err(stalled)??,
                elapsed = self.notice_silence(&file), if self.target.folder().is_none() => return Err(stalled(elapsed)),
            }
        }
        Ok(Outcome::Sent)
    }

    /// A large file may rightly take long, so a stall shows in small questions beside it.
    async fn notice_silence(&self, file: &Path) -> Elapsed {
        loop {
            sleep(PROBE_AFTER).await;
            if let Err(elapsed) =
                timeout(RETRY_EVERY - PROBE_AFTER, self.target.has(&self.host, file)).await
            {
                return elapsed;
            }
        }
    }
}
