//! The built-in analyses. Each is a SQL query, which `--show-sql` prints, and a way to show it.

pub mod alignment;
mod bars;
pub mod breakdown;
pub mod compare;
mod device_filter;
pub mod diagnose;
pub mod events;
pub mod explain;
pub mod filter;
pub mod follow;
pub mod heatmap;
pub mod info;
pub mod latency;
pub mod neighbours;
pub mod overlap;
pub mod throttle;
pub mod top;
pub mod vfs;
pub mod writeback;

use self::filter::{Filter, Level};
use crate::cli::{Format, Group, Scope};
use crate::engine::Engine;
use crate::error::Error;
use crate::output::answer::Answer;
use crate::output::table::TextTable;
use crate::output::{self, Output};
use crate::sql::{fill, quote};
use crate::time::Period;

/// Columns that count the I/Os without a latency. A stuck I/O must not vanish from a summary.
const UNMEASURED: [&str; 2] = ["in_flight", "partial"];

/// An opened recording, the user's filters, and where the result goes.
struct Analysis<'a> {
    scope: &'a Scope,
    engine: Engine,
    filter: Filter,
    output: Output,
}

impl<'a> Analysis<'a> {
    fn open(scope: &'a Scope) -> Result<Self, Error> {
        Self::open_at(scope, Level::Block)
    }

    fn open_at(scope: &'a Scope, level: Level) -> Result<Self, Error> {
        let engine = Engine::open(&scope.source.recorded)?;
        engine.require_segments()?;
        let filter = Filter::new(&scope.selection, &engine.recording, level)?;
        let output =
            Output::stdout(if scope.show_sql { Format::Table } else { scope.source.format })?;
        Ok(Self { scope, engine, filter, output })
    }

    /// Deals with `--show-sql` and the formats for programs. Returns false if the result is wanted
    /// for people, which each analysis does in its own way.
    async fn print_plainly(&mut self, sql: &str) -> Result<bool, Error> {
        if self.scope.show_sql {
            if self.engine.recording.period != Period::ALWAYS {
                self.output.line("-- Give `ioquery sql` the same --since and --until.")?;
            }
            self.output.lines(sql.lines().map(output::text::for_terminal))?;
        } else if self.output.format != Format::Table {
            self.output.print(self.engine.run_script(sql).await?).await?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// The result for people. It names the host only if there are several.
    async fn table(&self, sql: &str) -> Result<TextTable, Error> {
        self.for_people(&self.engine.answer(sql).await?)
    }

    fn is_for_people(&self) -> bool {
        self.output.format == Format::Table
    }

    fn for_people(&self, answer: &Answer) -> Result<TextTable, Error> {
        let mut table = answer.table()?;
        if !self.filter.has_several_hosts {
            table.remove("host");
        }
        Ok(table)
    }

    /// Says so if there are no rows, which is not an error.
    fn note_if_empty(table: &TextTable) -> bool {
        Self::note_if_none(table, "I/O with that measurement")
    }

    fn note_if_none(table: &TextTable, what: &str) -> bool {
        if table.rows.is_empty() {
            output::report("note", format!("no {what} matches"));
        }
        table.rows.is_empty()
    }
}

async fn text_table(engine: &Engine, sql: &str) -> Result<TextTable, Error> {
    engine.answer(sql).await?.table()
}

/// The columns to group by. The host comes first, so that two hosts' devices never merge.
fn group_columns(groups: &[Group]) -> Vec<&'static str> {
    let mut columns = vec!["host"];
    for group in groups {
        let added: &[&str] = match group {
            Group::Device => &["device"],
            Group::Op => &["op"],
            Group::Process => &["pid", "comm"],
            Group::Owner => &["owner_pid", "owner_comm"],
            Group::File => &["file"],
            Group::Cgroup => &["cgroup"],
            Group::Container => &["container_id"],
            Group::Pod => &["pod_uid"],
            Group::Unit => &["systemd_unit"],
        };
        if !columns.contains(&added[0]) {
            columns.extend(added);
        }
    }
    columns
}
