//! The files of an export or a bundle, which is a recording too.

use std::fmt::Write;

use iorec_schema::layout::SegmentName;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::time::{self, Period};

pub const MANIFEST: &str = "_export.json";
/// The folder of the raw segments.
pub const RECORDING: &str = "_recording";

/// A new field must be an `Option`, so that older exports still open.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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

/// The file of the piece that begins with `first`.
pub fn table_file(table: &str, host: &str, first: &SegmentName, extension: &str) -> String {
    let start = time::zoned(first.start_ns, &TimeZone::UTC);
    let (date, stamp) = (start.strftime("%F"), start.strftime("%Y%m%dT%H%M%SZ"));
    let (host, SegmentName { run, sequence, .. }) = (escaped(host), first);
    format!("{table}/host={host}/date={date}/{stamp}_{run}_{sequence:08}.{extension}")
}

/// As Hive does, so that no name can leave its folder.
fn escaped(name: &str) -> String {
    name.bytes().fold(String::new(), |mut text, byte| {
        let _ = match byte.is_ascii_alphanumeric() || b"-._".contains(&byte) {
            true => text.write_char(byte.into()),
            false => write!(text, "%{byte:02X}"),
        };
        text
    })
}
