//! Which lines of the log are about storage, and about which device.

use super::record::Record;
use crate::host::selection::Selection;
use crate::sampler::inventory::Inventory;

/// The first words of the drivers and file systems of disks, less any number.
const DISK_WORDS: &str = "sd scsi nvme nvme_tcp nvme_rdma nvme_fc nvme-fabrics ata ahci virtio_blk \
    virtio_scsi blkfront hv_storvsc vmw_pvscsi mmc mmcblk iscsi iscsi_tcp connection session rport \
    qla lpfc bnx2fc fnic zfcp mpt mpi megaraid_sas smartpqi hpsa aacraid sas block \
    blk_update_request nbd null_blk loop zram drbd rbd bcache md device-mapper dm EXT XFS BTRFS F2FS-fs \
    FAT-fs exFAT-fs ntfs bcachefs JBD";
/// What the block layer and the page cache say of a failed I/O, and SCSI of its command.
const ONE_IO: [&str; 7] = [
    " error, dev ",
    "Buffer I/O error",
    "-error on swap-device",
    " CDB: ",
    " FAILED Result: ",
    "Sense Key :",
    "Add. Sense:",
];
const DISK_PHRASES: [&str; 2] = ["Aborting journal on device", "detected capacity change"];
const DISK_SUBSYSTEMS: [&str; 4] = ["block", "scsi", "scsi_host", "nvme"];
const REMOTE_WORDS: &str = "nfs NFS lockd CIFS libceph ceph fuse virtiofs";
const OUT_OF_MEMORY: [&str; 3] = ["Out of memory", "Memory cgroup out of memory", "oom-kill:"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Disk,
    /// A server, a hung task or a lack of memory.
    NoDisk,
}

impl Topic {
    pub fn of(record: &Record<'_>) -> Option<Self> {
        let message = record.message;
        let first = message.split([' ', ':', '/']).next().unwrap_or_default();
        let stem = first.split(|next: char| next.is_ascii_digit()).next().unwrap_or_default();
        let is_among = |words: &str| {
            words.split(' ').any(|word| word == first || word == stem.trim_end_matches('-'))
        };
        // A task's name comes first in some lines, and can be anything.
        if !record.is_from_kernel || message.contains(" invoked oom-killer") || is_crash(message) {
            None
        } else if is_among(REMOTE_WORDS)
            || OUT_OF_MEMORY.iter().any(|start| message.starts_with(start))
            || (message.starts_with("INFO: task ") && message.contains(" for more than "))
        {
            Some(Self::NoDisk)
        } else {
            let is_disk = is_among(DISK_WORDS)
                || is_about_one_io(message)
                || DISK_PHRASES.iter().any(|phrase| message.contains(phrase))
                || record.field("SUBSYSTEM").is_some_and(|name| DISK_SUBSYSTEMS.contains(&name));
            is_disk.then_some(Self::Disk)
        }
    }

    /// The line's device, if it can mean only one. `None` if the selection leaves the line out.
    pub fn device(
        self,
        record: &Record<'_>,
        inventory: &Inventory,
        selection: &Selection,
    ) -> Option<Option<String>> {
        if self == Self::NoDisk {
            return Some(None);
        }
        let is_in_word = |next: char| next.is_ascii_alphanumeric() || ":-_!".contains(next);
        let words = record.message.split(|next| !is_in_word(next));
        // As in `md/raid1:md0:`, `sda1-8` for a journal, and `disk:sdb`.
        let words = words.map(|word| word.trim_matches(':')).flat_map(|word| {
            let parts = word.split(':').chain(word.rsplit_once('-').map(|(device, _)| device));
            [word].into_iter().chain(parts.filter(move |part| *part != word))
        });
        let labelled =
            record.field("DEVICE").and_then(|label| match label.split_at_checked(1)? {
                ("b", number) => Some(number),
                ("+", label) => Some(label.split_once(':')?.1),
                _ => None,
            });
        let meanings = words.chain(labelled).map(|word| inventory.meant_by(word));
        let meant = meanings.filter(|meant| !meant.is_empty()).min_by_key(Vec::len);
        let meant = meant.unwrap_or_default();
        let is_wanted =
            selection.is_everything() || meant.iter().any(|entry| entry.is_in(selection));
        is_wanted.then(|| (meant.len() == 1).then(|| meant[0].name.clone()))
    }
}

pub fn is_about_one_io(message: &str) -> bool {
    ONE_IO.iter().any(|phrase| message.contains(phrase))
}

/// A frame of a stack trace, such as `md_thread+0x9b/0x160`, or a program's fault.
fn is_crash(message: &str) -> bool {
    message.contains("+0x") && message.contains("/0x") && !message.contains(" (")
        || message.contains("]: segfault at ")
}
