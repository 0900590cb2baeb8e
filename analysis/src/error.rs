use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion::arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use iorec_segment::{ReadError, WriteError};
use tokio::task::JoinError;

use crate::text::size;
use crate::time::{Moment, TimeError};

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
    #[error(
        "{tool}'s trace cannot give {what}, as it does not show {}{remedy}",
        iorec_schema::lack::meaning(lack)
    )]
    CannotTell { what: &'static str, tool: String, lack: &'static str, remedy: &'static str },
    #[error(transparent)]
    Baselines(Arc<ReadError>),
    #[error(
        "this holds a whole segment in memory, and the largest needs about {}, where --memory is {}",
        crate::text::size(*needed as f64),
        crate::text::size(*allowed as f64)
    )]
    SegmentBeyondMemory { needed: u64, allowed: u64 },
    #[error(
        "so many waited for so many that the diagnosis needs more than {} to remember it; choose a \
         shorter period or raise --memory",
        crate::text::size(*allowed as f64)
    )]
    HarmsBeyondMemory { allowed: u64 },
    #[error(transparent)]
    Time(#[from] TimeError),
    #[error("nothing was recorded in that period; the recording runs from {start} to {end}")]
    OutsideRecording { start: Moment, end: Moment },
    #[error(
        "only summaries cover that period; query them with `ioquery sql REC 'SELECT ... FROM summaries'`\n\
         Events are kept from {start} to {end}."
    )]
    OnlySummaries { start: Moment, end: Moment },
    #[error(
        "this needs events, and that period has only its thinned past, which diagnose, incidents, \
         report, latency, top, heatmap, compare and the thinned.* tables read"
    )]
    OnlyThinned,
    #[error("the thinned past knows no {0}, and the events of that period are gone")]
    NotInThinned(&'static str),
    #[error("cannot use {url}: {problem}")]
    Bucket { url: String, problem: String },
    #[error("the recording has no {what} {given:?}; it has: {known}")]
    Unknown { what: &'static str, given: String, known: String },
    #[error("there is no table {given:?}; the tables are: {}", known.join(", "))]
    UnknownTable { given: String, known: Vec<&'static str> },
    #[error("there is no I/O with the io_id {0} in that recording and period")]
    UnknownIo(i64),
    #[error("there is no call with the vfs_id {0} in that recording and period")]
    UnknownCall(i64),
    #[error("there is no wait with the wait_id {0} in that recording and period")]
    UnknownWait(i64),
    #[error("a call's owner is its caller; use --by process")]
    CallsByOwner,
    #[error("the query was cancelled")]
    Cancelled,
    #[error("here SQL can only read the recording, so {0} is refused; use `ioquery sql` for that")]
    NotReading(&'static str),
    #[error("the query is empty")]
    EmptyQuery,
    #[error("only the last statement may be a query; use `ioquery shell` for several")]
    SeveralQueries,
    #[error("the query is too large: {0}")]
    TooLarge(#[from] SqlLimit),
    #[error(
        "{} unpacks to over {}, which is far more than a bundle of its size holds; \
         if you trust it, unpack it with tar and give the folder",
        path.display(), size(*most_bytes as f64)
    )]
    OversizedBundle { path: PathBuf, most_bytes: u64 },
    #[error(transparent)]
    Export(#[from] ExportError),
    #[error(transparent)]
    Share(#[from] ShareError),
    #[error("{}", describe_query_error(.0))]
    Query(#[from] DataFusionError),
    #[error("cannot write the result: {0}")]
    Output(#[from] io::Error),
}

/// The limit that a query is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SqlLimit {
    #[error("its text is over {}", size(*.0 as f64))]
    Text(usize),
    #[error("a statement has over {0} words, values and signs")]
    Tokens(usize),
    #[error("it chains over {0} operators or UNIONs; IN (...) and VALUES take longer lists")]
    Depth(usize),
    #[error("it joins over {0} tables at once")]
    Joins(usize),
    #[error("it has over {0} terms, with each view, WITH name and CUBE written out")]
    Terms(usize),
    #[error(
        "its views and WITH names have over {0} terms together, with each written out; \
         CREATE TABLE ... AS ends a chain of them"
    )]
    DefinedTerms(usize),
    #[error("its result nests lists or structs over {0} deep")]
    TypeDepth(usize),
}

/// Why an export was refused.
#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error("{} is not empty, and is not an export; choose a new folder", .0.display())]
    NotEmpty(PathBuf),
    #[error(
        "{} holds an export already; add to it with --incremental, or choose a new folder",
        .0.display()
    )]
    Exists(PathBuf),
    #[error(
        "{} was exported with another format, tables, hosts, devices or period; its {manifest} says which",
        out.display()
    )]
    OtherSettings { out: PathBuf, manifest: &'static str },
    #[error(
        "an export carries no thinned past; write {0} with `ioquery sql REC QUERY --format parquet`"
    )]
    Thinned(&'static str),
    #[error("a blktrace stream does not name a host; choose one with --host")]
    SeveralHosts,
    #[error(
        "that is over {most} I/Os and calls, more than the Perfetto UI holds; \
         narrow it with --since, --until or --device"
    )]
    TooManySlices { most: i64 },
}

/// Why a bundle was refused.
#[derive(Debug, thiserror::Error)]
pub enum ShareError {
    #[error("these columns are not known to be safe: {}", .0.join(", "))]
    UnjudgedColumns(Vec<String>),
    #[error("a bundle goes to a local folder or archive, so that you can look at it first")]
    NotLocal,
    #[error("an archive's name ends in .tar, .tar.gz or .tar.zst")]
    UnknownArchive,
    #[error("{} exists already; choose a new name", .0.display())]
    Exists(PathBuf),
    #[error("the map of names must not be inside the bundle")]
    MapInBundle,
    #[error("{} is not a map of names: {problem}", path.display())]
    BadMap { path: PathBuf, problem: String },
}

impl Error {
    pub fn writing(path: &Path) -> impl FnOnce(io::Error) -> Self + use<> {
        let path = path.to_owned();
        |cause| Self::Write(WriteError { path, cause })
    }

    /// Names the file that a result could not be written to. A closed pipe stays recognisable.
    pub fn in_file(self, path: &Path) -> Self {
        match self {
            Self::Output(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
                Self::writing(path)(cause)
            }
            error => error,
        }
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
        DataFusionError::ExecutionJoin(task) => describe_panic(task),
        DataFusionError::External(cause) => match cause.downcast_ref::<Arc<JoinError>>() {
            Some(task) => describe_panic(task),
            None => cause.to_string(),
        },
        cause => cause.strip_backtrace(),
    }
}

fn describe_panic(task: &JoinError) -> String {
    let text = task.to_string();
    let cause = text.split_once(" with message ").map_or(&*text, |(_, message)| message);
    format!("the SQL engine could not run this query: {cause}")
}
