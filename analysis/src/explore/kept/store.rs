//! Keeps what has been read of each segment, within a budget, and scans it on every core.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use iorec_schema::layout::SegmentName;
use iorec_segment::ReadError;
use serde::Serialize;

use crate::error::Error;
use crate::model::recording::{Recording, WorkUnit};
use crate::time::Period;

/// Stops a scan at its next segment.
#[derive(Clone, Default)]
pub struct Cancel {
    is_set: Arc<AtomicBool>,
    deadline: Option<Instant>,
}

impl Cancel {
    pub fn cancel(&self) {
        self.is_set.store(true, Relaxed);
    }

    /// The same, which also sets itself then.
    pub(crate) fn or_after(&self, wait: Duration) -> Self {
        Self { deadline: Instant::now().checked_add(wait), ..self.clone() }
    }

    fn has_come(&self) -> bool {
        self.is_set.load(Relaxed) || self.deadline.is_some_and(|then| then <= Instant::now())
    }
}

/// Of the latest scan that had to read segments.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Progress {
    pub read: usize,
    pub total: usize,
}

/// What is made of a segment or a piece.
pub trait Kept: Send + Sync + Sized {
    fn read(unit: &WorkUnit, recording: &Recording) -> Result<Self, ReadError>;
    fn bytes(&self) -> usize;
}

/// A unit reports what is still open only if no other follows it.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    name: SegmentName,
    id_base: i64,
    next: Option<i64>,
    is_thinned: bool,
    is_lite: bool,
}

impl Key {
    fn of(WorkUnit { segment, next, .. }: &WorkUnit, is_lite: bool) -> Self {
        let next = next.as_ref().map(|next| next.files.name.sequence);
        let (name, is_thinned) = (segment.files.name.clone(), segment.is_thinned());
        Self { name, id_base: segment.id_base, next, is_thinned, is_lite }
    }
}

struct Entry<T> {
    /// Locked while it is read, so that two scans do not both read it.
    content: Arc<Mutex<Option<Arc<T>>>>,
    period: Period,
    bytes: usize,
    is_held: bool,
}

pub struct Store<T> {
    entries: Mutex<HashMap<Key, Entry<T>>>,
    budget_bytes: usize,
    progress: Mutex<Progress>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn is_lite(recording: &Recording) -> bool {
    recording.whole_stage() != crate::model::stage::Stage::Q2c
}

impl<T: Kept> Store<T> {
    pub fn new(budget_bytes: u64) -> Self {
        let budget_bytes = budget_bytes.try_into().unwrap_or(usize::MAX);
        Self { entries: Mutex::default(), budget_bytes, progress: Mutex::default() }
    }

    pub fn progress(&self) -> Progress {
        *lock(&self.progress)
    }

    /// Those that it holds, and the others.
    pub fn divide<'a>(
        &self,
        units: Vec<&'a WorkUnit>,
        recording: &Recording,
    ) -> (Vec<&'a WorkUnit>, Vec<&'a WorkUnit>) {
        let (is_lite, entries) = (is_lite(recording), lock(&self.entries));
        let is_held =
            |unit: &&WorkUnit| entries.get(&Key::of(unit, is_lite)).is_some_and(|it| it.is_held);
        units.into_iter().partition(is_held)
    }

    /// Forgets what a running recorder has deleted or replaced.
    pub fn keep_only(&self, units: &[WorkUnit], recording: &Recording) {
        let is_lite = is_lite(recording);
        let keys = HashSet::<_>::from_iter(units.iter().map(|unit| Key::of(unit, is_lite)));
        lock(&self.entries).retain(|key, _| keys.contains(key));
    }

    /// Each core adds its share of the units to a sum of its own. What lies outside `period` may be
    /// forgotten to make room.
    pub fn scan<Sum: Send>(
        &self,
        (recording, units, period): (&Recording, &[&WorkUnit], Period),
        cancel: &Cancel,
        nothing: impl Fn() -> Sum + Sync,
        add: impl Fn(&mut Sum, &T) + Sync,
    ) -> Result<Vec<Sum>, Error> {
        let (next, is_lite) = (AtomicUsize::new(0), is_lite(recording));
        let work = || {
            let mut sum = nothing();
            loop {
                let position = next.fetch_add(1, Relaxed);
                let Some(unit) = units.get(position) else { return Ok(sum) };
                if cancel.has_come() {
                    return Err(Error::Cancelled);
                }
                let read = || {
                    *lock(&self.progress) = Progress { read: position, total: units.len() };
                    T::read(unit, recording)
                };
                match self.get(Key::of(unit, is_lite), unit, period, read) {
                    Ok(kept) => add(&mut sum, &kept),
                    Err(error) => recording.pass_over_if_deleted(error)?,
                }
            }
        };
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let workers = vec![(); cores.min(units.len()).max(1)];
        recording.location.in_parallel(&workers, |()| work()).into_iter().collect()
    }

    fn get(
        &self,
        key: Key,
        unit: &WorkUnit,
        wanted: Period,
        read: impl FnOnce() -> Result<T, ReadError>,
    ) -> Result<Arc<T>, ReadError> {
        let empty = || Entry {
            content: Arc::default(),
            period: unit.segment.period(),
            bytes: 0,
            is_held: false,
        };
        let cell =
            Arc::clone(&lock(&self.entries).entry(key.clone()).or_insert_with(empty).content);
        let mut content = lock(&cell);
        if let Some(kept) = &*content {
            return Ok(Arc::clone(kept));
        }
        let new = Arc::new(read()?);
        if self.make_room(&key, new.bytes(), wanted) {
            *content = Some(Arc::clone(&new));
        }
        Ok(new)
    }

    /// What is wanted is never given up, as a scan that does not fit would then find nothing kept.
    fn make_room(&self, key: &Key, bytes: usize, wanted: Period) -> bool {
        let mut entries = lock(&self.entries);
        let mut used = bytes + entries.values().map(|entry| entry.bytes).sum::<usize>();
        entries.retain(|own, Entry { period, bytes, .. }| {
            let stays = used <= self.budget_bytes
                || own == key
                || wanted.touches(period.start_ns, period.end_ns);
            used -= if stays { 0 } else { *bytes };
            stays
        });
        let entry = entries.get_mut(key).filter(|_| used <= self.budget_bytes);
        entry.map(|entry| (entry.bytes, entry.is_held) = (bytes, true)).is_some()
    }
}
