//! Which files are uploaded.

use std::path::Path;

use super::options::UploadScope;
use super::ring::Ring;
use super::snapshots;
use crate::folder::FileSet;
use crate::upload::Uploader;

pub struct Uploads {
    pub uploader: Option<Uploader>,
    pub scope: UploadScope,
}

impl Uploads {
    /// An earlier run may not have sent all that it left.
    pub fn send_adopted(&self, root: &Path, ring: &Ring) {
        let Some(uploader) = &self.uploader else { return };
        let in_snapshots = snapshots::list(root).into_iter().flat_map(|snapshot| snapshot.content);
        let in_ring = ring.segments.entries.iter().chain(&ring.summaries.entries);
        let in_ring = in_ring.map(|entry| &entry.set).filter(|_| self.scope == UploadScope::All);
        let pieces = ring.pieces.iter().filter(|_| self.scope != UploadScope::Snapshots);
        in_snapshots.chain(in_ring.chain(pieces).cloned()).for_each(|set| uploader.send(set, true));
    }

    pub fn added_to_ring(&self, set: &FileSet) {
        if self.scope == UploadScope::All {
            self.send(set, false);
        }
    }

    pub fn added_to_past(&self, set: &FileSet) {
        if self.scope != UploadScope::Snapshots {
            self.send(set, false);
        }
    }

    pub fn added_to_snapshot(&self, set: &FileSet) {
        // All but a trigger come from the ring.
        if self.scope != UploadScope::All || set.is_trigger() {
            self.send(set, true);
        }
    }

    fn send(&self, set: &FileSet, may_be_there: bool) {
        if let Some(uploader) = &self.uploader {
            uploader.send(set.clone(), may_be_there);
        }
    }
}
