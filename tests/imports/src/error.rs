use std::io;
use std::path::PathBuf;

/// Why the check could not be made.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("{}:{}: {cause}", file.display(), cause.span().start().line)]
    Syntax { file: PathBuf, cause: syn::Error },
    #[error("there is no crate in {}", .0.display())]
    NoCrates(PathBuf),
}
