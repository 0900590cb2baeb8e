//! `ioquery neighbours`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use iorec_analysis::analyses::neighbours::{PartyKind, Wait};
use iorec_analysis::diagnosis::{Verdicts, judge_neighbours};
use iorec_analysis::formats::table::TextTable;
use iorec_analysis::text::{duration, for_terminal};
use iorec_analysis::time::Moment;

use super::run::Run;
use crate::cli::NeighboursOptions;
use crate::error::Error;
use crate::output::Output;
use crate::program::Program;

/// The most victims, and the most neighbours, in one disk's matrix.
const MATRIX_SIDE: usize = 6;

pub async fn run(program: &Program, options: &NeighboursOptions) -> Result<(), Error> {
    let mut run = Run::start(program, &options.scope)?;
    let by = options.by.map(Into::into);
    let Verdicts { mut found, earlier_start_ns } =
        judge_neighbours(&run.engine, &run.selection, by, options.limit).await?;
    if let Some(start_ns) = earlier_start_ns {
        let start = Moment::new(start_ns, run.engine.zone());
        run.messages
            .note(format!("the waits began before the period, so this counts from {start}"));
    }
    if by.is_none() && found.by == PartyKind::Process {
        run.note_if_anything_is_selected(
            "cgroups do not tell the parties apart, so these are processes",
        );
    }
    let may_hide_waits = run.engine.recording.may_hide_waits();
    if may_hide_waits {
        run.note_if_anything_is_selected(
            "this trace cannot tell whether anybody waited for a neighbour in a queue, so it clears nobody",
        );
    }
    if options.scope.show_sql {
        return run.print_sql(&found.sql);
    }
    if !run.is_for_people() {
        return run.output.print_answer(found.pairs).await;
    }
    let of_cgroups = found.waits.iter().filter(|_| found.by == PartyKind::Cgroup);
    let cgroups = of_cgroups.flat_map(|wait| wait.aggressor.iter().chain([&wait.victim]));
    let directory = run.engine.recording.directory().knowing(cgroups.map(String::as_str));
    let parties =
        found.waits.iter_mut().flat_map(|wait| wait.aggressor.iter_mut().chain([&mut wait.victim]));
    parties.for_each(|party| directory.put_names_in(party));
    let mut by_disk = BTreeMap::<_, Vec<_>>::new();
    for wait in &found.waits {
        by_disk.entry((&wait.host, &wait.device)).or_default().push(wait);
    }
    for ((host, device), waits) in by_disk {
        let disk = run.device_name(host, device);
        let title = format!("Time that each row waited for each column on {disk}:");
        run.output.line(&for_terminal(&title))?;
        print_matrix(&waits, &mut run.output)?;
    }
    let mut table = run.table_of(&found.pairs)?;
    table.name_cgroups(&directory);
    if table.rows.is_empty() {
        if !may_hide_waits {
            run.note_if_anything_is_selected("nobody waited for a neighbour");
        }
        return Ok(());
    }
    run.output.table(table)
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
    output.indented_table("  ", table)?;
    output.line("")
}
