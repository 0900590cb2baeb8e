//! The open segment's `block` file. Where there is a second CPU, a row group is compressed there
//! while the next one fills.

use std::io;
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};

use crate::event_rows::{GROUP_ROWS, Group};
use crate::event_writer::EventWriter;
use crate::parquet_file::Fingerprint;

/// Fewer rows are not worth a thread.
const MIN_THREAD_ROWS: usize = GROUP_ROWS / 2;

static HAS_SECOND_CPU: LazyLock<bool> =
    LazyLock::new(|| thread::available_parallelism().is_ok_and(|cpus| cpus.get() > 1));

#[derive(Default)]
struct Work {
    file: Option<EventWriter>,
    /// Empty once it has been written.
    group: Option<Box<Group>>,
    failure: Option<io::Error>,
}

impl Work {
    fn write_group(&mut self) {
        let Some(group) = &mut self.group else { return };
        if let Some(file) = self.file.as_mut().filter(|_| self.failure.is_none()) {
            self.failure = file.write_group(group).err();
        }
        group.clear();
    }
}

#[derive(Default)]
pub struct BlockFile {
    work: Arc<Mutex<Work>>,
    thread: Option<JoinHandle<()>>,
    /// Rows that `bytes_written` does not cover yet.
    pub unsettled_rows: u64,
    pub bytes_written: u64,
}

fn lock(work: &Mutex<Work>) -> MutexGuard<'_, Work> {
    work.lock().expect("encoding does not panic")
}

impl BlockFile {
    /// Waits for the group that is being written.
    pub fn settle(&mut self) {
        if let Some(thread) = self.thread.take() {
            // The lock tells of a panic.
            let _ = thread.join();
        }
        let bytes = lock(&self.work).file.as_ref().map_or(0, EventWriter::bytes_written);
        (self.bytes_written, self.unsettled_rows) = (bytes, 0);
    }

    fn settled(&mut self) -> MutexGuard<'_, Work> {
        self.settle();
        lock(&self.work)
    }

    pub fn empty_group(&mut self) -> Box<Group> {
        self.settled().group.take().unwrap_or_else(Group::new)
    }

    /// Creates the file if need be. A failure to write may show only in the next call.
    pub fn write(&mut self, path: &Path, group: Box<Group>) -> io::Result<()> {
        let rows = group.len();
        {
            let mut work = self.settled();
            work.failure.take().map_or(Ok(()), Err)?;
            if work.file.is_none() {
                work.file = Some(EventWriter::create(path)?);
            }
            work.group = Some(group);
        }
        if rows >= MIN_THREAD_ROWS && *HAS_SECOND_CPU {
            let (work, builder) = (Arc::clone(&self.work), thread::Builder::new());
            // At a limit on tasks, this thread does the work.
            self.thread = builder.spawn(move || lock(&work).write_group()).ok();
            self.unsettled_rows = rows as u64;
        }
        if self.thread.is_some() {
            return Ok(());
        }
        lock(&self.work).write_group();
        self.settled().failure.take().map_or(Ok(()), Err)
    }

    /// `None` if it has no rows. The next group begins a new file.
    pub fn finish(&mut self) -> io::Result<Option<Fingerprint>> {
        let (file, failure) = self.take();
        failure.map_or(Ok(()), Err)?;
        file.map(EventWriter::finish).transpose()
    }

    pub fn discard(&mut self) {
        self.take();
    }

    fn take(&mut self) -> (Option<EventWriter>, Option<io::Error>) {
        let mut work = self.settled();
        let taken = (work.file.take(), work.failure.take());
        drop(work);
        self.bytes_written = 0;
        taken
    }
}
