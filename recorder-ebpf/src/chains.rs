//! Before Linux 5.14, a bio that is chained to a later one and gets no request ends with no event
//! (`bio_endio`). Long discards and XFS's writeback are such chains:
//! <https://github.com/gregkh/linux/blob/v5.10.223/block/bio.c>

use iorec_abi::{Flags, kind};

use crate::kernel::{Bio, address_in, address_of};
use crate::probe_read::peek;
use crate::ring::Ring;

/// Says which bio it is chained to, if any. What a bio's `bi_private` leads to is otherwise its
/// owner's affair, so that must look like a bio with others chained to it, for the same disk or none
/// as yet. A mistake does no harm, as such a bio's own end is then seen.
#[inline(always)]
pub fn report(bio: Bio) -> Option<()> {
    let later = address_in(bio.0, config!(offsets.bio_private));
    let disk =
        if older!(has_bio_disk) { config!(offsets.bio_disk) } else { config!(offsets.bio_bdev) };
    let flags: u16 = peek(later + u64::from(config!(offsets.bio_flags)));
    if u32::from(flags) & config!(older.bio_chain) == 0
        || ![0, address_in(bio.0, disk)].contains(&peek(later + u64::from(disk)))
    {
        return None;
    }
    let (disk, own) = (bio.disk().number(), address_of(bio.0));
    Ring::current().push(kind::CHAINED, Flags::NONE, |record| {
        (record.disk, record.bio, record.later) = (disk, own, later)
    })
}
