//! The recorder's end of the socket.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::net::sockopt::socket_peercred;

use super::messages::{Reply, Request};
use super::socket::{SOCKET, with_short_path};

const MAX_CLIENTS: usize = 16;
const MAX_REQUEST_BYTES: u64 = 16 << 10;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(2);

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
    /// As at a limit on open files. The socket would then stay readable.
    could_not_accept: bool,
}

impl Server {
    /// It accepts no client until [`Self::listen`] has succeeded.
    pub fn new(folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            listener: None,
            clients: Vec::new(),
            could_not_accept: false,
        }
    }

    /// The caller holds the folder's lock.
    pub fn listen(&mut self) -> io::Result<()> {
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

    /// Readable when a client is connecting.
    pub fn listening_socket(&self) -> Option<BorrowedFd<'_>> {
        let has_room = self.clients.len() < MAX_CLIENTS && !self.could_not_accept;
        self.listener.as_ref().filter(|_| has_room).map(|(listener, _)| listener.as_fd())
    }

    /// Whether a client has yet to be accepted, or to finish its request.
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
                return since.elapsed() < REQUEST_TIMEOUT;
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
