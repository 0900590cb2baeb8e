//! The states of arrays, volumes, disks and file systems.

mod attributes;
mod fullness;
mod mount_table;
#[cfg(test)]
mod tests;
mod thin_pools;

use std::collections::BTreeMap;
use std::time::Instant;

use iorec_schema::readings::{DeviceState, LogLine, state};
use iorec_tracker::Readings;
use rustc_hash::FxHashMap;

use self::mount_table::FileSystem;
use super::inventory::Inventory;
use super::known::Known;
use crate::host::clock::Clock;
use crate::host::pool::Pool;
use crate::host::sysfs::Sysfs;

/// Threads for sysfs, and as many for file systems. Each device that hangs takes one.
const MAX_THREADS: usize = 4;
/// How long a device counts as in use.
const LINGER_NS: i64 = 5_000_000_000;
/// Of the devices that are not in use, about this many are read in a round.
const IDLE_DEVICES: usize = 32;
/// A file system that is not in use is looked at once in this many rounds.
const IDLE_ROUNDS: usize = 60;
/// How long a thin pool's percentages stand, as they cannot be read again.
const POOL_READING_NS: i64 = 1_000_000_000;
const OF_FILE_SYSTEMS: [&str; 4] =
    [state::MOUNT, state::READ_ONLY, state::USED_PCT, state::INODES_USED_PCT];

