//! The collector's folder: files are added and never replaced, and its size is bounded.

use std::collections::BTreeMap;
use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use iorec_schema::layout::{SUMMARIES, TEMPORARY_SUFFIX, TRIGGERS};

use crate::error::Error;
use crate::host::list_folder;
use crate::store::folder::{Folder, create_all};
use crate::store::stored::{Stored, allocated_bytes};
use crate::upload::host_folder;

const FILE_MODE: u32 = 0o640;
/// What a folder is counted as.
const BLOCK_BYTES: u64 = 4096;
/// Summaries and triggers outlast the segments of their time by this much.
const STANDALONE_NS: i64 = 86_400_000_000_000;
/// Deletion frees this share of the limit, so that it is seldom needed.
const STEPS_IN_LIMIT: u64 = 64;

struct Ledger {
    folder: Folder,
    hosts: BTreeMap<String, u64>,
    /// Set aside for files on their way.
    expected: u64,
    arrivals: u64,
    is_failing: bool,
}

impl Ledger {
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

pub struct Vault {
    root: PathBuf,
    limit: u64,
    ledger: Mutex<Ledger>,
}

pub enum Stowed {
    New,
    Same,
    Different,
    NotParquet,
}

impl Vault {
    pub fn open(path: &Path, limit: u64) -> Result<Self, Error> {
        let (folder, hosts) = (Folder::open(path)?, BTreeMap::new());
        let mut ledger = Ledger { folder, hosts, expected: 0, arrivals: 0, is_failing: false };
        ledger.count(path);
        Ok(Self { root: path.to_owned(), limit, ledger: Mutex::new(ledger) })
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn has(&self, host: &str, file: &Path) -> bool {
        self.root.join(host).join(file).exists()
    }

    pub fn report(&self, error: &io::Error) {
        if !std::mem::replace(&mut self.ledger().is_failing, true) {
            say!("iorec: warning: cannot store in {}: {error}", self.root.display());
        }
    }

    /// Sets room aside for a file. Files on their way have a quarter of the limit to themselves, so
    /// that a client that sends nothing after its headers costs nobody a segment.
    pub fn expect(&self, length: u64) -> io::Result<Arrival<'_>> {
        let mut ledger = self.ledger();
        if ledger.expected + length > self.limit / 4 {
            return Err(io::Error::other("too much is arriving at once"));
        }
        if !ledger.folder.is_in_place() {
            ledger.folder = Folder::open(&self.root).map_err(io::Error::other)?;
            ledger.count(&self.root);
        }
        // On a disk that is smaller than the limit, the oldest make way too.
        let needed = ledger.expected + length + 2 * BLOCK_BYTES;
        if let Some(lacking) = ledger.folder.space().and_then(|(_, free)| needed.checked_sub(free))
        {
            let room = ledger.bytes().saturating_sub(lacking);
            self.shrink(&mut ledger, room, None)?;
        }
        ledger.arrivals += 1;
        let path = self.root.join(format!(".{}{TEMPORARY_SUFFIX}", ledger.arrivals));
        let file = OpenOptions::new()
            .read(true)
            .write(true)
            .create_new(true)
            .mode(FILE_MODE)
            .open(&path)?;
        ledger.expected += length;
        Ok(Arrival { vault: self, path, file, length })
    }

