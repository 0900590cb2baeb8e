//! Takes connections, within limits.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use super::error::Error;
use super::requests::{Receiver, SILENCE_TIMEOUT};
use super::storage::{Notice, Storage};
use crate::error::{FileError, SystemError};
use crate::notice::Notifier;
use crate::token::TokenSource;

const MAX_BUFFER_BYTES: usize = 64 << 10;
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub struct Options {
    /// Each host gets a folder in this one.
    pub folder: PathBuf,
    /// The group of that folder, if root makes it.
    pub group: Option<u32>,
    pub address: SocketAddr,
    /// PEM files with the certificate chain and its private key.
    pub tls: Option<(PathBuf, PathBuf)>,
    pub token: Option<TokenSource>,
    /// Whether it may listen beyond loopback without TLS or without a token.
    pub is_insecure: bool,
    pub keep_bytes: u64,
    pub max_file_bytes: u64,
    pub max_connections: usize,
}

/// It needs a runtime with several threads, as it blocks on files.
pub struct Collector {
    /// With the port that was chosen, if any was left to the kernel.
    pub address: SocketAddr,
    /// The size of the folder's file system, if it has one.
    pub file_system_bytes: Option<u64>,
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    max_connections: usize,
    receiver: Arc<Receiver>,
}

impl Collector {
    /// Takes the folder and the address.
    pub async fn bind(options: &Options, notifier: Notifier<Notice>) -> Result<Self, Error> {
        let authorization = options.token.as_ref().map(TokenSource::authorization).transpose()?;
        let tls = options.tls.as_ref().map(load_tls).transpose()?;
        if !options.address.ip().to_canonical().is_loopback()
            && (tls.is_none() || authorization.is_none())
            && !options.is_insecure
        {
            return Err(Error::Unprotected(options.address));
        }
        let storage = Storage::open(&options.folder, options.group, options.keep_bytes, notifier)?;
        let max_file = options.max_file_bytes.min(options.keep_bytes / 4);
        let listener = TcpListener::bind(options.address)
            .await
            .map_err(SystemError::trying_to(format!("listen on {}", options.address)))?;
        Ok(Self {
            address: listener.local_addr().unwrap_or(options.address),
            file_system_bytes: storage.file_system_bytes(),
            listener,
            tls,
            max_connections: options.max_connections,
            receiver: Arc::new(Receiver { storage, authorization, max_file }),
        })
    }

    /// It ends only by being dropped.
    pub async fn serve(self) {
        let Self { listener, tls, max_connections, receiver, .. } = self;
        let permits = Arc::new(Semaphore::new(max_connections));
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                // Such as for want of descriptors, which takes a while to pass.
                sleep(ACCEPT_PAUSE).await;
                continue;
            };
            let Ok(permit) = Arc::clone(&permits).try_acquire_owned() else { continue };
            let (tls, receiver) = (tls.clone(), Arc::clone(&receiver));
            tokio::spawn(async move {
                let _permit = permit;
                match tls {
                    None => serve_connection(stream, &receiver).await,
                    Some(tls) => {
                        if let Ok(Ok(stream)) = timeout(SILENCE_TIMEOUT, tls.accept(stream)).await {
                            serve_connection(stream, &receiver).await;
                        }
                    }
                }
            });
        }
    }
}

fn load_tls((chain, key): &(PathBuf, PathBuf)) -> Result<TlsAcceptor, FileError> {
    let certificates = CertificateDer::pem_file_iter(chain)
        .and_then(Iterator::collect)
        .map_err(FileError::at(chain))?;
    let key = PrivateKeyDer::from_pem_file(key).map_err(FileError::at(key))?;
    let versions = ServerConfig::builder_with_provider(iorec_remote::cryptography().into())
        .with_safe_default_protocol_versions();
    let config = versions
        .and_then(|config| config.with_no_client_auth().with_single_cert(certificates, key));
    Ok(Arc::new(config.map_err(FileError::at(chain))?).into())
}

async fn serve_connection(stream: impl AsyncRead + AsyncWrite + Unpin, receiver: &Receiver) {
    /// A client that never reads its answers would otherwise keep its permit for ever.
    const LIFETIME: Duration = Duration::from_secs(1800);
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(SILENCE_TIMEOUT)
        .max_buf_size(MAX_BUFFER_BYTES)
        .serve_connection(TokioIo::new(stream), service_fn(|request| receiver.answer(request)));
    // A recorder tries again, and nothing else is owed an explanation.
    let _ = timeout(LIFETIME, connection).await;
}
