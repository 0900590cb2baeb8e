//! `file://`: a second disk or a network mount.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use iorec_schema::layout::TEMPORARY_SUFFIX;
use reqwest::Url;

use super::target::Failure;
use crate::host::feedback::Guard;
use crate::store::folder::create_all;

const FILE_MODE: u32 = 0o640;

pub struct FolderTarget {
    pub root: PathBuf,
    guard: Guard,
    /// The file system that the guard last passed.
    checked_device: Option<u64>,
}

impl FolderTarget {
    pub fn new(url: &str, out: &Path, guard: Guard) -> Result<Self, String> {
        let parsed =
            Url::parse(url).ok().filter(|url| url.query().is_none() && url.fragment().is_none());
        let root = parsed
            .and_then(|url| url.to_file_path().ok())
            .ok_or("expected file:// and an absolute path, such as file:///mnt/evidence")?;
        if std::path::absolute(out).is_ok_and(|out| root.starts_with(out)) {
            return Err("it is inside --out".into());
        }
        Ok(Self { root, guard, checked_device: None })
    }

    fn failed(&self) -> impl FnOnce(io::Error) -> Failure {
        |error| Failure::Outage(format!("{}: {error}", self.root.display()))
    }

    /// Once its file system is unmounted, the path leads nowhere, or to the disk beneath.
    fn check(&mut self) -> Result<(), Failure> {
        let device = fs::metadata(&self.root).map_err(self.failed())?.dev();
        if self.checked_device != Some(device) {
            self.guard
                .check(&self.root)
                .map_err(|error| Failure::Outage(error.to_string().lines().take(1).collect()))?;
            self.checked_device = Some(device);
        }
        Ok(())
    }

    pub fn has(&mut self, host: &str, file: &Path) -> Result<bool, Failure> {
        self.check()?;
        self.root.join(host).join(file).try_exists().map_err(self.failed())
    }

    pub fn put(&mut self, host: &str, file: &Path, content: &[u8]) -> Result<(), Failure> {
        if self.has(host, file)? {
            return Ok(());
        }
        let path = self.root.join(host).join(file);
        // The same for each try, so that a kill leaves no more than the next run overwrites.
        let mut temporary = path.clone().into_os_string();
        temporary.push(TEMPORARY_SUFFIX);
        let write = || {
            let folder = path.parent().unwrap_or(&path);
            create_all(folder)?;
            let mut copy = OpenOptions::new()
                .write(true)
                .create(true)
                .truncate(true)
                .mode(FILE_MODE)
                .open(&temporary)?;
            copy.write_all(content)?;
            copy.sync_data()?;
            fs::rename(&temporary, &path)?;
            // Some network file systems cannot sync a folder, and need not.
            let _ = File::open(folder).and_then(|folder| folder.sync_all());
            Ok(())
        };
        write().inspect_err(|_| drop(fs::remove_file(&temporary))).map_err(self.failed())
    }
}
