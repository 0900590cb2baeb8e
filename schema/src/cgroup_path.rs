//! What a cgroup's path says about the container, pod and systemd unit that it belongs to.

const UNIT_TYPES: [&str; 5] = [".service", ".scope", ".socket", ".mount", ".swap"];
const CONTAINER_ID_DIGITS: usize = 64;

/// Each is the innermost, where they nest.
#[derive(Clone, Debug, Default)]
pub struct CgroupPath {
    pub container_id: Option<String>,
    pub pod_uid: Option<String>,
    pub systemd_unit: Option<String>,
}

impl CgroupPath {
    pub fn of(cgroup: &str) -> Self {
        let levels = || cgroup.rsplit('/');
        let unit = levels().find(|level| UNIT_TYPES.iter().any(|kind| level.ends_with(kind)));
        Self {
            container_id: levels().find_map(container_id).map(str::to_owned),
            pod_uid: levels().find_map(pod_uid),
            // systemd puts this before a name that could clash with a controller's files.
            systemd_unit: unit.map(|unit| unit.strip_prefix('_').unwrap_or(unit).to_owned()),
        }
    }
}

/// Whether it has the form that runtimes give, unlike the name that LXC puts in its place.
pub fn is_container_hash(id: &str) -> bool {
    is_hex(id, CONTAINER_ID_DIGITS)
}

fn is_hex(text: &str, length: usize) -> bool {
    text.len() == length && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn container_id(level: &str) -> Option<&str> {
    // conmon watches a container from outside it.
    let mut words = level.split(['-', '.', ':']).take_while(|&word| word != "conmon");
    words.find(|word| is_container_hash(word)).or(level.strip_prefix("lxc.payload."))
}

/// The systemd driver spells a UID with underscores. A static pod's is a bare hash.
fn pod_uid(level: &str) -> Option<String> {
    let after = level.strip_prefix("pod").or_else(|| Some(level.split_once("-pod")?.1))?;
    let uid = after.split(['.', ':']).next()?.replace('_', "-");
    let is_uuid = uid.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
    (is_hex(&uid.replace('-', ""), 32) && (is_uuid || uid.len() == 32)).then_some(uid)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_layouts_of_the_usual_runtimes() {
        let (id, other) = ("0123456789abcdef".repeat(4), "f".repeat(64));
        let (uid, spelled) =
            ("6f1c2a9e-07b4-4d35-9a11-3c5e8d2b7f40", "6f1c2a9e_07b4_4d35_9a11_3c5e8d2b7f40");
        let slice = format!("kubepods-burstable-pod{spelled}.slice");
        for (path, expected) in [
            ("/".to_owned(), "- - -"),
            ("/system.slice/db@main.service/workers".to_owned(), "- - db@main.service"),
            ("/user.slice/user@1000.service/app.slice/_io.scope".to_owned(), "- - io.scope"),
            (format!("/docker/{id}"), "ID - -"),
            (format!("/system.slice/docker-{id}.scope"), "ID - docker-ID.scope"),
            (format!("/machine.slice/libpod-{id}.scope/container"), "ID - libpod-ID.scope"),
            (format!("/machine.slice/libpod-conmon-{id}.scope"), "- - libpod-conmon-ID.scope"),
            (format!("/kubepods/besteffort/pod{uid}/{id}"), "ID UID -"),
            (
                format!("/kubepods.slice/{slice}/cri-containerd-{id}.scope"),
                "ID UID cri-containerd-ID.scope",
            ),
            (
                format!("/system.slice/containerd.service/{slice}:cri-containerd:{id}"),
                "ID UID containerd.service",
            ),
            (format!("/docker/{other}/kubelet/kubepods/pod{uid}/crio-{id}"), "ID UID -"),
            (format!("/kubepods/pod{}", "a".repeat(32)), "- aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa -"),
            ("/lxc.payload.web/system.slice/nginx.service".to_owned(), "web - nginx.service"),
            ("/system.slice/podman.service".to_owned(), "- - podman.service"),
        ] {
            let CgroupPath { container_id, pod_uid, systemd_unit } = CgroupPath::of(&path);
            let found =
                [container_id, pod_uid, systemd_unit].map(|part| part.unwrap_or("-".into()));
            assert_eq!(found.join(" ").replace(&id, "ID").replace(uid, "UID"), expected, "{path}");
        }
    }
}
