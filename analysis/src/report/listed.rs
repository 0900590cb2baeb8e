//! The single I/Os that the page holds: all of them if they fit, and otherwise the most telling.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::{Value, json};

use super::cells::{Cell, OfDisk, of_disk};
use super::charts::Charts;
use super::disks::Disks;
use super::felt::edge;
use super::owners::{OTHERS, Who, name_of};
use super::slowest::Slowest;
use super::source::{Queries, Source, bin};
use crate::error::Error;
use crate::model::filter::Layer;
use crate::model::recording::{Directory, DiskName};
use crate::sql::fill;
use crate::time::Bins;

#[derive(Deserialize)]
struct Io {
    ts_us: i64,
    op: Option<String>,
    bytes: Option<i64>,
    felt_ns: i64,
    held_ns: Option<i64>,
    q2d_ns: Option<i64>,
    device_ns: Option<i64>,
    owner: i64,
    #[serde(flatten)]
    who: Who,
    file: Option<String>,
    io_id: Option<i64>,
    is_top: bool,
    /// It never completed, so it took at least `felt_ns`.
    #[serde(default)]
    is_open: bool,
}

pub struct Listed(Vec<OfDisk<Io>>);

impl Listed {
    /// `owner` is SQL for the number of an I/O's owner.
    pub async fn read(
        source: &Source<'_>,
        (disks, charts, owner): (&Disks, &Charts, &str),
        (bins, most): (Bins, usize),
        slowest: Option<Slowest>,
        queries: &mut Queries,
    ) -> Result<Self, Error> {
        let ([_, comm, pid], shown) = (source.owner(), disks.condition());
        let stage = source.engine.recording.whole_stage().column();
        let mut felt = source.felt.latency_ns();
        let mut filter = format!("{stage} IS NOT NULL AND {}", source.on_events());
        if let Some(lasted_ns) = &source.lasted_ns {
            felt = format!("coalesce({felt}, {lasted_ns})");
            filter = format!(
                "({filter} OR {lasted_ns} IS NOT NULL AND {})",
                source.filter.every_layer()
            );
        }
        let terms = [
            ("io", &*source.felt.table()),
            ("felt", &felt),
            ("held", source.felt.held_ns()),
            ("latency", stage),
            ("owner", owner),
            ("comm", comm),
            ("pid", pid),
            ("bin", &bin(bins)),
            ("top_layer", &source.filter.one_layer(Layer::Top)),
        ];
        let query = |sql, filter: &str, first: &str, limit: usize| {
            let (filter, limit) = (format!("{shown} AND {filter}"), limit.to_string());
            fill(
                sql,
                &[&terms[..], &[("filter", &filter), ("first", first), ("limit", &limit)]].concat(),
            )
        };
        // What room the chosen ones leave goes to the slowest of all.
        let chosen = chosen(disks, charts, most);
        let (template, engine) = (include_str!("listed.sql"), source.engine);
        let mut ios: Vec<OfDisk<Io>>;
        if let Some(kept) = slowest.filter(|_| source.lasted_ns.is_none()) {
            // So many ids would take longer to plan than these few rows do to sort.
            let table = kept.into_table(engine, &chosen)?;
            let sql = query(template, &filter, "", table.rows);
            ios = engine.answer_in_memory(table, &sql).await?.parse()?;
            ios.sort_by_key(|io| io.row.io_id.is_none_or(|id| !chosen.contains(&id)));
            ios.truncate(most);
        } else {
            let ids = Vec::from_iter(chosen.iter().map(i64::to_string)).join(", ");
            let first = match ids.is_empty() {
                true => String::new(),
                false => format!("io_id IN ({ids}) DESC, "),
            };
            // This spares making whole rows of all the others.
            let is_wanted = match least_ns(charts, most)
                .filter(|_| source.lasted_ns.is_none() && !ids.is_empty())
            {
                Some(ns) => format!(" AND ({felt} >= {ns} OR io_id IN ({ids}))"),
                None => String::new(),
            };
            let sql = query(template, &format!("{filter}{is_wanted}"), &first, most);
            ios = engine.answer(&sql).await?.parse()?;
        }
        queries.push(("Slowest I/Os", query(template, &filter, "", 15)));
        if let Some(all) = &source.timeline {
            let filter =
                format!("{} AND {}", all.holds("ts_ns + dur_ns - 1"), source.filter.every_layer());
            let sql = query(include_str!("thinned_listed.sql"), &filter, "", most / 3);
            ios.extend(source.engine.answer(&sql).await?.parse()?);
            queries.push(("Slowest I/Os of the thinned past", sql));
        }
        Ok(Self(ios))
    }

