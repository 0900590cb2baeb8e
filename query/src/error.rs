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

impl Error {
    pub fn usage(problem: impl Into<String>) -> Self {
        Self::Usage(problem.into())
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
