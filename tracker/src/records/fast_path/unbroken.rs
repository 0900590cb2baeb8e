//! I/Os whose records lie side by side, as when a disk serves one thread's one at a time. Each is over
//! before anything could look for it, so it needs neither a slot nor its addresses noted, and a
//! series of them is taken in one go.

use iorec_abi::records::block::{Dispatch, GetRequest, Queue, Request};
use iorec_abi::{Flags, RingSlot, kind};
use iorec_schema::event::{Action, Event, Extent};
use iorec_schema::thinned::{IoTotal, SLOW_REQUEST_NS};

use super::{Cursor, pair, require};
use crate::records::ended::add_times;
use crate::state::slots::LastExtent;
use crate::state::submitters::Known;
use crate::target::Target;
use crate::tracker::Tracker;

impl<N> Tracker<N> {
    /// Takes as many as there are of the submitter of `first`, a Q that the fast path can take.
    #[inline(never)]
    pub(super) fn unbroken_from_queue(
        &mut self,
        first: &Queue,
        known: Known,
        cursor: &mut Cursor<'_>,
    ) -> Option<()> {
        let ios = leading(cursor.rest.as_slice().as_chunks().0, |[queue, ..]: &[_; 4]| {
            require(queue.header.kind_and_flags() == first.header.kind_and_flags())?;
            require(has_same_submitter(queue.as_kind(kind::QUEUE), first))
        });
        let ios = leading(ios, |[queue, placed, sent, end]| {
            let (bio, placed) = (&queue.as_kind(kind::QUEUE).bio, placed.get(kind::GET_REQUEST)?);
            let request = &sent.get_without(kind::DISPATCH, Flags::ALL)?.request;
            require(placed.has(GetRequest::AS_QUEUED) && placed.bio.address == bio.address)?;
            require(
                request.first_bio == bio.address
                    && LastExtent::new(bio.into(), 0).is_that_of(request),
            )?;
            ends(request, end)
        });
        let actions = [Action::Queue, Action::GetRequest, Action::Dispatch, Action::Complete];
        self.add_series(ios, actions, known, cursor)
    }

    /// The same for the dispatch of a request whose bios had no records.
    #[inline(never)]
    pub(super) fn unbroken_from_dispatch(
        &mut self,
        first: &Dispatch,
        known: Known,
        cursor: &mut Cursor<'_>,
    ) -> Option<()> {
        let ios = leading(cursor.rest.as_slice().as_chunks().0, |[sent, end]: &[_; 2]| {
            let sent = sent.get(kind::DISPATCH).filter(|sent| has_same_owner(sent, first))?;
            ends(&sent.request, end)
        });
        let actions = [Action::Link, Action::Dispatch, Action::Complete];
        self.add_series(ios, actions, known, cursor)
    }

    /// Takes those I/Os for as long as they are new, quick and in order. Each ends with a dispatch and a
    /// completion. If it has a row more than it has records, the first two are of one.
    #[inline(always)]
    fn add_series<const RECORDS: usize, const ROWS: usize>(
        &mut self,
        mut ios: &[[RingSlot; RECORDS]],
        actions: [Action; ROWS],
        Known { context, disk_index }: Known,
        cursor: &mut Cursor<'_>,
    ) -> Option<()> {
        if self.slots.in_use() > 0 {
            ios = leading(ios, |io| {
                let Request { address, first_bio, .. } =
                    io[RECORDS - 2].as_kind(kind::DISPATCH).request;
                require(self.bios.lacks(first_bio) && self.requests.lacks(address))
            });
        }
        let (id, was_queued) = (self.slots.next_reused()?, actions[0] == Action::Queue);
        let disk = self.disks.get_mut(disk_index as usize).filter(|disk| disk.driver.depth == 0)?;
        let (sums, rows) = (self.sums.of_plain(context)?, self.rows.room_for(ROWS)?);
        let ios = &ios[..ios.len().min(rows.room() / ROWS)];
        let (offset_ns, longest_ns) = (cursor.offset_ns, disk.notable_ns.min(SLOW_REQUEST_NS - 1));
        let time = |record: &RingSlot| (record.ts_ns as i64).wrapping_add(offset_ns);
        let extent = |io: &[RingSlot; RECORDS]| {
            let Target { sector, bytes, .. } =
                (&io[RECORDS - 2].as_kind(kind::DISPATCH).request).into();
            Extent { sector, bytes, context }
        };

        // The times of Q, G, D and C, on the records' clock.
        let stamps = |io: &[RingSlot; RECORDS]| {
            let stamp = |record: usize| io[record].ts_ns as i64;
            [stamp(0), stamp(RECORDS.saturating_sub(3)), stamp(RECORDS - 2), stamp(RECORDS - 1)]
        };
        let (mut now_ns, mut own) = (cursor.now_ns.wrapping_sub(offset_ns), IoTotal::default());
        let ios = leading(ios, |io| {
            let [queued_ns, placed_ns, sent_ns, end_ns] = stamps(io);
            let latency_ns = end_ns - queued_ns;
            require([now_ns, queued_ns, placed_ns, sent_ns, end_ns].is_sorted())?;
            require(latency_ns <= longest_ns)?;
            // None of it overlaps the one before.
            let times_ns = [latency_ns, latency_ns, sent_ns - queued_ns, placed_ns - queued_ns];
            add_times(&mut own, times_ns, extent(io).sector, extent(io).bytes);
            now_ns = end_ns;
            Some(())
        });
        let last = ios.last()?;
        if was_queued {
            disk.last_queue_ns = time(&last[0]);
        }
        cursor.now_ns = now_ns.wrapping_add(offset_ns);
        cursor.rest.nth(ios.len() * RECORDS - 1);
        disk.driver.serve_alone(
            ios.len() as i64,
            own.blocked_ns - own.queue_ns,
            cursor.now_ns,
            &mut own,
        );
        sums.add(&own);
        sums.ts_ns = cursor.now_ns;
        let each = ios.iter().map(|io| (extent(io).bytes, stamps(io)[3] - stamps(io)[0]));
        self.totals.count_series(context, each);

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

/// Those before the first that does not fit.
#[inline(always)]
fn leading<T>(all: &[T], mut fits: impl FnMut(&T) -> Option<()>) -> &[T] {
    for (count, one) in all.iter().enumerate() {
        if fits(one).is_none() {
            return &all[..count];
        }
    }
    all
}

/// That the request ends as the usual one does.
#[inline(always)]
fn ends(sent: &Request, end: &RingSlot) -> Option<()> {
    let end = end.get_without(kind::COMPLETE, Flags::ALL)?;
    require(
        end.request.address == sent.address
            && end.request.first_bio == sent.first_bio
            && LastExtent::new(sent.into(), 0).is_that_of(&end.request)
            && end.status == 0,
    )?;
    require(sent.bytes != 0)?;
    require(sent.first_bio != 0)
}

#[inline(always)]
fn has_same_submitter(one: &Queue, other: &Queue) -> bool {
    one.cgroup == other.cgroup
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
