//! Names that try to be more than text, in the report and in every other output.

use std::path::Path;

use iorec_tests::{Check, HOST, Recording, Scenario, check, check_in_browser, text};

pub fn checks() -> Vec<Check> {
    vec![check!(hostile_names_stay_text_and_stay_home, "hostile").on(&[HOST])]
}

fn hostile_names_stay_text_and_stay_home(scenario: &Scenario) {
    let recording = scenario.recording("hostile");
    check_in_browser(&recording);
    for command in ["diagnose", "neighbours", "explain", "overlap", "alignment", "heatmap", "waits"]
    {
        for flags in [&[][..], &["--show-sql"], &["--format", "csv"], &["--format", "json"]] {
            let printed = text(&recording.run(command, flags).stdout);
            assert!(!printed.contains(['\x1b', '\u{202e}']), "{command} {flags:?}: {printed:?}");
        }
    }
    assert!(text(&recording.run("diagnose", &[]).stdout).contains("DROP TABLE io"));

    let [export, bundle] = ["export", "bundle"].map(|name| scenario.path(name));
    recording.run("export", &["--out", export.to_str().unwrap()]);
    recording.run("share", &["--out", bundle.to_str().unwrap()]);
    assert!(decoded(&export, &recording).matches("planted").count() > 100);
    assert!(!decoded(&bundle, &recording).contains("planted"));
}

/// Every file's name and bytes, and each Parquet file's rows.
pub fn decoded(path: &Path, any: &Recording) -> String {
    let mut all = path.display().to_string();
    if path.is_dir() {
        all.extend(path.read_dir().unwrap().map(|entry| decoded(&entry.unwrap().path(), any)));
        return all;
    }
    let bytes = std::fs::read(path).unwrap();
    if bytes.starts_with(b"PAR1") {
        // SQL would take the folder's escapes for its own.
        let copy = tempfile::NamedTempFile::with_suffix(".parquet").unwrap();
        std::fs::write(&copy, &bytes).unwrap();
        let table = format!(
            "CREATE EXTERNAL TABLE t STORED AS PARQUET LOCATION '{}'",
            copy.path().display()
        );
        all.extend(any.rows(&format!("{table}; SELECT * FROM t")));
    }
    all + &text(&bytes)
}
