//! A real recording whose segments come and go, as a recorder's do.

use std::fs;
use std::ops::Range;
use std::path::Path;

use iorec_compat::files_under;

use crate::server::{Viewer, eventually, in_checkout, items, number};

/// By fio's own count.
const READS_AND_WRITES: [f64; 2] = [426.0, 457.0];

/// Leaves just those segments in the folder, and the thinned past if that is wanted.
fn arrange(folder: &Path, sequences: Range<u32>, has_past: bool) {
    let whole = in_checkout("query/tests/cases/yesterday");
    let mut files = files_under(&whole);
    // As the recorder writes them.
    files.sort_by_key(|file| file.to_string_lossy().ends_with(".segment.parquet"));
    for file in files {
        let (name, copy) =
            (file.to_string_lossy(), folder.join(file.strip_prefix(&whole).unwrap()));
        let is_wanted = match name.ends_with(".thinned.parquet") {
            true => has_past,
            false => sequences.clone().any(|sequence| name.contains(&format!("_{sequence:08}."))),
        };
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        match (is_wanted, copy.exists()) {
            (true, false) => drop(fs::copy(&file, copy).unwrap()),
            (false, true) => fs::remove_file(copy).unwrap(),
            _ => {}
        }
    }
}

/// By the heat map, by the throughput, and by the list.
fn counts(viewer: &Viewer, op: &str) -> [f64; 3] {
    let disk = &viewer.get(&format!("io?device=sda&op={op}"))["disks"][0];
    let heat = items(&disk["heat"]).chunks(3).map(|cell| number(&cell[2]));
    let series =
        items(&disk["owners"]).iter().flat_map(|owner| items(&owner["ios"]).iter().map(number));
    let listed = number(&viewer.get(&format!("patch?op={op}"))["ios"]);
    [heat.sum::<f64>().round(), series.sum::<f64>().round(), listed]
}

#[test]
fn counts_are_fios_as_the_ring_turns() {
    let folder = tempfile::tempdir().unwrap();
    arrange(folder.path(), 0..3, false);
    let viewer = Viewer::of(folder.path(), &[]);
    assert!(counts(&viewer, "read")[0] < READS_AND_WRITES[0]);
    assert_eq!(viewer.get("recording")["generation"], 0);

    for (generation, (sequences, has_past)) in
        (1..).zip([(0..8, false), (4..8, true), (0..0, true)])
    {
        arrange(folder.path(), sequences.clone(), has_past);
        eventually("it was noticed", || viewer.get("recording")["generation"] == generation);
        let recording = viewer.get("recording");
        assert_eq!(recording["is_growing"], true);
        assert_eq!(items(&recording["hosts"][0]["thinned"]).len(), usize::from(has_past));
        assert_eq!(viewer.get("patch")["is_estimated"], has_past);
        for (op, count) in ["read", "write"].into_iter().zip(READS_AND_WRITES) {
            assert_eq!(counts(&viewer, op), [count; 3], "{op} of {sequences:?}");
        }
        let found = viewer.get("findings");
        assert_eq!(found["generation"], generation);
        assert_eq!(found["findings"][0]["cause"], "slow_device", "{sequences:?}");
    }
}

#[test]
fn a_recording_that_has_gone_is_said_to_be_old() {
    let folder = tempfile::tempdir().unwrap();
    arrange(folder.path(), 0..8, false);
    let viewer = Viewer::of(folder.path(), &[]);
    arrange(folder.path(), 0..0, false);
    let warnings = |route| viewer.get(route)["warnings"].to_string();
    eventually("it was noticed", || warnings("recording").contains("as it was last read"));
    assert!(warnings("io").contains("has been deleted"));
}
