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
/// A Parquet file begins and ends with it.
const MAGIC: &[u8; 4] = b"PAR1";
/// On a full disk, files on their way wait in this much memory. One alone may be larger.
const HELD_BYTES: u64 = 64 << 20;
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
    /// The part of that which is in memory.
    held: u64,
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

    /// How much must go before the disk can take one more file beside those being written to it.
    fn lacking_for(&self, length: u64) -> u64 {
        let needed = self.reserved - self.held + length + 2 * BLOCK_BYTES;
        self.folder.space().map_or(0, |(_, free)| needed.saturating_sub(free))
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
        let mut usage =
            Usage { folder, hosts, reserved: 0, held: 0, incoming_files: 0, is_failing: false };
        usage.count(path);
        Ok(Self { root: path.to_owned(), group, limit, usage: Mutex::new(usage), notifier })
    }

    fn usage(&self) -> MutexGuard<'_, Usage> {
        self.usage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn file_system_bytes(&self) -> Option<u64> {
        self.usage().folder.space().map(|(size, _)| size)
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
        // On a full disk the oldest make way too, but only for a file that is whole and new.
        let is_held = usage.lacking_for(length) > 0;
        if is_held && usage.held > 0 && usage.held + length > HELD_BYTES {
            return Err(io::Error::other("too much is arriving at once for a full disk"));
        }
        usage.incoming_files += 1;
        let path = self.root.join(format!(".{}{TEMPORARY_SUFFIX}", usage.incoming_files));
        let content =
            if is_held { Content::Held(Vec::new()) } else { Content::Written(create(&path)?) };
        usage.reserved += length;
        usage.held += if is_held { length } else { 0 };
        Ok(IncomingFile { storage: self, path, content, length })
    }

    /// Deletes nothing if that could not free enough.
    fn free_disk_for(&self, usage: &mut Usage, length: u64, path: &Path) -> io::Result<()> {
        let room = usage.bytes().checked_sub(usage.lacking_for(length));
        self.shrink(usage, room.ok_or(ErrorKind::StorageFull)?, Some(path))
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
            let freed = delete_oldest(&root, *bytes, (room / STEPS_IN_LIMIT).max(1), spared)?;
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

fn create(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).write(true).create_new(true).mode(FILE_MODE).open(path)
}

enum Content {
    Written(File),
    /// The disk had no room for it.
    Held(Vec<u8>),
}

/// A file on its way. Dropping it frees its room.
pub struct IncomingFile<'a> {
    storage: &'a Storage,
    path: PathBuf,
    content: Content,
    length: u64,
}

impl IncomingFile<'_> {
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        match &mut self.content {
            Content::Written(file) => file.write_all(bytes),
            Content::Held(held) => held.write_all(bytes),
        }
    }

    fn has_magic_at(&self, offset: u64) -> bool {
        let mut found = [0; 4];
        match &self.content {
            Content::Written(file) => {
                file.read_exact_at(&mut found, offset).is_ok() && found == *MAGIC
            }
            Content::Held(held) => {
                held.get(offset as usize..).is_some_and(|rest| rest.starts_with(MAGIC))
            }
        }
    }

    fn is_same_as(&self, stored: &[u8]) -> io::Result<bool> {
        match &self.content {
            Content::Written(_) => Ok(fs::read(&self.path)? == stored),
            Content::Held(held) => Ok(held == stored),
        }
    }

    pub fn commit(self, host: &str, file: &Path) -> io::Result<Outcome> {
        if !self.has_magic_at(0) || !self.has_magic_at(self.length.saturating_sub(4)) {
            return Ok(Outcome::NotParquet);
        }
        if let Content::Written(file) = &self.content {
            file.sync_data()?;
        }
        let host_root = self.storage.root.join(host);
        let path = host_root.join(file);
        let folder = path.parent().unwrap_or(&path);
        // Held throughout, so that no other file takes the name and no deletion the folder.
        let mut usage = self.storage.usage();
        match fs::read(&path) {
            Ok(stored) if self.is_same_as(&stored)? => return Ok(Outcome::Same),
            Ok(_) => return Ok(Outcome::Different),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
        if let Content::Held(held) = &self.content {
            self.storage.free_disk_for(&mut usage, self.length, &path)?;
            let mut file = create(&self.path)?;
            file.write_all(held)?;
            file.sync_data()?;
        }
        let new_folders =
            [&*host_root, folder].iter().filter(|folder| !folder.exists()).count() as u64;
        let bytes = allocated_bytes(&fs::metadata(&self.path)?) + new_folders * BLOCK_BYTES;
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
        let mut usage = self.storage.usage();
        usage.reserved -= self.length;
        usage.held -= if matches!(self.content, Content::Held(_)) { self.length } else { 0 };
    }
}
