//! Prometheus's text format, version 0.0.4.

use std::fmt::{Display, Write};

use iorec_schema::terminal::{Spelling, escape};

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

pub type Labels<'a> = [(&'a str, &'a str)];

/// Names are given without their prefix.
#[derive(Default)]
pub struct Page {
    pub text: String,
    family: &'static str,
}

impl Page {
    /// Begins a counter if the name ends in `_total`, and otherwise a gauge.
    pub fn begin(&mut self, name: &'static str, help: &str) {
        self.describe(name, help, if name.ends_with("_total") { "counter" } else { "gauge" });
    }

    pub fn begin_histogram(&mut self, name: &'static str, help: &str) {
        self.describe(name, help, "histogram");
    }

    fn describe(&mut self, name: &'static str, help: &str, kind: &str) {
        self.family = name;
        self.write(format_args!("# HELP iorec_{name} {help}.\n# TYPE iorec_{name} {kind}\n"));
    }

    /// A metric that has no labels.
    pub fn single(&mut self, name: &'static str, help: &str, value: impl Display) {
        self.begin(name, help);
        self.add(&[], value);
    }

    /// Adds a series to the metric that was begun last.
    pub fn add(&mut self, labels: &Labels, value: impl Display) {
        self.add_part("", labels, value);
    }

    /// The same for a histogram's `_bucket`, `_sum` or `_count`.
    pub fn add_part(&mut self, suffix: &str, labels: &Labels, value: impl Display) {
        let family = self.family;
        self.write(format_args!("iorec_{family}{suffix}"));
        for (position, (label, text)) in labels.iter().enumerate() {
            let before = if position == 0 { '{' } else { ',' };
            self.write(format_args!("{before}{label}=\"{}\"", quoted(text)));
        }
        self.write(format_args!("{} {value}\n", if labels.is_empty() { "" } else { "}" }));
    }

    fn write(&mut self, text: std::fmt::Arguments) {
        // A string takes all that it is given.
        let _ = self.text.write_fmt(text);
    }
}

/// The format can spell no control character but a line feed, and people read it in terminals.
fn quoted(text: &str) -> String {
    escape(text, Spelling::Rust).replace('\\', r"\\").replace('"', "\\\"")
}

pub fn seconds(ns: impl Into<i128>) -> f64 {
    ns.into() as f64 / 1e9
}
