//! Imports a capture without building ioquery.
//!
//!     cargo run -p iorec-blktrace --example import -- OUT INPUT...

use std::path::PathBuf;
use std::process::ExitCode;

use iorec_blktrace::{Options, import};

fn main() -> ExitCode {
    let paths: Vec<_> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let [out, inputs @ ..] = &paths[..] else {
        eprintln!("usage: import OUT INPUT...");
        return ExitCode::from(2);
    };
    match import(inputs, out, &Options::default(), &mut |_| {}) {
        Ok(report) => {
            report.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
            let devices = report.devices.join(" ");
            eprintln!("{} events of {devices}, segments: {}", report.events, report.segments);
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
