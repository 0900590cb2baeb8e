//! The file that Docker keeps for each container.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::names::{Ids, Names};
use super::state_files::{json, under};

#[derive(Deserialize)]
struct Settings {
    #[serde(rename = "data-root")]
    data_root: String,
}

#[derive(Deserialize)]
struct Container {
    #[serde(rename = "Name")]
    name: String,
}

/// The folders that its data may be in.
pub struct Docker(Vec<PathBuf>);

impl Docker {
    pub fn find(root: &Path) -> Self {
        let chosen = json(&root.join("etc/docker/daemon.json")).map(|it: Settings| it.data_root);
        let usual = ["/var/lib/docker", "/var/snap/docker/common/var-lib-docker"];
        Self(chosen.as_deref().into_iter().chain(usual).map(|path| under(root, path)).collect())
    }

    pub fn names(&self, ids: &Ids) -> Option<Names> {
        let file = format!("containers/{}/config.v2.json", ids.container.as_ref()?);
        let Container { name } = self.0.iter().find_map(|folder| json(&folder.join(&file)))?;
        Some(Names::from_runtimes(name.trim_start_matches('/'), ids))
    }
}
