//! The layouts here are synthetic. tests/scenarios/names.sh has those of real runtimes.

use std::fs;
use std::os::unix::fs::symlink;
use std::time::{Duration, Instant};

use rustix::fs::{CWD, FileType, Mode, mknodat};
use serde_json::json;
use tempfile::TempDir;

use super::state_files::MAX_FILE_BYTES;
use super::{EAGER_TRIES, LONGEST_RETRY, Workloads};

const UID: &str = "6f1c2a9e-07b4-4d35-9a11-3c5e8d2b7f40";
const ID: &str = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";

struct Host {
    root: TempDir,
    workloads: Workloads,
    now: Instant,
}

impl Host {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        Self { workloads: Workloads::under(root.path().to_owned()), root, now: Instant::now() }
    }

    fn place(&self, path: &str) -> std::path::PathBuf {
        let path = self.root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    fn write(&self, path: &str, content: impl ToString) {
        fs::write(self.place(path), content.to_string()).unwrap();
    }

    /// As kubelet makes it. It leads nowhere, as in a DaemonSet that is not given the logs.
    fn link(&self, pod: &str, container: &str) {
        let mut name = format!("{pod}_payments_{container}-{ID}");
        name.truncate(251);
        let target = format!("/absent/pods/payments_{pod}_{UID}/{container}/0.log");
        symlink(target, self.place(&format!("var/log/containers/{name}.log"))).unwrap();
    }

    /// Does all that is due within the longest pause.
    fn pass_time(&mut self) {
        self.now += LONGEST_RETRY;
        self.workloads.collect(self.now, Some(Instant::now() + Duration::from_secs(600)));
    }

    fn known(&mut self, cgroup: &str) -> String {
        let row = self.workloads.describe(cgroup).unwrap_or_default();
        let names = [row.pod_namespace, row.pod_name, row.container_name];
        names.map(|name| name.unwrap_or("-".into())).join(" ")
    }

    fn names(&mut self, cgroup: &str) -> String {
        self.workloads.meet(cgroup);
        self.pass_time();
        self.known(cgroup)
    }
}

fn in_pod() -> String {
    format!("/kubepods.slice/kubepods-pod{}.slice/crio-{ID}.scope", UID.replace('-', "_"))
}

fn alone() -> String {
    format!("/system.slice/docker-{ID}.scope")
}

#[test]
fn kubelets_links_alone_name_a_container_and_its_pod() {
    let mut host = Host::new();
    host.link("api-7d9f", "log-shipper");
    assert_eq!(host.names(&in_pod()), "payments api-7d9f log-shipper");
    assert_eq!(host.names(&format!("/kubepods/pod{UID}")), "payments api-7d9f -");
    let sandbox = format!("/kubepods/pod{UID}/{}", "f".repeat(64));
    assert_eq!(host.names(&sandbox), "payments api-7d9f -");
    assert_eq!(host.names(&format!("/kubepods/pod{}/{ID}", "a".repeat(32))), "- - -");
}

#[test]
fn a_link_that_was_cut_names_a_container_only_if_enough_of_its_id_is_left() {
    for (length, container) in [(220, "app"), (230, "-"), (253, "-")] {
        let (mut host, pod) = (Host::new(), "p".repeat(length));
        host.link(&pod, "app");
        assert_eq!(host.names(&in_pod()), format!("payments {pod} {container}"));
    }
}

#[test]
fn a_name_that_comes_late_is_found_and_outlives_its_files() {
    let mut host = Host::new();
    host.write(&format!("var/log/pods/payments_api_{UID}/app/0.log"), "");
    assert_eq!(host.names(&in_pod()), "payments api -");
    host.link("api", "app");
    host.pass_time();
    fs::remove_dir_all(host.root.path().join("var")).unwrap();
    assert_eq!(host.names(&in_pod()), "payments api app");
}

#[test]
fn what_is_never_found_is_looked_for_only_while_it_is_in_use() {
    let mut host = Host::new();
    host.workloads.meet(&in_pod());
    (0..EAGER_TRIES).for_each(|_| host.pass_time());
    host.link("api", "app");
    host.pass_time();
    assert_eq!(host.known(&in_pod()), "- - -");
    assert_eq!(host.names(&in_pod()), "payments api app");
}

#[test]
fn each_runtimes_files_name_its_containers() {
    let bundle = |state| format!("{state}/io.containerd.runtime.v2.task/k8s.io/{ID}/config.json");
    let of_cri = json!({"annotations": {
        "io.kubernetes.cri.sandbox-namespace": "payments",
        "io.kubernetes.cri.sandbox-name": "api",
        "io.kubernetes.cri.container-name": "app",
    }});
    let of_docker = format!("var/lib/docker/containers/{ID}/config.v2.json");
    let volatile = "var/lib/containers/storage/overlay-containers/volatile-containers.json";
    let listed = |name: &str| json!([{"id": "unnamed"}, {"id": ID, "names": [name]}]);
    let [app, sandbox] = ["app", "POD"].map(|name| format!("k8s_{name}_api_payments_{UID}_0"));
    for (file, content, cgroup, expected) in [
        (bundle("run/k3s/containerd"), of_cri, in_pod(), "payments api app"),
        (
            bundle("run/containerd"),
            json!({"annotations": {"nerdctl/name": "web"}}),
            alone(),
            "- - web",
        ),
        (of_docker.clone(), json!({"Name": format!("/{app}")}), in_pod(), "payments api app"),
        (of_docker, json!({"Name": "/k8s_a_b_c_d_0"}), alone(), "- - k8s_a_b_c_d_0"),
        (volatile.into(), listed(&app), in_pod(), "payments api app"),
        (volatile.into(), listed(&sandbox), in_pod(), "payments api -"),
        (
            volatile.into(),
            listed("web"),
            format!("/machine.slice/libpod-conmon-{ID}.scope"),
            "- - -",
        ),
    ] {
        let mut host = Host::new();
        host.write(&file, content);
        assert_eq!(host.names(&cgroup), expected, "{file}");
    }
}

#[test]
fn data_that_was_moved_is_found_through_the_settings() {
    let mut host = Host::new();
    host.write("etc/docker/daemon.json", json!({"data-root": "/big/docker"}));
    host.write(&format!("big/docker/containers/{ID}/config.v2.json"), json!({"Name": "/web"}));
    assert_eq!(host.names(&alone()), "- - web");

    let mut host = Host::new();
    host.write("etc/containers/storage.conf", "[storage]\ngraphroot = '/big/pods'\nrunroot = ''");
    host.write("big/pods/btrfs-containers/containers.json", json!([{"id": ID, "names": ["db"]}]));
    assert_eq!(host.names(&alone()), "- - db");
}

#[test]
fn a_file_that_is_unsound_or_too_large_gives_no_name() {
    let (mut host, file) = (Host::new(), format!("var/lib/docker/containers/{ID}/config.v2.json"));
    mknodat(CWD, host.place(&file), FileType::Fifo, Mode::RUSR, 0).unwrap();
    assert_eq!(host.names(&alone()), "- - -");
    fs::remove_file(host.place(&file)).unwrap();
    let sound = json!({"Name": "/web"}).to_string();
    for content in [
        sound[..sound.len() - 1].to_owned(),
        sound.clone() + &" ".repeat(MAX_FILE_BYTES as usize),
        json!({"Name": "w".repeat(254)}).to_string(),
        json!({"Name": 7}).to_string(),
    ] {
        host.write(&file, content);
        assert_eq!(host.names(&alone()), "- - -");
    }
    host.write(&file, sound);
    assert_eq!(host.names(&alone()), "- - web");
}
