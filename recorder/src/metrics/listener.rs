//! Answers `GET /metrics`, on a thread of its own and within limits.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::header::{self, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinHandle, LocalSet, spawn_local, yield_now};
use tokio::time::{sleep, timeout};

use super::page::CONTENT_TYPE;
use crate::background;
use crate::error::SystemError;

/// One more ends the oldest, so that those who say nothing cannot keep Prometheus out.
pub const MAX_CONNECTIONS: usize = 32;
/// For a connection's one request, and its answer.
const LIFETIME: Duration = Duration::from_secs(30);
pub const MAX_REQUEST_BYTES: usize = 16 << 10;
/// A page is served again for this long, which bounds the work however many ask.
const PAGE_LIFETIME: Duration = Duration::from_millis(500);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub struct Listener {
    /// With the port that was chosen, if any was left to the kernel.
    pub address: SocketAddr,
    socket: std::net::TcpListener,
}

impl Listener {
    /// Takes the address, and starts no thread. Clients wait until [`Self::start`].
    pub fn bind(address: SocketAddr) -> Result<Self, SystemError> {
        let bound = std::net::TcpListener::bind(address).and_then(|socket| {
            socket.set_nonblocking(true)?;
            Ok(Self { address: socket.local_addr()?, socket })
        });
        bound.map_err(SystemError::trying_to(format!("listen on {address} for --metrics")))
    }

    /// It serves until the process ends. `priority` is the thread's nice value.
    pub fn start(
        self,
        priority: i32,
        write_page: impl Fn() -> String + Send + 'static,
    ) -> io::Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let socket = runtime.block_on(async { TcpListener::from_std(self.socket) })?;
        background::spawn("iorec-metrics", priority, move || {
            let site = Site { write_page: Box::new(write_page), last_page: RefCell::default() };
            LocalSet::new().block_on(&runtime, accept(socket, Rc::new(site)));
        })
    }
}

async fn accept(socket: TcpListener, site: Rc<Site>) {
    let mut connections = VecDeque::<JoinHandle<()>>::new();
    loop {
        let Ok((stream, _)) = socket.accept().await else {
            // Such as for want of descriptors, which takes a while to pass.
            sleep(ACCEPT_PAUSE).await;
            continue;
        };
        connections.retain(|connection| !connection.is_finished());
        if connections.len() >= MAX_CONNECTIONS {
            connections.pop_front().inspect(JoinHandle::abort);
        }
        connections.push_back(spawn_local(serve(stream, Rc::clone(&site))));
        // A request that has come is answered before a crowd behind it can push it out.
        yield_now().await;
    }
}

async fn serve(stream: TcpStream, site: Rc<Site>) {
    let answer = |request| std::future::ready(Ok::<_, Infallible>(site.answer(&request)));
    let connection = http1::Builder::new()
        .keep_alive(false)
        .half_close(true)
        .header_read_timeout(None)
        .max_buf_size(MAX_REQUEST_BYTES)
        .serve_connection(TokioIo::new(stream), service_fn(answer));
    // Prometheus reports a scrape that fails.
    let _ = timeout(LIFETIME, connection).await;
}

struct Site {
    write_page: Box<dyn Fn() -> String>,
    last_page: RefCell<Option<(Instant, Bytes)>>,
}

impl Site {
    fn answer(&self, request: &Request<Incoming>) -> Response<Full<Bytes>> {
        let (status, body) = match (request.uri().path(), request.method()) {
            ("/metrics", &Method::GET | &Method::HEAD) => (StatusCode::OK, self.page()),
            ("/metrics", _) => (StatusCode::METHOD_NOT_ALLOWED, "use GET\n".into()),
            _ => (StatusCode::NOT_FOUND, "iorec serves only /metrics\n".into()),
        };
        let mut response = Response::new(Full::new(body));
        *response.status_mut() = status;
        let headers = response.headers_mut();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(CONTENT_TYPE));
        if status == StatusCode::METHOD_NOT_ALLOWED {
            headers.insert(header::ALLOW, HeaderValue::from_static("GET, HEAD"));
        }
        response
    }

    fn page(&self) -> Bytes {
        let mut last = self.last_page.borrow_mut();
        last.take_if(|(time, _)| time.elapsed() >= PAGE_LIFETIME);
        let (_, page) = last.get_or_insert_with(|| {
            let page = (self.write_page)().into();
            (Instant::now(), page)
        });
        page.clone()
    }
}
