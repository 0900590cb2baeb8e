//! Warnings, notes and errors, on standard error. They may quote names from the recording.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, PoisonError};

use iorec_analysis::environment::Environment;
use iorec_analysis::scratch::Scratch;
use iorec_analysis::text::for_terminal;
use iorec_analysis::warning::Warnings;

/// The library's warnings come before whatever is printed after they arose.
#[derive(Clone)]
pub struct Messages {
    warnings: Warnings,
    scratch: Scratch,
    /// A command may open a table, or part of a recording, many times.
    warned: Arc<Mutex<BTreeSet<String>>>,
}

impl Messages {
    pub fn new(environment: &Environment) -> Self {
        let Environment { warnings, scratch, .. } = environment.clone();
        Self { warnings, scratch, warned: Arc::default() }
    }

    pub fn print_warnings(&self) {
        let mut warned = self.warned.lock().unwrap_or_else(PoisonError::into_inner);
        for warning in self.warnings.take() {
            if warned.insert(warning.to_string()) {
                self.print("warning", warning);
            }
        }
    }

    pub fn note(&self, message: impl Display) {
        self.print_warnings();
        self.print("note", message);
    }

    pub fn error(&self, message: impl Display) {
        self.print_warnings();
        self.print("error", message);
    }

    fn print(&self, level: &str, message: impl Display) {
        let message = self.scratch.with_given_names(message.to_string()).replace('\t', "  ");
        let lines: Vec<_> = message.split('\n').map(for_terminal).collect();
        // With standard error gone, there is nowhere to say so.
        let _ = writeln!(io::stderr(), "ioquery: {level}: {}", lines.join("\n  "));
    }
}
