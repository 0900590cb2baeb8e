//! Whose I/O made whom wait.

use std::collections::BTreeSet;

use serde::Deserialize;

use crate::contention::thresholds::{
    HEAVIER_FACTOR, LEAST_DELAY_NS, LEAST_LOST_NS, NEIGHBOUR_FACTOR, SLOWER_THAN_ALONE_FACTOR,
};
use crate::engine::{Answer, Engine};
use crate::error::Error;
use crate::model::filter::{Filter, Level};
use crate::model::owner::Owner;
use crate::model::owner::sql::{self as owner, Field};
use crate::model::recording::{DiskName, Segment};
use crate::model::selection::Selection;
use crate::sql::{fill, literal};

pub struct Options {
    /// By default cgroups, or processes if cgroups do not tell the parties apart.
    pub by: Option<PartyKind>,
    /// Pairs to give, the longest waits first.
    pub limit: u32,
    /// Whom the diagnosis blames. Nobody else is called a culprit.
    pub blamed: BTreeSet<Blamed>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Blamed {
    pub disk: DiskName,
    pub victim: Owner,
    /// A process or, without an id, all of that name.
    pub culprit: Owner,
}

/// Who counts as one party.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PartyKind {
    Cgroup,
    Process,
}

pub struct Neighbours {
    pub by: PartyKind,
    /// What gave the pairs.
    pub sql: String,
    /// A row for each victim and neighbour, with a verdict.
    pub pairs: Answer,
    pub waits: Vec<Wait>,
}

/// How long a victim waited at a disk for one neighbour, or for another `kind` of reason.
#[derive(Deserialize)]
pub struct Wait {
    pub host: String,
    pub device: String,
    pub victim: String,
    /// As `source` in `blame`.
    pub kind: String,
    pub aggressor: Option<String>,
    pub wait_ns: i64,
}

pub async fn find(
    engine: &Engine,
    selection: &Selection,
    options: &Options,
) -> Result<Neighbours, Error> {
    let filter = engine.filter(selection, Level::Above)?;
    let find_by = |kind| Neighbours::find(engine, &filter, kind, options);
    let lacks_cgroups = engine.recording.segments().all(Segment::is_imported);
    let by = options.by.or(lacks_cgroups.then_some(PartyKind::Process));
    let first = find_by(by.unwrap_or(PartyKind::Cgroup)).await?;
    if by.is_some() || first.has_culprit()? {
        return Ok(first);
    }
    let by_process = find_by(PartyKind::Process).await?;
    let says_more = by_process.has_culprit()?
        || (first.pairs.rows()?.is_empty() && !by_process.pairs.rows()?.is_empty());
    Ok(if says_more { by_process } else { first })
}

impl Neighbours {
    async fn find(
        engine: &Engine,
        filter: &Filter,
        by: PartyKind,
        Options { limit, blamed, .. }: &Options,
    ) -> Result<Self, Error> {
        let pairs_sql = fill(
            include_str!("neighbours.sql"),
            &[
                ("party", &party(by, ["cgroup", "comm", "pid"])),
                ("pid", &owner::party(Field::Pid)),
                ("comm", &owner::party(Field::Comm)),
                ("latency", engine.recording.whole_stage().column()),
                ("window", &engine.baselines.get()?.window_ns.to_string()),
                ("heavier", &HEAVIER_FACTOR.to_string()),
                ("least_lost", &format!("{LEAST_LOST_NS:e}")),
                ("least_delay", &format!("{LEAST_DELAY_NS:e}")),
                ("latency_over_wait", &(NEIGHBOUR_FACTOR / (NEIGHBOUR_FACTOR - 1.0)).to_string()),
                ("slower_than_alone", &SLOWER_THAN_ALONE_FACTOR.to_string()),
                ("blamed", &blamed_rows(blamed, by)),
                (
                    "name",
                    if by == PartyKind::Process {
                        "regexp_replace(p.aggressor, ' [(]pid [0-9]+[)]$', '')"
                    } else {
                        "NULL"
                    },
                ),
                ("limit", &limit.to_string()),
                ("stacks", &filter.on_stacks()),
                ("who", &filter.on_who()),
            ],
        );
        let sql = format!("{}\n{pairs_sql}", find_waits(engine, filter, by).await?);
        let pairs = engine.answer(&pairs_sql).await?;
        let waits = engine.answer("SELECT * FROM party_waits").await?.parse()?;
        Ok(Self { by, sql, pairs, waits })
    }

    pub(crate) fn has_culprit(&self) -> Result<bool, Error> {
        Ok(self.pairs.rows()?.iter().any(|row| row["verdict"] == "culprit"))
    }
}

/// Rows of a host, a disk, a victim and a culprit. The first matches nothing, as there must be one.
fn blamed_rows(blamed: &BTreeSet<Blamed>, kind: PartyKind) -> String {
    let name = |owner: &Owner| match kind {
        PartyKind::Cgroup => owner.cgroup.clone(),
        PartyKind::Process => owner.process(),
    };
    let rows = blamed.iter().filter_map(|Blamed { disk, victim, culprit }| {
        let victim = name(victim).unwrap_or("unknown".into());
        Some([disk.host.clone(), disk.device.clone(), victim, name(culprit)?])
    });
    let rows = BTreeSet::from_iter(rows.chain([Default::default()])).into_iter();
    Vec::from_iter(rows.map(|row| format!("({})", row.map(|text| literal(&text)).join(", "))))
        .join(", ")
}

/// The parties' names, from the columns of a cgroup, a process's name and its id.
fn party(kind: PartyKind, [cgroup, comm, pid]: [&str; 3]) -> String {
    match kind {
        PartyKind::Cgroup => cgroup.to_owned(),
        PartyKind::Process => owner::process(comm, pid),
    }
}

pub(crate) fn waits_sql(kind: PartyKind, filter: &Filter) -> String {
    let victim = party(kind, ["victim", "victim_comm", "victim_pid"]);
    let aggressor = party(kind, ["aggressor", "aggressor_comm", "aggressor_pid"]);
    fill(
        include_str!("neighbour_waits.sql"),
        &[
            ("victim", &victim),
            ("aggressor", &aggressor),
            ("stacks", &filter.on_stacks()),
            ("who", &filter.on_who()),
        ],
    )
}

/// Leaves the table `party_waits` in the engine, and gives the SQL that made it.
pub(crate) async fn find_waits(
    engine: &Engine,
    filter: &Filter,
    kind: PartyKind,
) -> Result<String, Error> {
    let sql = waits_sql(kind, filter);
    engine.answer(&sql).await?;
    Ok(sql)
}
