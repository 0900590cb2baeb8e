//! The times in which a capture is known to lack events.

use iorec_tracker::import::Importer;

/// Those that are kept apart. Later ones widen the last.
const MAX_GAPS: usize = 1 << 16;

#[derive(Clone, Copy, Debug)]
pub struct Gap {
    pub start_ns: i64,
    pub end_ns: i64,
    pub events: i64,
}

impl Gap {
    /// For a count that a text gives, which can be anything.
    pub fn new(start_ns: i64, end_ns: i64, events: u64) -> Self {
        Self { start_ns, end_ns, events: events.min(u32::MAX.into()) as i64 }
    }

    pub fn widen(&mut self, other: Self) {
        self.start_ns = self.start_ns.min(other.start_ns);
        self.end_ns = self.end_ns.max(other.end_ns);
        self.events += other.events;
    }
}

#[derive(Clone, Debug, Default)]
pub struct Gaps(Vec<Gap>);

impl Gaps {
    pub fn add(&mut self, gap: Gap) {
        match self.0.get_mut(MAX_GAPS - 1) {
            Some(last) => last.widen(gap),
            None => self.0.push(gap),
        }
    }

    pub fn all(&self) -> &[Gap] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn events(&self) -> u64 {
        self.0.iter().map(|gap| gap.events as u64).sum()
    }

    /// Cuts them to the capture's time, and sorts them by start.
    pub fn fit(&mut self, first_ns: i64, last_ns: i64) {
        for gap in &mut self.0 {
            gap.start_ns = gap.start_ns.clamp(first_ns, last_ns);
            gap.end_ns = gap.end_ns.clamp(first_ns, last_ns);
        }
        self.0.sort_by_key(|gap| gap.start_ns);
    }
}

/// Reports sorted gaps as a capture's events reach them.
pub struct GapMarker<'a> {
    unmarked: &'a [Gap],
    offset_ns: i64,
    /// The end of the latest so far.
    pub until_ns: i64,
}

impl<'a> GapMarker<'a> {
    pub fn new(gaps: &'a Gaps, offset_ns: i64) -> Self {
        Self { unmarked: gaps.all(), offset_ns, until_ns: i64::MIN }
    }

    /// Marks those that begin before an event.
    #[inline]
    pub fn mark(&mut self, now_ns: i64, importer: &mut Importer) {
        while let [gap, later @ ..] = self.unmarked
            && (gap.start_ns < now_ns || gap.end_ns <= now_ns)
        {
            let during = (gap.start_ns + self.offset_ns, gap.end_ns + self.offset_ns);
            importer.mark_gap(during.0, during.1);
            importer.count_loss(during, gap.events);
            (self.unmarked, self.until_ns) = (later, self.until_ns.max(gap.end_ns));
        }
    }
}
