//! `ioquery view` in a real browser. The tests themselves are in `tests/browser/viewer`.

use std::path::Path;
use std::process::Command;

use iorec_tests::{ioquery, text};

fn run_in_browser(name: &str) {
    let script =
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("browser/viewer/{name}.test.mjs"));
    let output =
        Command::new("node").arg(script).env("IOQUERY", ioquery().get_program()).output().unwrap();
    assert!(output.status.success(), "{}{}", text(&output.stdout), text(&output.stderr));
}

#[test]
fn the_first_page_leads_to_each_culprits_io() {
    run_in_browser("incidents");
}

#[test]
fn links_filters_keys_and_sql_work() {
    run_in_browser("use");
}

#[test]
fn failures_growth_and_hostile_names_are_shown_plainly() {
    run_in_browser("states");
}
