//! Time that someone lost to one cause in one window.

use std::collections::BTreeMap;

use crate::contention::{DiskName, Owner};

/// Victims named in each window. The rest are added up.
const MAX_VICTIMS: usize = 8;

/// Roots come before what they can produce.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    IoErrors,
    StuckIo,
    Misaligned,
    SlowDevice,
    SlowFlush,
    CgroupLimit,
    NoisyNeighbour,
    WritebackBurst,
    /// The scheduler has fewer requests than the driver would take.
    FewRequests,
    /// iocost or iolatency.
    HeldByQos,
    QueueWait,
    DirtyThrottle,
    SlowJournal,
    CacheMiss,
    FilesystemWait,
}

impl Cause {
    pub fn name(self) -> &'static str {
        match self {
            Self::IoErrors => "io_errors",
            Self::StuckIo => "stuck_io",
            Self::Misaligned => "misaligned",
            Self::SlowDevice => "slow_device",
            Self::SlowFlush | Self::SlowJournal => "slow_flush",
            Self::CgroupLimit => "cgroup_limit",
            Self::NoisyNeighbour => "noisy_neighbour",
            Self::WritebackBurst => "writeback_burst",
            Self::FewRequests | Self::HeldByQos | Self::QueueWait => "queue_wait",
            Self::DirtyThrottle => "dirty_throttle",
            Self::CacheMiss => "cache_miss",
            Self::FilesystemWait => "filesystem_wait",
        }
    }

    /// These are findings however little time they cost, and come first.
    pub fn is_fault(self) -> bool {
        matches!(self, Self::IoErrors | Self::StuckIo)
    }

    pub fn is_contention(self) -> bool {
        matches!(self, Self::NoisyNeighbour | Self::WritebackBurst)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Subject {
    pub cause: Cause,
    pub disk: DiskName,
    /// Only as exact as it must be to tell it from the victim.
    pub culprit: Option<Owner>,
}

#[derive(Clone, Debug, Default)]
pub struct Harm {
    pub victim: Owner,
    /// The culprit's heaviest process.
    pub process: Option<Owner>,
    pub file: Option<String>,
    pub since_ns: i64,
    pub until_ns: i64,
    /// Summed over threads.
    pub blocked_ns: f64,
    /// By the clock, whether or not anyone waited.
    pub lost_ns: f64,
    /// The I/Os or calls affected, their whole time, and the part due to the cause.
    pub count: f64,
    pub total_ns: f64,
    pub excess_ns: f64,
    /// The time is inferred, as the kernel showed only the ends of the waits.
    pub is_estimate: bool,
}

impl Harm {
    /// One wait, all of it due to the cause.
    pub fn of_wait(victim: Owner, since_ns: i64, length_ns: i64) -> Self {
        let ns = length_ns as f64;
        Self {
            victim,
            since_ns,
            until_ns: since_ns.saturating_add(length_ns),
            blocked_ns: ns,
            lost_ns: ns,
            count: 1.0,
            total_ns: ns,
            excess_ns: ns,
            ..Self::default()
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.since_ns = self.since_ns.min(other.since_ns);
        self.until_ns = self.until_ns.max(other.until_ns);
        self.blocked_ns += other.blocked_ns;
        self.lost_ns = (self.lost_ns + other.lost_ns).min((self.until_ns - self.since_ns) as f64);
        self.count += other.count;
        self.total_ns += other.total_ns;
        self.excess_ns += other.excess_ns;
        self.is_estimate |= other.is_estimate;
    }
}

type ByVictimAndFile = BTreeMap<(Owner, Option<String>), Harm>;

/// One segment's, by window.
pub struct Harms {
    window_ns: i64,
    all: BTreeMap<(Subject, i64), ByVictimAndFile>,
}

impl Harms {
    pub fn new(window_ns: i64) -> Self {
        Self { window_ns, all: BTreeMap::new() }
    }

    pub fn add(&mut self, cause: Cause, disk: &DiskName, culprit: Option<Owner>, harm: Harm) {
        let subject = Subject { cause, disk: disk.clone(), culprit };
        let window = self.all.entry((subject, harm.since_ns.div_euclid(self.window_ns)));
        let key = (harm.victim.clone(), harm.file.clone());
        window.or_default().entry(key).and_modify(|known| known.add(&harm)).or_insert(harm);
    }

    /// `is_chosen` victims are the last to be added up.
    pub fn finish(self, is_chosen: impl Fn(&Owner) -> bool) -> Vec<(Subject, Vec<Harm>)> {
        let shorten = |((subject, _), harms): ((Subject, i64), BTreeMap<_, Harm>)| {
            let mut harms: Vec<_> = harms.into_values().collect();
            harms.sort_by_key(|harm| (!is_chosen(&harm.victim), -harm.blocked_ns as i64));
            if harms.len() > MAX_VICTIMS + 1 {
                let rest = harms.split_off(MAX_VICTIMS + 1);
                let sum = &mut harms[MAX_VICTIMS];
                let is_wanted = is_chosen(&sum.victim);
                let alike = rest.iter().filter(|harm| is_chosen(&harm.victim) == is_wanted);
                alike.for_each(|harm| sum.add(harm));
                sum.file = None;
            }
            (subject, harms)
        };
        self.all.into_iter().map(shorten).collect()
    }
}
