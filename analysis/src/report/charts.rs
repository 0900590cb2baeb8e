//! The data behind each disk's charts of I/O.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::cells::{Cell, OfDisk, of_disk};
use super::disks::Disks;
use super::felt::bucket;
use super::percentiles::{self, Point};
use super::slowest::Slowest;
use super::source::{Queries, Source, bin};
use super::tally::{Plan, Tally};
use crate::analyses::timeline::{Steps, percentile};
use crate::error::Error;
use crate::model::recording::DiskName;
use crate::sql::fill;
use crate::time::Bins;

pub struct Charts {
    pub cells: Vec<OfDisk<Cell>>,
    points: Vec<OfDisk<Point>>,
}

impl Charts {
    /// `owner` is SQL for the number of an I/O's owner.
    pub fn event_queries(source: &Source, disks: &Disks, owner: &str, bins: Bins) -> [String; 2] {
        let shown = disks.condition();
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
        [include_str!("cells.sql"), include_str!("series.sql")].map(|sql| fill(sql, &terms))
    }

    pub async fn read(
        source: &Source<'_>,
        (disks, owner): (&Disks, &str),
        (bins, mut tally): (Bins, Option<Tally>),
        queries: &mut Queries,
    ) -> Result<(Self, Option<Slowest>), Error> {
        let [cells_sql, points_sql] = Self::event_queries(source, disks, owner, bins);
        if tally.is_none() {
            tally = Plan::new(source, (disks, owner), bins)?.map(|plan| plan.read()).transpose()?;
        }
        let (mut charts, slowest) = match tally.map(|tally| tally.into_rows(disks)) {
            Some((cells, points, slowest)) => (Self { cells, points }, Some(slowest)),
            None => {
                let (cells, points) = source.answer_both(&cells_sql, &points_sql).await?;
                (Self { cells: cells.parse()?, points: points.parse()? }, None)
            }
        };
        queries.extend([
            ("Heat maps and throughput", cells_sql),
            ("Percentiles and stages", points_sql),
        ]);
        let Some(all) = &source.timeline else { return Ok((charts, slowest)) };

        let filter = format!("{} AND {}", disks.condition(), source.filter.every_layer());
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
        Ok((charts, slowest))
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
