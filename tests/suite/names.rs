//! The names of pods, containers and disks.

use iorec_tests::{Check, LINUX_6_12, Scenario, assert_recorded, check};

/// QEMU's options for an NVMe namespace behind a hidden path, and a SCSI disk.
const CLOUD_DISKS: [[&str; 2]; 7] = [
    ["-device", "nvme-subsys,id=array"],
    ["-device", "nvme,serial=vol0feedc0ffee123456,subsys=array"],
    ["-blockdev", "null-co,node-name=media,size=67108864,read-zeroes=on"],
    ["-device", "nvme-ns,drive=media"],
    ["-device", "virtio-scsi"],
    ["-drive", "if=none,id=disk,file=null-co://,file.size=64M,file.read-zeroes=on,snapshot=on"],
    ["-device", "scsi-hd,drive=disk,vendor=Google,product=PersistentDisk,device_id=orders-disk"],
];

pub fn checks() -> Vec<Check> {
    vec![
        check!(pods_and_disks_have_their_names, "names")
            .on(&[LINUX_6_12])
            .with_hardware(CLOUD_DISKS.as_flattened()),
        check!(real_runtimes_containers_have_their_names, "runtimes")
            .on(&[LINUX_6_12])
            .only_where(|kernel| !kernel.is_arm64()),
    ]
}

fn pods_and_disks_have_their_names(scenario: &Scenario) {
    let recording = scenario.recording("rec");
    assert_eq!(
        recording.rows(
            "SELECT device, cloud_volume, volume_group, logical_volume, mount_points, path_of
             FROM devices WHERE device IN ('dm-0', 'sda', 'nvme0n1', 'nvme0c0n1') ORDER BY 1"
        ),
        [
            &format!(
                "dm-0,,ledger-vg,wal-archive,{},",
                scenario.fact("mount_point").replace(' ', r"\x20")
            ),
            "nvme0c0n1,vol-0feedc0ffee123456,,,,nvme0n1",
            "nvme0n1,vol-0feedc0ffee123456,,,,",
            "sda,orders-disk,,,,",
        ]
    );
    for table in ["io", "thinned.io_totals"] {
        let sql = format!(
            "SELECT DISTINCT cgroup, workload FROM {table} WHERE pod_name IS NOT NULL ORDER BY 1"
        );
        assert_eq!(
            recording.rows(&sql),
            [
                format!("{},payments/api-7d9f (container storefront)", scenario.fact("storefront")),
                format!(
                    "{},nightly/dump-x2k4 (container snapshotter)",
                    scenario.fact("snapshotter")
                ),
            ]
        );
    }
    // By the victim's last read, kubelet's links had gone.
    let cgroup = scenario.fact("storefront");
    let last =
        format!("SELECT container_name FROM io WHERE cgroup = '{cgroup}' ORDER BY ts DESC LIMIT 1");
    assert_eq!(recording.rows(&last), ["storefront"]);
}

fn real_runtimes_containers_have_their_names(scenario: &Scenario) {
    assert_recorded!(
        scenario.recording("rec").rows(
            "SELECT workload, count(*) FROM io WHERE container_id IS NOT NULL GROUP BY 1 ORDER BY 2"
        ),
        ["container invoicer,3", "container mailer,4", "payments/api-7d9f (container app),5"]
    );
}
