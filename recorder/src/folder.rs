//! The output folder: one recorder at a time, and no more than `--keep` bytes of segments.

use std::collections::{BTreeMap, VecDeque};
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};

use iorec_schema::layout::{SegmentName, TEMPORARY_SUFFIX};
use iorec_schema::rows::Segment;
use iorec_schema::table::Row;

use crate::error::Error;

const DEFAULT_KEEP: u64 = 256 << 20;
const MODE: u32 = 0o750;
const SET_GROUP_ID: u32 = 0o2000;

/// A segment's files, the marker last, and the space that they take.
struct Stored {
    files: Vec<PathBuf>,
    bytes: u64,
}

pub struct Folder {
    path: PathBuf,
    /// Holds the lock.
    _handle: File,
    pub keep_bytes: u64,
    segments: VecDeque<Stored>,
    bytes: u64,
    has_deleted: bool,
}

impl Folder {
    pub fn open(path: &Path, keep_bytes: Option<u64>) -> Result<Self, Error> {
        let failed = |cause| Error::Folder { path: path.to_owned(), cause };
        create(path).map_err(failed)?;
        rustix::fs::accessat(
            rustix::fs::CWD,
            path,
            rustix::fs::Access::WRITE_OK,
            rustix::fs::AtFlags::EACCESS,
        )
        .map_err(|errno| failed(errno.into()))?;
        let handle = File::open(path).map_err(failed)?;
        match handle.try_lock() {
            Err(TryLockError::WouldBlock) => {
                return Err(Error::FolderInUse { path: path.to_owned() });
            }
            // Some network file systems cannot lock a folder. Runs never share a file name.
            Ok(()) | Err(TryLockError::Error(_)) => {}
        }
        let space = rustix::fs::fstatvfs(&handle).map_err(|errno| failed(errno.into()))?;
        let keep_bytes =
            keep_bytes.unwrap_or(default_keep(space.f_blocks.saturating_mul(space.f_frsize)));
        let mut folder = Self {
            path: path.to_owned(),
            _handle: handle,
            keep_bytes,
            segments: VecDeque::new(),
            bytes: 0,
            has_deleted: false,
        };
        folder.remove_temporary_files();
        folder.adopt_earlier_runs().map_err(failed)?;
        Ok(folder)
    }

    /// Counts the segments that earlier runs left, but only where a recorder puts them.
    fn adopt_earlier_runs(&mut self) -> io::Result<()> {
        let mut earlier = BTreeMap::<SegmentName, Vec<(bool, PathBuf)>>::new();
        for hour in fs::read_dir(&self.path)? {
            let hour = hour?;
            for file in fs::read_dir(hour.path()).into_iter().flatten().flatten() {
                if let Some((name, table)) = SegmentName::parse(&file.file_name().to_string_lossy())
                    && name.folder() == hour.file_name()
                {
                    earlier.entry(name).or_default().push((table == Segment::TABLE, file.path()));
                }
            }
        }
        for mut files in earlier.into_values() {
            files.sort();
            self.add(files.into_iter().map(|(_, path)| path).collect());
        }
        Ok(())
    }

    /// Returns the size of the files' content.
    pub fn add(&mut self, files: Vec<PathBuf>) -> u64 {
        let metadata: Vec<_> = files.iter().filter_map(|file| fs::metadata(file).ok()).collect();
        let bytes = metadata.iter().map(|file| (file.blocks() * 512).max(file.len())).sum();
        self.bytes += bytes;
        self.segments.push_back(Stored { files, bytes });
        metadata.iter().map(fs::Metadata::len).sum()
    }

    /// Deletes the oldest segments until `reserve_bytes` more would fit. The newest always stays.
    pub fn make_room(&mut self, reserve_bytes: u64) {
        while self.bytes + reserve_bytes > self.keep_bytes && self.segments.len() > 1 {
            let Some(oldest) = self.segments.pop_front() else { break };
            if !std::mem::replace(&mut self.has_deleted, true) {
                say!(
                    "iorec: {} has reached --keep, so its oldest segments are being deleted",
                    self.path.display()
                );
            }
            self.bytes -= oldest.bytes;
            for file in oldest.files.iter().rev() {
                if let Err(error) = fs::remove_file(file)
                    && error.kind() != io::ErrorKind::NotFound
                {
                    say!("iorec: cannot delete {}: {error}", file.display());
                }
            }
            // This fails, as it should, while the hour has other segments.
            let _ = oldest.files.first().and_then(|file| file.parent()).map(fs::remove_dir);
        }
    }

    fn remove_temporary_files(&self) {
        for file in fs::read_dir(&self.path).into_iter().flatten().flatten() {
            if file.file_name().to_string_lossy().ends_with(TEMPORARY_SUFFIX) {
                // One that stays does no harm: nothing reads it, and this run uses other names.
                let _ = fs::remove_file(file.path());
            }
        }
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        self.remove_temporary_files();
    }
}

/// /run is small on a small host, and much else breaks when it is full.
fn default_keep(file_system_bytes: u64) -> u64 {
    match file_system_bytes {
        // Some file systems, such as ramfs, have no size.
        0 => DEFAULT_KEEP,
        bytes => DEFAULT_KEEP.min(bytes / 4),
    }
}

/// Under sudo, a new folder and all in it get the caller's group, so that they can query it.
fn create(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    DirBuilder::new().mode(MODE).create(path).map_err(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => io::ErrorKind::NotADirectory.into(),
        _ => error,
    })?;
    let group = std::env::var("SUDO_GID").ok().and_then(|group| group.parse().ok());
    if group.is_some() && rustix::process::getuid().is_root() && chown(path, None, group).is_ok() {
        fs::set_permissions(path, fs::Permissions::from_mode(MODE | SET_GROUP_ID))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write_segment(root: &Path, sequence: i64) -> PathBuf {
        let name = SegmentName::new(
            sequence * 1_000_000_000,
            (sequence + 1) * 1_000_000_000,
            "run",
            sequence,
        );
        fs::create_dir_all(root.join(name.folder())).unwrap();
        let path = |table| root.join(name.folder()).join(name.file_name(table));
        fs::write(path("block"), vec![1; 60 << 10]).unwrap();
        fs::write(path("segment"), [1]).unwrap();
        path("segment")
    }

    #[test]
    fn only_the_oldest_segments_are_deleted_and_nothing_else() {
        let root = tempfile::tempdir().unwrap();
        let markers: Vec<_> = (0..4).map(|sequence| write_segment(root.path(), sequence)).collect();
        let saved = write_segment(&root.path().join("saved"), 0);
        let notes = markers[0].with_file_name("notes.parquet");
        fs::write(&notes, "mine").unwrap();

        Folder::open(root.path(), Some(150 << 10)).unwrap().make_room(0);
        assert_eq!(
            markers.iter().map(|marker| marker.exists()).collect::<Vec<_>>(),
            [false, false, true, true]
        );
        assert!(saved.exists() && notes.exists());
    }

    #[test]
    fn the_default_leaves_room_on_a_small_file_system() {
        assert_eq!([0, 100 << 20, 1 << 40].map(default_keep), [256 << 20, 25 << 20, 256 << 20]);
    }

    #[test]
    fn two_recorders_cannot_share_a_folder() {
        let root = tempfile::tempdir().unwrap();
        let _first = Folder::open(root.path(), None).unwrap();
        assert!(matches!(Folder::open(root.path(), None), Err(Error::FolderInUse { .. })));
    }
}
