//! One round of looking: each list is read at most once, and only if it is needed.

use std::cell::OnceCell;
use std::path::Path;

use super::containerd::Bundles;
use super::docker::Docker;
use super::kubelet::Logs;
use super::names::{Ids, Names};
use super::storage::Storage;

pub struct Node<'a> {
    root: &'a Path,
    logs: OnceCell<Logs>,
    bundles: OnceCell<Bundles>,
    docker: OnceCell<Docker>,
    storage: OnceCell<Storage>,
}

impl<'a> Node<'a> {
    pub fn under(root: &'a Path) -> Self {
        let (logs, bundles, docker, storage) = Default::default();
        Self { root, logs, bundles, docker, storage }
    }

    /// kubelet comes first, as its names are read without opening a file that may hold a secret.
    pub fn look_up(&self, ids: &Ids) -> Names {
        let root = self.root;
        let sources: [&dyn Fn() -> Option<Names>; 4] = [
            &|| ids.pod.as_ref().map(|_| self.logs.get_or_init(|| Logs::read(root)).names(ids)),
            &|| self.bundles.get_or_init(|| Bundles::find(root)).names(ids),
            &|| self.docker.get_or_init(|| Docker::find(root)).names(ids),
            &|| self.storage.get_or_init(|| Storage::read(root)).names(ids),
        ];
        let mut names = Names::default();
        // The runtimes know only containers.
        for source in &sources[..if ids.container.is_some() { sources.len() } else { 1 }] {
            if !names.are_all_of(ids) {
                names.fill_from(source().unwrap_or_default());
            }
        }
        names
    }
}
