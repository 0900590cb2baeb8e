//! Threads that read /proc, so that a stuck process holds up one of them and not the recorder.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use iorec_schema::waits::TITLE_READER;
use iorec_tracker::{Process, ProcessKey};

use super::procfs::{Stat, read_name, read_title};

pub const MAX_THREADS: usize = 8;
const MAX_QUESTIONS: usize = 1 << 14;
/// After so long without an answer, the threads are taken to be stuck and another is started.
const STUCK: Duration = Duration::from_millis(250);

#[derive(Clone, Copy)]
pub struct Question {
    pub key: ProcessKey,
    /// On the monotonic clock. The process acted no earlier than this.
    pub since_ns: u64,
}

pub enum Answer {
    /// It has ended, is hidden, or is a kernel thread.
    Nothing,
    /// Its title is still to come.
    Names { process: Process, started: Duration },
    /// The title comes after the name of the program that had it.
    Title { title: Option<(String, String)>, started: Duration, age: Duration },
}

struct Shared {
    proc: PathBuf,
    questions: Mutex<Receiver<Question>>,
    answers: Sender<(Question, Answer)>,
    /// The processes whose command lines are being read.
    in_hand: Mutex<BTreeSet<u32>>,
}

pub struct Readers {
    shared: Arc<Shared>,
    questions: SyncSender<Question>,
    answers: Receiver<(Question, Answer)>,
    threads: usize,
    unanswered: usize,
    last_progress: Instant,
}

impl Readers {
    /// It starts no thread before the first question.
    pub fn new(proc: PathBuf) -> Self {
        let ((questions, asked), (answered, answers)) = (sync_channel(MAX_QUESTIONS), channel());
        let shared =
            Shared { proc, questions: asked.into(), answers: answered, in_hand: Mutex::default() };
        let (shared, last_progress) = (Arc::new(shared), Instant::now());
        Self { shared, questions, answers, threads: 0, unanswered: 0, last_progress }
    }

    /// False if too many are waiting.
    pub fn ask(&mut self, question: Question) -> bool {
        if self.unanswered == 0 {
            self.last_progress = Instant::now();
        }
        let is_taken = self.questions.try_send(question).is_ok();
        self.unanswered += usize::from(is_taken);
        is_taken
    }

    /// The next answer, if one comes by the deadline.
    pub fn next(&mut self, deadline: Instant) -> Option<(Question, Answer)> {
        if self.unanswered == 0 {
            return None;
        }
        if self.threads == 0 {
            self.add_thread();
        }
        let limit = deadline.saturating_duration_since(Instant::now());
        let Ok((question, answer)) = self.answers.recv_timeout(limit) else {
            let is_any_waiting = self.unanswered > self.threads;
            if is_any_waiting && self.threads < MAX_THREADS && self.last_progress.elapsed() > STUCK
            {
                self.add_thread();
            }
            return None;
        };
        self.unanswered -= usize::from(!matches!(answer, Answer::Names { .. }));
        self.last_progress = Instant::now();
        Some((question, answer))
    }

    fn add_thread(&mut self) {
        let shared = Arc::clone(&self.shared);
        let thread = std::thread::Builder::new().name(TITLE_READER.into());
        self.threads +=
            usize::from(thread.spawn(move || while shared.serve().is_some() {}).is_ok());
        self.last_progress = Instant::now();
    }
}

impl Shared {
    /// `None` once the recorder has gone.
    fn serve(&self) -> Option<()> {
        let question = lock(&self.questions).recv().ok()?;
        let send = |answer| self.answers.send((question, answer)).ok();
        let pid = question.key.pid;
        let Some(stat) = Stat::read(&self.proc, pid).filter(|stat| !stat.is_kernel_thread) else {
            return send(Answer::Nothing);
        };
        let (started, age) = (stat.started, stat.age());
        let parent_pid = Some(stat.parent_pid).filter(|&parent| parent != 0);
        let parent_comm = parent_pid.and_then(|parent| read_name(&self.proc, parent));
        let process = Process { program: stat.comm.clone(), title: None, parent_pid, parent_comm };
        send(Answer::Names { process, started })?;

        // A child has its parent's title until it sets its own.
        let is_inherited =
            |title: &String| self.title(stat.parent_pid, &stat.comm).as_ref() == Some(title);
        // The id may have passed to another process, or an exec have come between the reads.
        let is_same = |now: Stat| now.started == started && now.comm == stat.comm;
        let title = (self.title(pid, &stat.comm)).filter(|title| {
            !is_inherited(title) && Stat::read(&self.proc, pid).is_some_and(is_same)
        });
        send(Answer::Title { title: title.map(|title| (stat.comm, title)), started, age })
    }

    /// A stuck process holds up one thread at most, and the last thread is kept for names.
    fn title(&self, pid: u32, program: &str) -> Option<String> {
        let mut in_hand = lock(&self.in_hand);
        if in_hand.len() >= MAX_THREADS - 1 || !in_hand.insert(pid) {
            return None;
        }
        drop(in_hand);
        let title = read_title(&self.proc, pid, program);
        lock(&self.in_hand).remove(&pid);
        title
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
