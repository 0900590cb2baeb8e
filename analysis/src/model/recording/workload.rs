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
        let id = self.container_id.as_deref();
        let short = id.map(|id| if is_container_hash(id) { &id[..SHORT_ID_DIGITS] } else { id });
        let around = match (self.pod(), self.container_name.as_deref().or(short)) {
            (Some(pod), Some(container)) => format!("{pod} (container {container})"),
            (Some(pod), None) => pod,
            (None, Some(container)) => format!("container {container}"),
            // The unit above a pod is its runtime's.
            (None, None) if self.pod_uid.is_some() => return None,
            (None, None) => return unit_in_words(cgroup),
        };
        // A container can run a systemd of its own.
        let within = id.and_then(|id| cgroup.rsplit_once(id)?.1.split_once('/'));
        Some(match within.and_then(|(_, inner)| unit_in_words(inner)) {
            Some(unit) => format!("{unit} in {around}"),
            None => around,
        })
    }
}

/// With what tells it from others of that name: a cgroup of its own making, and a user's manager.
fn unit_in_words(cgroup: &str) -> Option<String> {
    let unit = CgroupPath::of(cgroup).systemd_unit?;
    let levels = Vec::from_iter(cgroup.split('/'));
    let position = levels.iter().rposition(|level| level.ends_with(&unit))?;
    let below = String::from_iter(levels[position + 1..].iter().map(|level| format!("/{level}")));
    let manager = levels[..position].iter().rfind(|level| level.starts_with("user@"));
    Some(format!("{unit}{below}{}", manager.map(|name| format!(" of {name}")).unwrap_or_default()))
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
