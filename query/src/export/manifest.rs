//! What an export or a bundle holds.

use serde::{Deserialize, Serialize};

use crate::time::Period;

pub const MANIFEST: &str = "_export.json";

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub format: String,
    pub tables: Vec<String>,
    pub hosts: Vec<String>,
    pub devices: Vec<String>,
    /// On the wall clock. The segments at the ends reach beyond these.
    pub since_ns: Option<i64>,
    pub until_ns: Option<i64>,
}

impl Manifest {
    pub fn period(&self) -> Period {
        Period {
            start_ns: self.since_ns.unwrap_or(i64::MIN),
            end_ns: self.until_ns.unwrap_or(i64::MAX),
        }
    }
}
