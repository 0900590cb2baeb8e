//! `iorec collect`: takes connections, within limits.

mod requests;
mod vault;

use std::path::Path;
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
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use self::requests::Receiver;
use self::vault::Vault;
use crate::cli::CollectOptions;
use crate::error::Error;
use crate::service::Supervisor;
use crate::token;

/// `HOST/FILE` follows.
pub const ROUTE: &str = "/v1/";
/// On every answer but a refused token.
pub const MAX_FILE_HEADER: &str = "iorec-max-file";

/// How long a client may be silent.
const PATIENCE: Duration = Duration::from_secs(10);
const MAX_BUFFER_BYTES: usize = 64 << 10;
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub fn run(options: &CollectOptions) -> Result<(), Error> {
    let out =
        options.out.as_ref().ok_or_else(|| Error::Other("the collector needs --out".into()))?;
    let authorization = token::authorization(options.token_file.as_deref())?;
    let tls =
        options.tls_cert.as_deref().zip(options.tls_key.as_deref()).map(load_tls).transpose()?;
    if !options.listen.ip().to_canonical().is_loopback()
        && (tls.is_none() || authorization.is_none())
        && !options.insecure
    {
        return Err(Error::Other(format!(
            "{} is not a loopback address, so it needs TLS and a token\n  \
             Give --tls-cert and --tls-key, and --token-file or IOREC_TOKEN; or pass --insecure to do without.",
            options.listen
        )));
    }
    let max_file = options.max_file.min(options.keep / 4);
    let receiver =
        Arc::new(Receiver { vault: Vault::open(out, options.keep)?, authorization, max_file });
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    let serve = async {
        let listener = TcpListener::bind(options.listen)
            .await
            .map_err(Error::system(format!("listen on {}", options.listen)))?;
        let handle = |kind| signal(kind).map_err(Error::system("handle signals"));
        let (mut interrupt, mut terminate) =
            (handle(SignalKind::interrupt())?, handle(SignalKind::terminate())?);
        let (scheme, address) = (
            if tls.is_some() { "https" } else { "http" },
            listener.local_addr().unwrap_or(options.listen),
        );
        say!("collecting on {scheme}://{address} into {}", out.display());
        Supervisor::ready();
        tokio::select! {
            () = accept(listener, tls, options.max_connections.into(), receiver) => {}
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        Ok(())
    };
    runtime.map_err(Error::system("start the collector"))?.block_on(serve)
}

fn load_tls((chain, key): (&Path, &Path)) -> Result<TlsAcceptor, Error> {
    let certificates = CertificateDer::pem_file_iter(chain)
        .and_then(Iterator::collect)
        .map_err(Error::file(chain))?;
    let key = PrivateKeyDer::from_pem_file(key).map_err(Error::file(key))?;
    let versions = ServerConfig::builder_with_provider(iorec_remote::cryptography().into())
        .with_safe_default_protocol_versions();
    let config = versions
        .and_then(|config| config.with_no_client_auth().with_single_cert(certificates, key));
    Ok(Arc::new(config.map_err(Error::file(chain))?).into())
}

async fn accept(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    max_connections: usize,
    receiver: Arc<Receiver>,
) {
    let places = Arc::new(Semaphore::new(max_connections));
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Such as for want of descriptors, which takes a while to pass.
            sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let Ok(place) = Arc::clone(&places).try_acquire_owned() else { continue };
        let (tls, receiver) = (tls.clone(), Arc::clone(&receiver));
        tokio::spawn(async move {
            let _place = place;
            match tls {
                None => converse(stream, &receiver).await,
                Some(tls) => {
                    if let Ok(Ok(stream)) = timeout(PATIENCE, tls.accept(stream)).await {
                        converse(stream, &receiver).await;
                    }
                }
            }
        });
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, receiver: &Receiver) {
    /// A client that never reads its answers would otherwise keep its place for ever.
    const LIFETIME: Duration = Duration::from_secs(1800);
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(PATIENCE)
        .max_buf_size(MAX_BUFFER_BYTES)
        .serve_connection(TokioIo::new(stream), service_fn(|request| receiver.answer(request)));
    // A recorder tries again, and nothing else is owed an explanation.
    let _ = timeout(LIFETIME, connection).await;
}
