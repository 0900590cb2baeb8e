//! Measures one host's folder, and chooses what to delete from it.

use std::io;
use std::path::Path;

use iorec_schema::layout::{SUMMARIES, THINNED, TRIGGERS};

use crate::folder::FileSet;
use crate::host::text::list_folder;

/// What a folder is counted as.
pub const BLOCK_BYTES: u64 = 4096;
/// Summaries and triggers outlast the segments of their time by this much.
const STANDALONE_NS: i64 = 86_400_000_000_000;

pub fn bytes_in(host: &Path) -> u64 {
    let folders =
        list_folder(host).into_iter().map(|folder| FileSet::all_in_folder(host, folder.as_ref()));
    let sizes = folders
        .filter(|content| !content.is_empty())
        .map(|content| content.iter().map(|set| set.bytes).sum::<u64>() + BLOCK_BYTES);
    Some(sizes.sum()).filter(|&bytes| bytes > 0).map_or(0, |bytes: u64| bytes + BLOCK_BYTES)
}

/// First those whose time a coarser one holds too, and then the oldest.
fn in_order_of_deletion(pieces: Vec<FileSet>) -> Vec<FileSet> {
    let coarse =
        Vec::from_iter(pieces.iter().map(|set| set.name.clone()).filter(|name| name.sequence > 0));
    let (mut replaced, only): (Vec<_>, _) =
        pieces.into_iter().partition(|set| coarse.iter().any(|name| name.replaces(&set.name)));
    replaced.extend(only);
    replaced
}

/// Returns the space freed. The thinned past goes only while it takes more than half.
pub fn delete_oldest(
    host: &Path,
    held_bytes: u64,
    wanted: u64,
    spared: Option<&Path>,
) -> io::Result<u64> {
    let is_spared = |set: &FileSet| {
        !set.is_segment() && set.files().any(|file| Some(&*host.join(file)) == spared)
    };
    let content = |folder: &str| {
        let mut found = FileSet::all_in_folder(host, folder.as_ref());
        found.retain(|set| !is_spared(set));
        found
    };
    let hours = list_folder(host)
        .into_iter()
        .filter(|folder| ![SUMMARIES, THINNED, TRIGGERS].contains(&folder.as_str()));
    let mut candidates =
        hours.map(|hour| content(&hour)).find(|found| !found.is_empty()).unwrap_or_default();
    let horizon_ns = candidates
        .first()
        .map_or(i64::MAX, |oldest| oldest.name.start_ns.saturating_sub(STANDALONE_NS));
    let standalone = [SUMMARIES, TRIGGERS].into_iter().flat_map(content);
    candidates.splice(0..0, standalone.filter(|set| set.name.end_ns < horizon_ns));
    let pieces = content(THINNED);
    if candidates.is_empty() || pieces.iter().map(|set| set.bytes).sum::<u64>() > held_bytes / 2 {
        candidates.splice(0..0, in_order_of_deletion(pieces));
    }
    let mut freed = 0;
    for set in candidates {
        if freed >= wanted {
            break;
        }
        set.remove(host)?;
        let has_folder = host.join(set.last_file()).parent().is_some_and(Path::exists);
        freed += set.bytes + if has_folder { 0 } else { BLOCK_BYTES };
    }
    Ok(freed)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::ops::Range;
    use std::path::PathBuf;

    use iorec_schema::layout::SegmentName;
    use iorec_schema::thinned::PIECE;

    use super::*;

    const MINUTE_NS: i64 = 60_000_000_000;
    const SEGMENT: &str = "segment";

    fn write(host: &Path, table: &str, minutes: Range<i64>, grade: i64, kib: usize) -> PathBuf {
        let name =
            SegmentName::new(minutes.start * MINUTE_NS, minutes.end * MINUTE_NS, "run", grade);
        let path = host.join(name.path(table));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, vec![1; kib << 10]).unwrap();
        path
    }

    /// The positions of the files, as they go one at a time.
    fn order_of_deletion(host: &Path, files: &[PathBuf]) -> Vec<usize> {
        let mut order = Vec::new();
        while delete_oldest(host, bytes_in(host), 1, None).unwrap() > 0 {
            let gone = (0..files.len()).find(|at| !files[*at].exists() && !order.contains(at));
            order.push(gone.unwrap());
        }
        order
    }

    #[test]
    fn old_pieces_outlast_newer_segments_until_they_take_more_than_half() {
        let folder = tempfile::tempdir().unwrap();
        let host = folder.path();
        let files = [
            write(host, PIECE, 0..1, 0, 64),
            write(host, PIECE, 1..2, 0, 64),
            write(host, SEGMENT, 9000..9001, 0, 80),
            write(host, SEGMENT, 9001..9002, 1, 80),
        ];
        assert_eq!(order_of_deletion(host, &files), [2, 0, 3, 1]);
    }

    #[test]
    fn pieces_whose_time_a_coarser_one_holds_go_before_any_time_is_lost() {
        let folder = tempfile::tempdir().unwrap();
        let host = folder.path();
        let pieces = [(0..1, 0), (60..120, 200), (60..61, 0), (119..120, 0), (120..121, 0)];
        let files = pieces.map(|(minutes, grade)| write(host, PIECE, minutes, grade, 64));
        assert_eq!(order_of_deletion(host, &files), [2, 3, 0, 1, 4]);
    }
}
