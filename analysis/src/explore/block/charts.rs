//! The picture of a period's I/O: the busiest disks' charts, and the time in each layer.

use std::time::Duration;

use serde::Serialize;

use super::drawing::{DiskCharts, Drawing, MOST_POINTS, Shown, draw};
use super::queries;
use super::tally::{Tally, foremost, total};
use crate::error::Error;
use crate::explore::explorer::Explorer;
use crate::explore::grid::{Grid, joined};
use crate::explore::kept::ios::Ios;
use crate::explore::kept::store::Cancel;
use crate::explore::kept::sums::{Means, Sums};
use crate::explore::party::Party;
use crate::explore::scope::Scope;
use crate::model::recording::DiskName;

const MOST_DISKS: usize = 8;
/// With a series of their own on a disk.
const MOST_OWNERS: usize = 7;
/// Of the layers, and of a filter's choices.
const MOST_LISTED: usize = 200;

#[derive(Serialize)]
pub struct Picture {
    bins: Grid,
    /// The times that a hurried picture lacks.
    unread: Vec<[i64; 2]>,
    disks: Vec<DiskCharts>,
    stack: Vec<Layer>,
    stack_sql: String,
    owners: Vec<Choice<Party>>,
    ops: Vec<Choice<Named>>,
}

#[derive(Serialize)]
struct Layer {
    host: String,
    device: String,
    ios: f64,
    bytes: Option<f64>,
    mean_ns: Option<f64>,
    held_ns: Option<f64>,
    own_ns: Option<f64>,
    below_ns: Option<f64>,
}

#[derive(Serialize)]
struct Choice<T> {
    #[serde(flatten)]
    what: T,
    ios: f64,
}

#[derive(Serialize)]
struct Named {
    name: String,
}

/// Of what can be read in that time.
pub fn hurried_picture(
    explorer: &Explorer,
    scope: &Scope,
    wait: Duration,
    cancel: &Cancel,
) -> Result<Picture, Error> {
    let period = scope.grid(&explorer.engine.recording).period();
    let (part, unread) = explorer.read_for(wait, (scope, period, cancel))?;
    Ok(Picture { unread: joined(unread.into_iter()), ..picture(&part, scope, cancel)? })
}

pub fn picture(explorer: &Explorer, scope: &Scope, cancel: &Cancel) -> Result<Picture, Error> {
    let recording = &*explorer.engine.recording;
    let (grid, directory) = (scope.grid(recording), recording.directory());
    let tally = Tally::of(explorer, scope, grid.period(), cancel)?;
    let mut disks = Vec::from_iter(tally.disks.iter().map(|(name, all)| (name, all, total(all))));
    disks.sort_by(|one, other| other.2.felt_ns.total_cmp(&one.2.felt_ns));
    disks.sort_by_key(|(name, ..)| !scope.first_devices.contains(&name.device));
    let shown = disks.iter().take(MOST_DISKS).map(|&(name, owners, sums)| Shown {
        name,
        owners,
        apart: foremost(owners, |key| scope.kept_owners.contains(key), MOST_OWNERS),
        has_points: sums.ios <= MOST_POINTS as f64
            && !recording.filled.touches(Some(&name.host), grid.period()),
    });
    let shown = Vec::from_iter(shown);

    let blank = || Vec::from_iter(shown.iter().map(|disk| Drawing::new(disk, grid)));
    let draw = |all: &mut Vec<_>, ios: &Ios| draw(all, ios, &shown, (scope, grid, recording));
    let mut drawings = blank();
    for part in explorer.scan_ios((scope, grid.period(), cancel), blank, draw)? {
        drawings.iter_mut().zip(part).for_each(|(own, more)| own.merge(more));
    }

    let charts = |(disk, drawing): (&Shown, Drawing)| drawing.finish(disk, scope, grid, recording);
    Ok(Picture {
        bins: grid,
        unread: Vec::new(),
        disks: shown.iter().zip(drawings).map(charts).collect(),
        stack: disks.iter().take(MOST_LISTED).map(|(name, _, sums)| layer(name, sums)).collect(),
        stack_sql: queries::stack(recording, scope, grid),
        owners: choices(tally.choices(scope, MOST_LISTED, directory).into_iter()),
        ops: choices(tally.ops.iter().map(|(name, ios)| (Named { name: name.clone() }, *ios))),
    })
}

fn choices<T>(all: impl Iterator<Item = (T, f64)>) -> Vec<Choice<T>> {
    let mut all = Vec::from_iter(all.map(|(what, ios)| Choice { what, ios: ios.round() }));
    all.sort_by(|one, other| other.ios.total_cmp(&one.ios));
    all.truncate(MOST_LISTED);
    all
}

fn layer(DiskName { host, device }: &DiskName, sums: &Sums) -> Layer {
    let means = sums.means();
    let mean = |field: fn(&Means) -> Option<f64>| means.as_ref().and_then(field);
    Layer {
        host: host.clone(),
        device: device.clone(),
        ios: sums.ios.round(),
        bytes: (sums.bytes > 0.0).then(|| sums.bytes.round()),
        mean_ns: mean(|it| Some(it.felt_ns - it.held_ns)),
        held_ns: mean(|it| Some(it.held_ns)),
        own_ns: mean(|it| it.own_ns),
        below_ns: mean(|it| it.below_ns),
    }
}
