use std::io;

use iorec_analysis::error::Error as AnalysisError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Analysis(#[from] AnalysisError),
    /// Flags that do not go together, and the like.
    #[error("{0}")]
    Usage(String),
    #[error("cannot read the query: {0}")]
    Input(String),
}

/// Where the cause of an error lies, for a caller that tells them apart.
#[derive(Clone, Copy)]
pub enum Fault {
    Usage,
    Recording,
    Query,
    Other,
}

impl Error {
    pub fn usage(problem: impl Into<String>) -> Self {
        Self::Usage(problem.into())
    }

    pub fn fault(&self) -> Fault {
        use AnalysisError as Cause;
        let Self::Analysis(error) = self else { return Fault::Usage };
        match error {
            Cause::Time(_)
            | Cause::Unknown { .. }
            | Cause::UnknownTable { .. }
            | Cause::UnknownIo(_)
            | Cause::UnknownCall(_)
            | Cause::UnknownWait(_)
            | Cause::CallsByOwner => Fault::Usage,
            Cause::Query(_)
            | Cause::EmptyQuery
            | Cause::SeveralQueries
            | Cause::TooLarge(_)
            | Cause::SegmentBeyondMemory { .. }
            | Cause::HarmsBeyondMemory { .. } => Fault::Query,
            Cause::Write(_) | Cause::Output(_) | Cause::Export(_) | Cause::Share(_) => Fault::Other,
            _ => Fault::Recording,
        }
    }

    pub fn is_closed_pipe(&self) -> bool {
        matches!(self, Self::Analysis(error) if error.is_closed_pipe())
    }
}

impl From<io::Error> for Error {
    fn from(cause: io::Error) -> Self {
        AnalysisError::Output(cause).into()
    }
}
