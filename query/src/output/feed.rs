//! The warnings of a recording that several commands may be reading at once.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use iorec_analysis::warning::{Warning, Warnings};

type Inbox = Mutex<Vec<Warning>>;

/// A warning does not say whose query it arose in, so every running command gets it.
#[derive(Clone)]
pub struct Feed {
    source: Warnings,
    inboxes: Arc<Mutex<Vec<Weak<Inbox>>>>,
}

pub struct Listener {
    feed: Feed,
    inbox: Arc<Inbox>,
}

impl Feed {
    pub fn new(source: Warnings) -> Self {
        Self { source, inboxes: Arc::default() }
    }

    /// It hears what arises from now on.
    pub fn listener(&self) -> Listener {
        self.deliver();
        let inbox = Arc::default();
        lock(&self.inboxes).push(Arc::downgrade(&inbox));
        Listener { feed: self.clone(), inbox }
    }

    fn deliver(&self) {
        let mut inboxes = lock(&self.inboxes);
        inboxes.retain(|inbox| inbox.strong_count() > 0);
        let warnings = self.source.take();
        for inbox in inboxes.iter().filter_map(Weak::upgrade) {
            lock(&inbox).extend_from_slice(&warnings);
        }
    }
}

impl Listener {
    pub fn take(&self) -> Vec<Warning> {
        self.feed.deliver();
        std::mem::take(&mut lock(&self.inbox))
    }
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
