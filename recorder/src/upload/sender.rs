//! The thread that sends what is queued, and tries again through an outage.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, io};

use iorec_schema::layout::SNAPSHOTS;
use iorec_schema::terminal::{Spelling, escape};
use tokio::runtime::Runtime;
use tokio::time::error::Elapsed;
use tokio::time::{sleep, timeout};

use super::error::Failure;
use super::notice::Notice;
use super::queue::{Outcome, Pending, SharedQueue};
use super::target::Target;
use crate::notice::Notifier;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// The longest from the start of one try to that of the next, and so the wait for a first answer.
const RETRY_EVERY: Duration = Duration::from_secs(8);
/// How long a transfer runs before the target is asked whether it is still there.
const PROBE_AFTER: Duration = Duration::from_secs(2);
/// A link slower than this counts as stalled.
const MIN_BYTES_PER_SECOND: u64 = 64 << 10;

pub struct Sender {
    pub shared: Arc<SharedQueue>,
    pub target: Target,
    /// The recording.
    pub root: PathBuf,
    /// The host's folder at the target.
    pub host: String,
    pub notifier: Notifier<Notice>,
}

impl Sender {
    pub fn run(self, runtime: &Runtime) {
        let mut pause = FIRST_PAUSE;
        loop {
            let next = self
                .shared
                .wait_while(RETRY_EVERY, |queue| queue.pending.is_empty())
                .pending
                .front()
                .cloned();
            let Some(entry) = next else { continue };
            let (began, is_retry) = (Instant::now(), pause != FIRST_PAUSE);
            let outcome = match runtime.block_on(self.deliver(&entry, is_retry)) {
                Ok(outcome) => outcome,
                Err(Failure::Refused(refusal)) => {
                    self.notifier.notify(Notice::Refused { file: entry.set.last_file(), refusal });
                    Outcome::Dropped
                }
                Err(Failure::Outage(problem)) => {
                    self.handle_outage(escape(&problem, Spelling::Rust).into_owned());
                    drop(self.shared.wait_while(pause.saturating_sub(began.elapsed()), |queue| {
                        !queue.is_finishing || queue.late_failures >= 2
                    }));
                    pause = (pause * 2).min(RETRY_EVERY);
                    continue;
                }
            };
            let mut queue = self.shared.lock();
            queue.pending.pop_front();
            queue.account_for(&entry.set, outcome);
            let has_recovered =
                !matches!(outcome, Outcome::Dropped) && queue.state.error.take().is_some();
            let dropped = queue.state.dropped;
            drop(queue);
            self.shared.changed.notify_all();
            if has_recovered {
                self.notifier.notify(Notice::Recovered { dropped });
            }
            if !matches!(outcome, Outcome::Dropped) {
                pause = FIRST_PAUSE;
            }
        }
    }

    /// Also counts what the ring has deleted meanwhile, which bounds the queue.
    fn handle_outage(&self, problem: String) {
        let waiting = self.shared.lock().pending.clone();
        let folders = self.folders();
        // The first may have arrived unanswered, which only the target can tell.
        let is_gone = |entry: &Pending| {
            folders.iter().all(|folder| !folder.join(entry.set.last_file()).exists())
        };
        let mut gone = waiting
            .iter()
            .enumerate()
            .map(|(index, entry)| index > 0 && is_gone(entry))
            .collect::<Vec<_>>()
            .into_iter();
        let mut queue = self.shared.lock();
        for entry in std::mem::take(&mut queue.pending) {
            match gone.next() {
                Some(true) => queue.account_for(&entry.set, Outcome::Dropped),
                _ => queue.pending.push_back(entry),
            }
        }
        queue.late_failures += u32::from(queue.is_finishing);
        let is_new = queue.state.error.replace(problem.clone()).is_none();
        drop(queue);
        self.shared.changed.notify_all();
        if is_new {
            self.notifier.notify(Notice::Outage { problem });
        }
    }

    /// The ring, and then the snapshots, which may hold what it no longer does.
    fn folders(&self) -> Vec<PathBuf> {
        let snapshots = fs::read_dir(self.root.join(SNAPSHOTS)).into_iter().flatten().flatten();
        [self.root.clone()].into_iter().chain(snapshots.map(|snapshot| snapshot.path())).collect()
    }

    async fn deliver(
        &self,
        Pending { set, may_be_there }: &Pending,
        is_retry: bool,
    ) -> Result<Outcome, Failure> {
        let stalled = |_| Failure::Outage("the target does not answer".into());
        // In an outage, a small question finds out sooner than a file would whether it is over.
        if (*may_be_there || is_retry)
            && timeout(RETRY_EVERY, self.target.has(&self.host, &set.last_file()))
                .await
                .map_err(stalled)??
        {
            return Ok(if *may_be_there { Outcome::WasThere } else { Outcome::Sent });
        }
        // All is read first, so that a deletion cannot leave part of a segment at the target.
        let read_all = |folder: &PathBuf| {
            set.files().map(|file| fs::read(folder.join(file))).collect::<io::Result<Vec<_>>>().ok()
        };
        let Some(contents) = self.folders().iter().find_map(read_all) else {
            return Ok(Outcome::Dropped);
        };
        for (file, content) in set.files().zip(contents) {
            let limit =
                RETRY_EVERY + Duration::from_secs(content.len() as u64 / MIN_BYTES_PER_SECOND);
            tokio::select! {
                sent = timeout(limit, self.target.put(&self.host, &file, content)) => sent.map_err(stalled)??,
                elapsed = self.detect_stall(&file), if self.target.folder().is_none() => return Err(stalled(elapsed)),
            }
        }
        Ok(Outcome::Sent)
    }

    /// A large file may rightly take long, so a stall shows in small questions beside it.
    async fn detect_stall(&self, file: &Path) -> Elapsed {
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
