//! Runs `iorec`, and finds the stored files.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

/// The stored recordings and releases are under this.
pub fn stored() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../query/tests")
}

/// This build's, unless `IOREC` names a released one.
pub fn program() -> PathBuf {
    std::env::var_os("IOREC").unwrap_or(env!("CARGO_BIN_EXE_iorec").into()).into()
}

pub fn try_run(arguments: &[&str]) -> Output {
    Command::new(program()).args(arguments).env("TZ", "UTC").output().unwrap()
}

pub fn run(arguments: &[&str]) -> String {
    let output = try_run(arguments);
    assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
