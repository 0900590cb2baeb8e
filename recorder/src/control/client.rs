//! Asks a running recorder.

use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::messages::{Reply, Request};
use super::socket::with_short_path;
use crate::error::SystemError;
use crate::status::Status;

const REPLY_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no iorec is recording into {}\n  Name its folder with --out.", .0.display())]
    NoRecorder(PathBuf),
    #[error("only the recorder's own user and root may control it")]
    NotAllowed,
    /// In the recorder's own words.
    #[error("{0}")]
    Failed(String),
    #[error("the recorder's answer is not a {expected}")]
    UnexpectedReply { expected: &'static str },
    #[error(transparent)]
    System(#[from] SystemError),
}

pub fn ask_status(folder: &Path) -> Result<Status, Error> {
    match ask(folder, &Request::Status)? {
        Reply::Status(status) => Ok(*status),
        _ => Err(Error::UnexpectedReply { expected: "status" }),
    }
}

/// Returns the snapshot's name.
pub fn ask_snapshot(folder: &Path, last: Duration, note: Option<String>) -> Result<String, Error> {
    match ask(folder, &Request::Snapshot { last, note })? {
        Reply::Snapshot(name) => Ok(name),
        _ => Err(Error::UnexpectedReply { expected: "snapshot" }),
    }
}

fn ask(folder: &Path, request: &Request) -> Result<Reply, Error> {
    let stream = with_short_path(folder, |path| UnixStream::connect(path)).map_err(|error| {
        match error.kind() {
            ErrorKind::PermissionDenied => Error::NotAllowed,
            _ => Error::NoRecorder(folder.to_owned()),
        }
    })?;
    let exchange = |mut stream: &UnixStream| -> io::Result<Reply> {
        stream.set_read_timeout(Some(REPLY_TIMEOUT))?;
        // A refusal may come before the request has been read.
        let _ = stream.write_all(&[serde_json::to_vec(request)?, vec![b'\n']].concat());
        let mut line = String::new();
        BufReader::new(stream).read_line(&mut line)?;
        Ok(serde_json::from_str(&line)?)
    };
    match exchange(&stream).map_err(SystemError::trying_to("get an answer from the recorder"))? {
        Reply::NotAllowed => Err(Error::NotAllowed),
        Reply::Failed(problem) => Err(Error::Failed(problem)),
        reply => Ok(reply),
    }
}
