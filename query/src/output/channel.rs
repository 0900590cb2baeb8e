//! What takes the place of both standard streams where another program runs the commands.

use std::io;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use iorec_analysis::engine::Answer;
use iorec_analysis::formats::write_arrow;

use crate::error::{Error, Fault};

/// A piece of a command's output.
pub enum Event {
    /// A warning or a note. It comes before the rows that it is about.
    Message(String),
    /// Part of what is not a table, in UTF-8.
    Text(Vec<u8>),
    /// A table begins. This is an Arrow IPC file with its columns and no rows.
    Table(Vec<u8>),
    /// Such a file with some of the latest table's rows.
    Rows(Vec<u8>),
    /// Nothing follows it.
    Failure(Fault, String),
}

/// A command waits here for its reader, and so is never far ahead.
#[derive(Clone)]
pub struct Channel(SyncSender<Event>);

impl Channel {
    pub fn new() -> (Self, Receiver<Event>) {
        let (sender, receiver) = sync_channel(1);
        (Self(sender), receiver)
    }

    pub fn send(&self, event: Event) -> io::Result<()> {
        self.0.send(event).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    pub async fn send_arrow(&self, event: fn(Vec<u8>) -> Event, rows: Answer) -> Result<(), Error> {
        let mut file = Vec::new();
        write_arrow(rows.into_batches(), &mut file).await?;
        Ok(self.send(event(file))?)
    }
}
