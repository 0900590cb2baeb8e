//! What the commands of the analyses have in common.

use std::fmt::Display;

use iorec_analysis::engine::{Answer, Engine, Query};
use iorec_analysis::formats::table::TextTable;
use iorec_analysis::model::selection::Selection;
use iorec_analysis::model::unmatched::Unmatched;
use iorec_analysis::text::for_terminal;
use iorec_analysis::time::Period;

use crate::cli::{Format, Scope};
use crate::error::Error;
use crate::output::{Messages, Output};
use crate::program::Program;

/// Columns that count the I/Os without a latency. A stuck I/O must not vanish from a summary.
pub const UNMEASURED: [&str; 2] = ["in_flight", "partial"];
/// What an empty result about latencies lacks.
pub const MEASURED_IO: &str = "I/O with that measurement";

/// An opened recording, the user's filters, and where the result goes.
pub struct Run {
    pub engine: Engine,
    pub selection: Selection,
    pub unmatched: Unmatched,
    pub output: Output,
    pub messages: Messages,
    pub has_several_hosts: bool,
    show_sql: bool,
}

impl Run {
    pub fn start(program: &Program, scope: &Scope) -> Result<Self, Error> {
        Self::start_at(program, scope, None)
    }

    pub fn start_at(program: &Program, scope: &Scope, at: Option<&str>) -> Result<Self, Error> {
        Self::over(program.open_at(&scope.source.recorded, at)?, program, scope)
    }

    /// For a command that reads the thinned past too.
    pub fn on_timeline(program: &Program, scope: &Scope, at: Option<&str>) -> Result<Self, Error> {
        Self::over(program.open_timeline(&scope.source.recorded, at)?, program, scope)
    }

    fn over(engine: Engine, program: &Program, scope: &Scope) -> Result<Self, Error> {
        let selection = Selection::from(&scope.selection);
        Ok(Self {
            output: program.output(if scope.show_sql {
                Format::Table
            } else {
                scope.source.format
            })?,
            messages: program.messages.clone(),
            has_several_hosts: selection.hosts_in(&engine.recording).len() > 1,
            show_sql: scope.show_sql,
            unmatched: program.check(&engine, &selection),
            engine,
            selection,
        })
    }

    /// Whether the result is wanted as each command lays it out, rather than by [`Self::print`].
    pub fn is_for_people(&self) -> bool {
        !self.show_sql && self.output.is_for_people()
    }

    /// Prints the query's SQL, or its result in a format for programs.
    pub async fn print(&mut self, query: &Query) -> Result<(), Error> {
        match self.show_sql {
            true => self.print_sql(query.sql()),
            false => self.output.print(query.stream().await?).await,
        }
    }

    pub fn print_sql(&mut self, sql: &str) -> Result<(), Error> {
        if self.engine.recording.period != Period::ALWAYS {
            self.output.line("-- Give `ioquery sql` the same --since and --until.")?;
        }
        self.output.lines(sql.lines().map(for_terminal))
    }

    pub async fn table(&self, query: &Query) -> Result<TextTable, Error> {
        self.table_of(&query.answer().await?)
    }

    /// It names the host only if there are several.
    pub fn table_of(&self, answer: &Answer) -> Result<TextTable, Error> {
        let mut table = TextTable::of(answer, self.engine.zone())?;
        if !self.has_several_hosts {
            table.remove("host");
        }
        Ok(table)
    }

    /// Gives `None`, and says so, if no `what` matches. That is not an error.
    pub async fn table_unless_empty(
        &self,
        query: &Query,
        what: &str,
    ) -> Result<Option<TextTable>, Error> {
        let table = self.table(query).await?;
        if table.rows.is_empty() {
            self.note_none(what);
        }
        Ok(Some(table).filter(|table| !table.rows.is_empty()))
    }

    pub fn note_none(&self, what: &str) {
        self.note_if_anything_is_selected(format!("no {what} matches"));
    }

    /// Otherwise the warning about the filter has said all that there is to say.
    pub fn note_if_anything_is_selected(&self, message: impl Display) {
        if !self.unmatched.selects_nothing {
            self.messages.note(message);
        }
    }

    /// A device as titles name it.
    pub fn device_name(&self, host: &str, device: &str) -> String {
        if self.has_several_hosts { format!("{device} of {host}") } else { device.to_owned() }
    }
}
