//! Random interleavings of the probes' steps and of merges, against queues that are not rings.

use std::collections::VecDeque;

use fastrand::Rng;

use super::writer::{Event, KIND, merge, rings};

/// One ring: its unread slots, each with whether it is committed.
#[derive(Clone, Default)]
struct Queue {
    slots: VecDeque<(Event, bool)>,
    /// The times of the record that was read last, and of the latest that has been read.
    read_ns: (u64, u64),
}

impl Queue {
    fn committed(&self) -> impl Iterator<Item = Event> {
        self.slots.iter().map_while(|&(event, is_committed)| is_committed.then_some(event))
    }

    /// Nothing is known of an uncommitted slot but that it follows those before it. So the ring is
    /// complete up to the time of the last of them, and at best up to that of the latest.
    fn complete_until_ns(&self) -> (u64, u64) {
        match self.slots.iter().all(|&(_, is_committed)| is_committed) {
            true => (u64::MAX, u64::MAX),
            false => self.committed().fold(self.read_ns, last_and_latest),
        }
    }
}

fn last_and_latest((_, latest_ns): (u64, u64), event: Event) -> (u64, u64) {
    (event.ts_ns, latest_ns.max(event.ts_ns))
}

/// Takes what was merged off the queues, each time checking that it was the earliest at a front.
fn check_merge(queues: &mut [Queue], until_ns: u64, (events, reached_ns): (Vec<Event>, u64)) {
    let bounds = || queues.iter().map(Queue::complete_until_ns);
    let least_ns = bounds().map(|bounds| bounds.0).fold(until_ns, u64::min);
    let most_ns = bounds().map(|bounds| bounds.1).fold(until_ns, u64::min);
    assert!((least_ns..=most_ns).contains(&reached_ns), "{least_ns} {reached_ns} {most_ns}");
    let earliest_ns = |queues: &[Queue]| {
        queues.iter().filter_map(|queue| queue.committed().next()).map(|event| event.ts_ns).min()
    };
    for event in events {
        assert!(event.ts_ns <= most_ns);
        assert_eq!(Some(event.ts_ns), earliest_ns(queues));
        let queue =
            queues.iter_mut().find(|queue| queue.committed().next() == Some(event)).unwrap();
        queue.slots.pop_front();
        queue.read_ns = last_and_latest(queue.read_ns, event);
    }
    assert!(earliest_ns(queues).is_none_or(|ts_ns| ts_ns > reached_ns));
}

/// Returns how many records were lost, and how many merges a slow writer cut short.
fn run(mut random: Rng) -> (u64, u64) {
    let count = random.usize(1..=8);
    let (mut rings, writers) = rings(count, random.u32(8..=10));
    // With the longer one, a merge spans many windows.
    let tick_ns = if random.bool() { 1 } else { 1000 };
    let mut queues = vec![Queue::default(); count];
    let (mut unfinished, mut now_ns) = (Vec::new(), 10 * tick_ns);
    let (mut lost, mut reported, mut cut_short) = (0, 0, 0);
    let merge_every = [3, 50, 1500, 3000][random.usize(..4)];
    for id in 0..6000 {
        // The clock often stands still, which makes ties.
        now_ns += random.u64(..2) * tick_ns;
        let ring = random.usize(..count);
        // Sometimes the probe was interrupted after it had read the clock.
        let event =
            Event { ts_ns: now_ns - if random.u8(..20) == 0 { 3 * tick_ns } else { 0 }, id };
        let has_room = (queues[ring].slots.len() as u64) < writers[ring].room();
        let position = writers[ring].reserve(event.ts_ns);
        assert_eq!(position.is_some(), has_room);
        match position {
            Some(position) => {
                queues[ring].slots.push_back((event, false));
                let delay = if random.u8(..30) == 0 { random.u64(..40) } else { 0 };
                unfinished.push((id + delay, ring, position, event));
            }
            None => lost += 1,
        }
        for (_, ring, position, event) in unfinished.extract_if(.., |&mut (due, ..)| due <= id) {
            writers[ring].commit(position, event);
            queues[ring].slots.iter_mut().rfind(|slot| slot.0 == event).unwrap().1 = true;
        }
        if random.u32(..merge_every) == 0 {
            let until_ns = now_ns - random.u64(..5 * tick_ns);
            let merged = merge(&mut rings, until_ns);
            cut_short += u64::from(merged.1 < until_ns);
            check_merge(&mut queues, until_ns, merged);
            reported += rings.take_overflow().map_or(0, |overflow| overflow.records[KIND as usize]);
            assert_eq!(reported, lost);
        }
    }
    (lost, cut_short)
}

#[test]
fn every_merge_gives_what_the_model_allows() {
    let (lost, cut_short): (Vec<_>, Vec<_>) = (0..60).map(|seed| run(Rng::with_seed(seed))).unzip();
    assert!(lost.iter().any(|&count| count > 0) && cut_short.iter().any(|&count| count > 0));
}
