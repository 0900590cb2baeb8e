//! I/Os whose records lie side by side, as when a disk serves one thread's one at a time. Each is over
//! before anything could look for it, so it needs neither a slot nor its addresses noted, and a
//! series of them is taken in one go.

use iorec_abi::records::block::{Dispatch, Queue, Request};
use iorec_abi::{Flags, RingSlot, kind};
use iorec_schema::event::{Action, Event, Extent};
use iorec_schema::thinned::SLOW_REQUEST_NS;

use super::{Cursor, pair, require};
use crate::records::ended::add_io;
use crate::state::slots::{LastExtent, Slot};
use crate::state::submitters::Known;
use crate::state::totals::UNQUEUED;
use crate::target::Target;
use crate::tracker::Tracker;

/// Whether the next records may be two whole I/Os that have so many each. One alone is not worth it.
#[inline(always)]
pub(super) fn is_ahead(cursor: &Cursor<'_>, records: usize) -> bool {
    let next = cursor.rest.as_slice();
    next.len() >= 2 * records
        && next[records - 1].is(kind::COMPLETE)
        && next[2 * records - 1].is(kind::COMPLETE)
}

impl<N> Tracker<N> {
    /// Takes as many as there are of the submitter of `first`, a Q that the fast path can take.
    #[inline(never)]
    pub(super) fn unbroken_from_queue(
        &mut self,
        first: &Queue,
        known: Known,
        cursor: &mut Cursor<'_>,
    ) -> Option<()> {
        let is_idle = self.slots.in_use() == 0;
        let fits = |[queue, placed, sent, end]: &[RingSlot; 4]| {
            let queue = queue.get(kind::QUEUE).filter(|queue| has_same_submitter(queue, first))?;
            let (placed, bio) = (placed.get(kind::GET_REQUEST)?, &queue.bio);
            let request = &sent.get_without(kind::DISPATCH, Flags::ALL)?.request;
            let last = LastExtent::new(bio.into(), 0);
            require(
                placed.bio.address == bio.address
                    && request.first_bio == bio.address
                    && last.holds_at(placed)
                    && last.is_that_of(request),
            )?;
            self.is_new_and_ends(request, end, is_idle)
        };
        let count = count_fitting(cursor, fits);
        let actions = [Action::Queue, Action::GetRequest, Action::Dispatch, Action::Complete];
        self.add_series::<4, 4>(count, actions, known, cursor)
    }

    /// The same for the dispatch of a request whose bios had no records.
    #[inline(never)]
    pub(super) fn unbroken_from_dispatch(
        &mut self,
        first: &Dispatch,
        known: Known,
        cursor: &mut Cursor<'_>,
    ) -> Option<()> {
        let is_idle = self.slots.in_use() == 0;
        let fits = |[sent, end]: &[RingSlot; 2]| {
            let sent = sent.get(kind::DISPATCH).filter(|sent| has_same_owner(sent, first))?;
            self.is_new_and_ends(&sent.request, end, is_idle)
        };
        let count = count_fitting(cursor, fits);
        let actions = [Action::Link, Action::Dispatch, Action::Complete];
        self.add_series::<2, 3>(count, actions, known, cursor)
    }

    #[inline(always)]
    fn is_new_and_ends(&self, sent: &Request, end: &RingSlot, is_idle: bool) -> Option<()> {
        let end = end.get_without(kind::COMPLETE, Flags::ALL)?;
        require(
            end.request.address == sent.address
                && end.request.first_bio == sent.first_bio
                && LastExtent::new(sent.into(), 0).is_that_of(&end.request)
                && end.status == 0,
        )?;
        require(sent.bytes != 0)?;
        require(sent.first_bio != 0)?;
        require(
            is_idle
                || (self.bios.is_vacant(sent.first_bio) && self.requests.is_vacant(sent.address)),
        )
    }

