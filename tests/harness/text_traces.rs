//! Sets an imported trace against a recording of the same moments.

use crate::assert_recorded;
use crate::recording::Recording;

/// The I/O of `mixed_load`'s fio job `reader`, whose thread has spaces and a dash in its name.
pub const READER: &str = "comm = 'my reader-1 x'";

/// The options that give an import's devices the names that they have in a recording.
pub fn names_in(recording: &Recording) -> Vec<String> {
    let names = recording.rows("SELECT DISTINCT major, minor, device FROM devices");
    let names = names.iter().filter_map(|row| row.rsplit_once(','));
    names.flat_map(|(number, name)| ["--name".into(), format!("{number}={name}")]).collect()
}

/// The recorder pairs events by the kernel's own pointers, so it is the truth for all but times.
#[track_caller]
pub fn assert_same_steps(imported: &Recording, recording: &Recording, condition: &str) {
    let ios = format!(
        "SELECT device, op, rwbs, sector, bytes, error, requeues, comm, parent_device, is_top_layer,
                splits, state, q2g_ns IS NULL, q2m_ns IS NULL, i2d_ns IS NULL, d2c_ns IS NULL,
                flush_ns IS NULL, device_ns IS NULL
         FROM io WHERE {condition}"
    );
    let requests = format!("SELECT device, op, sector, bytes, ios FROM requests WHERE {condition}");
    for sql in [ios, requests] {
        let [mut ours, mut truth] = [imported, recording].map(|each| each.rows(&sql));
        ours.sort();
        truth.sort();
        assert!(truth.len() > 60);
        assert_recorded!(ours, truth, "{}", imported.0.display());
    }
}