/// When they were read, and each state's name and value. One without a value has ended.
type Values = (i64, Vec<(&'static str, Option<String>)>);

pub struct States {
    sysfs: Sysfs,
    clock: Clock,
    attributes: Pool<Values>,
    fullness: Pool<Values>,
    /// By device name, with whether each has been asked how full it is.
    mounted: BTreeMap<String, (FileSystem, bool)>,
    /// When each device number was last in use.
    used_ns: FxHashMap<u32, i64>,
    rounds: usize,
}

impl States {
    pub fn new(sysfs: Sysfs, clock: Clock) -> Self {
        Self {
            sysfs,
            clock,
            attributes: Pool::new("iorec-sysfs", MAX_THREADS),
            fullness: Pool::new("iorec-statfs", MAX_THREADS),
            mounted: BTreeMap::new(),
            used_ns: FxHashMap::default(),
            rounds: 0,
        }
    }

    pub fn lack(&self) -> Option<&'static str> {
        (!self.sysfs.folder("").is_dir()).then_some("/sys/class/block cannot be read")
    }

    pub fn note_use(&mut self, devices: impl IntoIterator<Item = u32>, now_ns: i64) {
        self.used_ns.retain(|_, used_ns| now_ns - *used_ns < LINGER_NS);
        self.used_ns.extend(devices.into_iter().map(|number| (number, now_ns)));
    }

    pub fn begin_round(&mut self, inventory: &Inventory, known: Known<'_>, rows: &mut Readings) {
        let (clock, round) = (self.clock, self.rounds);
        self.rounds += 1;
        // A number stands for a file system that has no device.
        let is_gone = |it: &&DeviceState| {
            !it.device.contains(',')
                && inventory.get(&it.device).is_none()
                && !self.mounted.contains_key(&it.device)
        };
        for gone in Vec::from_iter(rows.states().filter(is_gone).cloned()) {
            rows.end_state(&gone.device, &gone.name, clock.now_ns());
        }

        self.attributes.grow();
        let disks = inventory.all().filter(|it| !it.is_partition && it.is_in(known.selection));
        let disks = Vec::from_iter(disks.filter(|it| attributes::has_any(&it.name)));
        let turns = if round == 0 { 1 } else { disks.len().div_ceil(IDLE_DEVICES) };
        for (position, disk) in disks.into_iter().enumerate() {
            if (position + round) % turns == 0
                || self.used_ns.contains_key(&disk.number)
                || attributes::is_array(&disk.name)
            {
                let (folder, name) = (self.sysfs.folder(&disk.name), disk.name.clone());
                self.attributes
                    .ask(&disk.name, move || (clock.now_ns(), attributes::read(&folder, &name)));
            }
        }

        let is_idle_turn = round % IDLE_ROUNDS == 0;
        if is_idle_turn {
            self.read_mounts(known, rows);
        }
        self.fullness.grow();
        for (device, (mounted, was_asked)) in &mut self.mounted {
            let is_due = !*was_asked || is_idle_turn || self.used_ns.contains_key(&mounted.number);
            if let Some(door) = mounted.door.clone().filter(|_| is_due) {
                *was_asked = true;
                self.fullness.ask(device, move || (clock.now_ns(), fullness::read(&door)));
            }
        }
    }

    /// Touches no file system: whoever has just mounted one may be about to unmount it.
    pub fn read_mounts(&mut self, known: Known<'_>, rows: &mut Readings) {
        let Some(all) = mount_table::read(&self.sysfs, &known.mounts.backing_devices) else {
            return;
        };
        let (now_ns, mut old) = (self.clock.now_ns(), std::mem::take(&mut self.mounted));
        let is_wanted =
            |number| known.selection.is_everything() || known.selection.modes(number) != 0;
        for (device, new) in all.into_iter().filter(|(_, new)| is_wanted(new.number)) {
            let was_asked = old.remove(&device).is_some_and(|(old, asked)| asked && old == new);
            let read_only = u8::from(new.is_read_only).to_string();
            let mount_point = Some(new.mount_point.clone());
            let of = |name, value| DeviceState {
                mount_point: mount_point.clone(),
                ..row(now_ns, &device, name, value)
            };
            let source = Some(new.source.clone());
            rows.set_state(DeviceState { source, ..of(state::MOUNT, new.kind.clone()) });
            rows.set_state(of(state::READ_ONLY, read_only));
            self.mounted.insert(device, (new, was_asked));
        }
        for device in old.keys() {
            OF_FILE_SYSTEMS.iter().for_each(|name| rows.end_state(device, name, now_ns));
        }
    }

    pub fn add_answers(&mut self, by: Option<Instant>, inventory: &Inventory, rows: &mut Readings) {
        for (device, values) in self.attributes.answers(by) {
            if inventory.get(&device).is_some() {
                add(&device, values, None, rows);
            }
        }
        for (device, values) in self.fullness.answers(by) {
            if let Some((mounted, _)) = self.mounted.get(&device) {
                add(&device, values, Some(&mounted.mount_point), rows);
            }
        }
    }

    pub fn read_pools(
        &mut self,
        inventory: &Inventory,
        known: Known<'_>,
        has_log: bool,
        rows: &mut Readings,
    ) {
        let volumes = inventory.all().filter(|it| it.name.starts_with("dm-"));
        let volumes = volumes.filter(|it| it.is_in(known.selection));
        let volumes = Vec::from_iter(volumes.map(|it| (it.name.clone(), it.number)));
        let now_ns = self.clock.now_ns();
        for (device, values) in thin_pools::read_all(&self.sysfs.root, volumes) {
            let is_full = values.contains(&(state::POOL_MODE, thin_pools::FULL.to_owned()));
            for (name, value) in values {
                rows.set_state(row(now_ns, &device, name, value));
                let is_followed = name == state::POOL_MODE || (is_full && name == state::USED_PCT);
                if !(has_log && is_followed) {
                    rows.end_state(&device, name, now_ns + POOL_READING_NS);
                }
            }
        }
    }

    /// Some changes show nowhere else, or without notice.
    pub fn follow_log(&mut self, lines: &[LogLine], known: Known<'_>, rows: &mut Readings) {
        for line in lines {
            if let (Some(device), Some(mode)) = (&line.device, thin_pools::new_mode(&line.message))
            {
                let used = (mode == thin_pools::FULL).then(|| "100".to_owned());
                let values = vec![(state::POOL_MODE, Some(mode.into())), (state::USED_PCT, used)];
                add(device, (line.ts_ns, values), None, rows);
            }
        }
        let tells_of = |word| lines.iter().any(|line| line.message.contains(word));
        if tells_of("read-only") || tells_of("readonly") {
            // The line may come before the change, so the next round looks again.
            self.rounds = self.rounds.next_multiple_of(IDLE_ROUNDS);
            self.read_mounts(known, rows);
        }
    }
}

/// Whether it makes its device matter to those above or beneath it.
pub fn is_notable(it: &DeviceState) -> bool {
    match &*it.name {
        state::POOL_MODE => true,
        state::SYNC_ACTION => it.value != "idle",
        state::SUSPENDED | state::DEGRADED => it.value != "0",
        _ => false,
    }
}

fn add(device: &str, (ts_ns, values): Values, mount_point: Option<&String>, rows: &mut Readings) {
    for (name, value) in values {
        match value.map(|value| row(ts_ns, device, name, value)) {
            Some(row) => rows.set_state(DeviceState { mount_point: mount_point.cloned(), ..row }),
            None => rows.end_state(device, name, ts_ns),
        }
    }
}

fn row(ts_ns: i64, device: &str, name: &str, value: String) -> DeviceState {
    DeviceState { ts_ns, device: device.into(), name: name.into(), value, ..DeviceState::default() }
}
