//! Posts to the URL of `--snapshot-webhook`, which may hold a secret and so is in no message.

use std::io;
use std::time::Duration;

use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, StatusCode, Url};
use tokio::runtime::Runtime;

use super::message::Alert;
use crate::http;

const TIMEOUT: Duration = Duration::from_secs(10);
/// Before each new try. What stalled the disks may have taken the network with it.
const PAUSES_S: [u64; 4] = [1, 5, 30, 120];

pub struct Webhook {
    url: Url,
    client: Client,
    runtime: Runtime,
}

impl Webhook {
    pub fn new(url: Url) -> io::Result<Self> {
        let client = http::client_for(&url).timeout(TIMEOUT).pool_max_idle_per_host(0).build();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(Self { url, client: client.map_err(explained)?, runtime })
    }

    pub fn post(&self, alert: &Alert) -> io::Result<()> {
        let (body, mut pauses_s) = (serde_json::to_vec(alert)?, PAUSES_S.into_iter());
        loop {
            let request =
                self.client.post(self.url.clone()).header(CONTENT_TYPE, "application/json");
            let (error, may_pass) =
                match self.runtime.block_on(async { request.body(body.clone()).send().await }) {
                    Ok(answer) if answer.status().is_success() => return Ok(()),
                    Ok(answer) => {
                        let status = answer.status();
                        let may_pass =
                            status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS;
                        (io::Error::other(format!("it answers {status}")), may_pass)
                    }
                    Err(error) => (explained(error), true),
                };
            let pause_s = pauses_s.next().filter(|_| may_pass).ok_or(error)?;
            std::thread::sleep(Duration::from_secs(pause_s));
        }
    }
}

fn explained(error: reqwest::Error) -> io::Error {
    io::Error::other(iorec_remote::explain(&error.without_url()))
}
