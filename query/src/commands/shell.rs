//! `ioquery shell`.

use std::io::IsTerminal;
use std::path::PathBuf;

use clap::ValueEnum;
use iorec_analysis::engine::statements::{self, is_complete};
use iorec_analysis::engine::{Engine, tables};
use iorec_analysis::error::Error as AnalysisError;
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

use super::tables::print as print_tables;
use crate::cli::{Format, Source};
use crate::error::Error;
use crate::output::{Messages, Output};
use crate::program::Program;

const HELP: &str = "\
End a query with ; (it may span lines). Ctrl-C cancels it.
  .tables           list the tables
  .schema [TABLE]   list columns with their meanings
  .format FORMAT    table, csv or json
  .quit             leave (or Ctrl-D)";

pub async fn run(program: &Program, source: &Source) -> Result<(), Error> {
    let unreadable = |error: ReadlineError| Error::Input(error.to_string());
    let engine = program.open_for_sql(&source.recorded)?;
    let output = program.output(text_format(source.format)?)?;
    let mut shell = Shell { engine, output, messages: &program.messages, failures: 0 };
    let mut editor = DefaultEditor::new().map_err(unreadable)?;
    let is_interactive = std::io::stdin().is_terminal();
    if is_interactive {
        program.signals.survive_interrupts();
    }
    let history = history_file().filter(|_| is_interactive);
    if let Some(file) = &history {
        // There is none on the first run.
        let _ = editor.load_history(file);
        shell.output.line("Type .help for help.")?;
    }

    let mut pending = String::new();
    loop {
        let prompt = if pending.is_empty() { "ioquery> " } else { "    ...> " };
        let line = match editor.readline(if is_interactive { prompt } else { "" }) {
            Ok(line) => line,
            Err(ReadlineError::Interrupted) => {
                pending.clear();
                continue;
            }
            Err(ReadlineError::Eof) => break,
            Err(error) => return Err(unreadable(error)),
        };
        let line = line.trim_start_matches('\u{feff}');
        let word = line.trim().trim_end_matches(';');
        if matches!(word, ".quit" | ".exit" | r"\q")
            || (pending.is_empty() && matches!(word, "quit" | "exit"))
        {
            break;
        }
        pending += if pending.is_empty() && word == "help" { ".help" } else { line };
        pending.push('\n');
        let entry = pending.trim();
        if is_command(entry) || is_complete(entry) {
            let _ = editor.add_history_entry(entry);
            // Saved at once, so that a killed shell keeps it. A read-only home is no reason to stop.
            let _ = history.as_ref().map(|file| editor.append_history(file));
            shell.enter(entry, is_interactive).await?;
            pending.clear();
        }
    }
    if !is_interactive {
        shell.enter(pending.trim(), false).await?;
        if shell.failures > 0 {
            return Err(Error::Usage(format!("{} of the entries failed", shell.failures)));
        }
    }
    Ok(())
}

struct Shell<'a> {
    engine: Engine,
    output: Output,
    messages: &'a Messages,
    failures: usize,
}

impl Shell<'_> {
    /// Reports a mistake and carries on. Only failing output ends the shell.
    async fn enter(&mut self, entry: &str, can_cancel: bool) -> Result<(), Error> {
        let result = tokio::select! {
            result = self.execute(entry) => result,
            _ = tokio::signal::ctrl_c(), if can_cancel => Err(Error::usage("cancelled")),
        };
        match result {
            Err(error @ Error::Analysis(AnalysisError::Output(_))) => return Err(error),
            Err(error) => {
                self.messages.error(error);
                self.failures += 1;
            }
            Ok(()) => {}
        }
        Ok(())
    }

    async fn execute(&mut self, entry: &str) -> Result<(), Error> {
        if !is_command(entry) {
            for statement in statements::split(entry)? {
                self.output.print_reply(self.engine.ask(statement).await?).await?;
            }
            return Ok(());
        }
        match entry.trim_end_matches(';').split_whitespace().collect::<Vec<_>>()[..] {
            [".help" | r"\?"] => self.output.line(HELP),
            [".tables" | r"\d" | r"\dt"] => tables::docs().iter().try_for_each(|table| {
                self.output.line(&format!("{:14}{}", table.name, table.meaning))
            }),
            [".schema"] => print_tables(None, true, &mut self.output).await,
            [".schema" | r"\d", table] => print_tables(Some(table), true, &mut self.output).await,
            [".format", name] => {
                self.output.format =
                    text_format(Format::from_str(name, true).unwrap_or(Format::Parquet))?;
                Ok(())
            }
            _ => Err(Error::Usage(format!("unknown command {entry}; try .help"))),
        }
    }
}

fn text_format(format: Format) -> Result<Format, Error> {
    match format {
        Format::Parquet => Err(Error::usage("the shell's formats are table, csv and json")),
        format => Ok(format),
    }
}

fn is_command(entry: &str) -> bool {
    entry.starts_with(['.', '\\'])
}

fn history_file() -> Option<PathBuf> {
    let state =
        std::env::var_os("XDG_STATE_HOME").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let folder =
        state.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("ioquery");
    std::fs::create_dir_all(&folder).ok()?;
    Some(folder.join("history"))
}
