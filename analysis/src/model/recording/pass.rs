//! A pass over segments on several cores, outside SQL.

use std::sync::mpsc::sync_channel;

use iorec_segment::ReadError;

use super::{Recording, WorkUnit};
use crate::warning::Warning;

/// Each holds a whole segment's I/Os in memory.
const MAX_THREADS: usize = 8;

impl Recording {
    /// Hands each segment's result to `fold`, in order, so that the outcome never varies.
    pub(crate) fn each_unit<T: Send>(
        &self,
        units: &[WorkUnit],
        work: impl Fn(&WorkUnit) -> Result<T, ReadError> + Sync,
        mut fold: impl FnMut(T),
    ) -> Result<(), ReadError> {
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        let threads = threads.min(MAX_THREADS).min(units.len());
        std::thread::scope(|scope| {
            let spawn = |first| {
                let ((sender, receiver), work) = (sync_channel(1), &work);
                let mut share = units.iter().skip(first).step_by(threads);
                scope.spawn(move || {
                    share.try_for_each(|unit| sender.send(work(unit)).map_err(drop))
                });
                receiver
            };
            let receivers: Vec<_> = (0..threads).map(spawn).collect();
            for result in receivers.iter().cycle().map_while(|receiver| receiver.recv().ok()) {
                match result {
                    Ok(result) => fold(result),
                    Err(error) => self.pass_over_if_deleted(error)?,
                }
            }
            Ok(())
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
