//! What a snapshot may be wanted for, and which of those things have happened.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AlarmKind {
    Latency,
    Call,
    Throttle,
    Error,
    Stuck,
}

/// `i64::MAX` is no limit.
#[derive(Clone, Copy)]
pub struct AlarmLimits {
    pub latency_ns: i64,
    pub call_ns: i64,
    pub throttle_ns: i64,
    pub stuck_ns: i64,
    pub on_error: bool,
    /// `latency_ns` spares time in a queue, if no task waits for the I/O.
    pub spares_latency: bool,
    /// `stuck_ns` spares time in the queue of a disk that keeps moving.
    pub spares_stuck: bool,
}

impl Default for AlarmLimits {
    fn default() -> Self {
        let none = i64::MAX;
        Self {
            latency_ns: none,
            call_ns: none,
            throttle_ns: none,
            stuck_ns: none,
            on_error: false,
            spares_latency: false,
            spares_stuck: false,
        }
    }
}

#[derive(Debug)]
pub struct Alarm {
    pub kind: AlarmKind,
    /// When what raised it began.
    pub start_ns: i64,
    pub device: String,
    pub detail: String,
}

#[derive(Default)]
pub struct Alarms {
    pub limits: AlarmLimits,
    pub raised: Vec<Alarm>,
    /// An I/O that was queued by then has been reported as stuck already, or may have ended unseen.
    pub settled_until_ns: i64,
    pub stuck_checked_ns: i64,
}

impl Alarms {
    pub fn doubt(&mut self, until_ns: i64) {
        self.settled_until_ns = until_ns.max(self.settled_until_ns);
    }

    pub fn has_raised(&self, kind: AlarmKind) -> bool {
        self.raised.iter().any(|alarm| alarm.kind == kind)
    }
}
