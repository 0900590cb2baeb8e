//! The data behind each disk's charts of I/O.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::cells::{Cell, OfDisk, of_disk};
use super::disks::Disks;
use super::felt::bucket;
use super::percentiles::{self, Point};
use super::source::{Queries, Source, bin};
use super::tally;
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
    fn event_queries(source: &Source, disks: &Disks, owner: &str, bins: Bins) -> [String; 2] {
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
        bins: Bins,
        queries: &mut Queries,
    ) -> Result<Self, Error> {
        let [cells_sql, points_sql] = Self::event_queries(source, disks, owner, bins);
        let mut charts = match tally::read(source, disks, owner, bins)? {
            Some((cells, points)) => Self { cells, points },
            None => {
                let (cells, points) = source.answer_both(&cells_sql, &points_sql).await?;
                Self { cells: cells.parse()?, points: points.parse()? }
            }
        };
        queries.extend([
            ("Heat maps and throughput", cells_sql),
            ("Percentiles and stages", points_sql),
        ]);
        let Some(all) = &source.timeline else { return Ok(charts) };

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

#[cfg(test)]
mod tests {
    use super::super::owners::Owners;
    use super::*;
    use crate::engine::Engine;
    use crate::environment::Environment;
    use crate::model::recording;
    use crate::model::selection::Selection;
    use crate::time::Period;

    #[tokio::test(flavor = "multi_thread")]
    async fn the_short_cuts_give_what_the_queries_on_io_do() {
        let by_name = Selection { comms: vec!["database".into()], ..Selection::default() };
        let cases = [
            ("samples/mixed", Selection::default()),
            ("samples/mixed", by_name),
            ("samples/owners", Selection::default()),
            ("samples/incidents/stuck_io", Selection::default()),
            ("samples/incidents/io_errors", Selection::default()),
            ("query/tests/cases/overtaken", Selection::default()),
        ];
        for ((path, selection), is_whole) in cases.iter().flat_map(|it| [(it, true), (it, false)]) {
            let whole =
                recording::Source::whole(format!("{}/../{path}", env!("CARGO_MANIFEST_DIR")));
            let mut engine = Engine::open(&whole, &Environment::for_tests()).unwrap();
            let mut period = engine.recording.recorded_period_on(&[]);
            if !is_whole {
                period = Period { end_ns: period.end_ns - period.length_ns() / 3, ..period };
                engine = engine.over_part(engine.recording.part(period)).unwrap();
            }
            let source = Source::new(&engine, selection, &[]).await.unwrap();
            let mut owners = Owners::new(&[]);
            owners.is_by_process = is_whole;
            let senders = engine.answer(&Disks::query(&source, &owners, false)).await.unwrap();
            let summed = engine.answer_from_sums(&Disks::query(&source, &owners, true)).await;
            assert_eq!(summed.unwrap().rows().unwrap(), senders.rows().unwrap(), "{path}");

            let disks = Disks::choose(&senders, &[], &mut owners).unwrap();
            let (owner, bins) = (owners.number_sql(source.owner()), Bins::over(period, 7));
            let [cells, points] = Charts::event_queries(&source, &disks, &owner, bins);
            let (cells, points) = source.answer_both(&cells, &points).await.unwrap();
            let tallied = tally::read(&source, &disks, &owner, bins).unwrap().expect(path);
            assert!(!tallied.1.is_empty(), "{path}");
            assert_eq!(tallied.0, cells.parse().unwrap(), "{path}");
            // Fractions lose their last digit on their way through text.
            let shown = |points: &[OfDisk<Point>]| format!("{points:.2?}");
            assert_eq!(shown(&tallied.1), shown(&points.parse().unwrap()), "{path}");
        }
    }
}
