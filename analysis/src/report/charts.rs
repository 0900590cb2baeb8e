//! The data behind each disk's charts of I/O.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::felt::bucket;
use super::percentiles::{self, Point};
use super::source::{Queries, Source, bin};
use crate::analyses::timeline::{Steps, percentile};
use crate::error::Error;
use crate::model::recording::DiskName;
use crate::sql::fill;
use crate::time::Bins;

/// A row of any of the charts' queries.
#[derive(Deserialize)]
pub struct OfDisk<T> {
    host: String,
    device: String,
    #[serde(flatten)]
    row: T,
}

pub fn of_disk<'a, T>(
    rows: &'a [OfDisk<T>],
    disk: &'a DiskName,
) -> impl Iterator<Item = &'a T> + Clone {
    rows.iter().filter(|of| of.host == disk.host && of.device == disk.device).map(|of| &of.row)
}

/// One owner's I/Os in one cell of a heat map.
#[derive(Deserialize)]
pub struct Cell {
    pub bin: i64,
    pub bucket: Option<i64>,
    pub owner: i64,
    pub ios: i64,
    read_bytes: Option<i64>,
    write_bytes: Option<i64>,
    pub max_ns: Option<i64>,
    /// `None` in the thinned past.
    pub slowest_id: Option<i64>,
}

pub struct Charts {
    pub cells: Vec<OfDisk<Cell>>,
    points: Vec<OfDisk<Point>>,
}

impl Charts {
    /// `shown` is the condition on the disks, and `owner` the number of an I/O's owner.
    pub async fn read(
        source: &Source<'_>,
        [shown, owner]: [&str; 2],
        bins: Bins,
        queries: &mut Queries,
    ) -> Result<Self, Error> {
        let terms = [
            ("bin", &*bin(bins)),
            ("bucket", &bucket("felt_ns")),
            ("owner", owner),
            ("io", &source.felt.table()),
            ("felt", &source.felt.latency_ns()),
            ("held", source.felt.held_ns()),
            ("latency", source.engine.recording.whole_stage().column()),
            ("filter", &format!("{shown} AND {}", source.on_events())),
        ];
        let [cells_sql, points_sql] =
            [include_str!("cells.sql"), include_str!("series.sql")].map(|sql| fill(sql, &terms));
        let (cells, points) = source.answer_both(&cells_sql, &points_sql).await?;
        let mut charts = Self { cells: cells.parse()?, points: points.parse()? };
        queries.extend([
            ("Heat maps and throughput", cells_sql),
            ("Percentiles and stages", points_sql),
        ]);
        let Some(all) = &source.timeline else { return Ok(charts) };

        let filter = format!("{shown} AND {}", source.filter.every_layer());
        let [p50, p99] = [0.5, 0.99].map(percentile);
        let thinned = |sql, keys: &[&str]| {
            let terms = [
                ("ios", &*all.ios(keys, &filter, Some(Steps::of(bins)))),
                ("last", &(bins.count - 1).to_string()),
                ("bucket", &bucket("le_ns")),
                ("p50", &p50),
                ("p99", &p99),
            ];
            fill(sql, &terms)
        };
        let owner = format!("{owner} AS owner");
        let sql = thinned(include_str!("thinned_cells.sql"), &["host", "device", &owner]);
        charts.cells.extend(source.engine.answer(&sql).await?.parse()?);
        queries.push(("Heat maps and throughput of the thinned past", sql));
        let sql = thinned(include_str!("thinned_series.sql"), &["host", "device"]);
        charts.points.extend(source.engine.answer(&sql).await?.parse()?);
        queries.push(("Percentiles and stages of the thinned past", sql));
        Ok(charts)
    }

    pub fn all_cells(&self) -> impl Iterator<Item = &Cell> {
        self.cells.iter().map(|of| &of.row)
    }

    /// A bin, a bucket, an owner and a count for each cell.
    pub fn heat(&self, disk: &DiskName) -> Vec<i64> {
        let cells = of_disk(&self.cells, disk).filter(|cell| cell.ios > 0);
        cells.filter_map(|it| Some([it.bin, it.bucket?, it.owner, it.ios])).flatten().collect()
    }

    pub fn series(&self, disk: &DiskName) -> Value {
        let in_bin = |bin| {
            let cells = of_disk(&self.cells, disk).filter(|cell| cell.bin == bin);
            cells.filter_map(|cell| Some((cell.bucket?, cell.ios))).collect()
        };
        percentiles::series(of_disk(&self.points, disk), in_bin)
    }

    pub fn throughput(&self, disk: &DiskName) -> Value {
        let mut all = BTreeMap::<i64, (i64, i64)>::new();
        let mut by_owner = BTreeMap::<i64, BTreeMap<i64, i64>>::new();
        for cell in of_disk(&self.cells, disk) {
            let [read, written] = [cell.read_bytes, cell.write_bytes].map(|it| it.unwrap_or(0));
            if read + written > 0 {
                let sums = all.entry(cell.bin).or_default();
                *sums = (sums.0 + read, sums.1 + written);
                *by_owner.entry(cell.owner).or_default().entry(cell.bin).or_default() +=
                    read + written;
            }
        }
        let owners = by_owner.into_iter().map(|(owner, bins)| {
            let (bins, bytes): (Vec<_>, Vec<_>) = bins.into_iter().unzip();
            json!({ "owner": owner, "bin": bins, "bytes": bytes })
        });
        let (bins, (read, written)): (Vec<_>, (Vec<_>, Vec<_>)) = all.into_iter().unzip();
        json!({ "bin": bins, "read_bytes": read, "write_bytes": written, "owners": Vec::from_iter(owners) })
    }
}
