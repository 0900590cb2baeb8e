//! One disk's heat map, and its throughput and depth by owner.

use std::collections::BTreeMap;

use serde::Serialize;

use super::listed::{Listed, Slowest};
use super::queries;
use super::tally::{ByOwner, total};
use crate::explore::grid::{Grid, Load, brief};
use crate::explore::kept::ios::{BUCKETS, Ios, Sort, State, bucket_of};
use crate::explore::kept::sums::Sums;
use crate::explore::party::{OwnerKey, Party};
use crate::explore::scope::Scope;
use crate::model::recording::{DiskName, Recording};

pub const MOST_POINTS: usize = 1500;
const MOST_OPEN: usize = 10;
/// The time over which the bytes of an I/O without a latency are spread.
const SHORTEST_NS: f32 = 100.0;

#[derive(Serialize)]
pub struct DiskCharts {
    host: String,
    device: String,
    ios: f64,
    /// A bin, a bucket and a count, again and again.
    heat: Vec<f64>,
    owners: Vec<OwnerSeries>,
    /// A bin and a count, again and again.
    errors: Vec<f64>,
    open: Vec<Listed>,
    points: Option<Vec<Listed>>,
    heat_sql: String,
    owners_sql: String,
}

#[derive(Serialize)]
struct OwnerSeries {
    /// `None` for all the others.
    owner: Option<Party>,
    ios: Vec<f64>,
    read_bytes: Vec<f64>,
    write_bytes: Vec<f64>,
    depth: Vec<f64>,
}

/// A disk that is drawn.
pub struct Shown<'a> {
    pub name: &'a DiskName,
    pub owners: &'a ByOwner<Sums>,
    pub apart: Vec<&'a OwnerKey>,
    pub has_points: bool,
}

/// What one core has seen of it.
pub struct Drawing {
    /// By bin and bucket.
    heat: Vec<f64>,
    errors: Vec<f64>,
    /// For each owner that is apart, and then for the others: its I/Os by bin, and its depth with its
    /// bytes read and written.
    series: Vec<(Vec<f64>, Load<3>)>,
    open: Slowest,
    points: Slowest,
}

/// Where a sort's I/Os are drawn.
#[derive(Clone, Copy)]
struct Place {
    disk: usize,
    series: usize,
    /// What each reads and writes.
    bytes: [f64; 2],
}

/// Adds a segment or a piece to the drawings of the disks that are shown.
pub fn draw(
    drawings: &mut [Drawing],
    ios: &Ios,
    shown: &[Shown],
    (scope, grid, recording): (&Scope, Grid, &Recording),
) {
    if grid.period().touches(ios.span.start_ns, ios.span.end_ns) {
        let places = places(ios, shown, scope);
        draw_rows(drawings, ios, (&places, shown), grid, recording);
        draw_windows(drawings, ios, &places, grid, recording);
    }
}

/// By sort.
fn places(ios: &Ios, shown: &[Shown], scope: &Scope) -> Vec<Option<Place>> {
    let mut by_context = BTreeMap::new();
    let place = |&sort: &Sort| {
        let (disk, series) = (*by_context.entry(sort.context).or_insert_with(|| {
            let (name, key) = (ios.disk(sort), scope.key_of(&ios.owners[sort.context as usize]));
            let disk = shown.iter().position(|disk| *disk.name == name)?;
            let apart = &shown[disk].apart;
            Some((disk, apart.iter().position(|&one| *one == key).unwrap_or(apart.len())))
        }))?;
        let way = ios.direction(sort).filter(|_| sort.state != State::InFlight);
        let bytes = [0, 1].map(|own| if way == Some(own) { sort.bytes.into() } else { 0.0 });
        ios.is_selected(sort, scope).then_some(Place { disk, series, bytes })
    };
    ios.sorts.iter().map(place).collect()
}

fn draw_rows(
    drawings: &mut [Drawing],
    ios: &Ios,
    (places, shown): (&[Option<Place>], &[Shown]),
    grid: Grid,
    recording: &Recording,
) {
    let (end, is_thinned) = (grid.count as f64, ios.is_thinned());
    ios.each(recording, grid.period(), |io| {
        let from = grid.position(io.row.start_us);
        let length = grid.length(io.latency_ns().max(SHORTEST_NS).into());
        let to = from + length;
        let is_in_view = from < end && to >= 0.0;
        let Some(place) = places[io.row.sort as usize].as_ref().filter(|_| is_in_view) else {
            return;
        };
        let (sort, drawing) = (&ios.sorts[io.row.sort as usize], &mut drawings[place.disk]);
        if sort.state == State::InFlight {
            drawing.open.offer(ios, io);
        }
        if is_thinned {
            return;
        }
        if shown[place.disk].has_points {
            drawing.points.offer(ios, io);
        }
        // A large write can take seconds, and at its start would show as more than the disk can do.
        let ((counts, load), per_bin) = (&mut drawing.series[place.series], 1.0 / length);
        load.add(from, to, [1.0, place.bytes[0] * per_bin, place.bytes[1] * per_bin]);
        if from >= 0.0 {
            let bin = from as u32 as usize;
            counts[bin] += 1.0;
            if sort.is_measured() {
                drawing.heat[bin * BUCKETS + bucket_of(io.row.felt_ns)] += 1.0;
            }
            if sort.errno != 0 {
                drawing.errors[bin] += 1.0;
            }
        }
    });
}

