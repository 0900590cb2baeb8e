//! What is looked for, and what is found.

use iorec_schema::cgroup_path::{CgroupPath, is_container_hash};

/// Kubernetes allows no longer name.
const MAX_NAME_BYTES: usize = 253;

/// Neither holds anything but hexadecimal digits and hyphens, so each is safe in a path.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Ids {
    pub container: Option<String>,
    pub pod: Option<String>,
}

impl Ids {
    pub fn in_path(cgroup: &str) -> Option<Self> {
        let CgroupPath { container_id, pod_uid: pod, .. } = CgroupPath::of(cgroup);
        let container = container_id.filter(|id| is_container_hash(id));
        (container.is_some() || pod.is_some()).then_some(Self { container, pod })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pod {
    pub namespace: String,
    pub name: String,
}

impl Pod {
    pub fn new(namespace: &str, name: &str) -> Option<Self> {
        Some(Self { namespace: as_name(namespace)?, name: as_name(name)? })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Names {
    pub pod: Option<Pod>,
    pub container: Option<String>,
}

impl Names {
    /// From what Docker or containers/storage calls a container. cri-dockerd and CRI-O make that
    /// `k8s_CONTAINER_POD_NAMESPACE_UID_ATTEMPT`, with `POD` for the one that holds a pod's namespaces:
    /// <https://github.com/cri-o/cri-o/blob/0366d726c1b5b957671412efac86c96b63175987/server/naming.go>
    pub fn from_runtimes(name: &str, ids: &Ids) -> Self {
        match name.split('_').collect::<Vec<_>>()[..] {
            ["k8s", container, pod, namespace, uid, _, ..] if Some(uid) == ids.pod.as_deref() => {
                Self {
                    pod: Pod::new(namespace, pod),
                    container: as_name(container).filter(|name| name != "POD"),
                }
            }
            _ => Self { pod: None, container: as_name(name) },
        }
    }

    pub fn are_all_of(&self, ids: &Ids) -> bool {
        (ids.pod.is_none() || self.pod.is_some())
            && (ids.container.is_none() || self.container.is_some())
    }

    /// What is known already stands.
    pub fn fill_from(&mut self, other: Self) {
        self.pod = self.pod.take().or(other.pod);
        self.container = self.container.take().or(other.container);
    }
}

pub fn as_name(text: &str) -> Option<String> {
    (1..=MAX_NAME_BYTES).contains(&text.len()).then(|| text.to_owned())
}
