//! Runs readings that may never return, on a bounded number of threads that nobody waits for.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

type Job<T> = (String, Box<dyn FnOnce() -> T + Send>);
type Answer<T> = (String, T);
type SharedJobs<T> = Arc<Mutex<Receiver<Job<T>>>>;

pub struct Pool<T> {
    name: &'static str,
    max_threads: usize,
    threads: usize,
    /// The threads that are in a job.
    busy: Arc<AtomicUsize>,
    jobs: (Sender<Job<T>>, SharedJobs<T>),
    results: (Sender<Answer<T>>, Receiver<Answer<T>>),
    /// What has been asked about, and has not answered.
    pending: BTreeSet<String>,
}

impl<T: Send + 'static> Pool<T> {
    /// It has no thread until [`Self::grow`].
    pub fn new(name: &'static str, max_threads: usize) -> Self {
        let (sender, receiver) = channel();
        Self {
            name,
            max_threads,
            threads: 0,
            busy: Arc::default(),
            jobs: (sender, Arc::new(Mutex::new(receiver))),
            results: channel(),
            pending: BTreeSet::new(),
        }
    }

    /// Adds a thread if none is free. Call it before a round, when the last should long be over.
    pub fn grow(&mut self) {
        if self.busy.load(Ordering::Relaxed) < self.threads || self.threads >= self.max_threads {
            return;
        }
        let (jobs, results) = (self.jobs.1.clone(), self.results.0.clone());
        let busy = self.busy.clone();
        let next = move || jobs.lock().ok()?.recv().ok();
        let started = thread::Builder::new().name(self.name.into()).spawn(move || {
            while let Some((subject, job)) = next() {
                busy.fetch_add(1, Ordering::Relaxed);
                let result = job();
                busy.fetch_sub(1, Ordering::Relaxed);
                if results.send((subject, result)).is_err() {
                    return;
                }
            }
        });
        self.threads += usize::from(started.is_ok());
    }

    /// Does nothing while the last job about that subject is unanswered, so that one which hangs
    /// costs one thread.
    pub fn ask(&mut self, subject: &str, job: impl FnOnce() -> T + Send + 'static) {
        if self.pending.insert(subject.to_owned()) {
            let _ = self.jobs.0.send((subject.to_owned(), Box::new(job)));
        }
    }

    pub fn is_idle(&self) -> bool {
        self.pending.is_empty()
    }

    /// The answers so far, or with a deadline, all that come by then.
    pub fn answers(&mut self, deadline: Option<Instant>) -> Vec<Answer<T>> {
        let mut answers = Vec::new();
        while !self.pending.is_empty() {
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            let answer = match left {
                Some(left) => self.results.1.recv_timeout(left).ok(),
                None => self.results.1.try_recv().ok(),
            };
            let Some(answer) = answer else { break };
            self.pending.remove(&answer.0);
            answers.push(answer);
        }
        answers
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_reading_that_hangs_costs_one_thread_and_stops_no_other() {
        let (mut pool, mut answered) = (Pool::new("test", 3), Vec::new());
        for round in 0..5 {
            pool.grow();
            pool.ask("hung", || {
                loop {
                    thread::park()
                }
            });
            pool.ask("well", move || round);
            answered.extend(pool.answers(Some(Instant::now() + Duration::from_millis(200))));
        }
        assert_eq!(answered.last(), Some(&("well".to_owned(), 4)));
        assert_eq!(pool.threads, 2);
    }
}
