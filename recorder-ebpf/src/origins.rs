//! Where a bio or a request goes and for whom. Most go where one went a moment ago: see
//! [`iorec_abi::memos`]. What is learned passes the filters, and is remembered if its keys decide that.

use iorec_abi::memos::{KnownOrigin, LIFE_NS, Origin, Queued, WAYS, user};
use iorec_abi::records::block::Vectors;
use iorec_abi::tables::VECTOR_ENTRIES;
use iorec_abi::{Flags, kind, spread};

use crate::kernel::{Bio, Request, Task, address_in, address_of};
use crate::relocations::Pointer;
use crate::ring::{Ring, now_ns};
use crate::{filter, names, partitions};

pub struct Recalled {
    pub origin: &'static Origin,
    pub ring: Ring,
    pub now_ns: u64,
}

#[inline(always)]
fn keys_of_queued(bio: Bio, task: Task) -> [Pointer; 3] {
    [bio.group().0, bio.device().0, task.cgroups().0]
}

#[inline(always)]
pub fn recall_queued(bio: Bio, task: Task) -> Option<Recalled> {
    recall(user::QUEUE, || keys_of_queued(bio, task))
}

#[inline(always)]
pub fn learn_queued(bio: Bio, task: Task) -> Option<Origin> {
    let origin = of_submitted(bio, task)?;
    let sends_vectors: *mut u64 = entry!(sends_vectors[spread(origin.disk, VECTOR_ENTRIES).into()]);
    // SAFETY: it is a map value, which the recorder may change at any time.
    if unsafe { sends_vectors.read_volatile() } != 0 {
        report_vectors(bio, origin.disk);
    } else {
        remember(user::QUEUE, || keys_of_queued(bio, task), origin);
    }
    Some(origin)
}

/// Its disk and its cgroup are announced.
#[inline(always)]
pub fn of_submitted(bio: Bio, task: Task) -> Option<Origin> {
    let origin = of_bio(bio)?;
    names::announce_disk(Ring::current(), bio.disk(), origin.disk);
    Some(Origin { cgroup: names::announce_bio_cgroup(bio, task), ..origin })
}

/// It has no cgroup.
#[inline(always)]
pub fn of_bio(bio: Bio) -> Option<Origin> {
    let disk = bio.disk().number();
    filter::keeps_bio(disk, bio).then(|| Origin { disk, partition: partitions::of(bio), cgroup: 0 })
}

/// Lets the bio's G, which mostly follows at once, go without a description.
#[inline(always)]
pub fn note_queued(ring: Ring, queued: Queued) {
    if !crate::IS_OLDER {
        // SAFETY: it is in the tables. Where CPUs share it, a mixture is hardly any bio's.
        unsafe { (*ring.memos()).queued = queued };
    }
}

/// The ring and its submitter's id, if the bio is the one that was queued last and has not been split.
#[inline(always)]
pub fn recall_placed(bio: Bio) -> Option<(Ring, u32)> {
    let ring = Ring::own()?;
    // SAFETY: it is in the tables.
    let Queued { address, bytes, tid } = unsafe { (*ring.memos()).queued };
    (address == bio.0 as u64 && bytes == bio.size()).then_some((ring, tid))
}

#[inline(always)]
pub fn disk_of(request: Request) -> Option<u32> {
    let disk = Some(request.disk()).filter(|disk| !disk.0.is_null())?.number();
    filter::keeps_request(disk, request, request.bio()).then_some(disk)
}

/// It has only the disk.
#[inline(always)]
pub fn recall_request(user: usize, request: Request) -> Option<Recalled> {
    recall(user, || [request.queue().0])
}

#[inline(always)]
pub fn learn_request(user: usize, request: Request) -> Option<u32> {
    let disk = disk_of(request)?;
    if !crate::IS_OLDER && filter::keeps_all_of(disk) {
        remember(user, || [request.queue().0], Origin { disk, ..Origin::default() });
    }
    Some(disk)
}

/// The fields of no bio read as null, which is never remembered.
#[inline(always)]
fn keys_of_described(request: Request) -> [Pointer; 3] {
    [request.bio().group().0, request.bio().device().0, request.queue().0]
}

/// That of its first bio, for a request whose bios may have had no Q.
#[inline(always)]
pub fn recall_described(request: Request) -> Option<Recalled> {
    recall(user::DESCRIBED_DISPATCH, || keys_of_described(request))
}

#[inline(always)]
pub fn learn_described(request: Request) -> Option<Origin> {
    let (bio, mut origin) =
        (request.bio(), Origin { disk: disk_of(request)?, ..Origin::default() });
    names::announce_disk(Ring::current(), request.disk(), origin.disk);
    if !bio.0.is_null() {
        origin.partition = partitions::of(bio);
        if !bio.group().0.is_null() {
            origin.cgroup = names::announce_cgroup(bio.group().controller().cgroup());
            remember(user::DESCRIBED_DISPATCH, || keys_of_described(request), origin);
        }
    }
    Some(origin)
}

#[inline(always)]
fn recall<const KEYS: usize>(
    user: usize,
    keys: impl FnOnce() -> [Pointer; KEYS],
) -> Option<Recalled> {
    let (ring, keys) = (Ring::own()?, keys());
    let known = memo(ring, user, keys[0]);
    let is_for_these = (0..KEYS).all(|key| known.keys[key] == keys[key] as u64);
    let now_ns = is_for_these.then(now_ns).filter(|&now_ns| now_ns < known.until_ns)?;
    Some(Recalled { origin: &known.origin, ring, now_ns })
}

#[inline(always)]
fn remember<const KEYS: usize>(
    user: usize,
    keys: impl FnOnce() -> [Pointer; KEYS],
    origin: Origin,
) {
    if let Some(ring) = Ring::own() {
        let keys = keys();
        let known = memo(ring, user, keys[0]);
        (0..KEYS).for_each(|key| known.keys[key] = keys[key] as u64);
        (known.origin, known.until_ns) = (origin, now_ns() + LIFE_NS);
    }
}

#[inline(always)]
fn memo(ring: Ring, user: usize, key: Pointer) -> &'static mut KnownOrigin {
    /// The objects take at least 512 bytes, and a memo 64.
    const SHIFT: u32 = 9 - size_of::<KnownOrigin>().ilog2();
    let offset: usize;
    // SAFETY: the instructions only compute, with a pointer's low half as the verifier allows. The
    // memo is in the tables, and is this program's alone on this CPU.
    unsafe {
        core::arch::asm!(
            "w0 = w0",
            "r0 >>= {shift}",
            "r0 &= {mask}",
            inout("r0") key as u64 => offset,
            shift = const SHIFT,
            mask = const (WAYS - 1) * size_of::<KnownOrigin>(),
            options(pure, nomem, nostack),
        );
        &mut (*ring.memos().byte_add(offset)).origins[user][0]
    }
}

#[inline(never)]
fn report_vectors(bio: Bio, disk: u32) -> bool {
    let (own, address) = (address_of(bio.0), address_in(bio.0, config!(offsets.bio_vectors)));
    let fill =
        |record: &mut Vectors| (record.disk, record.bio, record.address) = (disk, own, address);
    Ring::current().push(kind::VECTORS, Flags::NONE, fill).is_some()
}
