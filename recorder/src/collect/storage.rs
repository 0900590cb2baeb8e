//! The collector's folder: files are added and never replaced, and its size is bounded.

use std::collections::BTreeMap;
use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use iorec_schema::layout::TEMPORARY_SUFFIX;

use super::retention::{BLOCK_BYTES, bytes_in, delete_oldest};
use crate::folder::create::create_all;
use crate::folder::{self, LockedFolder, allocated_bytes};
use crate::host::text::list_folder;
use crate::notice::Notifier;
use crate::protocol::host_folder;

const FILE_MODE: u32 = 0o640;
/// Deletion frees this share of the limit, so that it is seldom needed.
const STEPS_IN_LIMIT: u64 = 64;

#[derive(Debug)]
pub enum Notice {
    /// It is not repeated until a file has been stored again.
    CannotStore { folder: PathBuf, cause: io::Error },
}

struct Usage {
    folder: LockedFolder,
    hosts: BTreeMap<String, u64>,
    /// Set aside for files on their way.
    reserved: u64,
    incoming_files: u64,
    is_failing: bool,
}

impl Usage {
    fn count(&mut self, root: &Path) {
        let hosts = list_folder(root).into_iter().filter(|host| host_folder(host) == *host);
        let sizes = hosts.map(|host| (bytes_in(&root.join(&host)), host));
        self.hosts =
            sizes.filter(|&(bytes, _)| bytes > 0).map(|(bytes, host)| (host, bytes)).collect();
    }

    fn bytes(&self) -> u64 {
        self.hosts.values().sum()
    }
}

pub struct Storage {
    root: PathBuf,
    group: Option<u32>,
    limit: u64,
    usage: Mutex<Usage>,
    notifier: Notifier<Notice>,
}

pub enum Outcome {
    New,
    Same,
    Different,
    NotParquet,
}

impl Storage {
    pub fn open(
        path: &Path,
        group: Option<u32>,
        limit: u64,
        notifier: Notifier<Notice>,
    ) -> Result<Self, folder::Error> {
        let (folder, hosts) = (LockedFolder::open(path, group)?, BTreeMap::new());
        let mut usage = Usage { folder, hosts, reserved: 0, incoming_files: 0, is_failing: false };
        usage.count(path);
        Ok(Self { root: path.to_owned(), group, limit, usage: Mutex::new(usage), notifier })
    }

    fn usage(&self) -> MutexGuard<'_, Usage> {
        self.usage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn has(&self, host: &str, file: &Path) -> bool {
        self.root.join(host).join(file).exists()
    }

    pub fn report(&self, cause: io::Error) {
        if !std::mem::replace(&mut self.usage().is_failing, true) {
            self.notifier.notify(Notice::CannotStore { folder: self.root.clone(), cause });
        }
    }

    /// Sets room aside for a file. Files on their way have a quarter of the limit to themselves, so
    /// that a client that sends nothing after its headers costs nobody a segment.
    pub fn reserve(&self, length: u64) -> io::Result<IncomingFile<'_>> {
        let mut usage = self.usage();
        if usage.reserved + length > self.limit / 4 {
            return Err(io::Error::other("too much is arriving at once"));
        }
        if !usage.folder.is_in_place() {
            usage.folder = LockedFolder::open(&self.root, self.group).map_err(io::Error::other)?;
            usage.count(&self.root);
        }
        // On a disk that is smaller than the limit, the oldest make way too.
        let needed = usage.reserved + length + 2 * BLOCK_BYTES;
        if let Some(lacking) = usage.folder.space().and_then(|(_, free)| needed.checked_sub(free)) {
            let room = usage.bytes().saturating_sub(lacking);
            self.shrink(&mut usage, room, None)?;
        }
        usage.incoming_files += 1;
        let path = self.root.join(format!(".{}{TEMPORARY_SUFFIX}", usage.incoming_files));
        let file = OpenOptions::new()
            .read(true)
            .write(true)
            .create_new(true)
            .mode(FILE_MODE)
            .open(&path)?;
        usage.reserved += length;
        Ok(IncomingFile { storage: self, path, file, length })
    }

    /// Deletes from the host that has the most, so that one cannot push the others out. It leaves the
    /// segment that `spared` is part of, while that lacks its marker.
    fn shrink(&self, usage: &mut Usage, room: u64, spared: Option<&Path>) -> io::Result<()> {
        while usage.bytes() > room {
            let Some((host, bytes)) = usage.hosts.iter_mut().max_by_key(|(_, bytes)| **bytes)
            else {
                break;
            };
            let (root, host) = (self.root.join(host), host.clone());
            let freed = delete_oldest(&root, (room / STEPS_IN_LIMIT).max(1), spared)?;
            *bytes = bytes.saturating_sub(freed);
            if fs::remove_dir(&root).is_ok() {
                usage.hosts.remove(&host);
            } else if freed == 0 {
                // Someone may have tidied up by hand.
                usage.count(&self.root);
                break;
            }
        }
        Ok(())
    }
}

/// A file on its way. Dropping it frees its room.
pub struct IncomingFile<'a> {
    storage: &'a Storage,
    path: PathBuf,
    file: File,
    length: u64,
}

impl IncomingFile<'_> {
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all(bytes)
    }

    pub fn commit(self, host: &str, file: &Path) -> io::Result<Outcome> {
        let has_magic_at = |offset| {
            let mut found = [0; 4];
            self.file.read_exact_at(&mut found, offset).is_ok() && found == *b"PAR1"
        };
        if !has_magic_at(0) || !has_magic_at(self.length.saturating_sub(4)) {
            return Ok(Outcome::NotParquet);
        }
        self.file.sync_data()?;
        let host_root = self.storage.root.join(host);
        let path = host_root.join(file);
        let folder = path.parent().unwrap_or(&path);
        // Held throughout, so that no other file takes the name and no deletion the folder.
        let mut usage = self.storage.usage();
        match fs::read(&path) {
            Ok(stored) if stored == fs::read(&self.path)? => return Ok(Outcome::Same),
            Ok(_) => return Ok(Outcome::Different),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
        let new_folders =
            [&*host_root, folder].iter().filter(|folder| !folder.exists()).count() as u64;
        let bytes = allocated_bytes(&self.file.metadata()?) + new_folders * BLOCK_BYTES;
        create_all(folder)?;
        fs::rename(&self.path, &path)?;
        *usage.hosts.entry(host.to_owned()).or_default() += bytes;
        usage.is_failing = false;
        self.storage.shrink(
            &mut usage,
            self.storage.limit - self.storage.limit / 4,
            Some(&path),
        )?;
        drop(usage);
        // Its folder is gone if it was itself the oldest.
        let _ = File::open(folder).and_then(|folder| folder.sync_all());
        Ok(Outcome::New)
    }
}

impl Drop for IncomingFile<'_> {
    fn drop(&mut self) {
        // A file that was committed has another name by now.
        let _ = fs::remove_file(&self.path);
        self.storage.usage().reserved -= self.length;
    }
}
