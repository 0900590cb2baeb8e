//! Sorts a piece's sums and slowest I/Os by disk.

use iorec_schema::activity::FileCall;
use iorec_schema::operation::flag;
use iorec_schema::rows::Device;
use iorec_schema::thinned::{IoTotal, SlowIo};
use iorec_segment::ReadError;
use rustc_hash::FxHashMap;

use crate::contention::context_facts::ContextFacts;
use crate::contention::disk::{Disk, Io, Request, Sum};
use crate::contention::party::{Party, Role};
use crate::contention::request_kind::{Op, RequestKind};
use crate::contention::sync_waiters::is_for_another;
use crate::contention::thresholds::STUCK_NS;
use crate::model::link::is_durable;
use crate::model::owner::Owner;
use crate::model::recording::names::Names;
use crate::model::recording::stack::beneath;
use crate::model::recording::{Segment, WorkUnit};
use crate::model::sampled::span;
use crate::time::Period;

/// The block whose edges the recorder counts I/Os against.
const COUNTED_BLOCK_BYTES: i64 = 4096;

/// Without `has_waiters`, what the kernel writes for a sync stays the kernel's.
pub fn read_disks(
    unit: &WorkUnit,
    names: &Names,
    has_waiters: bool,
) -> Result<Vec<Disk>, ReadError> {
    let (piece, mut disks) = (&*unit.segment, Vec::new());
    let mut known = vec![None; names.contexts.len()];
    let mut facts = |context: i64, disks: &mut Vec<Disk>| {
        *known[context as usize]
            .get_or_insert_with(|| ContextFacts::find(context as u32, names, true, disks))
    };
    let syncers = if has_waiters { syncers(piece, names)? } else { FxHashMap::default() };
    for mut total in piece.files.activity::<IoTotal>(names.contexts.len())? {
        let ContextFacts { disk, party, op, .. } = facts(total.context, &mut disks);
        let (disk, context) = (&mut disks[disk], names.context(total.context as u32));
        let window = piece.window_at(total.ts_ns.saturating_add(names.wall_drift_ns));
        let syncer =
            is_for_another(context).then(|| syncers.get(&(&*context.device, window.start_ns)));
        let waiter = syncer.flatten().map_or(party, |&(_, syncer)| {
            let owner = Owner::of(names.context(syncer));
            disk.parties.number(Party { owner, role: Role::SyncOrMetadata })
        });
        if !disk.parties.all[waiter as usize].role.is_awaited() || context.is_of_recorder() {
            total.blocked_ns = 0;
        }
        let is_flush = is_volume(&disk.device) && context.row.flags & flag::PREFLUSH != 0;
        let kind = if is_flush { RequestKind::FLUSH } else { mean_kind(&total, op, &disk.device) };
        disk.sums.push(Sum { window, total, party, waiter, kind });
    }
    for slow in unit.activity::<SlowIo>(names)? {
        let facts = facts(slow.context, &mut disks);
        add_slow_io(&mut disks[facts.disk], &slow, facts, names);
    }
    for disk in &mut disks {
        disk.sums.sort_by_key(|sum| sum.window.start_ns);
        disk.ios.sort_by_key(|io| io.queue_ns);
        let typical = disk.sums.chunk_by(|a, b| a.window == b.window).flat_map(typical_requests);
        disk.requests.extend(typical);
        disk.put_in_order();
    }
    Ok(disks)
}

pub fn is_volume(device: &Device) -> bool {
    device.nr_requests.is_none()
}

fn mean_kind(total: &IoTotal, op: Op, device: &Device) -> RequestKind {
    let bytes = total.bytes / if total.requests > 0 { total.requests } else { total.count.max(1) };
    let has_counted_blocks = device.lower.is_none()
        && device.physical_block_size == Some(COUNTED_BLOCK_BYTES)
        && device.alignment_offset_bytes.unwrap_or(0) == 0;
    // A read of part of one block needs all of it anyway.
    let can_be_off = if op == Op::Read { bytes >= COUNTED_BLOCK_BYTES } else { op != Op::Other };
    RequestKind {
        is_misaligned: has_counted_blocks && can_be_off && 2 * total.unaligned > total.count,
        ..RequestKind::new(op, bytes.clamp(0, i32::MAX.into()) as u32)
    }
}

