//! Opens a report in a real browser.

use std::path::Path;
use std::process::Command;

use crate::programs::text;
use crate::recording::Recording;

pub fn check_in_browser(recording: &Recording) {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("report.html");
    recording.run("report", &["--out", page.to_str().unwrap()]);
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("browser/check-report.mjs");
    let output = Command::new("node").arg(script).arg(page).output().unwrap();
    assert!(output.status.success(), "{}: {}", recording.0.display(), text(&output.stderr));
}
