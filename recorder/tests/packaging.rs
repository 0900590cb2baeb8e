//! The packaged service suits the recorder.

use rustix::thread::CapabilitySet;

const UNIT: &str = include_str!("../../packaging/iorec.service");
const DAEMONSET: &str = include_str!("../../packaging/daemonset.yaml");

fn values(key: &str) -> Vec<&'static str> {
    let settings = UNIT.lines().filter_map(|line| line.strip_prefix(key)?.strip_prefix('='));
    settings.flat_map(str::split_whitespace).collect()
}

#[test]
fn the_unit_waits_for_the_host_s_name_and_can_see_it_change() {
    // Ordering alone does not make systemd wait for the network.
    assert!(values("Wants").contains(&"network-online.target"));
    for target in ["network-online.target", "cloud-config.target"] {
        assert!(values("After").contains(&target), "{target}");
    }
    assert!(values("ProtectHostname").is_empty());
}

#[test]
fn the_unit_may_open_the_kernel_s_log() {
    assert!(values("CapabilityBoundingSet").contains(&"CAP_SYSLOG"));
    assert_eq!(values("DeviceAllow"), ["/dev/kmsg", "r"]);
    assert!(values("ProtectKernelLogs").is_empty());
}

#[test]
fn the_unit_may_lock_the_probes_memory() {
    assert_eq!(values("LimitMEMLOCK"), ["infinity"]);
}

#[test]
fn the_unit_s_numbers_are_those_of_the_capabilities_that_recording_needs() {
    let numbers = values("CapabilityBoundingSet").into_iter().filter_map(|name| name.parse().ok());
    let numbered = numbers.map(|number: u32| CapabilitySet::from_bits_retain(1 << number));
    assert_eq!(numbered.collect::<CapabilitySet>(), CapabilitySet::BPF | CapabilitySet::PERFMON);
}

#[test]
fn the_daemonset_runs_the_image_of_this_version() {
    let image = DAEMONSET.lines().find_map(|line| line.trim().strip_prefix("image: "));
    assert_eq!(image, Some(concat!("localhost/iorec:", env!("CARGO_PKG_VERSION"))));
}
