//! The block events as one blktrace stream.

use std::io::Write;

use futures::TryStreamExt;
use iorec_blktrace::Writer;
use iorec_schema::lack;

use crate::analyses::events::{self, event_rows};
use crate::engine::{Engine, Query};
use crate::error::{Error, ExportError};
use crate::model::selection::Selection;

pub struct Stream(Query);

impl Stream {
    pub fn new(engine: &Engine, selection: &Selection) -> Result<Self, Error> {
        engine.recording.require(lack::EXTENTS, "blktrace's events")?;
        engine.recording.require(lack::DEVICE_NUMBERS, "blktrace's events")?;
        let query = events::query(engine, selection)?;
        match selection.hosts_in(&engine.recording).len() {
            2.. => Err(ExportError::SeveralHosts.into()),
            _ => Ok(Self(query)),
        }
    }

    pub async fn write(&self, out: impl Write) -> Result<(), Error> {
        let (mut writer, mut batches) = (Writer::new(out), self.0.stream().await?);
        while let Some(batch) = batches.try_next().await? {
            event_rows(&batch).try_for_each(|row| writer.write(&row))?;
        }
        writer.finish()?;
        Ok(())
    }
}
