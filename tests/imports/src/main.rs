//! Checks the layering of every crate in a checkout: `check-imports [CHECKOUT]`.
//!
//! It fails on a circle of imports among files or among sibling modules, and on a library that
//! does what only a command may. Cargo itself forbids circles among crates.
//!
//! Each path is followed through re-exports to the file that defines the item. Declaring a module
//! or re-exporting an item is not an import, and test code is exempt. The check reads names and
//! not types, so it does not see which file a method comes from.

mod circles;
mod effects;
mod error;
mod load;
mod module;
mod resolve;
mod scan;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use crate::error::Error;

fn main() -> ExitCode {
    let checkout = std::env::args_os().nth(1).map_or_else(|| ".".into(), PathBuf::from);
    match check(&checkout) {
        Ok(faults) if faults.is_empty() => ExitCode::SUCCESS,
        Ok(faults) => {
            println!("{}", faults.join("\n"));
            ExitCode::FAILURE
        }
        Err(error) => {
            eprintln!("check-imports: {error}");
            ExitCode::from(2)
        }
    }
}

fn check(checkout: &Path) -> Result<Vec<String>, Error> {
    let mut faults = Vec::new();
    for root in load::crate_roots(checkout)? {
        let modules = load::modules(checkout, &root)?;
        let references = resolve::references(&modules);
        faults.extend(circles::in_crate(&modules, &references));
        faults.extend(effects::in_libraries(&modules, &references));
    }
    Ok(faults)
}