fn add_slow_io(disk: &mut Disk, slow: &SlowIo, facts: ContextFacts, names: &Names) {
    let context = names.context(slow.context as u32);
    let queue_ns = slow.ts_ns.saturating_add(names.wall_drift_ns);
    let end_ns = queue_ns.saturating_add(slow.length_ns());
    let waited_ns = if is_volume(&disk.device) { Some(0) } else { slow.queue_ns };
    let dispatch_ns = waited_ns.map_or(end_ns, |ns| queue_ns.saturating_add(ns).min(end_ns));
    let (bytes, data_ns) = (slow.bytes as u32, slow.driver_ns.min(end_ns - dispatch_ns));
    let kind = RequestKind::new(if bytes == 0 { Op::Flush } else { facts.op }, bytes);
    disk.requests.extend(waited_ns.map(|_| Request {
        start_ns: dispatch_ns,
        end_ns: dispatch_ns + data_ns,
        sector: slow.sector,
        bytes,
        party: facts.party,
        depth: 0,
        kind,
        is_measured: slow.error == 0,
    }));
    disk.ios.extend((!context.is_of_recorder()).then_some(Io {
        id: -1,
        queue_ns,
        dispatch_ns,
        end_ns,
        request_wait_ns: 0,
        flush_ns: 0,
        data_ns,
        blocked_ns: 0,
        sector: slow.sector,
        bytes,
        context: slow.context as u32,
        party: facts.party,
        thread: context.row.tid.map_or(!facts.party, |tid| tid as u32),
        kind: Some(kind),
        error: slow.error as u16,
        was_given_up: slow.flags & SlowIo::GIVEN_UP != 0,
    }));
}

/// A few of the mean length, spread over one window. They show that the disk kept moving, so that
/// the slowest I/O of a deep queue is not taken to be stuck.
fn typical_requests(sums: &[Sum]) -> impl Iterator<Item = Request> + use<> {
    let (window, party) = (sums[0].window, sums[0].party);
    let requests: i64 = sums.iter().map(|sum| sum.total.requests).sum();
    let mean_ns = sums.iter().map(|sum| sum.total.driver_ns).sum::<i64>() / requests.max(1);
    let count = requests.min(window.length_ns() / (STUCK_NS / 2) + 1);
    (0..count).map(move |number| {
        let end_ns = window.start_ns + window.length_ns() / (2 * count) * (2 * number + 1);
        let (start_ns, kind) = (end_ns - mean_ns, RequestKind::FLUSH);
        Request { start_ns, end_ns, sector: 0, bytes: 0, party, depth: 0, kind, is_measured: true }
    })
}

/// By disk and the start of a window, the most slow syncs of one sort, and their context.
type Syncers<'a> = FxHashMap<(&'a str, i64), (i64, u32)>;

fn syncers<'a>(piece: &'a Segment, names: &'a Names) -> Result<Syncers<'a>, ReadError> {
    let mut found = Syncers::default();
    for call in piece.sampled::<FileCall>(names.contexts.len())? {
        let context = names.context(call.context as u32);
        let is_waiter = is_durable(&call, context) && !context.waits_for_everyone();
        let Some(sample) = call.sample.as_ref().filter(|_| is_waiter) else { continue };
        let Period { start_ns, end_ns } = span(sample, call.ts_ns + names.wall_drift_ns);
        for window in piece.windows.iter().filter(|window| window.touches(start_ns, end_ns)) {
            for disk in beneath(&context.device, &piece.devices) {
                let most = found.entry((disk, window.start_ns)).or_default();
                *most = (sample.count, call.context as u32).max(*most);
            }
        }
    }
    Ok(found)
}
