//! `http://` and `https://`: an `iorec collect`.

use std::cell::Cell;
use std::path::Path;
use std::time::Duration;

use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{Certificate, Client, StatusCode, Url};

use super::error::{Failure, Refusal, TargetProblem};
use super::notice::Notice;
use super::options::Options;
use crate::error::FileError;
use crate::http;
use crate::notice::Notifier;
use crate::protocol::{MAX_FILE_HEADER, ROUTE};

/// Well within the time after which a collector closes an idle connection.
const IDLE: Duration = Duration::from_secs(2);

pub struct Collector {
    client: Client,
    base: String,
    /// As the collector last stated it. It may hang up on a larger file before it can say why.
    max_file: Cell<u64>,
}

impl Collector {
    pub fn new(
        url: &str,
        options: &Options,
        notifier: &Notifier<Notice>,
    ) -> Result<Self, TargetProblem> {
        let url = Url::parse(url).map_err(|error| TargetProblem::Client(error.to_string()))?;
        if url.query().is_some() || url.fragment().is_some() {
            return Err(TargetProblem::QueryOrFragment);
        }
        let mut headers = HeaderMap::new();
        if let Some(token) = &options.token {
            let mut value = HeaderValue::from_str(&token.authorization()?)
                .map_err(|error| TargetProblem::Client(error.to_string()))?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }
        if url.scheme() == "http" && !http::is_loopback(&url) {
            notifier.notify(Notice::Unencrypted { host: http::host_of(&url).to_owned() });
        }
        let mut client = http::client_for(&url).default_headers(headers).pool_idle_timeout(IDLE);
        if let Some(path) = &options.tls_ca {
            let bundle = std::fs::read(path).map_err(FileError::at(path))?;
            let certificates =
                Certificate::from_pem_bundle(&bundle).ok().filter(|found| !found.is_empty());
            client = client.tls_certs_only(
                certificates.ok_or_else(|| TargetProblem::NoCertificate(path.clone()))?,
            );
        }
        let client =
            client.build().map_err(|error| TargetProblem::Client(iorec_remote::explain(&error)))?;
        Ok(Self {
            client,
            base: format!("{}{ROUTE}", url.as_str().trim_end_matches('/')),
            max_file: u64::MAX.into(),
        })
    }

    fn url(&self, host: &str, file: &Path) -> String {
        format!("{}{host}/{}", self.base, file.file_name().unwrap_or_default().display())
    }

    pub async fn has(&self, host: &str, file: &Path) -> Result<bool, Failure> {
        let response =
            self.client.head(self.url(host, file)).send().await.map_err(Failure::outage)?;
        let limit = response
            .headers()
            .get(MAX_FILE_HEADER)
            .and_then(|limit| limit.to_str().ok()?.parse().ok());
        // Any web server has a 200 and a 404, and taking it for a collector would lose segments.
        self.max_file.set(limit.ok_or_else(|| unexpected(response.status()))?);
        match response.status() {
            StatusCode::OK => Ok(true),
            StatusCode::NOT_FOUND => Ok(false),
            status => Err(unexpected(status)),
        }
    }

    pub async fn put(&self, host: &str, file: &Path, content: Vec<u8>) -> Result<(), Failure> {
        if content.len() as u64 > self.max_file.get() {
            return Err(Failure::Refused(Refusal::TooLarge));
        }
        let response = self
            .client
            .put(self.url(host, file))
            .body(content)
            .send()
            .await
            .map_err(Failure::outage)?;
        match response.status() {
            status if !response.headers().contains_key(MAX_FILE_HEADER) => Err(unexpected(status)),
            StatusCode::OK | StatusCode::CREATED => Ok(()),
            StatusCode::PAYLOAD_TOO_LARGE => Err(Failure::Refused(Refusal::TooLarge)),
            StatusCode::CONFLICT => Err(Failure::Refused(Refusal::NameTaken)),
            StatusCode::UNPROCESSABLE_ENTITY => Err(Failure::Refused(Refusal::Damaged)),
            status => Err(unexpected(status)),
        }
    }
}

fn unexpected(status: StatusCode) -> Failure {
    Failure::Outage(match status {
        StatusCode::UNAUTHORIZED => {
            "the collector does not accept the token; see --token-file".into()
        }
        StatusCode::OK | StatusCode::NOT_FOUND => {
            format!("what answers ({status}) is not an iorec collector")
        }
        _ => format!("the collector answers {status}"),
    })
}
