//! The pieces in a recording that no recorder is writing to.

use std::path::Path;
use std::{fs, io};

use iorec_schema::layout::{SegmentName, THINNED};
use iorec_schema::thinned::PIECE;

use crate::past::{Past, Stored};

/// Oldest first.
pub fn stored_in(root: &Path) -> io::Result<Vec<Stored>> {
    let mut all = Vec::new();
    for entry in fs::read_dir(root.join(THINNED))? {
        let entry = entry?;
        if let Some((name, PIECE)) = SegmentName::parse(&entry.file_name().to_string_lossy()) {
            all.push(Stored::new(name, &entry.metadata()?));
        }
    }
    all.sort_by(|one, other| one.name.cmp(&other.name));
    Ok(all)
}

/// Coarsens them as a recorder would have, so long after the last one ended.
pub fn age_folder(root: &Path, budget_bytes: u64, passed_ns: i64) -> io::Result<Past> {
    let stored = stored_in(root)?;
    let end_ns = stored.iter().map(|piece| piece.name.end_ns).max().unwrap_or(0);
    let mut past = Past::new(root, budget_bytes, i64::MAX, stored);
    past.age(end_ns.saturating_add(passed_ns));
    Ok(past)
}
