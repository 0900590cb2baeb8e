//! Reads S3's answers before object_store does, for what that hides or cannot take.

use std::collections::BTreeSet;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};
use object_store::path::Path;
use reqwest::StatusCode;

/// What the answers so far have said.
#[derive(Debug, Default)]
pub struct Heard {
    /// The bucket's, as the latest refusal named it.
    pub region: Option<String>,
    /// A refusal could be for the wrong region, and named none.
    pub lacks_region: bool,
    /// The Parquet files that listings have left out.
    pub unusable_keys: BTreeSet<String>,
}

/// Its clones, and the clients that it makes, share what they hear.
#[derive(Clone, Debug, Default)]
pub struct Listener(Arc<Mutex<Heard>>);

impl Listener {
    pub fn heard(&self) -> MutexGuard<'_, Heard> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl HttpConnector for Listener {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let client = ReqwestConnector::default().connect(options)?;
        Ok(HttpClient::new(Connection { client, listener: self.clone() }))
    }
}

#[derive(Debug)]
struct Connection {
    client: HttpClient,
    listener: Listener,
}

#[async_trait]
impl HttpService for Connection {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let is_listing = request.uri().query().is_some_and(|query| query.contains("list-type=2"));
        let answer = self.client.execute(request).await?;
        match answer.status() {
            // Such as a console's or a login page, which would seem to hold every file.
            StatusCode::OK if is_web_page(&answer) => {
                let problem = io::Error::other("what answers is not S3: it sends a web page");
                return Err(HttpError::new(HttpErrorKind::Decode, problem));
            }
            StatusCode::OK if is_listing => {
                let (head, body) = answer.into_parts();
                let listing = body.bytes().await?;
                let unusable = &mut self.listener.heard().unusable_keys;
                let listing = usable_part(&String::from_utf8_lossy(&listing), unusable);
                return Ok(HttpResponse::from_parts(head, listing.into()));
            }
            StatusCode::MOVED_PERMANENTLY | StatusCode::BAD_REQUEST | StatusCode::FORBIDDEN => {
                let mut heard = self.listener.heard();
                match region_of(&answer) {
                    Some(region) => heard.region = Some(region.to_owned()),
                    None => heard.lacks_region |= answer.status() != StatusCode::FORBIDDEN,
                }
            }
            _ => {}
        }
        Ok(answer)
    }
}

fn header<'a>(answer: &'a HttpResponse, name: &str) -> Option<&'a str> {
    answer.headers().get(name)?.to_str().ok()
}

fn is_web_page(answer: &HttpResponse) -> bool {
    header(answer, "content-type").is_some_and(|kind| kind.starts_with("text/html"))
        && header(answer, "content-length") != Some("0")
}

/// It becomes part of a host's name.
fn region_of(answer: &HttpResponse) -> Option<&str> {
    let is_safe = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-';
    header(answer, "x-amz-bucket-region")
        .filter(|name| !name.is_empty() && name.bytes().all(is_safe))
}

/// S3 allows keys such as `a//b`. For one of them object_store fails the whole listing, and it
/// takes `/a` and `a/` for `a`. In XML a `<` always begins a tag, so no key can hold these.
fn usable_part(listing: &str, unusable: &mut BTreeSet<String>) -> String {
    let mut usable = String::with_capacity(listing.len());
    for piece in listing.split_inclusive("</Contents>") {
        let (before, object) = piece.split_at(piece.find("<Contents>").unwrap_or(piece.len()));
        usable += before;
        let written = object.split_once("<Key>").and_then(|(_, rest)| rest.split_once("</Key>"));
        match written {
            Some((key, _)) if !is_usable(key) => {
                unusable.extend(key.ends_with(".parquet").then(|| key.to_owned()));
            }
            _ => usable += object,
        }
    }
    usable
}

fn is_usable(written: &str) -> bool {
    quick_xml::escape::unescape(written)
        .is_ok_and(|key| Path::parse(&key).is_ok_and(|path| path.as_ref() == key))
}
