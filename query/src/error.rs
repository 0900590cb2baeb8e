use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion::arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use iorec_segment::{ReadError, WriteError};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no recording at {}", .0.display())]
    Missing(PathBuf),
    #[error("{} holds no recording: {why}", path.display())]
    Empty { path: PathBuf, why: String },
    #[error("{} is one file of a recording; give the recording's folder instead", .0.display())]
    SingleFile(PathBuf),
    #[error("none of the segments in {} can be read", .0.display())]
    AllDamaged(PathBuf),
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error(transparent)]
    Import(#[from] iorec_blktrace::Error),
    #[error(transparent)]
    Norms(Arc<ReadError>),
    #[error("{flag} {given:?}: {problem}")]
    Time { flag: &'static str, given: String, problem: String },
    #[error("nothing was recorded in that period; the recording runs from {start} to {end}")]
    OutsideRecording { start: String, end: String },
    #[error(
        "only summaries cover that period; query them with `ioquery sql REC 'SELECT ... FROM summaries'`\n\
         Events are kept from {start} to {end}."
    )]
    OnlySummaries { start: String, end: String },
    #[error("cannot use {url}: {problem}")]
    Bucket { url: String, problem: String },
    #[error("the recording has no {what} {given:?}; it has: {known}")]
    Unknown { what: &'static str, given: String, known: String },
    #[error("{0}")]
    Usage(String),
    #[error("cannot read the query: {0}")]
    Input(String),
    #[error("{}", describe_query_error(.0))]
    Query(#[from] DataFusionError),
    #[error("cannot write the result: {0}")]
    Output(#[from] io::Error),
}

impl Error {
    pub fn writing(path: &Path) -> impl FnOnce(io::Error) -> Self + use<> {
        let path = path.to_owned();
        |cause| Self::Write(WriteError { path, cause })
    }

    pub fn is_closed_pipe(&self) -> bool {
        matches!(self, Self::Output(error) if error.kind() == io::ErrorKind::BrokenPipe)
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::Query(error.into())
    }
}

fn describe_query_error(error: &DataFusionError) -> String {
    match error.find_root() {
        DataFusionError::ResourcesExhausted(cause) => format!(
            "the query needs more memory or temporary space than it may use; \
             narrow it with --since and --until, or raise --memory\n{cause}"
        ),
        DataFusionError::SQL(cause, _) => {
            let cause = cause.to_string();
            format!("bad SQL: {}", cause.strip_prefix("sql parser error: ").unwrap_or(&cause))
        }
        cause @ (DataFusionError::SchemaError(..) | DataFusionError::Plan(_)) => format!(
            "bad SQL: {}\n`ioquery tables` lists every table and column.",
            cause.message().replace("datafusion.public.", "")
        ),
        DataFusionError::External(cause) => cause.to_string(),
        cause => cause.strip_backtrace(),
    }
}
