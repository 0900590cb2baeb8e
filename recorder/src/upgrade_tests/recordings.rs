//! Recordings of other releases, as their files.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

/// The host that made the stored recordings.
pub const HOST: &str = "guest";

/// Each file's path within a recording, and its content.
pub type Files = BTreeMap<PathBuf, Vec<u8>>;

/// All the files in a folder and beneath it.
pub fn read(root: &Path) -> Files {
    let (mut files, mut folders) = (Files::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
            } else {
                files.insert(path.strip_prefix(root).unwrap().to_owned(), fs::read(path).unwrap());
            }
        }
    }
    files
}

pub fn write(root: &Path, files: &Files) {
    for (path, content) in files {
        fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
        fs::write(root.join(path), content).unwrap();
    }
}

/// Real recordings of both formats in one folder, as upgrades leave them.
pub fn older() -> Files {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../query/tests/recordings");
    ["format-1", "format-2"].into_iter().flat_map(|name| read(&root.join(name))).collect()
}

/// Synthetic: the same, where each segment also has a table that this release does not know, and
/// where a table that it knows has other columns. The markers do not list either.
pub fn newer() -> Files {
    let mut files = older();
    let other_columns = files.iter().find(|(path, _)| has_table(path, "vfs")).unwrap().1.clone();
    for marker in older().keys().filter(|path| has_table(path, "segment")) {
        // The first sorts after the marker, which must come last all the same.
        for table in ["unknown_to_this_release", "devices"] {
            let path = marker.to_str().unwrap().replace(".segment.", &format!(".{table}."));
            files.insert(path.into(), other_columns.clone());
        }
    }
    files
}

pub fn has_table(path: &Path, table: &str) -> bool {
    path.to_str().unwrap().ends_with(&format!(".{table}.parquet"))
}

/// What a target holds of a recording: a snapshot's files lie with the rest.
pub fn uploaded(files: &Files) -> Files {
    let outside_snapshot = |path: &PathBuf| match path.starts_with("snapshots") {
        true => path.iter().skip(2).collect(),
        false => path.clone(),
    };
    files.iter().map(|(path, content)| (outside_snapshot(path), content.clone())).collect()
}

/// Unlike `assert_eq!`, it does not print the content.
#[track_caller]
pub fn assert_same(found: &Files, expected: &Files) {
    assert_eq!(Vec::from_iter(found.keys()), Vec::from_iter(expected.keys()));
    for (path, content) in expected {
        assert!(found[path] == *content, "{} has changed", path.display());
    }
}
