//! The annotations in the OCI bundle that containerd keeps for each running container.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::names::{Ids, Names, Pod, as_name};
use super::state_files::{entries, json};

/// Its own, and that of k3s and RKE2.
const STATE_FOLDERS: [&str; 2] = ["run/containerd", "run/k3s/containerd"];
const MAX_NAMESPACES: usize = 32;

#[derive(Deserialize)]
struct Spec {
    annotations: Annotations,
}

#[derive(Deserialize)]
struct Annotations {
    #[serde(rename = "io.kubernetes.cri.sandbox-namespace")]
    namespace: Option<String>,
    #[serde(rename = "io.kubernetes.cri.sandbox-name")]
    pod: Option<String>,
    #[serde(rename = "io.kubernetes.cri.container-name")]
    container: Option<String>,
    #[serde(rename = "nerdctl/name")]
    given_to_nerdctl: Option<String>,
}

/// The folder of each of containerd's namespaces.
pub struct Bundles(Vec<PathBuf>);

impl Bundles {
    pub fn find(root: &Path) -> Self {
        let tasks =
            STATE_FOLDERS.map(|state| root.join(state).join("io.containerd.runtime.v2.task"));
        let namespaces = tasks.iter().flat_map(|folder| entries(folder).take(MAX_NAMESPACES));
        Self(namespaces.map(|(folder, _)| folder).collect())
    }

    pub fn names(&self, ids: &Ids) -> Option<Names> {
        let id = ids.container.as_ref()?;
        let Spec { annotations: found } =
            self.0.iter().find_map(|folder| json(&folder.join(id).join("config.json")))?;
        Some(Names {
            pod: found.namespace.zip(found.pod).and_then(|(space, name)| Pod::new(&space, &name)),
            container: found.container.or(found.given_to_nerdctl).and_then(|name| as_name(&name)),
        })
    }
}
