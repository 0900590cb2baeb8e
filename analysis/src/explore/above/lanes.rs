//! For each host and panel, what was under way in each bin.

use std::collections::BTreeMap;

use serde::Serialize;

use super::notices::{Notice, notices};
use super::queries;
use crate::error::Error;
use crate::explore::explorer::Explorer;
use crate::explore::grid::{Grid, Load};
use crate::explore::kept::spans::{Label, Panel, Spans};
use crate::explore::kept::store::Cancel;
use crate::explore::party::{OwnerKey, Party};
use crate::explore::scope::Scope;
use crate::model::owner::Owner;
use crate::model::recording::Directory;
use crate::model::selection::Selection;

const MOST_HOSTS: usize = 6;
const MOST_LANES: usize = 8;
/// A cgroup's pressure includes that of those below it. It gives way to one that has this share.
const MOSTLY: f64 = 0.8;

#[derive(Serialize)]
pub struct Picture {
    bins: Grid,
    hosts: Vec<HostLanes>,
    more_hosts: usize,
    writeback_sql: String,
    throttle_sql: String,
    waits_sql: String,
    pressure_sql: String,
    notices_sql: String,
}

#[derive(Serialize)]
struct HostLanes {
    host: String,
    writeback: Vec<Lane>,
    throttle: Vec<Lane>,
    waits: Vec<Lane>,
    pressure: Vec<Lane>,
    notices: Vec<Notice>,
}

#[derive(Serialize)]
struct Lane {
    name: String,
    owner: Option<Party>,
    device: Option<String>,
    total_ns: f64,
    values: Vec<f64>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    host: String,
    panel: Panel,
    name: String,
    owner: Option<OwnerKey>,
    device: Option<String>,
}

/// With one of each lane's owners.
type Loads = BTreeMap<Key, (Owner, Load)>;

pub async fn picture(
    explorer: &Explorer,
    scope: &Scope,
    cancel: &Cancel,
) -> Result<Picture, Error> {
    let recording = &*explorer.engine.recording;
    let (grid, directory) = (scope.grid(recording), recording.directory());
    let known =
        Selection { hosts: scope.hosts.clone(), ..Selection::default() }.hosts_in(recording);
    let hosts = Vec::from_iter(known.iter().take(MOST_HOSTS).map(|&host| host.to_owned()));
    let more_hosts = known.len() - hosts.len();
    let drawn = if more_hosts > 0 { &hosts } else { &scope.hosts };
    let scope = &Scope { hosts: drawn.clone(), ..scope.clone() };

    let add = |loads: &mut Loads, spans: &Spans| {
        let mut by_label = vec![Vec::new(); spans.labels.len()];
        for (label, period, weight) in spans.each(recording, grid.period()) {
            by_label[label].push((grid.place(period.within(recording.period)), weight));
        }
        for (label, own) in spans.labels.iter().zip(by_label).filter(|(_, own)| !own.is_empty()) {
            if let Some(key) = key(&spans.host, label, scope) {
                let load = load_of(loads, key, &label.owner, grid);
                own.into_iter().for_each(|((from, to), weight)| load.add(from, to, [weight]));
            }
        }
    };
    let mut loads = Loads::new();
    for part in explorer.scan_spans((scope, grid.period(), cancel), Loads::new, add)? {
        for (key, (owner, load)) in part {
            load_of(&mut loads, key, &owner, grid).merge(&load);
        }
    }

    let (mut notices, notices_sql) = notices(explorer, scope).await?;
    let of_host = |host: String| {
        let panel = |panel| {
            let own = loads.iter().filter(|(key, _)| key.host == host && key.panel == panel);
            let lane = |(key, (owner, load)): (&Key, &(Owner, Load))| {
                (key.owner.clone(), Lane::new(key, owner, load, grid, directory))
            };
            foremost(own.map(lane).collect(), panel, scope)
        };
        HostLanes {
            writeback: panel(Panel::Writeback),
            throttle: panel(Panel::Throttle),
            waits: panel(Panel::Waits),
            pressure: panel(Panel::Pressure),
            notices: notices.extract_if(.., |notice| notice.host == host).collect(),
            host,
        }
    };
    let sql = |panel| queries::lanes(panel, recording, scope, grid);
    Ok(Picture {
        bins: grid,
        hosts: hosts.into_iter().map(of_host).collect(),
        more_hosts,
        writeback_sql: sql(Panel::Writeback),
        throttle_sql: sql(Panel::Throttle),
        waits_sql: sql(Panel::Waits),
        pressure_sql: sql(Panel::Pressure),
        notices_sql,
    })
}

