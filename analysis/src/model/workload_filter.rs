//! Selects cgroups by the pods, containers and units that they belong to.

use super::recording::workload::{SHORT_ID_DIGITS, Workload};

/// What a workload can be chosen by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum By {
    Namespace,
    /// Its name, `namespace/name` or its UID.
    Pod,
    /// Its name, or its id, of which the first 12 digits will do.
    Container,
    /// Without a type, a service.
    Unit,
}

impl By {
    pub const ALL: [Self; 4] = [Self::Namespace, Self::Pod, Self::Container, Self::Unit];

    pub fn name(self) -> &'static str {
        match self {
            Self::Namespace => "namespace",
            Self::Pod => "pod",
            Self::Container => "container",
            Self::Unit => "unit",
        }
    }

    /// The workload's name of this kind, in full.
    pub(crate) fn of(self, workload: &Workload) -> Option<String> {
        match self {
            Self::Namespace => workload.pod_namespace.clone(),
            Self::Pod => workload.pod(),
            Self::Container => workload.container_name.clone(),
            Self::Unit => workload.systemd_unit.clone(),
        }
    }

    fn matches(self, given: &str, workload: &Workload) -> bool {
        let is = |name: Option<&str>| {
            name.is_some_and(|name| match given.strip_suffix('*') {
                Some(start) => name.starts_with(start),
                None => name == given,
            })
        };
        match self {
            Self::Namespace => is(workload.pod_namespace.as_deref()),
            Self::Pod if given.contains('/') => is(workload.pod().as_deref()),
            Self::Pod => {
                is(workload.pod_name.as_deref()) || workload.pod_uid.as_deref() == Some(given)
            }
            Self::Container => {
                let is_id = |id: &String| {
                    id == given || (given.len() >= SHORT_ID_DIGITS && id.starts_with(given))
                };
                is(workload.container_name.as_deref())
                    || workload.container_id.as_ref().is_some_and(is_id)
            }
            Self::Unit => {
                let unit = workload.systemd_unit.as_deref();
                is(unit) || is(unit.and_then(|unit| unit.strip_suffix(".service")))
            }
        }
    }
}

/// A workload must match one name of each kind that is given. A name that ends in `*` stands for all
/// that begin so.
#[derive(Clone, Debug, Default)]
pub struct WorkloadFilter(pub Vec<(By, String)>);

impl WorkloadFilter {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn given(&self, by: By) -> impl Iterator<Item = &String> {
        self.0.iter().filter(move |(kind, _)| *kind == by).map(|(_, name)| name)
    }

    pub(crate) fn selects(&self, workload: &Workload) -> bool {
        self.0.iter().all(|&(by, _)| self.given(by).any(|name| by.matches(name, workload)))
    }
}

#[cfg(test)]
mod tests {
    use iorec_schema::rows::NamedCgroup;

    use super::By::{Container, Namespace, Pod, Unit};
    use super::*;

    #[test]
    fn names_of_one_kind_are_alternatives_and_kinds_narrow() {
        let (id, uid) = ("0123456789abcdef".repeat(4), "a".repeat(32));
        let [pod_namespace, pod_name, container_name] =
            ["pay", "api-7d9f", "app"].map(|it| Some(it.into()));
        let cgroup = format!("/k3s.service/pod{uid}/{id}");
        let row = NamedCgroup { cgroup, pod_namespace, pod_name, container_name };
        let workload = Workload::of(&row.cgroup, Some(&row));
        let selects = |given: &[(By, &str)]| {
            WorkloadFilter(given.iter().map(|&(by, name)| (by, name.into())).collect())
                .selects(&workload)
        };
        for given in [
            (Pod, "api-*"),
            (Pod, "pay/api-7d9f"),
            (Pod, &uid),
            (Container, &id[..12]),
            (Unit, "k3s"),
        ] {
            assert!(selects(&[given]), "{given:?}");
        }
        for given in
            [(Pod, "api"), (Pod, "pay*"), (Pod, "other/api-7d9f"), (Container, "0123"), (Unit, "")]
        {
            assert!(!selects(&[given]), "{given:?}");
        }
        assert!(selects(&[(Container, "db"), (Container, "app"), (Namespace, "pay")]));
        assert!(!selects(&[(Container, "app"), (Namespace, "other")]));
    }
}
