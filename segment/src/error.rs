use std::io;
use std::path::PathBuf;

use iorec_schema::FORMAT_VERSION;

#[derive(Debug, thiserror::Error)]
#[error("cannot write {}: {cause}", path.display())]
pub struct WriteError {
    pub path: PathBuf,
    pub cause: io::Error,
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("cannot read {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{} is damaged: {reason}", path.display())]
    Damaged { path: PathBuf, reason: String },
    #[error("{} is a Parquet file, but not one that iorec wrote", path.display())]
    Foreign { path: PathBuf },
    #[error(
        "{} has format version {version}, and this ioquery reads versions up to {FORMAT_VERSION}: \
         use a newer ioquery",
        path.display()
    )]
    Newer { path: PathBuf, version: i64 },
}

impl ReadError {
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Io { cause, .. } if cause.kind() == io::ErrorKind::NotFound)
    }
}