fn load_of<'a>(loads: &'a mut Loads, key: Key, owner: &Owner, grid: Grid) -> &'a mut Load {
    let (one, load) = loads.entry(key).or_insert_with(|| (owner.clone(), Load::new(grid)));
    if owner < one {
        one.clone_from(owner);
    }
    load
}

/// `None` for what is not drawn.
fn key(host: &str, label: &Label, scope: &Scope) -> Option<Key> {
    let (owner, device) = match label.panel {
        Panel::Writeback => (None, label.device.clone()),
        Panel::Throttle => (Some(scope.key_of(&label.owner)), None),
        Panel::Waits if label.is_kernel_thread => return None,
        Panel::Waits => (None, None),
        Panel::Pressure => (label.owner.cgroup.clone().map(OwnerKey::Cgroup), None),
    };
    let (host, name) = (host.to_owned(), label.name.clone());
    label.is_selected(scope).then_some(Key { host, panel: label.panel, name, owner, device })
}

impl Lane {
    fn new(key: &Key, one: &Owner, load: &Load, grid: Grid, directory: &Directory) -> Self {
        let values = load.means(0);
        Self {
            name: key.name.clone(),
            owner: key.owner.as_ref().map(|owner| owner.party(one, directory)),
            device: key.device.clone(),
            total_ns: (values.iter().sum::<f64>() * grid.bin_us as f64 * 1000.0).round(),
            values,
        }
    }
}

/// The largest, and those that must be shown. The rest are summed, but for pressure, which has no sum.
fn foremost(mut all: Vec<(Option<OwnerKey>, Lane)>, panel: Panel, scope: &Scope) -> Vec<Lane> {
    all.retain(|(_, lane)| lane.total_ns > 0.0);
    all.sort_by(|one, other| other.1.total_ns.total_cmp(&one.1.total_ns));
    if panel == Panel::Pressure {
        let stands_for = |below: &(Option<OwnerKey>, Lane), above: &(Option<OwnerKey>, Lane)| {
            below.1.name == above.1.name
                && matches!((&below.0, &above.0), (Some(OwnerKey::Cgroup(own)), Some(OwnerKey::Cgroup(path)))
                    if own.strip_prefix(path).is_some_and(|rest| rest.starts_with('/')))
        };
        let is_telling = |one: &(_, Lane)| {
            let mut large =
                all.iter().take_while(|other| other.1.total_ns >= MOSTLY * one.1.total_ns);
            !large.any(|other| stands_for(other, one))
        };
        let mut are_telling = Vec::from_iter(all.iter().map(is_telling)).into_iter();
        all.retain(|_| are_telling.next().unwrap_or(true));
    }
    if all.len() <= MOST_LANES {
        return all.into_iter().map(|(_, lane)| lane).collect();
    }
    all.sort_by_key(|(owner, _)| {
        owner.as_ref().is_some_and(|key| !scope.kept_owners.contains(key))
    });
    let mut lanes = Vec::from_iter(all.into_iter().map(|(_, lane)| lane));
    let rest = lanes.split_off(MOST_LANES - 1).into_iter().filter(|_| panel != Panel::Pressure);
    lanes.sort_by(|one, other| other.total_ns.total_cmp(&one.total_ns));
    let sum = rest.reduce(|mut sum, more| {
        sum.values.iter_mut().zip(more.values).for_each(|(own, more)| *own += more);
        Lane { total_ns: sum.total_ns + more.total_ns, ..sum }
    });
    lanes.extend(sum.map(|sum| Lane { name: "others".into(), owner: None, device: None, ..sum }));
    lanes
}
