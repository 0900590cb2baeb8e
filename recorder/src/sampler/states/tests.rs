use std::time::{Duration, Instant};

use iorec_tracker::Readings;
use rustix::fs::{CWD, FileType, Mode, mknodat};

use super::{States, mount_table, thin_pools};
use crate::host::clock::Clock;
use crate::host::mounts::Mounts;
use crate::host::selection::Selection;
use crate::sampler::inventory::Inventory;
use crate::sampler::known::Known;
use crate::sampler::synthetic::Host;

#[test]
fn only_a_local_file_system_on_a_local_path_is_asked_how_full_it_is() {
    let host = Host::new();
    for (name, number) in [("sda", "8:0"), ("sdb", "8:16"), ("sdc", "8:32"), ("sdd", "8:48")] {
        host.add_device(name, number);
    }
    host.write(
        "proc/self/mountinfo",
        r"1 0 0:20 / / rw - nfs nas:/ rw
2 1 8:0 /part /bound ro - ext4 /dev/sda rw
3 1 0:30 / /my\040data rw - autofs systemd-1 rw
4 3 8:0 / /my\040data ro shared:1 - ext4 /dev/sda rw,emergency_ro
5 1 0:45 / /remote rw - fuse.sshfs ann@nas:work rw
6 5 8:16 / /remote/below rw - xfs /dev/sdb ro
7 1 8:32 / /covered rw - xfs /dev/sdc rw
8 7 0:46 / /covered rw - cifs //nas/share rw
9 1 0:47 / /pool rw - btrfs /dev/sdd rw
10 1 0:48 / /tmp rw - tmpfs tmpfs rw",
    );
    let backing = [(47, 8 << 20 | 48)].into_iter().collect();
    let found = mount_table::read(&host.sysfs(), &backing).unwrap();
    let described = found.iter().map(|(device, it)| {
        let door = it.door.as_ref().map(|door| door.mount_id);
        format!("{device} {} {} {} {door:?}", it.source, it.mount_point, it.is_read_only)
    });
    assert_eq!(
        Vec::from_iter(described),
        [
            "0,20 nas:/ / false None",
            "0,45 ann@nas:work /remote false None",
            "0,46 //nas/share /covered false None",
            "sda /dev/sda /my data true Some(4)",
            "sdb /dev/sdb /remote/below true None",
            "sdc /dev/sdc /covered false None",
            "sdd /dev/sdd /pool false Some(9)",
        ]
    );
}

#[test]
fn a_device_that_hangs_stops_no_other_and_one_that_goes_has_no_state() {
    let host = Host::new();
    for (name, number) in [("dm-0", "253:0"), ("md0", "9:0"), ("sda", "8:0")] {
        host.add_device(name, number);
    }
    for (file, content) in [
        ("dm-0/dm/name", "hung"),
        ("md0/md/sync_action", "check"),
        ("md0/md/sync_completed", "390 / 1000"),
        ("md0/md/sync_speed_max", "200000 (system)"),
        ("sda/device/state", "blocked"),
        ("sda/device/iotmo_cnt", "0x1a"),
    ] {
        host.write(&format!("sys/devices/{file}"), content);
    }
    // Opening it waits for a writer.
    let hung = host.root().join("sys/devices/dm-0/dm/suspended");
    mknodat(CWD, &hung, FileType::Fifo, Mode::RWXU, 0).unwrap();

    let (selection, mounts) = (Selection::new(host.sysfs(), &[]).unwrap(), Mounts::default());
    let (mut states, mut rows) = (States::new(host.sysfs(), Clock::start()), Readings::default());
    let mut inventory = Inventory::new(host.sysfs());
    let mut round = || {
        inventory.refresh();
        states.begin_round(&inventory, Known { selection: &selection, mounts: &mounts }, &mut rows);
        states.add_answers(
            Some(Instant::now() + Duration::from_millis(300)),
            &inventory,
            &mut rows,
        );
        Vec::from_iter(rows.states().map(|it| format!("{} {} {}", it.device, it.name, it.value)))
    };
    round();
    let array = ["md0 sync_action check", "md0 sync_done_pct 30", "md0 sync_speed_max 200000"];
    assert_eq!(round(), [&array[..], &["sda state blocked", "sda timeouts 26"]].concat());
    std::fs::remove_file(host.root().join("sys/class/block/sda")).unwrap();
    assert_eq!(round(), array);
}

#[test]
fn a_pool_s_mode_is_spelled_alike_from_its_status_and_from_the_log() {
    let status = thin_pools::parse("0 41/400 799/800 - out_of_data_space discard_passdown - 1024 ");
    assert_eq!(Vec::from_iter(status.iter().map(|(_, it)| it)), ["10", "99", "out_of_data_space"]);
    for (mode, expected) in [
        ("out-of-data-space (queue IO)", "out_of_data_space"),
        ("write", "rw"),
        ("read-only", "ro"),
    ] {
        let line = format!("device-mapper: thin: 254:1: switching pool to {mode} mode");
        assert_eq!(thin_pools::new_mode(&line), Some(expected));
    }
}
