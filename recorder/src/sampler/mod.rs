//! What the recorder reads from the host: pressure and device states once a second, and the kernel's log.
//!
//! Whatever a driver or a file system answers is asked on other threads, which the caller never
//! waits for until the run ends, and then only briefly.

mod inventory;
mod known;
mod log;
mod pressure;
mod states;
#[cfg(test)]
mod synthetic;

use std::os::fd::BorrowedFd;
use std::path::Path;
use std::time::{Duration, Instant};

use iorec_schema::subject;
use iorec_tracker::Readings;

use self::inventory::Inventory;
pub use self::known::Known;
pub use self::log::Dropped;
use self::log::KernelLog;
use self::pressure::PressureSampler;
pub use self::pressure::{Active, Reach};
use self::states::States;
use crate::host::clock::Clock;
use crate::host::sysfs::Sysfs;

const PERIOD_NS: i64 = 1_000_000_000;
/// How long the end of a run waits for each of the last two rounds.
const LAST_WAIT: Duration = Duration::from_millis(300);

pub struct Sampler {
    clock: Clock,
    inventory: Inventory,
    pressure: Result<PressureSampler, String>,
    states: States,
    log: Result<KernelLog, String>,
    /// When the last round began. There is none while the recorder has its privileges.
    round_ns: Option<i64>,
}

impl Sampler {
    /// Does all that needs privileges.
    pub fn open(root: &Path, clock: Clock, reach: Reach) -> Self {
        let (sysfs, log) = (Sysfs { root: root.to_owned() }, KernelLog::open(root, clock));
        Self {
            clock,
            inventory: Inventory::new(sysfs.clone()),
            pressure: PressureSampler::new(root, clock, reach),
            states: States::new(sysfs, clock),
            log,
            round_ns: None,
        }
    }

    /// Each subject, with what keeps it from being recorded.
    pub fn subjects(&self) -> [(&'static str, Option<&str>); 3] {
        [
            (subject::PRESSURE, self.pressure.as_ref().err().map(String::as_str)),
            (subject::DEVICE_STATE, self.states.lack()),
            (subject::KERNEL_LOG, self.log.as_ref().err().map(String::as_str)),
        ]
    }

    /// Reads the thin pools, which needs privileges too.
    pub fn read_pools(&mut self, known: Known<'_>, readings: &mut Readings) {
        self.inventory.refresh();
        self.states.read_pools(&self.inventory, known, self.log.is_ok(), readings);
    }

    pub fn is_due(&self) -> bool {
        self.round_ns.is_some_and(|round_ns| self.clock.now_ns() - round_ns >= PERIOD_NS)
    }

    /// Takes note of the cgroups and the devices, by number, that have been in use.
    pub fn note_use(&mut self, cgroups: Vec<Active>, devices: impl IntoIterator<Item = u32>) {
        let now_ns = self.clock.now_ns();
        self.states.note_use(devices, now_ns);
        if let Ok(pressure) = &mut self.pressure {
            pressure.note_use(cgroups, now_ns);
        }
    }

    /// Asks for all that is due. The first round starts the threads.
    pub fn begin_round(&mut self, known: Known<'_>, readings: &mut Readings) {
        let now_ns = self.clock.now_ns();
        self.round_ns = Some(now_ns);
        if let Ok(pressure) = &mut self.pressure {
            pressure.begin_round(now_ns);
        }
        self.inventory.refresh();
        self.states.begin_round(&self.inventory, known, readings);
    }

    pub fn note_new_mounts(&mut self, known: Known<'_>, readings: &mut Readings) {
        self.states.read_mounts(known, readings);
    }

    /// Readable when the kernel has logged something.
    pub fn log_file(&self) -> Option<BorrowedFd<'_>> {
        self.log.as_ref().ok()?.file_to_watch()
    }

    /// Adds what has been answered or logged by now.
    pub fn collect(&mut self, known: Known<'_>, readings: &mut Readings) -> Option<Dropped> {
        self.add_answers(None, readings);
        let Self { log, inventory, states, .. } = self;
        let (lines, dropped) = log.as_mut().ok()?.read(inventory, known.selection);
        states.follow_log(&lines, known, readings);
        readings.log.extend(lines);
        dropped
    }

    /// Covers the time since the last round.
    pub fn finish(&mut self, known: Known<'_>, readings: &mut Readings) {
        if self.round_ns.is_some() {
            self.add_answers(Some(Instant::now() + LAST_WAIT), readings);
            self.begin_round(known, readings);
            self.add_answers(Some(Instant::now() + LAST_WAIT), readings);
        }
    }

    fn add_answers(&mut self, deadline: Option<Instant>, readings: &mut Readings) {
        if let Ok(pressure) = &mut self.pressure {
            readings.pressure.extend(pressure.answers(deadline));
        }
        self.states.add_answers(deadline, &self.inventory, readings);
    }

    /// The numbers of the devices that a diagnosis must know, although they may see no I/O.
    pub fn notable_devices(&self, readings: &Readings) -> Vec<u32> {
        let notable = readings.states().filter(|state| states::is_notable(state));
        notable.filter_map(|state| Some(self.inventory.get(&state.device)?.number)).collect()
    }
}
