//! The answers that the page draws.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use iorec_analysis::explore::{Cancel, Explorer, above, blame, block, chain};
use iorec_analysis::text::shell_word;
use iorec_analysis::warning::Warning;
use serde::Serialize;
use serde_json::json;

use crate::failure::{Failure, JSON};
use crate::live::Live;
use crate::parameters::Parameters;
use crate::work;

pub type Answer = Result<Response, Failure>;
pub type Shared = State<Arc<Live>>;

#[derive(Serialize)]
struct Warned<T> {
    #[serde(flatten)]
    content: T,
    warnings: Vec<String>,
}

pub fn json(content: &impl Serialize) -> Answer {
    let body = serde_json::to_vec(content).map_err(Failure::internal)?;
    Ok(([(CONTENT_TYPE, JSON)], body).into_response())
}

/// With its own warnings, and those of the segments that were read for it.
pub async fn answer<T: Serialize>(
    live: &Live,
    make: impl AsyncFnOnce(&Explorer, &Cancel) -> Result<(T, Vec<Warning>), Failure> + Send + 'static,
) -> Answer {
    let now = live.current();
    work::run(async move |cancel| {
        let (content, own) = make(&now.explorer, cancel).await?;
        let of_reading = now.explorer.take_warnings();
        let warnings = own.iter().chain(&of_reading).map(Warning::to_string).collect();
        json(&Warned { content, warnings })
    })
    .await
}

pub async fn recording(State(live): Shared) -> Answer {
    json(&live.overview().await?)
}

pub async fn findings(State(live): Shared) -> Answer {
    json(&live.findings().await?)
}

pub async fn progress(State(live): Shared) -> Answer {
    json(&live.current().explorer.progress())
}

pub async fn io(State(live): Shared, asked: Parameters) -> Answer {
    let (scope, wait) = (asked.scope()?, asked.last("wait_ms")?.map(Duration::from_millis));
    answer(&live, async move |explorer, cancel| {
        let picture = match wait {
            Some(wait) => block::hurried_picture(explorer, &scope, wait, cancel)?,
            None => block::picture(explorer, &scope, cancel)?,
        };
        Ok((picture, Vec::new()))
    })
    .await
}

pub async fn patch(State(live): Shared, asked: Parameters) -> Answer {
    let (scope, patch) = (asked.scope()?, asked.patch()?);
    answer(&live, async move |explorer, cancel| {
        Ok((block::contents(explorer, &scope, &patch, cancel)?, Vec::new()))
    })
    .await
}

pub async fn above(State(live): Shared, asked: Parameters) -> Answer {
    let scope = asked.scope()?;
    answer(&live, async move |explorer, cancel| {
        Ok((above::picture(explorer, &scope, cancel).await?, Vec::new()))
    })
    .await
}

pub async fn flame(State(live): Shared, asked: Parameters) -> Answer {
    let scope = asked.scope()?;
    answer(&live, async move |it, cancel| Ok((above::flame(it, &scope, cancel)?, Vec::new()))).await
}

pub async fn blame(State(live): Shared, asked: Parameters) -> Answer {
    let scope = asked.scope()?;
    answer(&live, async move |explorer, _| {
        work::give_way();
        Ok(blame::blame(explorer, &scope).await?)
    })
    .await
}

pub async fn explain(State(live): Shared, asked: Parameters) -> Answer {
    let (id, ts_us): (i64, _) = (asked.required("io")?, asked.required("ts_us")?);
    let command = format!("ioquery explain {} --io {id}", shell_word(&live.path));
    answer(&live, async move |explorer, _| {
        let (mut chain, warnings) = chain::chain(explorer, id, ts_us).await?;
        chain["command"] = json!(command);
        Ok((chain, warnings))
    })
    .await
}
