use std::fs::File;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixDatagram;

use iorec_schema::readings::LogLine;

use super::KernelLog;
use crate::host::clock::Clock;
use crate::host::selection::Selection;
use crate::sampler::inventory::Inventory;
use crate::sampler::synthetic::Host;

/// A synthetic log. Like /dev/kmsg, the socket gives one record for each read.
struct Fixture {
    host: Host,
    log: KernelLog,
    writer: UnixDatagram,
    sequence: u64,
}

impl Fixture {
    fn new() -> Self {
        let host = Host::new();
        host.add_device("pci/ata1/host0/target0:0:0/0:0:0:0/block/sda", "8:0");
        host.add_device("pci/host1/target1:0:0/1:0:0:0/block/sdb", "8:16");
        host.add_device("pci/host1/target1:0:0/1:0:0:1/block/sdc", "8:32");
        host.add_device("pci/nvme/nvme0/nvme0n1", "259:0");
        host.add_device("virtual/block/dm-0", "253:0");
        host.add_device("virtual/block/md0", "9:0");
        host.write("dev/kmsg", "");
        let (writer, reader) = UnixDatagram::pair().unwrap();
        reader.set_nonblocking(true).unwrap();
        let log = KernelLog::open(host.root(), Clock::start()).unwrap();
        let log = KernelLog { file: File::from(OwnedFd::from(reader)), ..log };
        Self { host, log, writer, sequence: 0 }
    }

    /// The line that is kept of it, and how many were lost.
    fn pass(&mut self, priority: u32, text: &str, devices: &[String]) -> (Option<LogLine>, i64) {
        self.sequence += 1;
        self.writer
            .send(format!("{priority},{},5000,-;{text}\n", self.sequence).as_bytes())
            .unwrap();
        let selection = Selection::new(self.host.sysfs(), devices).unwrap();
        let (mut lines, dropped) =
            self.log.read(&mut Inventory::new(self.host.sysfs()), &selection);
        (lines.pop(), dropped.map_or(0, |dropped| dropped.lines))
    }

    fn device(&mut self, text: &str, devices: &[String]) -> String {
        let line = self.pass(3, text, devices).0;
        line.map_or("left out".into(), |line| line.device.unwrap_or("none".into()))
    }
}

#[test]
fn a_line_about_storage_is_kept_under_its_device_s_name() {
    let mut fixture = Fixture::new();
    for (text, device, with_only_sdb) in [
        ("sd 1:0:0:0: Power-on or device reset occurred", "sdb", "sdb"),
        ("sd 1:0:0:1: [sdc] tag#3 timing out command", "sdc", "left out"),
        ("scsi host1: resetting", "none", "none"),
        ("ata1.00: failed command: READ FPDMA QUEUED", "sda", "left out"),
        ("nvme nvme0: I/O 1 QID 1 timeout, aborting", "nvme0n1", "left out"),
        ("device-mapper: multipath: 253:0: Failing path 8:0.", "dm-0", "left out"),
        ("md/raid1:md0: Disk failure on sda, disabling device.", "md0", "left out"),
        ("Aborting journal on device dm-0-8.", "dm-0", "left out"),
        ("F2FS-fs (sdb): stopped", "sdb", "sdb"),
        ("some driver: failed\n SUBSYSTEM=block\n DEVICE=b8:16", "sdb", "sdb"),
        ("null_blk: rq 0000000012345678 timed out", "none", "left out"),
        ("nfs: server sda not responding, still trying", "none", "none"),
        ("INFO: task db:12 blocked for more than 120 seconds.", "none", "none"),
        (" md_thread+0x9b/0x160 [md_mod]", "left out", "left out"),
        ("e1000e: eth0 NIC Link is Down", "left out", "left out"),
    ] {
        assert_eq!(fixture.device(text, &[]), device, "{text}");
        assert_eq!(fixture.device(text, &["sdb".into()]), with_only_sdb, "{text}");
    }
    assert_eq!(fixture.pass(11, "sd 1:0:0:0: written by a program", &[]).0, None);
}

#[test]
fn a_line_has_no_address_and_a_bounded_length() {
    let text = "sd 1:0:0:0: abort scmd(0xffff8881034a5c00) of ffff888100000000 at 4096 ";
    let line = Fixture::new().pass(4, &text.repeat(20), &[]).0.unwrap();
    assert!(line.message.starts_with("sd 1:0:0:0: abort scmd(0x?) of ? at 4096 sd"));
    assert_eq!((line.message.len(), &*line.level), (300, "warning"));
}

#[test]
fn a_flood_of_errors_is_counted_and_leaves_room_for_its_cause() {
    let mut fixture = Fixture::new();
    let lost = (0..180).map(|_| fixture.pass(3, "I/O error, dev sda, sector 8", &[]).1);
    assert_eq!(lost.sum::<i64>(), 30);
    fixture.sequence += 5;
    let (line, overwritten) = fixture.pass(3, "ata1: hard resetting link", &[]);
    assert_eq!((line.is_some(), overwritten), (true, 5));
}

#[test]
fn a_line_that_is_read_late_is_placed_by_one_that_was_read_at_once() {
    const MS: i64 = 1_000_000;
    let mut log = Fixture::new().log;
    log.emptied_ns = 9000 * MS;
    assert_eq!(log.place(100 * MS, 9100 * MS), 9100 * MS);
    assert_eq!(log.place(120 * MS, 9500 * MS) / MS, 9120);
    // The host has been suspended, which only one of the clocks counts.
    log.emptied_ns = 60_000 * MS;
    assert_eq!(log.place(130 * MS, 60_100 * MS), 60_000 * MS);
}