/// A window's sums are spread evenly over its time.
fn draw_windows(
    drawings: &mut [Drawing],
    ios: &Ios,
    places: &[Option<Place>],
    grid: Grid,
    recording: &Recording,
) {
    // Many sorts are drawn alike, and a window can cover hundreds of bins.
    let (mut counts, mut sums) = (BTreeMap::new(), BTreeMap::new());
    for window in ios.windows(&ios.window_counts, recording, grid.period()) {
        let (Some(place), (bucket, count)) = (places[window.sort as usize], window.content) else {
            continue;
        };
        let key = (window.period.start_ns, place.disk, usize::from(bucket));
        counts.entry(key).or_insert((window.period, 0.0)).1 += f64::from(count);
    }
    for window in ios.windows(&ios.window_sums, recording, grid.period()) {
        let Some(place) = places[window.sort as usize] else { continue };
        let (direction, (own, failed)) =
            (ios.direction(ios.sorts[window.sort as usize]), window.content);
        let bytes = |way| if direction == Some(way) { own.bytes } else { 0.0 };
        let key = (window.period.start_ns, place.disk, place.series);
        let (_, all) = sums.entry(key).or_insert((window.period, [0.0; 5]));
        let more = [own.ios, bytes(0), bytes(1), failed, own.felt_ns];
        all.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
    }
    for ((_, disk, bucket), (period, count)) in counts {
        for (bin, share) in grid.shares(period) {
            drawings[disk].heat[bin * BUCKETS + bucket] += count * share;
        }
    }
    for ((_, disk, series), (period, [count, read, written, failed, latency_ns])) in sums {
        let Drawing { series: all, errors, .. } = &mut drawings[disk];
        let ((counts, load), (from, to)) = (&mut all[series], grid.place(period));
        let depth = latency_ns / period.length_ns() as f64;
        load.add(from, to, [depth, read / (to - from), written / (to - from)]);
        for (bin, share) in grid.shares(period) {
            counts[bin] += count * share;
            errors[bin] += failed * share;
        }
    }
}

impl Drawing {
    pub fn new(disk: &Shown, grid: Grid) -> Self {
        Self {
            heat: vec![0.0; grid.count * BUCKETS],
            errors: vec![0.0; grid.count],
            series: vec![(vec![0.0; grid.count], Load::new(grid)); disk.apart.len() + 1],
            open: Slowest::new(MOST_OPEN),
            points: Slowest::new(MOST_POINTS),
        }
    }

    pub fn merge(&mut self, other: Self) {
        let add = |own: &mut [f64], more: &[f64]| {
            own.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
        };
        add(&mut self.heat, &other.heat);
        add(&mut self.errors, &other.errors);
        for ((counts, load), (more, heavier)) in self.series.iter_mut().zip(&other.series) {
            add(counts, more);
            load.merge(heavier);
        }
        self.open.merge(other.open);
        self.points.merge(other.points);
    }

    pub fn finish(
        self,
        disk: &Shown,
        scope: &Scope,
        grid: Grid,
        recording: &Recording,
    ) -> DiskCharts {
        let Self { heat, errors, mut series, open, points } = self;
        let directory = recording.directory();
        let cells = heat.iter().enumerate().filter(|(_, count)| **count > 0.0);
        let slowest_bucket = cells.clone().map(|(cell, _)| cell % BUCKETS).max().unwrap_or(0);
        // Whenever a recording ends, some I/O is in flight.
        let mut open = open.list(scope, directory);
        open.retain(|io| io.felt_ns.is_some_and(|ns| bucket_of(ns as f32) >= slowest_bucket));
        series.truncate(disk.owners.len());
        let owner = |(position, (counts, load)): (usize, (Vec<f64>, Load<3>))| {
            let key = disk.apart.get(position);
            OwnerSeries {
                owner: key.map(|&key| key.party(&disk.owners[key].0, directory)),
                ios: counts.into_iter().map(brief).collect(),
                depth: load.means(0),
                read_bytes: load.means(1),
                write_bytes: load.means(2),
            }
        };
        let failures = errors.iter().enumerate().filter(|(_, count)| **count > 0.0);
        DiskCharts {
            host: disk.name.host.clone(),
            device: disk.name.device.clone(),
            ios: total(disk.owners).ios.round(),
            heat: Vec::from_iter(cells.flat_map(|(cell, &count)| {
                [(cell / BUCKETS) as f64, (cell % BUCKETS) as f64, brief(count)]
            })),
            owners: series.into_iter().enumerate().map(owner).collect(),
            errors: failures.flat_map(|(bin, &count)| [bin as f64, brief(count)]).collect(),
            open,
            points: (disk.has_points && points.is_whole()).then(|| points.list(scope, directory)),
            heat_sql: queries::heat(recording, scope, disk.name, grid),
            owners_sql: queries::owners(recording, scope, disk.name, grid),
        }
    }
}
