//! The socket through which `iorec status` and `iorec snapshot` reach a recorder: a line of JSON
//! each way. It never makes the recorder wait.

use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::net::sockopt::socket_peercred;
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::status::Status;

const SOCKET: &str = ".control";
const MAX_CLIENTS: usize = 16;
const MAX_REQUEST_BYTES: u64 = 16 << 10;
const REQUEST_PATIENCE: Duration = Duration::from_secs(2);
const REPLY_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Serialize, Deserialize)]
pub enum Request {
    Status,
    Snapshot { last: Duration, note: Option<String> },
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Status(Box<Status>),
    /// Its name.
    Snapshot(String),
    NotAllowed,
    Failed(String),
}

/// A socket's address has room for only 107 bytes of path.
fn with_short_path<T>(folder: &Path, action: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let handle = File::open(folder)?;
    action(Path::new(&format!("/proc/self/fd/{}/{SOCKET}", handle.as_raw_fd())))
}

pub fn ask(folder: &Path, request: &Request) -> Result<Reply, Error> {
    let stream = with_short_path(folder, |path| UnixStream::connect(path)).map_err(|error| {
        match error.kind() {
            ErrorKind::PermissionDenied => Error::NotAllowed,
            _ => Error::NoRecorder(folder.to_owned()),
        }
    })?;
    let exchange = |mut stream: &UnixStream| -> io::Result<Reply> {
        stream.set_read_timeout(Some(REPLY_PATIENCE))?;
        // A refusal may come before the request has been read.
        let _ = stream.write_all(&[serde_json::to_vec(request)?, vec![b'\n']].concat());
        let mut line = String::new();
        BufReader::new(stream).read_line(&mut line)?;
        Ok(serde_json::from_str(&line)?)
    };
    match exchange(&stream).map_err(Error::system("get an answer from the recorder"))? {
        Reply::NotAllowed => Err(Error::NotAllowed),
        Reply::Failed(problem) => Err(Error::Other(problem)),
        reply => Ok(reply),
    }
}

struct Client {
    stream: UnixStream,
    request: Vec<u8>,
    since: Instant,
}

pub struct Server {
    folder: PathBuf,
    /// With the socket file's device and inode.
    listener: Option<(UnixListener, (u64, u64))>,
    clients: Vec<Client>,
    /// As at a limit on open files. The door would then stay readable.
    could_not_accept: bool,
}

impl Server {
    /// The caller holds the folder's lock.
    pub fn new(folder: &Path) -> Self {
        let mut server = Self {
            folder: folder.to_owned(),
            listener: None,
            clients: Vec::new(),
            could_not_accept: false,
        };
        if let Err(error) = server.listen() {
            say!(
                "iorec: warning: `iorec status` and `iorec snapshot` will not reach this recorder: {error}"
            );
        }
        server
    }

    fn listen(&mut self) -> io::Result<()> {
        let listener = with_short_path(&self.folder, |path| {
            // A recorder that was killed leaves one.
            let _ = fs::remove_file(path);
            let listener = UnixListener::bind(path)?;
            fs::set_permissions(path, Permissions::from_mode(0o600)).map(|()| listener)
        })?;
        listener.set_nonblocking(true)?;
        self.listener = self.socket_identity().map(|identity| (listener, identity));
        Ok(())
    }

    fn socket_identity(&self) -> Option<(u64, u64)> {
        fs::symlink_metadata(self.folder.join(SOCKET))
            .ok()
            .map(|socket| (socket.dev(), socket.ino()))
    }

    fn is_reachable(&self) -> bool {
        self.listener
            .as_ref()
            .is_some_and(|(_, identity)| Some(*identity) == self.socket_identity())
    }

    /// Makes the socket again if it has been deleted.
    pub fn stay_reachable(&mut self, holds_folder: bool) {
        if holds_folder && self.listener.is_some() && !self.is_reachable() {
            // The next call tries again.
            let _ = self.listen();
        }
    }

    /// Readable when a client is calling.
    pub fn door(&self) -> Option<BorrowedFd<'_>> {
        let has_room = self.clients.len() < MAX_CLIENTS && !self.could_not_accept;
        self.listener.as_ref().filter(|_| has_room).map(|(listener, _)| listener.as_fd())
    }

    /// Whether a client has yet to be let in, or to finish its request.
    pub fn has_clients(&self) -> bool {
        !self.clients.is_empty() || self.could_not_accept
    }

    pub fn serve(&mut self, mut answer: impl FnMut(Request) -> Reply) {
        let Some((listener, _)) = &self.listener else { return };
        let accepted = listener.incoming().map_while(|stream| {
            let failure = stream.as_ref().err().map(io::Error::kind);
            self.could_not_accept = failure.is_some_and(|kind| kind != ErrorKind::WouldBlock);
            stream.ok()
        });
        for stream in accepted.take(MAX_CLIENTS - self.clients.len()) {
            let is_allowed = socket_peercred(&stream)
                .is_ok_and(|peer| peer.uid.is_root() || peer.uid == rustix::process::geteuid());
            match stream.set_nonblocking(true) {
                Ok(()) if is_allowed => {
                    self.clients.push(Client { stream, request: Vec::new(), since: Instant::now() })
                }
                Ok(()) => reply(&stream, &Reply::NotAllowed),
                Err(_) => {}
            }
        }
        self.clients.retain_mut(|Client { stream, request, since }| {
            let room = MAX_REQUEST_BYTES - request.len() as u64;
            let has_ended = (&*stream).take(room).read_to_end(request).is_ok();
            if !has_ended && !request.contains(&b'\n') {
                return since.elapsed() < REQUEST_PATIENCE;
            }
            let unreadable = |_| {
                Reply::Failed("the request is too long, or is from another version of iorec".into())
            };
            reply(stream, &serde_json::from_slice(request).map_or_else(unreadable, &mut answer));
            false
        });
    }
}

/// A reply fits the socket's buffer, and a client that has gone needs none.
fn reply(mut stream: &UnixStream, reply: &Reply) {
    let _ =
        stream.write_all(&[serde_json::to_vec(reply).unwrap_or_default(), vec![b'\n']].concat());
}

impl Drop for Server {
    fn drop(&mut self) {
        if self.is_reachable() {
            let _ = fs::remove_file(self.folder.join(SOCKET));
        }
    }
}
