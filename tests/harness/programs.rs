//! Finds the programs under test, and runs others.

use std::path::PathBuf;
use std::process::Command;

pub(crate) fn program(profile: &str, name: &str) -> PathBuf {
    let target = std::env::current_exe().unwrap().ancestors().nth(3).unwrap().to_owned();
    let path = target.join(profile).join(name);
    assert!(path.exists(), "{} is not built: run these tests with `make test`", path.display());
    path
}

pub fn ioquery() -> Command {
    Command::new(program("debug", "ioquery"))
}

/// What it prints. It must succeed.
pub fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", text(&output.stderr));
    text(&output.stdout)
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
