//! Turns `--host`, `--device`, `--cgroup`, `--pid` and `--comm` into SQL conditions.

use std::collections::BTreeSet;

use super::device_filter::DeviceFilter;
use super::quote;
use crate::cli::{Group, Scope};
use crate::error::Error;
use crate::output::text::for_terminal;
use crate::recording::Recording;

/// The kernel cuts thread names to this many bytes.
const COMM_BYTES: usize = 15;

/// Which of an I/O's rows counts, where it passes through several devices.
#[derive(Clone, Copy)]
pub enum Layer {
    Top,
    /// The highest that takes requests: a volume above it has no dispatch to measure.
    Requests,
}

/// Where the rows to be filtered come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Level {
    Block,
    /// A device then stands for the volumes and file systems on it too.
    Above,
}

pub struct Filter {
    conditions: Vec<String>,
    /// Keeps each I/O once where the selected devices are stacked.
    top_layer: String,
    request_layer: String,
    pub has_several_hosts: bool,
}

impl Filter {
    pub fn new(scope: &Scope, recording: &Recording, level: Level) -> Result<Self, Error> {
        let (filter, unknown) = Self::lenient(scope, recording, level);
        unknown.map_or(Ok(filter), Err)
    }

    /// A host or device that the recording lacks matches nothing, and gives an error besides.
    pub fn lenient(scope: &Scope, recording: &Recording, level: Level) -> (Self, Option<Error>) {
        let mut hosts: BTreeSet<&str> =
            recording.segments().map(|segment| segment.host()).collect();
        let unknown_host =
            scope.hosts.iter().find(|host| !hosts.contains(host.as_str())).map(|unknown| {
                let known = hosts.iter().copied().collect::<Vec<_>>().join(", ");
                Error::Unknown { what: "host", given: unknown.clone(), known }
            });
        hosts.retain(|host| {
            scope.hosts.is_empty() || scope.hosts.iter().any(|chosen| chosen == host)
        });
        let (devices, unknown_device) = DeviceFilter::new(&scope.devices, &hosts, recording, level);
        let mut on_devices =
            if level == Level::Block { devices.conditions() } else { devices.conditions_above() };
        on_devices.extend(unknown_device.is_some().then(|| "false".to_owned()));

        let alternatives = [
            scope.hosts.iter().map(|host| format!("host = {}", quote(host))).collect(),
            on_devices,
            scope.cgroups.iter().map(|path| cgroup_condition(path)).collect(),
            scope.pids.iter().map(|pid| format!("pid = {pid}")).collect(),
            scope.comms.iter().map(|name| comm_condition(name)).collect::<Vec<_>>(),
        ];
        let conditions = alternatives
            .iter()
            .filter(|any| !any.is_empty())
            .map(|any| format!("({})", any.join(" OR ")));
        let filter = Self {
            conditions: conditions.collect(),
            top_layer: devices.top_layer(),
            request_layer: devices.request_layer(),
            has_several_hosts: hosts.len() > 1,
        };
        (filter, unknown_host.or(unknown_device))
    }

    /// For results that keep devices apart.
    pub fn every_layer(&self) -> String {
        if self.conditions.is_empty() { "true".to_owned() } else { self.conditions.join(" AND ") }
    }

    /// Where devices are summed, an I/O that passes through several must count once.
    pub fn for_groups(&self, groups: &[Group], layer: Layer) -> String {
        if groups.contains(&Group::Device) {
            return self.every_layer();
        }
        let one_layer = match layer {
            Layer::Top => &self.top_layer,
            Layer::Requests => &self.request_layer,
        };
        self.conditions.iter().chain([one_layer]).cloned().collect::<Vec<_>>().join(" AND ")
    }
}

fn cgroup_condition(given: &str) -> String {
    let path = ["/sys/fs/cgroup/blkio/", "/sys/fs/cgroup/unified/", "/sys/fs/cgroup/"]
        .iter()
        .find_map(|mount| given.strip_prefix(mount))
        .unwrap_or(given)
        .trim_matches('/');
    let below = if path.is_empty() { "/".to_owned() } else { format!("/{path}/") };
    format!("cgroup = {} OR starts_with(cgroup, {})", literal(&format!("/{path}")), literal(&below))
}

/// A name longer than the kernel keeps also matches what is left of it.
fn comm_condition(name: &str) -> String {
    let cut = iorec_schema::rows::name_from_bytes(&name.as_bytes()[..name.len().min(COMM_BYTES)]);
    let names: BTreeSet<_> = [literal(name), literal(&cut)].into();
    format!("comm IN ({})", Vec::from_iter(names).join(", "))
}

/// Spells characters that are unsafe on a terminal with `chr`, so that `--show-sql` stays exact.
fn literal(text: &str) -> String {
    if for_terminal(text) == text {
        return quote(text);
    }
    let characters: Vec<_> =
        text.chars().map(|character| format!("chr({})", u32::from(character))).collect();
    format!("concat({})", characters.join(", "))
}
