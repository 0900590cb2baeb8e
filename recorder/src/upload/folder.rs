//! `file://`: a second disk or a network mount.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use iorec_schema::layout::TEMPORARY_SUFFIX;
use reqwest::Url;
use rustix::fs::{AtFlags, CWD, StatxFlags, statx};

use super::error::{Failure, Refusal, TargetProblem};
use crate::error::first_line;
use crate::folder::create::create_all;
use crate::host::feedback::FeedbackGuard;

const FILE_MODE: u32 = 0o640;

pub struct FolderTarget(Arc<Destination>);

struct Destination {
    root: PathBuf,
    guard: FeedbackGuard,
    /// Where its file system was mounted at the start.
    mount_point: PathBuf,
    /// The mount that was last found in order.
    checked_mount: Mutex<Option<u64>>,
}

impl FolderTarget {
    pub fn new(url: &str, out: &Path, guard: FeedbackGuard) -> Result<Self, TargetProblem> {
        let parsed =
            Url::parse(url).ok().filter(|url| url.query().is_none() && url.fragment().is_none());
        let root = parsed.and_then(|url| url.to_file_path().ok());
        let root = root.ok_or(TargetProblem::NotAPath)?;
        if std::path::absolute(out).is_ok_and(|out| root.starts_with(out)) {
            return Err(TargetProblem::InsideRecording);
        }
        Ok(Self(Arc::new(Destination {
            mount_point: mount_point_of(&root),
            root,
            guard,
            checked_mount: Mutex::default(),
        })))
    }

    pub fn root(&self) -> &Path {
        &self.0.root
    }

    /// A network mount can hang for good, so the work is done by another thread, and one at a time.
    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T, Failure> {
        let failed =
            |error: io::Error| Failure::Outage(format!("{}: {error}", self.root().display()));
        if Arc::strong_count(&self.0) > 1 {
            return Err(failed(io::Error::other("it does not answer")));
        }
        let destination = Arc::clone(&self.0);
        let done = tokio::task::spawn_blocking(move || {
            destination.check().and_then(|()| work(&destination.root))
        });
        done.await.unwrap_or_else(|error| Err(error.into())).map_err(failed)
    }

    pub async fn has(&self, host: &str, file: &Path) -> Result<bool, Failure> {
        let file = Path::new(host).join(file);
        let found = self.run(move |root| if_there(root.join(file).metadata())).await?;
        Ok(found.is_some_and(|found| found.is_file() && found.len() > 0))
    }

    pub async fn put(&self, host: &str, file: &Path, content: Vec<u8>) -> Result<(), Failure> {
        let file = Path::new(host).join(file);
        let put = move |root: &Path| match if_there(fs::read(root.join(&file)))? {
            Some(found) => Ok(found == content),
            None => write_new(&root.join(&file), &content).map(|()| true),
        };
        self.run(put).await?.then_some(()).ok_or(Failure::Refused(Refusal::NameTaken))
    }
}

impl Destination {
    /// Once its file system is unmounted, the path leads nowhere, or to the disk beneath.
    fn check(&self) -> io::Result<()> {
        let mount = mount_of(&self.root)?;
        let mut checked = self.checked_mount.lock().unwrap_or_else(PoisonError::into_inner);
        if *checked != Some(mount) {
            if !mount_point_of(&self.root).starts_with(&self.mount_point) {
                return Err(io::Error::other(format!(
                    "{} is no longer mounted",
                    self.mount_point.display()
                )));
            }
            self.guard.check(&self.root).map_err(|error| io::Error::other(first_line(&error)))?;
            *checked = Some(mount);
        }
        Ok(())
    }
}

fn mount_of(path: &Path) -> io::Result<u64> {
    Ok(statx(CWD, path, AtFlags::empty(), StatxFlags::MNT_ID)?.stx_mnt_id)
}

/// The path need not exist yet.
fn mount_point_of(path: &Path) -> PathBuf {
    let real =
        path.ancestors().find_map(|ancestor| ancestor.canonicalize().ok()).unwrap_or_default();
    let mount = mount_of(&real).ok();
    real.ancestors()
        .take_while(|ancestor| mount_of(ancestor).ok() == mount)
        .last()
        .unwrap_or(&real)
        .to_owned()
}

fn if_there<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

fn write_new(path: &Path, content: &[u8]) -> io::Result<()> {
    // The same for each try, so that a kill leaves no more than the next run overwrites.
    let mut temporary = path.as_os_str().to_owned();
    temporary.push(TEMPORARY_SUFFIX);
    let write = || {
        let folder = path.parent().unwrap_or(path);
        create_all(folder)?;
        let mut copy = OpenOptions::new()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(FILE_MODE)
            .open(&temporary)?;
        copy.write_all(content)?;
        copy.sync_data()?;
        fs::rename(&temporary, path)?;
        // Some network file systems cannot sync a folder, and need not.
        let _ = File::open(folder).and_then(|folder| folder.sync_all());
        Ok(())
    };
    write().inspect_err(|_| drop(fs::remove_file(&temporary)))
}
