//! Standard output.

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};

use futures::TryStreamExt;
use iorec_analysis::engine::{Answer, Batches, Reply};
use iorec_analysis::error::Error as AnalysisError;
use iorec_analysis::formats::table::{TextTable, write_table};
use iorec_analysis::formats::{self, Header};
use iorec_analysis::time::Zone;

use super::channel::Event;
use super::messages::Messages;
use crate::cli::Format;
use crate::error::Error;

pub struct Output {
    pub format: Format,
    pub csv_header: Header,
    zone: Zone,
    writer: BufWriter<WarnedStdout>,
}

/// So that no result comes before its warnings.
struct WarnedStdout(Messages);

impl Write for WarnedStdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.print_warnings();
        match &self.0.channel {
            Some(channel) => channel.send(Event::Text(bytes.to_vec())).map(|()| bytes.len()),
            None => io::stdout().write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.print_warnings();
        if self.0.channel.is_some() { Ok(()) } else { io::stdout().flush() }
    }
}

impl Output {
    pub fn new(format: Format, zone: Zone, messages: Messages) -> Result<Self, Error> {
        let format = if messages.channel.is_some() { Format::Arrow } else { format };
        if format == Format::Parquet && io::stdout().is_terminal() {
            return Err(Error::usage("Parquet is binary; send it to a file with > result.parquet"));
        }
        let writer = BufWriter::with_capacity(1 << 16, WarnedStdout(messages));
        Ok(Self { format, csv_header: Header::With, zone, writer })
    }

    pub fn is_for_people(&self) -> bool {
        self.format == Format::Table
    }

    /// The text must be safe for a terminal already.
    pub fn line(&mut self, line: &str) -> Result<(), Error> {
        self.lines([line])
    }

    pub fn text(&mut self, text: &str) -> Result<(), Error> {
        self.writer.write_all(text.as_bytes())?;
        Ok(self.writer.flush()?)
    }

    pub fn lines(&mut self, lines: impl IntoIterator<Item: Display>) -> Result<(), Error> {
        lines.into_iter().try_for_each(|line| writeln!(self.writer, "{line}"))?;
        Ok(self.writer.flush()?)
    }

    /// With its headings.
    pub fn table(&mut self, mut table: TextTable) -> Result<(), Error> {
        self.lines(table.take_lines(true))
    }

    pub fn indented_table(&mut self, indent: &str, mut table: TextTable) -> Result<(), Error> {
        self.lines(table.take_lines(true).iter().map(|line| format!("{indent}{line}")))
    }

    pub async fn print_answer(&mut self, answer: Answer) -> Result<(), Error> {
        self.print(answer.into_batches()).await
    }

    /// Streams the result. A statement without one, such as CREATE VIEW, prints nothing.
    pub async fn print(&mut self, batches: Batches) -> Result<(), Error> {
        self.print_reply(Reply { batches, units: Vec::new() }).await
    }

    pub async fn print_reply(&mut self, Reply { batches, units }: Reply) -> Result<(), Error> {
        let (batches, out) = (formats::with_distinct_names(batches), &mut self.writer);
        let written = match self.format {
            Format::Arrow => return send(batches, &out.get_ref().0).await,
            _ if batches.schema().fields().is_empty() => {
                batches.try_collect::<Vec<_>>().await.map(drop).map_err(Into::into)
            }
            Format::Table => write_table(batches, &units, &self.zone, out).await,
            Format::Csv => formats::write_csv(batches, self.csv_header, out).await,
            Format::Json => formats::write_json(batches, out).await,
            Format::Parquet => formats::write_parquet(batches, out).await,
        };
        written?;
        Ok(self.writer.flush()?)
    }
}

async fn send(mut batches: Batches, messages: &Messages) -> Result<(), Error> {
    let channel = messages.channel.as_ref().expect("only a session has that format");
    let schema = batches.schema();
    let with = |batches| Answer { schema: schema.clone(), batches };
    channel.send_arrow(Event::Table, with(Vec::new())).await?;
    while let Some(batch) = batches.try_next().await.map_err(AnalysisError::from)? {
        messages.print_warnings();
        channel.send_arrow(Event::Rows, with(vec![batch])).await?;
    }
    Ok(())
}
