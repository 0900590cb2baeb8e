//! Answers `HEAD` and `PUT /v1/HOST/FILE`.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Incoming};
use hyper::header::{AUTHORIZATION, CONNECTION, HeaderValue};
use hyper::{Method, Request, Response, StatusCode};
use iorec_schema::layout::SegmentName;
use subtle::ConstantTimeEq;
use tokio::task::block_in_place;
use tokio::time::timeout;

use super::storage::{Outcome, Storage};
use crate::folder::is_table_name;
use crate::protocol::{MAX_FILE_HEADER, ROUTE, host_folder};

/// How long a client may be silent.
pub const SILENCE_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_PART_BYTES: usize = 64;

pub struct Receiver {
    pub storage: Storage,
    pub authorization: Option<String>,
    pub max_file: u64,
}

type Answer = (StatusCode, &'static str);

impl Receiver {
    pub async fn answer(
        &self,
        request: Request<Incoming>,
    ) -> Result<Response<Full<Bytes>>, Infallible> {
        let shown = request.headers().get(AUTHORIZATION).map_or(&[][..], HeaderValue::as_bytes);
        let is_allowed = self
            .authorization
            .as_ref()
            .is_none_or(|expected| expected.as_bytes().ct_eq(shown).into());
        let (status, text) = match is_allowed {
            true => self.handle(request).await,
            false => (StatusCode::UNAUTHORIZED, "the token is missing or wrong"),
        };
        let mut response = Response::new(Full::from(format!("{text}\n")));
        *response.status_mut() = status;
        match is_allowed {
            true => response.headers_mut().insert(MAX_FILE_HEADER, self.max_file.into()),
            false => response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close")),
        };
        Ok(response)
    }

    async fn handle(&self, request: Request<Incoming>) -> Answer {
        let Some((host, file)) = parse_path(request.uri().path()) else {
            return (
                StatusCode::BAD_REQUEST,
                "expected /v1/HOST/FILE, with a name that iorec gave the file",
            );
        };
        match *request.method() {
            Method::HEAD if block_in_place(|| self.storage.has(&host, &file)) => {
                (StatusCode::OK, "")
            }
            Method::HEAD => (StatusCode::NOT_FOUND, ""),
            Method::PUT => {
                self.receive(&host, &file, request.into_body()).await.unwrap_or_else(|error| {
                    self.storage.report(error);
                    (StatusCode::INSUFFICIENT_STORAGE, "the file cannot be stored now")
                })
            }
            _ => (StatusCode::METHOD_NOT_ALLOWED, "files can only be put"),
        }
    }

    async fn receive(
        &self,
        host: &str,
        file: &Path,
        mut body: Incoming,
    ) -> std::io::Result<Answer> {
        let length = match body.size_hint().exact() {
            None => return Ok((StatusCode::LENGTH_REQUIRED, "the length must be stated")),
            Some(length) if length > self.max_file => {
                return Ok((StatusCode::PAYLOAD_TOO_LARGE, "the file is over --max-file"));
            }
            Some(length) => length,
        };
        let mut incoming = block_in_place(|| self.storage.reserve(length))?;
        loop {
            match timeout(SILENCE_TIMEOUT, body.frame()).await {
                Ok(None) => break,
                Ok(Some(Ok(frame))) => {
                    block_in_place(|| incoming.write(frame.data_ref().map_or(&[], |data| data)))?
                }
                _ => return Ok((StatusCode::REQUEST_TIMEOUT, "the file did not arrive whole")),
            }
        }
        Ok(match block_in_place(|| incoming.commit(host, file))? {
            Outcome::New => (StatusCode::CREATED, "stored"),
            Outcome::Same => (StatusCode::OK, "already stored"),
            Outcome::Different => (StatusCode::CONFLICT, "another file has that name"),
            Outcome::NotParquet => (StatusCode::UNPROCESSABLE_ENTITY, "that is no Parquet file"),
        })
    }
}

/// The host's folder and the file's place in it. Both are made anew from parts that were checked.
fn parse_path(path: &str) -> Option<(String, PathBuf)> {
    let (host, file) = path.strip_prefix(ROUTE)?.split_once('/')?;
    let (name, table) = SegmentName::parse(file)?;
    let is_valid = host_folder(host) == host
        && [name.run.as_str(), table].iter().all(|part| (1..=MAX_PART_BYTES).contains(&part.len()))
        && name.run.bytes().all(|byte| byte.is_ascii_alphanumeric())
        && is_table_name(table);
    is_valid.then(|| (host.to_owned(), name.path(table)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_leads_out_of_the_folder() {
        let file = "20261225T061500.000Z_20261225T061510.001Z_ab12_00000007.block.parquet";
        assert_eq!(
            parse_path(&format!("/v1/db-1.example/{file}")),
            Some(("db-1.example".into(), Path::new("2026-12-25T06").join(file)))
        );
        let in_run = |run| format!("/v1/a/{}", file.replace("ab12", run));
        for path in [
            "/v1/../",
            "/v1/./",
            "/v1//",
            "/v1/%2e%2e/",
            "/v1/a/../",
            "/v1/a/b/",
            "/v1/.a/",
            "/v1/a\\b/",
            "/v2/a/",
            "/v1/",
        ] {
            assert_eq!(parse_path(&format!("{path}{file}")), None, "{path}");
        }
        for path in [
            in_run("/../../x"),
            in_run("%2f"),
            in_run(""),
            "/v1/a/notes.txt".into(),
            format!("/v1/a/{}", file.replace("block", "/x")),
        ] {
            assert_eq!(parse_path(&path), None, "{path}");
        }
    }
}
