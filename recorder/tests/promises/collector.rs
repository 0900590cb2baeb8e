//! An `iorec collect` on a free loopback port, and a client that shares no code with the recorder's.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use crate::program::program;

pub const TOKEN: &str = "a-token-that-only-this-test-uses";
pub const MAX_FILE_BYTES: usize = 1 << 20;

pub struct Collector {
    process: Child,
    address: String,
}

pub struct Response {
    pub status: u16,
    /// As lines such as `name: value`.
    pub headers: Vec<String>,
}

impl Collector {
    pub fn start(out: &Path) -> Self {
        let process = Command::new(program())
            .args(["collect", "--listen", "127.0.0.1:0", "--max-file", &MAX_FILE_BYTES.to_string()])
            .arg("--out")
            .arg(out)
            .env("IOREC_TOKEN", TOKEN)
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut collector = Self { process, address: String::new() };
        let mut line = String::new();
        BufReader::new(collector.process.stderr.as_mut().unwrap()).read_line(&mut line).unwrap();
        let address = line.split(' ').find_map(|word| word.strip_prefix("http://"));
        collector.address = address.unwrap_or_else(|| panic!("{line}")).to_owned();
        collector
    }

    pub fn request(&self, method: &str, path: &str, body: &[u8]) -> Response {
        let headers = format!("Authorization: Bearer {TOKEN}\r\nContent-Length: {}", body.len());
        self.request_with(method, path, &headers, body)
    }

    pub fn request_with(&self, method: &str, path: &str, headers: &str, body: &[u8]) -> Response {
        let head = format!(
            "{method} {path} HTTP/1.1\r\nHost: {}\r\nConnection: close\r\n{headers}\r\n\r\n",
            self.address
        );
        let (mut stream, mut text) = (TcpStream::connect(&self.address).unwrap(), String::new());
        stream.write_all(&[head.as_bytes(), body].concat()).unwrap();
        stream.read_to_string(&mut text).unwrap();
        let mut lines = text.lines().take_while(|line| !line.is_empty());
        let status = lines.next().unwrap().split(' ').nth(1).unwrap().parse().unwrap();
        Response { status, headers: lines.map(str::to_owned).collect() }
    }
}

impl Drop for Collector {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
