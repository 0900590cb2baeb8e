//! What a request's query string asks for.

use std::fmt::Display;
use std::str::FromStr;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use iorec_analysis::explore::Scope;
use iorec_analysis::explore::block::Patch;

use crate::failure::Failure;

const DEFAULT_BINS: usize = 400;
const MOST_BINS: usize = 2000;

/// In order. A name may repeat.
pub struct Parameters(Vec<(String, String)>);

impl<S: Sync> FromRequestParts<S> for Parameters {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        let query = parts.uri.query().unwrap_or_default();
        serde_urlencoded::from_str(query).map(Self).map_err(Failure::bad_request)
    }
}

impl Parameters {
    fn all<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Vec<T>, Failure> {
        let parse = |(_, value): &(String, String)| {
            let bad = |problem| Failure::bad_request(format!("{name}={value:?}: {problem}"));
            value.parse().map_err(bad)
        };
        self.0.iter().filter(|(key, _)| key == name).map(parse).collect()
    }

    pub fn last<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>, Failure> {
        Ok(self.all(name)?.pop())
    }

    pub fn required<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T, Failure> {
        self.last(name)?.ok_or_else(|| Failure::bad_request(format!("{name} is missing")))
    }

    /// Neither may come without the other.
    fn range<T: FromStr<Err: Display> + Ord>(
        &self,
        [first, last]: [&str; 2],
    ) -> Result<Option<(T, T)>, Failure> {
        if self.0.iter().all(|(key, _)| key != first && key != last) {
            return Ok(None);
        }
        let (low, high) = (self.required(first)?, self.required(last)?);
        match low <= high {
            true => Ok(Some((low, high))),
            false => Err(Failure::bad_request(format!("{first} is beyond {last}"))),
        }
    }

    pub fn scope(&self) -> Result<Scope, Failure> {
        Ok(Scope {
            since_us: self.last("since_us")?,
            until_us: self.last("until_us")?,
            hosts: self.all("host")?,
            devices: self.all("device")?,
            owners: self.all("owner")?,
            ops: self.all("op")?,
            grouping: self.last("by")?.unwrap_or_default(),
            kept_owners: self.all("keep")?,
            first_devices: self.all("first")?,
            most_bins: self.last("bins")?.unwrap_or(DEFAULT_BINS).min(MOST_BINS),
        })
    }

    pub fn patch(&self) -> Result<Patch, Failure> {
        Ok(Patch::new(
            self.range(["patch_since_us", "patch_until_us"])?,
            self.range(["low", "high"])?,
        ))
    }
}
