//! `ioquery neighbours`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Deserialize;

use super::filter::{Filter, Level};
use super::{Analysis, fill};
use crate::cli::{NeighboursOptions, PartyKind};
use crate::engine::Engine;
use crate::error::Error;
use crate::output::answer::Answer;
use crate::output::table::TextTable;
use crate::output::text::{duration, for_terminal};
use crate::output::{self, Output};
use crate::sql::process;

/// The most victims, and the most neighbours, in one disk's matrix.
const MATRIX_SIDE: usize = 6;

/// A row of the table that [`waits_sql`] makes.
#[derive(Deserialize)]
struct Wait {
    host: String,
    device: String,
    victim: String,
    kind: String,
    aggressor: Option<String>,
    wait_ns: i64,
}

/// The parties' names, from the columns of a cgroup, a process's name and its id.
fn party(kind: PartyKind, [cgroup, comm, pid]: [&str; 3]) -> String {
    match kind {
        PartyKind::Cgroup => cgroup.to_owned(),
        PartyKind::Process => process(comm, pid),
    }
}

pub fn waits_sql(kind: PartyKind, filter: &Filter) -> String {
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

/// Leaves the table `waits` in the engine, and gives the SQL that made it.
pub async fn find_waits(
    engine: &Engine,
    filter: &Filter,
    kind: PartyKind,
) -> Result<String, Error> {
    let sql = waits_sql(kind, filter);
    engine.answer(&sql).await?;
    Ok(sql)
}

struct Pairs {
    sql: String,
    answer: Answer,
    waits: Vec<Wait>,
    has_culprit: bool,
}

impl Pairs {
    async fn find(analysis: &Analysis<'_>, kind: PartyKind, limit: u32) -> Result<Self, Error> {
        let (engine, filter) = (&analysis.engine, &analysis.filter);
        let pairs = fill(
            include_str!("neighbours.sql"),
            &[
                ("party", &party(kind, ["cgroup", "comm", "pid"])),
                ("window", &engine.norms.get()?.window_ns.to_string()),
                ("limit", &limit.to_string()),
                ("stacks", &filter.on_stacks()),
                ("who", &filter.on_who()),
            ],
        );
        let sql = format!("{}\n{pairs}", find_waits(engine, filter, kind).await?);
        let answer = engine.answer(&pairs).await?;
        let has_culprit = answer.rows()?.iter().any(|row| row["verdict"] == "culprit");
        let waits = engine.answer("SELECT * FROM waits").await?.parse()?;
        Ok(Self { sql, answer, waits, has_culprit })
    }
}

pub async fn run(options: &NeighboursOptions) -> Result<(), Error> {
    let mut analysis = Analysis::open_at(&options.scope, Level::Above)?;
    let mut pairs =
        Pairs::find(&analysis, options.by.unwrap_or(PartyKind::Cgroup), options.limit).await?;
    if options.by.is_none() && !pairs.has_culprit {
        let by_process = Pairs::find(&analysis, PartyKind::Process, options.limit).await?;
        if by_process.has_culprit
            || (pairs.answer.rows()?.is_empty() && !by_process.answer.rows()?.is_empty())
        {
            output::report("note", "cgroups do not tell the parties apart, so these are processes");
            pairs = by_process;
        }
    }
    if options.scope.show_sql {
        return analysis.print_plainly(&pairs.sql).await.map(drop);
    }
    if !analysis.is_for_people() {
        return analysis.output.print_answer(pairs.answer).await;
    }
    let mut by_disk = BTreeMap::<_, Vec<_>>::new();
    for wait in &pairs.waits {
        by_disk.entry((&wait.host, &wait.device)).or_default().push(wait);
    }
    for ((host, device), waits) in by_disk {
        let host =
            if analysis.filter.has_several_hosts { format!(" of {host}") } else { String::new() };
        analysis.output.line(&for_terminal(&format!(
            "Time that each row waited for each column on {device}{host}:"
        )))?;
        print_matrix(&waits, &mut analysis.output)?;
    }
    let mut table = analysis.for_people(&pairs.answer)?;
    if table.rows.is_empty() {
        output::report("note", "nobody waited for a neighbour");
        return Ok(());
    }
    analysis.output.lines(table.take_lines(true))
}

/// The names with the longest waits.
fn longest<'a>(waits: impl Iterator<Item = (&'a str, i64)>) -> Vec<&'a str> {
    let mut sums = BTreeMap::<_, i64>::new();
    waits.for_each(|(name, ns)| *sums.entry(name).or_default() += ns);
    let mut sums = Vec::from_iter(sums);
    sums.sort_by_key(|&(_, ns)| Reverse(ns));
    sums.into_iter().take(MATRIX_SIDE).map(|(name, _)| name).collect()
}

fn print_matrix(waits: &[&Wait], output: &mut Output) -> Result<(), Error> {
    const UNNAMED: [&str; 3] = ["others", "itself", "nobody"];
    let victims = longest(waits.iter().map(|wait| (&*wait.victim, wait.wait_ns)));
    let named =
        longest(waits.iter().filter_map(|wait| Some((wait.aggressor.as_deref()?, wait.wait_ns))));
    let column = |wait: &Wait| match named
        .iter()
        .position(|&name| wait.aggressor.as_deref() == Some(name))
    {
        Some(position) => position,
        None => named.len() + UNNAMED.iter().position(|&kind| kind == wait.kind).unwrap_or(0),
    };
    let mut table = TextTable::with_headings(["victim"], named.iter().copied().chain(UNNAMED));
    for victim in victims {
        let mut sums = vec![None; named.len() + UNNAMED.len()];
        for wait in waits.iter().filter(|wait| wait.victim == victim) {
            *sums[column(wait)].get_or_insert(0) += wait.wait_ns;
        }
        let cells = sums.into_iter().map(|ns| ns.map(|ns| duration(ns as f64)));
        table.push([Some(victim.to_owned())].into_iter().chain(cells));
    }
    table.remove_if_all_null("others");
    output.lines(table.take_lines(true).iter().map(|line| format!("  {line}")))?;
    output.line("")
}
