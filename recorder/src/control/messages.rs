//! What goes over the socket. After an upgrade, its two ends are from different releases.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::status::Status;

#[derive(Serialize, Deserialize)]
pub enum Request {
    Status,
    Snapshot { last: Duration, note: Option<String> },
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Status(Box<Status>),
    /// Its name.
    Snapshot(String),
    NotAllowed,
    Failed(String),
}
