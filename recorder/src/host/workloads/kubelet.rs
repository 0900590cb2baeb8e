//! kubelet's names for logs, which are the same under every runtime. No log is opened.
//!
//! `/var/log/containers/POD_NAMESPACE_CONTAINER-ID.log` is a link to
//! `/var/log/pods/NAMESPACE_POD_UID/CONTAINER/RESTARTS.log`. None of those parts can hold a `_`.
//! <https://github.com/kubernetes/kubernetes/blob/21d53d4b80a9b7b93b421f456a5bce55f9e4bf3d/pkg/kubelet/kuberuntime/legacy.go>

use std::fs;
use std::path::Path;

use rustc_hash::FxHashMap;

use super::names::{Ids, Names, Pod, as_name};
use super::state_files::entries;

/// A link's name is cut at 255 bytes. With fewer digits left, an id could be another container's.
const FEWEST_DIGITS: usize = 12;

/// By pod UID.
#[derive(Default)]
pub struct Logs(FxHashMap<String, Logged>);

struct Logged {
    pod: Pod,
    /// The start of each one's id, and its name.
    containers: Vec<(String, String)>,
}

impl Logs {
    pub fn read(root: &Path) -> Self {
        let mut logs = Self::default();
        for (link, name) in entries(&root.join("var/log/containers")) {
            logs.add_link(&link, &name);
        }
        for (_, folder) in entries(&root.join("var/log/pods")) {
            logs.add_pod(&folder);
        }
        logs
    }

    fn add_pod(&mut self, folder: &str) -> Option<&mut Logged> {
        let [namespace, name, uid] = folder.split('_').collect::<Vec<_>>()[..] else { return None };
        let new = Logged { pod: Pod::new(namespace, name)?, containers: Vec::new() };
        Some(self.0.entry(uid.to_owned()).or_insert(new))
    }

    fn add_link(&mut self, link: &Path, name: &str) -> Option<()> {
        let target = fs::read_link(link).ok()?;
        let mut folders = target.to_str()?.rsplit('/').skip(1);
        let (container, logged) = (folders.next()?, self.add_pod(folders.next()?)?);
        let start = format!("{}_{}_{container}-", logged.pod.name, logged.pod.namespace);
        let id = name.strip_prefix(&start)?.strip_suffix(".log")?;
        if id.len() >= FEWEST_DIGITS {
            logged.containers.push((id.to_owned(), as_name(container)?));
        }
        Some(())
    }

    pub fn names(&self, ids: &Ids) -> Names {
        let Some(logged) = ids.pod.as_ref().and_then(|uid| self.0.get(uid)) else {
            return Names::default();
        };
        let named = |id: &String| logged.containers.iter().find(|(start, _)| id.starts_with(start));
        let container = ids.container.as_ref().and_then(named).map(|(_, name)| name.clone());
        Names { pod: Some(logged.pod.clone()), container }
    }
}
