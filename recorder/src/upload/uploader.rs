//! The recorder's end of the queue.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::error::Error;
use super::notice::Notice;
use super::queue::{Pending, SharedQueue, UploadState};
use super::sender::Sender;
use super::target::Target;
use crate::background;
use crate::error::{FileError, SystemError};
use crate::folder::FileSet;
use crate::folder::create::create_root;
use crate::notice::Notifier;
use crate::protocol::host_folder;

/// How long the recorder's exit waits for what is left.
const FINISH_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Uploader {
    shared: Arc<SharedQueue>,
    unstarted: Option<Sender>,
    /// The target, if that is a folder.
    pub folder: Option<PathBuf>,
}

impl Uploader {
    /// A target that is a folder is made here, for `group`: see [`create_root`].
    pub fn new(
        target: Target,
        root: &Path,
        host: &str,
        group: Option<u32>,
        notifier: Notifier<Notice>,
    ) -> Result<Self, Error> {
        if let Some(folder) = target.folder() {
            create_root(folder, group).map_err(FileError::at(folder))?;
        }
        let (shared, folder) = (Arc::<SharedQueue>::default(), target.folder().map(Path::to_owned));
        let sender = Sender {
            shared: Arc::clone(&shared),
            target,
            root: root.to_owned(),
            host: host_folder(host),
            notifier,
        };
        Ok(Self { shared, unstarted: Some(sender), folder })
    }

    /// `priority` is the thread's nice value.
    pub fn start(&mut self, priority: i32) -> Result<(), Error> {
        let Some(sender) = self.unstarted.take() else { return Ok(()) };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let started = runtime.and_then(|runtime| {
            background::spawn("iorec-upload", priority, move || sender.run(&runtime))
        });
        started.map_err(SystemError::trying_to("start uploading"))?;
        Ok(())
    }

    pub fn send(&self, set: FileSet, may_be_there: bool) {
        if self.shared.lock().add(Pending { set, may_be_there }) {
            self.shared.changed.notify_all();
        }
    }

    pub fn state(&self) -> UploadState {
        self.shared.lock().state.clone()
    }

    /// Waits until all is sent, a fresh try has failed, or time runs out.
    pub fn finish(&self) {
        self.shared.lock().is_finishing = true;
        self.shared.changed.notify_all();
        drop(self.shared.wait_while(FINISH_TIMEOUT, |queue| {
            !queue.pending.is_empty() && queue.late_failures < 2
        }));
    }
}
