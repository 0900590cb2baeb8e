//! A snapshot in the making. It is neither listed nor counted until it is whole.

use std::path::{Path, PathBuf};
use std::{fs, io};

use iorec_schema::layout::{SNAPSHOTS, TEMPORARY_SUFFIX};

use crate::folder::create::create_all;

/// Dropping it leaves nothing of it.
pub struct Draft {
    pub folder: PathBuf,
}

impl Draft {
    pub fn new(root: &Path) -> io::Result<Self> {
        Self::clear_away(root);
        let draft = Self::place(root);
        create_all(&draft.folder).map(|()| draft)
    }

    /// Removes the one that a killed recorder may have left.
    pub fn clear_away(root: &Path) {
        drop(Self::place(root));
    }

    fn place(root: &Path) -> Self {
        Self { folder: root.join(SNAPSHOTS).join(format!(".draft{TEMPORARY_SUFFIX}")) }
    }

    pub fn publish(self, name: &str) -> io::Result<()> {
        fs::rename(&self.folder, self.folder.with_file_name(name))
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        // One that was published has another name by now.
        let _ = fs::remove_dir_all(&self.folder);
    }
}
