//! Answers `HEAD` and `PUT /v1/HOST/FILE`.

use std::convert::Infallible;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Incoming};
use hyper::header::{AUTHORIZATION, CONNECTION, HeaderValue};
use hyper::{Method, Request, Response, StatusCode};
use iorec_schema::layout::SegmentName;
use subtle::ConstantTimeEq;
use tokio::task::block_in_place;
use tokio::time::timeout;

use super::vault::{Stowed, Vault};
use super::{MAX_FILE_HEADER, PATIENCE, ROUTE};
use crate::upload::host_folder;

const MAX_PART_BYTES: usize = 64;

pub struct Receiver {
    pub vault: Vault,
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
        let Some((host, file)) = place(request.uri().path()) else {
            return (
                StatusCode::BAD_REQUEST,
                "expected /v1/HOST/FILE, with a name that iorec gave the file",
            );
        };
        match *request.method() {
            Method::HEAD if block_in_place(|| self.vault.has(&host, &file)) => (StatusCode::OK, ""),
            Method::HEAD => (StatusCode::NOT_FOUND, ""),
            Method::PUT => {
                self.receive(&host, &file, request.into_body()).await.unwrap_or_else(|error| {
                    self.vault.report(&error);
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
        let mut arrival = block_in_place(|| self.vault.expect(length))?;
        loop {
            match timeout(PATIENCE, body.frame()).await {
                Ok(None) => break,
                Ok(Some(Ok(frame))) => {
                    block_in_place(|| arrival.write(frame.data_ref().map_or(&[], |data| data)))?
                }
                _ => return Ok((StatusCode::REQUEST_TIMEOUT, "the file did not arrive whole")),
            }
        }
        Ok(match block_in_place(|| arrival.stow(host, file))? {
            Stowed::New => (StatusCode::CREATED, "stored"),
            Stowed::Same => (StatusCode::OK, "already stored"),
            Stowed::Different => (StatusCode::CONFLICT, "another file has that name"),
            Stowed::NotParquet => (StatusCode::UNPROCESSABLE_ENTITY, "that is no Parquet file"),
        })
    }
}

/// The host's folder and the file's place in it. Both are made anew from parts that were checked.
fn place(path: &str) -> Option<(String, PathBuf)> {
    let (host, file) = path.strip_prefix(ROUTE)?.split_once('/')?;
    let (name, table) = SegmentName::parse(file)?;
    let is_made_of = |part: &str, allowed: fn(&u8) -> bool| {
        (1..=MAX_PART_BYTES).contains(&part.len()) && part.as_bytes().iter().all(allowed)
    };
    let is_plain = host_folder(host) == host
        && is_made_of(&name.run, u8::is_ascii_alphanumeric)
        && is_made_of(table, |byte| byte.is_ascii_lowercase() || *byte == b'_');
    is_plain.then(|| (host.to_owned(), name.path(table)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_leads_out_of_the_folder() {
        let file = "20261225T061500.000Z_20261225T061510.001Z_ab12_00000007.block.parquet";
        assert_eq!(
            place(&format!("/v1/db-1.example/{file}")),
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
            assert_eq!(place(&format!("{path}{file}")), None, "{path}");
        }
        for path in [
            in_run("/../../x"),
            in_run("%2f"),
            in_run(""),
            "/v1/a/notes.txt".into(),
            format!("/v1/a/{}", file.replace("block", "/x")),
        ] {
            assert_eq!(place(&path), None, "{path}");
        }
    }
}
