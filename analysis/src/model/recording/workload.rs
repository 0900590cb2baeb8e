//! The pod, container and systemd unit that a cgroup belongs to, and what people call it.

use iorec_schema::cgroup_path::{CgroupPath, is_container_hash};
use iorec_schema::rows::NamedCgroup;

/// The digits of a container's id that runtimes show.
pub const SHORT_ID_DIGITS: usize = 12;

#[derive(Debug, Default)]
pub struct Workload {
    /// These three are in the path.
    pub container_id: Option<String>,
    pub pod_uid: Option<String>,
    pub systemd_unit: Option<String>,
    /// These three are what the recorder found.
    pub pod_namespace: Option<String>,
    pub pod_name: Option<String>,
    pub container_name: Option<String>,
    /// All of that in a few words. `None` if the path has no container or unit, and no pod with a name.
    pub name: Option<String>,
}

impl Workload {
    pub fn of(cgroup: &str, named: Option<&NamedCgroup>) -> Self {
        let CgroupPath { container_id, pod_uid, systemd_unit } = CgroupPath::of(cgroup);
        let [pod_namespace, pod_name, container_name] = named
            .map(|row| [&row.pod_namespace, &row.pod_name, &row.container_name].map(Clone::clone))
            .unwrap_or_default();
        let name = None;
        let workload = Self {
            container_id,
            pod_uid,
            systemd_unit,
            pod_namespace,
            pod_name,
            container_name,
            name,
        };
        Self { name: workload.in_words(cgroup), ..workload }
    }

    /// As kubectl takes it: `namespace/name`.
    pub fn pod(&self) -> Option<String> {
        Some(format!("{}/{}", self.pod_namespace.as_ref()?, self.pod_name.as_ref()?))
    }

    fn in_words(&self, cgroup: &str) -> Option<String> {
        let levels = Vec::from_iter(cgroup.split('/').filter(|level| !level.is_empty()));
        let innermost = |has: fn(CgroupPath) -> bool| {
            levels.iter().rposition(|level| has(CgroupPath::of(level)))
        };
        let pod_level = innermost(|path| path.pod_uid.is_some());
        // A container above a pod is its node.
        let container_level =
            innermost(|path| path.container_id.is_some()).filter(|&level| Some(level) >= pod_level);
        let Some((level, id)) = container_level.zip(self.container_id.as_deref()) else {
            // The unit above a pod is its runtime's.
            return if pod_level.is_some() { self.pod() } else { unit_in_words(&levels) };
        };
        let short = if is_container_hash(id) { &id[..SHORT_ID_DIGITS] } else { id };
        let container = self.container_name.as_deref().unwrap_or(short);
        let around = match self.pod() {
            Some(pod) => format!("{pod} (container {container})"),
            None => format!("container {container}"),
        };
        // crun puts a container's processes one level down.
        let inner = &levels[level + 1..];
        let inner = inner.strip_prefix(&["container"]).unwrap_or(inner);
        if inner.is_empty() {
            return Some(around);
        }
        // A container can run a systemd of its own.
        let within = unit_in_words(inner).unwrap_or_else(|| inner.join("/"));
        Some(format!("{within} in {around}"))
    }
}

/// With what tells it from others of that name: a cgroup of its own making, and a user's manager.
fn unit_in_words(levels: &[&str]) -> Option<String> {
    let mut units = levels.iter().map(|level| CgroupPath::of(level).systemd_unit).enumerate().rev();
    let (position, unit) = units.find_map(|(position, unit)| Some((position, unit?)))?;
    let below = String::from_iter(levels[position + 1..].iter().map(|level| format!("/{level}")));
    let above =
        Vec::from_iter(levels[..position].iter().filter(|level| !level.ends_with(".slice")));
    match above[..] {
        [] => Some(format!("{unit}{below}")),
        [manager] if manager.starts_with("user@") => Some(format!("{unit}{below} of {manager}")),
        // It is a guest's, as under systemd-nspawn, and would pass for the host's unit of that name.
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_has_what_is_known_and_nothing_else() {
        let (id, uid) = ("0123456789abcdef".repeat(4), "a".repeat(32));
        let (pod, docker) =
            (format!("/kubepods/pod{uid}"), format!("/system.slice/docker-{id}.scope"));
        for (path, [namespace, name, container], expected) in [
            (format!("{pod}/crio-{id}.scope"), ["pay", "api", "app"], "pay/api (container app)"),
            (format!("{pod}/{id}"), ["pay", "api", ""], "pay/api (container 0123456789ab)"),
            (pod.clone(), ["pay", "api", ""], "pay/api"),
            (format!("/k3s.service{pod}"), [""; 3], ""),
            (format!("{docker}/container"), ["", "", "web"], "container web"),
            (docker.clone(), [""; 3], "container 0123456789ab"),
            (
                format!("{docker}/system.slice/db.service"),
                ["", "", "vm"],
                "db.service in container vm",
            ),
            ("/lxc.payload.web/init.scope".into(), [""; 3], "init.scope in container web"),
            ("/system.slice/postgresql.service".into(), [""; 3], "postgresql.service"),
            ("/system.slice/_io.service/workers".into(), [""; 3], "io.service/workers"),
            (
                "/user@7.service/app.slice/db.service".into(),
                [""; 3],
                "db.service of user@7.service",
            ),
            ("/lxc/101/ns/system.slice/db.service".into(), [""; 3], ""),
            ("/machine.slice/nspawn@a.service/payload/db.service".into(), [""; 3], ""),
            (format!("{docker}/backup"), ["", "", "web"], "backup in container web"),
            (format!("{docker}/container/db/log"), ["", "", "web"], "db/log in container web"),
            (format!("/lxc.payload.node{pod}"), ["pay", "api", ""], "pay/api"),
            (format!("/docker/{id}/kubelet{pod}"), [""; 3], ""),
            (
                format!("/containerd.service/kubepods-pod{uid}.slice:cri-containerd:{id}"),
                ["pay", "api", "app"],
                "pay/api (container app)",
            ),
            (
                "/lxc.payload.db/system.slice/mariadb.service".into(),
                [""; 3],
                "mariadb.service in container db",
            ),
            ("/system.slice".into(), [""; 3], ""),
            ("/".into(), [""; 3], ""),
        ] {
            let [pod_namespace, pod_name, container_name] =
                [namespace, name, container].map(|text| (!text.is_empty()).then(|| text.into()));
            let row = NamedCgroup { cgroup: path.clone(), pod_namespace, pod_name, container_name };
            assert_eq!(Workload::of(&path, Some(&row)).name.unwrap_or_default(), expected);
        }
    }
}
