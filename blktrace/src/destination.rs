//! Keeps a recording out of sight until it is whole.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::error::Error;

const PREFIX: &str = ".importing-";

pub struct Destination<Scratch = TempDir> {
    out: PathBuf,
    /// Removed with all that it holds when this is dropped.
    scratch: Scratch,
}

impl Destination {
    pub fn new(out: &Path) -> Result<Self, Error> {
        Self::with_scratch(out, |parent| TempDir::with_prefix_in(PREFIX, parent))
    }
}

impl<Scratch: AsRef<Path>> Destination<Scratch> {
    /// `out` must be absent or an empty folder. `scratch_in` makes a new folder in the given one.
    pub fn with_scratch(
        out: &Path,
        scratch_in: impl Fn(&Path) -> io::Result<Scratch>,
    ) -> Result<Self, Error> {
        let exists = is_empty_folder(out)?;
        let absolute = std::path::absolute(out).map_err(Error::writing(out))?;
        let parent = absolute.parent().unwrap_or(&absolute);
        let device = |path: &Path| path.metadata().map(|found| found.dev()).ok();
        let scratch = if exists {
            // A rename cannot leave its file system, and the parent may not be ours to write.
            let beside = scratch_in(parent).ok();
            let beside = beside.filter(|beside| device(beside.as_ref()) == device(out));
            beside.map_or_else(|| scratch_in(out), Ok)
        } else {
            fs::create_dir_all(parent).and_then(|()| scratch_in(parent))
        };
        let destination =
            Self { out: out.to_owned(), scratch: scratch.map_err(Error::writing(out))? };
        fs::create_dir(destination.recording()).map_err(Error::writing(out))?;
        Ok(destination)
    }

    pub fn scratch(&self) -> &Path {
        self.scratch.as_ref()
    }

    pub fn scratch_folder(&self) -> &Scratch {
        &self.scratch
    }

    /// Where to write the recording.
    pub fn recording(&self) -> PathBuf {
        self.scratch().join("recording")
    }

    /// A rename replaces no folder that holds anything, so nothing that appeared meanwhile is lost.
    pub fn publish(&self) -> Result<(), Error> {
        let (recording, out) = (self.recording(), &self.out);
        if !out.exists() {
            return fs::rename(recording, out).map_err(Error::writing(out));
        }
        let mut moved = Vec::new();
        let mut move_all = || {
            for folder in fs::read_dir(&recording)?.collect::<Result<Vec<_>, _>>()? {
                fs::rename(folder.path(), out.join(folder.file_name()))?;
                moved.push(out.join(folder.file_name()));
            }
            Ok(())
        };
        move_all().map_err(|cause| {
            // The error that is reported is the first.
            moved.iter().for_each(|folder| drop(fs::remove_dir_all(folder)));
            Error::writing(out)(cause)
        })
    }
}

/// False if it is absent, and an error if it is anything else.
fn is_empty_folder(path: &Path) -> Result<bool, Error> {
    match fs::read_dir(path).map(|mut entries| entries.next()) {
        Ok(None) => Ok(true),
        Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => Ok(false),
        Err(error) if !path.is_symlink() && !path.is_file() => Err(Error::writing(path)(error)),
        _ => Err(Error::Occupied(path.to_owned())),
    }
}
