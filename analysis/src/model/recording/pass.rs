//! A pass over segments on several cores, outside SQL.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::sync_channel;

use iorec_schema::activity::{FileCall, Throttle};
use iorec_schema::table::Row;
use iorec_segment::ReadError;

use super::{Recording, WorkUnit};
use crate::environment::Job;
use crate::error::Error;
use crate::warning::Warning;

const MAX_THREADS: usize = 8;
/// What it takes to hold a whole segment, as measured: for each of its events, and for each byte
/// of its files of calls and throttles. The largest segment fits the default memory.
const BYTES_PER_EVENT: u64 = 120;
const BYTES_PER_FILE_BYTE: u64 = 30;

fn bytes_to_hold(unit: &WorkUnit) -> u64 {
    let files = &unit.segment.files;
    let above = files.bytes_of(FileCall::TABLE).saturating_add(files.bytes_of(Throttle::TABLE));
    let events = (files.marker.block_rows as u64).saturating_mul(BYTES_PER_EVENT);
    events.max(above.saturating_mul(BYTES_PER_FILE_BYTE))
}

impl Recording {
    /// Fails if even one of these segments is too large to hold.
    pub(crate) fn require_memory_for(&self, units: &[WorkUnit]) -> Result<(), Error> {
        let needed = units.iter().map(bytes_to_hold).max().unwrap_or(0);
        match self.environment.memory_bytes {
            allowed if needed > allowed => Err(Error::SegmentBeyondMemory { needed, allowed }),
            _ => Ok(()),
        }
    }

    /// How many of these segments can be held at once.
    pub(crate) fn fitting_in_memory<'a>(&self, units: impl Iterator<Item = &'a WorkUnit>) -> usize {
        let largest = units.map(bytes_to_hold).max().unwrap_or(0).max(1);
        (self.environment.memory_bytes / largest).clamp(1, MAX_THREADS as u64) as usize
    }

    /// Hands each segment's result to `fold`, in order, so that the outcome never varies.
    pub(crate) fn each_unit<T: Send>(
        &self,
        units: &[WorkUnit],
        work: impl Fn(&WorkUnit) -> Result<T, ReadError> + Sync,
        mut fold: impl FnMut(T),
    ) -> Result<(), ReadError> {
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        let threads = threads.min(self.fitting_in_memory(units.iter())).min(units.len());
        let mut progress = (self.environment.on_job)(Job::Pass);
        std::thread::scope(|scope| {
            let spawn = |first| {
                let ((sender, receiver), work) = (sync_channel(1), &work);
                let mut share = units.iter().skip(first).step_by(threads);
                let send_all = move || share.all(|unit| sender.send(work(unit)).is_ok());
                (receiver, scope.spawn(send_all))
            };
            let (receivers, workers): (Vec<_>, Vec<_>) = (0..threads).map(spawn).unzip();
            let results = receivers.iter().cycle().map_while(|receiver| receiver.recv().ok());
            let folded = catch_unwind(AssertUnwindSafe(|| {
                results.zip(1..).try_for_each(|(result, done)| {
                    progress(done, units.len() as u64);
                    result.map(&mut fold).or_else(|error| self.pass_over_if_deleted(error))
                })
            }));
            drop(receivers);
            // The scope would detach them: see `shutdown`.
            for worker in workers {
                worker.join().unwrap_or_else(|panic| resume_unwind(panic));
            }
            folded.unwrap_or_else(|panic| resume_unwind(panic))
        })
    }

    /// A running recorder deletes its oldest segments, which is worth only a warning.
    pub(crate) fn pass_over_if_deleted(&self, error: ReadError) -> Result<(), ReadError> {
        if !error.is_not_found() {
            return Err(error);
        }
        self.environment.warnings.add([Warning::DeletedSegment { cause: error.to_string() }]);
        Ok(())
    }
}
