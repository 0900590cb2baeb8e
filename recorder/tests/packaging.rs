//! The packaged service suits the recorder.

const UNIT: &str = include_str!("../../packaging/iorec.service");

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
