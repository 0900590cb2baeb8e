//! What the library needs from the program that calls it.

use std::path::PathBuf;
use std::sync::Arc;

use iorec_blktrace::StandardInput;
pub use iorec_remote::AwsEnvironment;
use jiff::tz::TimeZone;

use crate::scratch::Scratch;
use crate::time::Zone;
use crate::warning::Warnings;

/// Clones share their scratch space and their warnings.
#[derive(Clone)]
pub struct Environment {
    /// In which times are typed and shown.
    pub zone: Zone,
    pub scratch: Scratch,
    /// What a query may use before it spills to scratch space or fails.
    pub memory_bytes: u64,
    /// How to reach S3.
    pub aws: AwsEnvironment,
    /// The caller takes these, and shows them with each result.
    pub warnings: Warnings,
    /// Without it, a capture called `-` is refused.
    pub standard_input: Option<StandardInput>,
    /// Called as each long job begins.
    pub on_job: Arc<dyn Fn(Job) -> Progress + Send + Sync>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Job {
    Import,
    Export,
    /// One of a diagnosis's passes over the segments.
    Pass,
}

/// Is told how much of a job is done, and how much there is. It can end the job by unwinding, and is
/// dropped when the job ends.
pub type Progress = Box<dyn FnMut(u64, u64) + Send>;

impl Environment {
    pub const DEFAULT_MEMORY_BYTES: u64 = 2 << 30;

    /// Temporary files go into `scratch_folder`.
    pub fn new(zone: TimeZone, scratch_folder: PathBuf) -> Self {
        Self {
            zone: Zone::new(zone),
            scratch: Scratch::new(scratch_folder),
            memory_bytes: Self::DEFAULT_MEMORY_BYTES,
            aws: AwsEnvironment::default(),
            warnings: Warnings::default(),
            standard_input: None,
            on_job: Arc::new(|_| Box::new(|_, _| {})),
        }
    }

    #[cfg(test)]
    pub fn for_tests() -> Self {
        Self::new(TimeZone::UTC, std::env::temp_dir())
    }
}
