//! Why the collector cannot start.

use std::net::SocketAddr;

use crate::error::{FileError, SystemError};
use crate::folder;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "{0} is not a loopback address, so it needs TLS and a token\n  \
         Give --tls-cert and --tls-key, and --token-file or IOREC_TOKEN; or pass --insecure to do without."
    )]
    Unprotected(SocketAddr),
    #[error(transparent)]
    Folder(#[from] folder::Error),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    System(#[from] SystemError),
}
