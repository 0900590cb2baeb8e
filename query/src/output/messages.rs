//! Warnings, notes and errors, on standard error. They may quote names from the recording.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use iorec_analysis::environment::Environment;
use iorec_analysis::scratch::Scratch;
use iorec_analysis::text::for_terminal;
use iorec_analysis::warning::{Warning, Warnings};

use super::channel::{Channel, Event};
use super::feed::{Feed, Listener};
use super::standing::Standing;
use crate::error::Fault;

/// The library's warnings come before whatever is printed after they arose.
#[derive(Clone)]
pub struct Messages {
    /// In place of the standard streams.
    pub(super) channel: Option<Channel>,
    warnings: Warnings,
    scratch: Scratch,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    listeners: Vec<Listener>,
    pending: Vec<Warning>,
    /// A command may open a table, or part of a recording, many times.
    warned: BTreeSet<String>,
    standing: Standing,
    is_detailed: bool,
}

impl Messages {
    pub fn new(environment: &Environment, channel: Option<Channel>) -> Self {
        let Environment { warnings, scratch, .. } = environment.clone();
        Self { channel, warnings, scratch, state: Arc::default() }
    }

    /// For a recording that an earlier command opened, and which adds its warnings there.
    pub fn listen_to(&self, feed: &Feed) {
        self.state().listeners.push(feed.listener());
    }

    pub fn add(&self, warnings: Vec<Warning>) {
        self.state().pending.extend(warnings);
    }

    /// Warnings name hosts only where there are several.
    pub fn opened<'a>(&self, hosts: impl IntoIterator<Item = &'a str>) {
        self.state().standing.opened(hosts);
    }

    /// From now on, each standing warning has its own full line.
    pub fn give_details(&self) {
        self.state().is_detailed = true;
    }

    pub fn print_warnings(&self) {
        self.print_urgent_warnings();
        if let Some(line) = self.state().standing.take_line() {
            self.print("warning", line);
        }
    }

    /// Holds back the standing ones, as the tables that are yet to be read may add to their line.
    pub fn print_urgent_warnings(&self) {
        let mut state = self.state();
        let mut warnings = std::mem::take(&mut state.pending);
        warnings.extend(self.warnings.take());
        warnings.extend(state.listeners.iter().flat_map(Listener::take));
        for warning in warnings {
            // In the shell, each query that earns it must have it.
            let is_of_query = matches!(warning, Warning::ShortCalls { .. });
            if !state.warned.insert(warning.to_string()) && !is_of_query {
                continue;
            }
            match warning.is_standing() && !state.is_detailed {
                true => state.standing.add(warning),
                false => self.print("warning", warning),
            }
        }
    }

    pub fn warn(&self, message: impl Display) {
        self.print_urgent_warnings();
        self.print("warning", message);
    }

    pub fn note(&self, message: impl Display) {
        self.print_warnings();
        self.print("note", message);
    }

    pub fn error(&self, message: impl Display) {
        self.fail(Fault::Other, message);
    }

    pub fn fail(&self, fault: Fault, message: impl Display) {
        self.print_warnings();
        self.deliver("error", |text| Event::Failure(fault, text), message);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn print(&self, level: &str, message: impl Display) {
        self.deliver(level, Event::Message, message);
    }

    fn deliver(&self, level: &str, event: impl FnOnce(String) -> Event, message: impl Display) {
        let message = self.scratch.with_given_names(message.to_string()).replace('\t', "  ");
        let lines: Vec<_> = message.split('\n').map(for_terminal).collect();
        // With the reader gone, there is nowhere to say so.
        let _ = match &self.channel {
            Some(channel) => channel.send(event(lines.join("\n"))),
            None => writeln!(io::stderr(), "ioquery: {level}: {}", lines.join("\n  ")),
        };
    }
}
