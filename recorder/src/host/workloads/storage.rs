//! The lists of containers/storage, the library in which Podman and CRI-O keep their containers.

use std::path::Path;

use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::names::{Ids, Names};
use super::state_files::{entries, json, toml, under};

/// The second has those that need not outlive a boot: CRI-O's, and those of `podman run --rm`.
const LISTS: [&str; 2] = ["containers.json", "volatile-containers.json"];

#[derive(Deserialize)]
struct Settings {
    storage: Roots,
}

#[derive(Default, Deserialize)]
struct Roots {
    graphroot: Option<String>,
    runroot: Option<String>,
}

#[derive(Deserialize)]
struct Container {
    id: String,
    #[serde(default)]
    names: Vec<String>,
}

/// Each container's name, by id.
pub struct Storage(FxHashMap<String, String>);

impl Storage {
    pub fn read(root: &Path) -> Self {
        let settings = toml::<Settings>(&root.join("etc/containers/storage.conf"));
        let Roots { graphroot, runroot } = settings.map(|it| it.storage).unwrap_or_default();
        let roots =
            [(graphroot, "/var/lib/containers/storage"), (runroot, "/run/containers/storage")];
        let folders = roots.into_iter().flat_map(|(chosen, usual)| {
            entries(&under(
                root,
                chosen.as_deref().filter(|path| !path.is_empty()).unwrap_or(usual),
            ))
        });
        // There is one for each driver, such as overlay-containers.
        let folders = folders.filter(|(_, name)| name.ends_with("-containers"));
        let lists = folders.flat_map(|(folder, _)| LISTS.map(|list| folder.join(list)));
        let all = lists.filter_map(|list| json::<Vec<Container>>(&list)).flatten();
        Self(all.filter_map(|it| Some((it.id, it.names.into_iter().next()?))).collect())
    }

    pub fn names(&self, ids: &Ids) -> Option<Names> {
        Some(Names::from_runtimes(self.0.get(ids.container.as_ref()?)?, ids))
    }
}
