//! A running viewer, and a client that can send any header.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

pub struct Viewer {
    pub child: Child,
    pub address: String,
    pub token: String,
    recording: PathBuf,
}

pub struct Response {
    pub status: u16,
    pub head: String,
    pub body: Vec<u8>,
}

pub fn in_checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

pub fn ioquery() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ioquery"));
    command.env("TZ", "UTC");
    command
}

/// The limit only keeps a failure from hanging.
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(120), "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is no array"))
}

impl Response {
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }
}

impl Viewer {
    pub fn of(recording: &Path, options: &[&str]) -> Self {
        let mut command = ioquery();
        command.arg("view").arg(recording).args(options);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut url = String::new();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut url).unwrap();
        let ["http:", "", address, token, "\n"] = Vec::from_iter(url.split('/'))[..] else {
            panic!("{recording:?} gave {url:?}");
        };
        Self { child, address: address.into(), token: token.into(), recording: recording.into() }
    }

    pub fn send(&self, path: &str, headers: &[String], body: Option<&str>) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let (method, body) = body.map_or(("GET", ""), |body| ("POST", body));
        let (headers, length) = (headers.join("\r\n"), body.len());
        let head = format!("{method} {path} HTTP/1.1\r\n{headers}\r\nConnection: close");
        write!(stream, "{head}\r\nContent-Length: {length}\r\n\r\n{body}").unwrap();
        stream
    }

    pub fn request(&self, path: &str, headers: &[String], body: Option<&str>) -> Response {
        let mut all = Vec::new();
        self.send(path, headers, body).read_to_end(&mut all).unwrap();
        let body = all.split_off(all.windows(4).position(|it| it == b"\r\n\r\n").unwrap() + 4);
        let head = String::from_utf8(all).unwrap();
        Response { status: head[9..12].parse().unwrap(), head, body }
    }

    pub fn own_host(&self) -> [String; 1] {
        [format!("Host: {}", self.address)]
    }

    pub fn api(&self, route: &str, body: Option<&str>) -> Response {
        self.request(&format!("/{}/api/{route}", self.token), &self.own_host(), body)
    }

    pub fn get(&self, route: &str) -> Value {
        let response = self.api(route, None);
        assert_eq!(response.status, 200, "{route}: {}", response.json());
        response.json()
    }

    /// As `ioquery sql` answers it.
    pub fn rows_of(&self, sql: &Value) -> Vec<Value> {
        let mut command = ioquery();
        command.args(["sql", "--format", "json"]).arg(&self.recording).arg(sql.as_str().unwrap());
        let output = command.output().unwrap();
        assert!(output.status.success(), "{}\n{sql}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    }
}

impl Drop for Viewer {
    fn drop(&mut self) {
        // Unlike SIGKILL, this lets it remove its scratch folders.
        let pid = rustix::process::Pid::from_child(&self.child);
        let _ = rustix::process::kill_process(pid, rustix::process::Signal::TERM);
        let _ = self.child.wait();
    }
}
