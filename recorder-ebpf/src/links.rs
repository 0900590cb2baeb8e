//! Says which bios a request holds after its first.

use iorec_abi::records::block::{self, MAX_LINKS};
use iorec_abi::{Flags, failure, kind};

use crate::kernel::{Bio, Request, address_of, repeat};
use crate::ring::{Ring, count_failure};
use crate::{IS_OLDER, probe_read};

/// The older build has two loops of this many turns, one within the other.
const TURNS: u32 = MAX_LINKS.isqrt();

#[inline(always)]
pub fn send(second: Bio, request: Request, disk: u32) {
    let is_whole = if IS_OLDER {
        link_all(address_of(second.0), address_of(request.0), disk.into()) == 0
    } else {
        let mut walk = BioWalk { next: second, request: request.0 as u64, disk };
        repeat(MAX_LINKS, &mut walk, link_next) != MAX_LINKS
    };
    if !is_whole {
        count_failure(failure::BIO_LINK);
    }
}

/// Fills in all but the partition.
#[inline(always)]
pub fn describe_bio(part: &mut block::Bio, bio: Bio, disk: u32) {
    part.address = bio.0 as u64;
    part.sector = bio.sector();
    part.bytes = bio.size();
    part.op_flags = bio.op_flags();
    part.disk = disk;
}

struct BioWalk {
    next: Bio,
    request: u64,
    disk: u32,
}

/// Returns 1 to end the loop.
extern "C" fn link_next(_step: u64, walk: &mut BioWalk) -> i64 {
    let bio = walk.next;
    Ring::current().push(kind::LINK, Flags::NONE, |record| {
        describe_bio(&mut record.bio, bio, walk.disk);
        record.bio.partition = bio.device().number();
        record.request = walk.request;
    });
    walk.next = bio.next();
    walk.next.0.is_null().into()
}

#[inline(always)]
fn follow(mut bio: u64, step: impl Fn(u64) -> u64) -> u64 {
    for _ in 0..TURNS {
        bio = step(bio);
        if bio == 0 {
            break;
        }
    }
    bio
}

// Each returns the next bio that is not yet linked.
loop_bodies! {
    fn link_all(bio: u64, request: u64, disk: u64) -> u64 {
        follow(bio, |bio| link_many(bio, request, disk))
    }

    fn link_many(bio: u64, request: u64, disk: u64) -> u64 {
        follow(bio, |bio| link_one(bio, request, disk))
    }

    /// It leaves out the partition, which the bio's own records have given.
    fn link_one(address: u64, request: u64, disk: u64) -> u64 {
        let bio = probe_read::Bio(address);
        Ring::current().push(kind::LINK, Flags::NONE, |record| {
            let (sector, bytes, op_flags) = (bio.sector(), bio.size(), bio.op_flags());
            record.bio = block::Bio { address, sector, bytes, op_flags, disk: disk as u32, partition: 0 };
            record.request = request;
        });
        bio.next().0
    }
}