    /// Takes up to `count` I/Os, while they are quick and in order. Each ends with a dispatch and a
    /// completion. If it has a row more than it has records, the first two are of one.
    #[inline(always)]
    fn add_series<const RECORDS: usize, const ROWS: usize>(
        &mut self,
        count: usize,
        actions: [Action; ROWS],
        Known { context, disk_index }: Known,
        cursor: &mut Cursor<'_>,
    ) -> Option<()> {
        let (id, was_queued) = (self.slots.next_reused()?, actions[0] == Action::Queue);
        let disk = self.disks.get_mut(disk_index as usize).filter(|disk| disk.driver.depth == 0)?;
        let (sums, rows) = (self.sums.of_plain(context)?, self.rows.room_for(ROWS)?);
        let ios = &cursor.rest.as_slice().as_chunks::<RECORDS>().0[..count.min(rows.room() / ROWS)];
        let (offset_ns, longest_ns) = (cursor.offset_ns, disk.notable_ns.min(SLOW_REQUEST_NS - 1));
        let time = |record: &RingSlot| (record.ts_ns as i64).wrapping_add(offset_ns);
        let extent = |io: &[RingSlot; RECORDS]| {
            let Target { sector, bytes, .. } =
                (&io[RECORDS - 2].as_kind(kind::DISPATCH).request).into();
            Extent { sector, bytes, context }
        };

        // Copies can stay in registers.
        let (mut driver, mut own, mut now_ns, mut taken) =
            (disk.driver, sums.clone(), cursor.now_ns, 0);
        for io in ios {
            let [queued_ns, placed_ns] = [time(&io[0]), time(&io[RECORDS.saturating_sub(3)])];
            let [sent_ns, end_ns] = [time(&io[RECORDS - 2]), time(&io[RECORDS - 1])];
            let latency_ns = end_ns - queued_ns;
            if ![now_ns, queued_ns, placed_ns, sent_ns, end_ns].is_sorted()
                || latency_ns > longest_ns
            {
                break;
            }
            let bio = LastExtent { extent: extent(io), ..LastExtent::default() };
            let queued_bytes = bio.extent.bytes;
            driver.serve_alone(sent_ns, end_ns, &mut own);
            let slot = Slot { queued_ns, queued_bytes, placed_ns, bio, ..Slot::default() };
            add_io(&mut own, &slot, latency_ns, sent_ns - queued_ns);
            self.totals.count(
                context,
                if was_queued { 0 } else { UNQUEUED },
                queued_bytes,
                latency_ns,
            );
            (now_ns, taken) = (end_ns, taken + 1);
        }
        let ios = &ios[..taken];
        let last = ios.last()?;
        if was_queued {
            disk.last_queue_ns = time(&last[0]);
        }
        (disk.driver, *sums, cursor.now_ns) = (driver, own, now_ns);
        cursor.rest.nth(taken * RECORDS - 1);

        let pattern = actions.map(|action| Event {
            peer: if action == Action::Link { id } else { 0 },
            value: (action == Action::Dispatch).then_some(1),
            ..Event::new(0, action, 0, id)
        });
        rows.push_alike(ios, pattern, extent, |io, row| {
            let record = &io[row.saturating_sub(ROWS - RECORDS)];
            (time(record), record.header.cpu())
        });
        Some(())
    }
}

#[inline(always)]
fn count_fitting<const RECORDS: usize>(
    cursor: &Cursor<'_>,
    fits: impl Fn(&[RingSlot; RECORDS]) -> Option<()>,
) -> usize {
    let ios = cursor.rest.as_slice().as_chunks().0;
    let mut count = 0;
    while ios.get(count).and_then(&fits).is_some() {
        count += 1;
    }
    count
}

#[inline(always)]
fn has_same_submitter(one: &Queue, other: &Queue) -> bool {
    one.header.kind_and_flags() == other.header.kind_and_flags()
        && one.cgroup == other.cgroup
        && one.bio.op_flags == other.bio.op_flags
        && pair(one.bio.disk, one.bio.partition) == pair(other.bio.disk, other.bio.partition)
        && pair(one.task.tid, one.task.pid) == pair(other.task.tid, other.task.pid)
        && one.task.comm[0] == other.task.comm[0]
        && one.task.comm[1] == other.task.comm[1]
        && one.file == other.file
}

#[inline(always)]
fn has_same_owner(one: &Dispatch, other: &Dispatch) -> bool {
    one.header.kind_and_flags() == other.header.kind_and_flags()
        && (one.cgroup, one.partition) == (other.cgroup, other.partition)
        && pair(one.request.op_flags, one.request.disk)
            == pair(other.request.op_flags, other.request.disk)
}
