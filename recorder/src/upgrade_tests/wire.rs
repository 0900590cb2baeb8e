//! A collector on loopback, and HTTP messages as they are on the wire.

use std::io::BufRead;
use std::net::SocketAddr;

use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

use super::recordings::{self, Files, HOST};
use crate::collect::{Collector, Options};
use crate::notice::Notifier;
use crate::token::TokenSource;

pub fn token() -> Option<TokenSource> {
    Some(TokenSource::Variable { name: "IOREC_TOKEN", value: "secret".into() })
}

pub struct RunningCollector {
    pub address: SocketAddr,
    /// Dropping it ends the collector.
    _runtime: Runtime,
    folder: TempDir,
}

impl RunningCollector {
    pub fn start(keep_bytes: u64) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let options = Options {
            folder: folder.path().to_owned(),
            group: None,
            address: ([127, 0, 0, 1], 0).into(),
            tls: None,
            token: token(),
            is_insecure: false,
            keep_bytes,
            max_file_bytes: 64 << 20,
            max_connections: 8,
        };
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let notifier = Notifier::new(|notice| panic!("{notice:?}"));
        let collector = runtime.block_on(Collector::bind(&options, notifier)).unwrap();
        let address = collector.address;
        runtime.spawn(collector.serve());
        Self { address, _runtime: runtime, folder }
    }

    pub fn files(&self) -> Files {
        recordings::read(&self.folder.path().join(HOST))
    }
}

/// What release 0.1.0 sends to ask for a file, byte for byte. Never change it.
pub fn head_request(address: SocketAddr, file: &str) -> String {
    format!(
        "HEAD /v1/guest/{file} HTTP/1.1\r\n\
         accept: */*\r\n\
         authorization: Bearer secret\r\n\
         host: {address}\r\n\r\n"
    )
}

/// What it sends before a file's content. Never change it.
pub fn put_request(address: SocketAddr, file: &str, length: usize) -> String {
    format!(
        "PUT /v1/guest/{file} HTTP/1.1\r\n\
         accept: */*\r\n\
         authorization: Bearer secret\r\n\
         host: {address}\r\n\
         content-length: {length}\r\n\r\n"
    )
}

/// A message's start line and headers, with the empty line that ends them. It is empty if the
/// connection has been closed.
pub fn read_head(stream: &mut impl BufRead) -> String {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head).unwrap() > 0 {}
    head
}

pub fn header<'a>(head: &'a str, name: &str) -> Option<&'a str> {
    head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
}

pub fn read_body(stream: &mut impl BufRead, head: &str) -> Vec<u8> {
    let mut body = vec![0; header(head, "content-length").map_or(0, |text| text.parse().unwrap())];
    stream.read_exact(&mut body).unwrap();
    body
}
