//! Turns a selection into SQL conditions.

use std::collections::BTreeSet;

use super::device_filter::DeviceFilter;
pub use super::device_filter::Level;
use super::recording::{DiskName, Recording};
use super::selection::{Selection, cgroup_path, cut_comm};
use crate::error::Error;
use crate::sql::{literal, quote};

/// Which of an I/O's rows counts, where it passes through several devices.
#[derive(Clone, Copy)]
pub enum Layer {
    Top,
    /// The highest that takes requests: a volume above it has no dispatch to measure.
    Requests,
}

#[derive(Clone)]
pub struct Filter {
    conditions: Vec<String>,
    /// Keeps each I/O once where the selected devices are stacked.
    top_layer: String,
    request_layer: String,
    pub has_several_hosts: bool,
    /// Those on the cgroup and process alone.
    on_who: Vec<String>,
    hosts: Vec<String>,
    /// The chosen devices' disks, with what is beneath and above them. Empty for all.
    stacks: BTreeSet<DiskName>,
}

impl Filter {
    pub fn new(selection: &Selection, recording: &Recording, level: Level) -> Result<Self, Error> {
        let (filter, unknown) = Self::lenient(selection, recording, level);
        unknown.map_or(Ok(filter), Err)
    }

    /// A host or device that the recording lacks matches nothing, and gives an error besides.
    pub fn lenient(
        selection: &Selection,
        recording: &Recording,
        level: Level,
    ) -> (Self, Option<Error>) {
        let known = Selection::default().hosts_in(recording);
        let unknown_host =
            selection.hosts.iter().find(|host| !known.contains(host.as_str())).map(|unknown| {
                let known = Vec::from_iter(known.iter().copied()).join(", ");
                Error::Unknown { what: "host", given: unknown.clone(), known }
            });
        let hosts = selection.hosts_in(recording);
        let (devices, unknown_device) =
            DeviceFilter::new(&selection.devices, &hosts, recording, level);
        let mut on_devices =
            if level == Level::Block { devices.conditions() } else { devices.conditions_above() };
        on_devices.extend(unknown_device.is_some().then(|| "false".to_owned()));

        let alternatives = [
            selection.hosts.iter().map(|host| format!("host = {}", quote(host))).collect(),
            on_devices,
            selection.cgroups.iter().map(|path| cgroup_condition(path)).collect(),
            Vec::from_iter(workload_condition(selection, recording)),
            selection.pids.iter().map(|pid| format!("pid = {pid}")).collect(),
            selection.comms.iter().map(|name| comm_condition(name)).collect::<Vec<_>>(),
        ];
        let conditions = |alternatives: &[Vec<String>]| {
            let given = alternatives.iter().filter(|any| !any.is_empty());
            given.map(|any| format!("({})", any.join(" OR "))).collect()
        };
        let filter = Self {
            conditions: conditions(&alternatives),
            on_who: conditions(&alternatives[2..]),
            hosts: selection.hosts.clone(),
            stacks: devices.stacks(),
            top_layer: devices.top_layer(),
            request_layer: devices.request_layer(),
            has_several_hosts: hosts.len() > 1,
        };
        (filter, unknown_host.or(unknown_device))
    }

    /// Of what it selects, only what is of exactly those cgroups. `None` is the unknown one.
    pub fn among(&self, cgroups: &BTreeSet<Option<&str>>) -> Self {
        let paths: Vec<_> = cgroups.iter().flatten().map(|path| literal(path)).collect();
        let mut any = vec!["false".to_owned()];
        any.extend((!paths.is_empty()).then(|| format!("cgroup IN ({})", paths.join(", "))));
        any.extend(cgroups.contains(&None).then(|| "cgroup IS NULL".to_owned()));
        self.and_who(format!("({})", any.join(" OR ")))
    }

    /// With one more condition on the cgroup and process.
    pub fn and_who(&self, condition: String) -> Self {
        let mut narrower = self.clone();
        narrower.conditions.push(condition.clone());
        narrower.on_who.push(condition);
        narrower
    }

    /// For results that keep devices apart.
    pub fn every_layer(&self) -> String {
        if self.conditions.is_empty() { "true".to_owned() } else { self.conditions.join(" AND ") }
    }

    /// For results in which a device stands for its whole stack, and everyone's I/O counts.
    pub fn on_stacks(&self) -> String {
        let disks = self.stacks.iter().map(|disk| format!("({})", disk.condition()));
        let hosts = self.hosts.iter().map(|host| format!("host = {}", literal(host)));
        let any: Vec<_> = if self.stacks.is_empty() { hosts.collect() } else { disks.collect() };
        if any.is_empty() { "true".to_owned() } else { format!("({})", any.join(" OR ")) }
    }

    /// For sleeps, which know the disk of their call and not its partition.
    pub fn on_sleeps(&self) -> String {
        format!("{} AND {}", self.on_stacks(), self.on_who())
    }

    pub fn stacks(&self) -> &BTreeSet<DiskName> {
        &self.stacks
    }

    pub fn has_disk(&self, disk: &DiskName) -> bool {
        (self.hosts.is_empty() || self.hosts.contains(&disk.host))
            && (self.stacks.is_empty() || self.stacks.contains(disk))
    }

    pub fn on_who(&self) -> String {
        if self.on_who.is_empty() { "true".to_owned() } else { self.on_who.join(" AND ") }
    }

    /// Where devices are summed, an I/O that passes through several must count once.
    pub fn one_layer(&self, layer: Layer) -> String {
        let one_layer = match layer {
            Layer::Top => &self.top_layer,
            Layer::Requests => &self.request_layer,
        };
        self.conditions.iter().chain([one_layer]).cloned().collect::<Vec<_>>().join(" AND ")
    }
}

/// The cgroup and those below it.
pub(crate) fn cgroup_condition(given: &str) -> String {
    let path = cgroup_path(given);
    let below = if path.is_empty() { "/".to_owned() } else { format!("/{path}/") };
    format!("cgroup = {} OR starts_with(cgroup, {})", literal(&format!("/{path}")), literal(&below))
}

/// It lists their cgroups, so that it fits every table that has one, and takes in a segment that was
/// sealed before a name was found.
fn workload_condition(selection: &Selection, recording: &Recording) -> Option<String> {
    let chosen = Some(&selection.workloads).filter(|chosen| !chosen.is_empty())?;
    let is_chosen = |path: &&String| chosen.selects(&recording.directory().workload(path));
    let paths = recording.cgroup_paths().iter().filter(is_chosen).map(|path| literal(path));
    Some(match Vec::from_iter(paths).join(", ") {
        paths if paths.is_empty() => "false".to_owned(),
        paths => format!("cgroup IN ({paths})"),
    })
}

/// A name longer than the kernel keeps also matches what is left of it.
fn comm_condition(name: &str) -> String {
    let names: BTreeSet<_> = [literal(name), literal(&cut_comm(name))].into();
    format!("comm IN ({})", Vec::from_iter(names).join(", "))
}
