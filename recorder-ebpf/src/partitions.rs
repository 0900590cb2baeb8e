//! The partition that a bio is for.
//!
//! Before Linux 5.12 a bio forgets that as its sector is made the disk's. It is then taken to be for
//! the partition that holds the sector, as in those kernels' own counters (`disk_map_sector_rcu`):
//! <https://github.com/gregkh/linux/blob/v5.10.223/block/genhd.c>

use crate::kernel::{Bio, address_in};
use crate::probe_read::{Inode, Partition, peek};

/// `DISK_MAX_PARTS`.
const MAX_PARTITIONS: u64 = 256;

/// Its device number, which may be the whole disk's.
#[inline(always)]
pub fn of(bio: Bio) -> u32 {
    if !(older!(has_bio_disk)) {
        return bio.device().number();
    }
    let disk = bio.own_disk();
    let length = disk.partitions().length();
    if length > 1 {
        let table = address_in(disk.0, config!(offsets.disk_partitions));
        let list = table + u64::from(config!(offsets.partitions_first));
        // One that has been carried out stands at its end.
        let sector = bio.sector().wrapping_sub((bio.size() == 0).into());
        let found = find_partition(list, length.into(), bio.partition_index().into(), sector);
        if found != 0 {
            return found as u32;
        }
    }
    disk.number()
}

/// Whether it is a flush that may have been sent to any partition.
#[inline(always)]
pub fn is_unknown(bio: Bio) -> bool {
    older!(has_bio_disk) && bio.sector() | u64::from(bio.size()) == 0
}

loop_bodies! {
    fn find_partition(list: u64, length: u64, index: u64, sector: u64) -> u64 {
        if index != 0 {
            return if index < length { peek::<Partition>(list + 8 * index).number().into() } else { 0 };
        }
        // The verifier follows one loop that counts, and the list's end is checked within.
        for index in 1..MAX_PARTITIONS {
            match try_partition(list, length, index, sector) {
                u64::MAX => {}
                number => return number,
            }
        }
        0
    }

    /// Its number if it holds the sector, zero past the end of the list, and otherwise all ones.
    fn try_partition(list: u64, length: u64, index: u64, sector: u64) -> u64 {
        if index >= length {
            return 0;
        }
        let partition: Partition = peek(list + 8 * index);
        if partition.0 == 0 {
            return u64::MAX;
        }
        let length = partition.length();
        let sectors = if older!(has_partition_inode) { Inode(length).bytes() >> 9 } else { length };
        if sector.wrapping_sub(partition.start()) < sectors { partition.number().into() } else { u64::MAX }
    }
}
