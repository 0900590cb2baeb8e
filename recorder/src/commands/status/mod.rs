//! `iorec status`: how a recorder is doing.

mod metrics;
pub mod text;

use std::path::Path;

use jiff::Timestamp;

use super::error::Error;
use super::flags::StatusFormat;
use super::terminal::print;
use crate::control;
use crate::error::SystemError;
use crate::status::Status;
use crate::store::snapshots;

pub fn run(folder: &Path, format: StatusFormat) -> Result<(), Error> {
    let status = control::ask_status(folder).inspect_err(|_| {
        // So that it can replace the last figures, which would go on looking healthy.
        if matches!(format, StatusFormat::Prometheus) {
            print(&metrics::metrics(None, Timestamp::now()));
        }
    })?;
    // Counted here, as it takes a while.
    let all = snapshots::list(folder);
    let status =
        Status { snapshots: all.len() as u64, snapshot_bytes: snapshots::bytes(&all), ..status };
    print(&match format {
        StatusFormat::Table => text::table(&status),
        StatusFormat::Json => {
            serde_json::to_string_pretty(&status).map_err(SystemError::trying_to("write JSON"))?
        }
        StatusFormat::Prometheus => metrics::metrics(Some(&status), Timestamp::now()),
    });
    Ok(())
}
