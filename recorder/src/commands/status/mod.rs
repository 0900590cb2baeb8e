//! `iorec status`: how a recorder is doing.

pub mod text;

use std::path::Path;

use jiff::Timestamp;

use super::error::Error;
use super::flags::StatusFormat;
use super::terminal::print;
use crate::control;
use crate::error::SystemError;
use crate::metrics::health;
use crate::store::snapshots;

pub fn run(folder: &Path, format: StatusFormat) -> Result<(), Error> {
    let status = control::ask_status(folder).inspect_err(|_| {
        // So that it can replace the last figures, which would go on looking healthy.
        if matches!(format, StatusFormat::Prometheus) {
            print(health(None, Timestamp::now()).trim_end());
        }
    })?;
    let status = snapshots::count_into(status, folder);
    print(&match format {
        StatusFormat::Table => text::table(&status),
        StatusFormat::Json => {
            serde_json::to_string_pretty(&status).map_err(SystemError::trying_to("write JSON"))?
        }
        StatusFormat::Prometheus => health(Some(&status), Timestamp::now()).trim_end().to_owned(),
    });
    Ok(())
}