    /// An array for each field, in which texts are positions in `texts`.
    pub fn columns(&self, disk: &DiskName, bins: Bins, directory: &Directory) -> Value {
        let ios = Vec::from_iter(of_disk(&self.0, disk));
        let each =
            |field: &dyn Fn(&Io) -> Option<i64>| Vec::from_iter(ios.iter().map(|io| field(io)));
        let (mut texts, mut positions) = (Vec::new(), BTreeMap::new());
        let mut each_text = |field: &dyn Fn(&Io) -> Option<String>| {
            let mut position = |text: String| {
                *positions.entry(text.clone()).or_insert_with(|| {
                    texts.push(text);
                    texts.len() - 1
                })
            };
            Vec::from_iter(ios.iter().map(|io| field(io).map(&mut position)))
        };
        let op = each_text(&|io| Some(io.op.as_deref().unwrap_or("unknown").to_owned()));
        let process = each_text(&|io| Some(name_of(&io.who.owner(), directory)));
        let file = each_text(&|io| io.file.clone());
        json!({
            "offset_us": each(&|io| Some(io.ts_us - bins.start_ns / 1000)),
            "bytes": each(&|io| io.bytes),
            "felt_ns": each(&|io| Some(io.felt_ns)),
            "held_ns": each(&|io| io.held_ns),
            "q2d_ns": each(&|io| io.q2d_ns),
            "device_ns": each(&|io| io.device_ns),
            "owner": each(&|io| Some(io.owner)),
            "is_top": each(&|io| Some(io.is_top.into())),
            "open": Vec::from_iter((0..ios.len()).filter(|&position| ios[position].is_open)),
            // JavaScript's numbers are too short for some.
            "id": Vec::from_iter(ios.iter().map(|io| io.io_id.map(|id| id.to_string()))),
            "op": op,
            "process": process,
            "file": file,
            "texts": texts,
        })
    }
}

/// A latency that at least so many I/Os reach.
fn least_ns(charts: &Charts, count: usize) -> Option<i64> {
    let mut by_bucket = BTreeMap::<i64, usize>::new();
    for cell in charts.all_cells().filter(|cell| cell.slowest_id.is_some()) {
        cell.bucket
            .into_iter()
            .for_each(|at| *by_bucket.entry(at).or_default() += cell.ios as usize);
    }
    let mut reached = 0;
    let (&bucket, _) = by_bucket.iter().rfind(|&(_, ios)| {
        reached += ios;
        reached >= count
    })?;
    // The row below, as a logarithm may round either way.
    (bucket > 2).then(|| edge(bucket - 1) as i64)
}

/// The slowest I/O of each owner, and of each row of each heat map, in ever shorter stretches, so
/// that any zoom or patch has some. It chooses none if all fit.
fn chosen(disks: &Disks, charts: &Charts, most: usize) -> BTreeSet<i64> {
    let each = disks.shown.iter().enumerate().flat_map(|(position, disk)| {
        let own = of_disk(&charts.cells, &disk.name);
        own.filter(|it| it.bucket.is_some() && it.slowest_id.is_some())
            .map(move |it| (position, it))
    });
    let (cells, mut ids) = (Vec::from_iter(each), BTreeSet::new());
    if cells.iter().map(|(_, cell)| cell.ios as usize).sum::<usize>() <= most {
        return ids;
    }
    type Key = fn(&Cell) -> (i64, i64);
    let [by_owner, by_row, by_both]: [Key; 3] = [
        |cell| (cell.owner, -1),
        |cell| (OTHERS - 1, cell.bucket.unwrap_or(0)),
        |cell| (cell.owner, cell.bucket.unwrap_or(0)),
    ];
    let rounds = (0..12)
        .rev()
        .flat_map(|shift| [(by_owner, shift), (by_row, shift + 1), (by_both, shift + 3)]);
    let room = most * 9 / 10;
    'rounds: for (key, shift) in
        rounds.chain([(by_row, 0), (by_both, 2), (by_both, 1), (by_both, 0)])
    {
        let mut slowest = FxHashMap::default();
        for (disk, cell) in &cells {
            let so_far =
                slowest.entry((disk, key(cell), cell.bin >> shift)).or_insert((None, None));
            *so_far = (cell.max_ns, cell.slowest_id).max(*so_far);
            if slowest.len() > room {
                continue 'rounds;
            }
        }
        let new = slowest.into_values().filter_map(|(_, id)| id.filter(|id| !ids.contains(id)));
        let new = Vec::from_iter(new);
        // A round that is taken in part would favour some times over others.
        if ids.len() + new.len() <= room {
            ids.extend(new);
        }
    }
    ids
}
