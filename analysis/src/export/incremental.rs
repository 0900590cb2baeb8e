//! Which exports `--incremental` may add to, whichever release began them.

use crate::model::recording::export_layout::Manifest;

/// What every release exports when no table is named. Later ones add to these.
const FIRST_DEFAULT_TABLES: [&str; 13] = [
    "io",
    "requests",
    "vfs",
    "vfs_histogram",
    "throttle",
    "writeback",
    "journal",
    "blame",
    "summaries",
    "triggers",
    "loss",
    "devices",
    "segments",
];

/// The settings must be the same, but an older release's default tables stand for this one's, so
/// that a timer's command goes on working after an upgrade. A newer release's do not: the tables
/// that only it knows would silently lack the new pieces.
pub fn continues(wanted: &Manifest, earlier: &Manifest, default_tables: &[&str]) -> bool {
    let had = |name: &&str| earlier.tables.iter().any(|table| table == name);
    let are_both_default = wanted.tables == default_tables
        && FIRST_DEFAULT_TABLES.iter().all(had)
        && earlier.tables.iter().all(|table| wanted.tables.contains(table));
    (are_both_default || earlier.tables == wanted.tables)
        && *wanted == Manifest { tables: wanted.tables.clone(), ..earlier.clone() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_tables(tables: &[&str]) -> Manifest {
        Manifest {
            format: "parquet".into(),
            tables: tables.iter().map(|&name| name.to_owned()).collect(),
            hosts: Vec::new(),
            devices: Vec::new(),
            since_ns: None,
            until_ns: None,
        }
    }

    #[test]
    fn only_an_older_releases_defaults_may_differ() {
        let first = &FIRST_DEFAULT_TABLES[..];
        let later = &[first, &["waits"]].concat();
        let continues = |wanted: &[&str], earlier: &[&str], defaults: &[&str]| {
            continues(&with_tables(wanted), &with_tables(earlier), defaults)
        };
        assert!(continues(later, first, later));
        assert!(continues(&["io"], &["io"], later));
        assert!(!continues(first, later, first));
        assert!(!continues(later, &["io"], later));
        assert!(!continues(&["io", "waits"], &["io"], later));

        let as_csv = Manifest { format: "csv".into(), ..with_tables(first) };
        assert!(!super::continues(&with_tables(later), &as_csv, later));
    }
}