    /// Deletes from the host that has the most, so that one cannot push the others out. It leaves the
    /// segment that `spared` is part of, while that lacks its marker.
    fn shrink(&self, ledger: &mut Ledger, room: u64, spared: Option<&Path>) -> io::Result<()> {
        while ledger.bytes() > room {
            let Some((host, bytes)) = ledger.hosts.iter_mut().max_by_key(|(_, bytes)| **bytes)
            else {
                break;
            };
            let (root, host) = (self.root.join(host), host.clone());
            let freed = delete_oldest(&root, (room / STEPS_IN_LIMIT).max(1), spared)?;
            *bytes = bytes.saturating_sub(freed);
            if fs::remove_dir(&root).is_ok() {
                ledger.hosts.remove(&host);
            } else if freed == 0 {
                // Someone may have tidied up by hand.
                ledger.count(&self.root);
                break;
            }
        }
        Ok(())
    }
}

fn bytes_in(host: &Path) -> u64 {
    let folders =
        list_folder(host).into_iter().map(|folder| Stored::all_in_folder(host, folder.as_ref()));
    let sizes = folders
        .filter(|content| !content.is_empty())
        .map(|content| content.iter().map(|stored| stored.bytes).sum::<u64>() + BLOCK_BYTES);
    Some(sizes.sum()).filter(|&bytes| bytes > 0).map_or(0, |bytes: u64| bytes + BLOCK_BYTES)
}

/// Returns the space freed.
fn delete_oldest(host: &Path, wanted: u64, spared: Option<&Path>) -> io::Result<u64> {
    let is_spared = |stored: &Stored| {
        !stored.is_segment() && stored.files().any(|file| Some(&*host.join(file)) == spared)
    };
    let content = |folder: &str| {
        let mut found = Stored::all_in_folder(host, folder.as_ref());
        found.retain(|stored| !is_spared(stored));
        found
    };
    let hours = list_folder(host)
        .into_iter()
        .filter(|folder| ![SUMMARIES, TRIGGERS].contains(&folder.as_str()));
    let mut candidates =
        hours.map(|hour| content(&hour)).find(|found| !found.is_empty()).unwrap_or_default();
    let horizon_ns = candidates
        .first()
        .map_or(i64::MAX, |oldest| oldest.name.start_ns.saturating_sub(STANDALONE_NS));
    let standalone = [SUMMARIES, TRIGGERS].into_iter().flat_map(content);
    candidates.splice(0..0, standalone.filter(|stored| stored.name.end_ns < horizon_ns));
    let mut freed = 0;
    for stored in candidates {
        if freed >= wanted {
            break;
        }
        stored.remove(host)?;
        let has_folder = host.join(stored.last_file()).parent().is_some_and(Path::exists);
        freed += stored.bytes + if has_folder { 0 } else { BLOCK_BYTES };
    }
    Ok(freed)
}

/// A file on its way. Dropping it frees its room.
pub struct Arrival<'a> {
    vault: &'a Vault,
    path: PathBuf,
    file: File,
    length: u64,
}

impl Arrival<'_> {
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all(bytes)
    }

    pub fn stow(self, host: &str, file: &Path) -> io::Result<Stowed> {
        let has_magic_at = |offset| {
            let mut found = [0; 4];
            self.file.read_exact_at(&mut found, offset).is_ok() && found == *b"PAR1"
        };
        if !has_magic_at(0) || !has_magic_at(self.length.saturating_sub(4)) {
            return Ok(Stowed::NotParquet);
        }
        self.file.sync_data()?;
        let host_root = self.vault.root.join(host);
        let path = host_root.join(file);
        let folder = path.parent().unwrap_or(&path);
        // Held throughout, so that no other file takes the name and no deletion the folder.
        let mut ledger = self.vault.ledger();
        match fs::read(&path) {
            Ok(stored) if stored == fs::read(&self.path)? => return Ok(Stowed::Same),
            Ok(_) => return Ok(Stowed::Different),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
        let new_folders =
            [&*host_root, folder].iter().filter(|folder| !folder.exists()).count() as u64;
        let bytes = allocated_bytes(&self.file.metadata()?) + new_folders * BLOCK_BYTES;
        create_all(folder)?;
        fs::rename(&self.path, &path)?;
        *ledger.hosts.entry(host.to_owned()).or_default() += bytes;
        ledger.is_failing = false;
        self.vault.shrink(&mut ledger, self.vault.limit - self.vault.limit / 4, Some(&path))?;
        drop(ledger);
        // Its folder is gone if it was itself the oldest.
        let _ = File::open(folder).and_then(|folder| folder.sync_all());
        Ok(Stowed::New)
    }
}

impl Drop for Arrival<'_> {
    fn drop(&mut self) {
        // A file that was stowed has another name by now.
        let _ = fs::remove_file(&self.path);
        self.vault.ledger().expected -= self.length;
    }
}
