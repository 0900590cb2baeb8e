//! The findings and charts, as one page that works offline. `web/src/report` draws it.

mod blame;
mod causes;
mod cells;
mod charged;
mod charts;
mod devices;
mod disks;
pub mod felt;
pub mod finding;
pub mod health;
mod hosts;
mod lanes;
mod listed;
mod owners;
mod page;
mod pass;
mod percentiles;
mod slowest;
mod source;
mod spread;
mod survey;
mod syncs;
mod tally;
mod unfinished;
mod victims;

use serde_json::{Value, json};

use self::devices::Devices;
use self::disks::Disks;
use self::hosts::Hosts;
use self::owners::Owners;
use self::page::{assemble, shorten};
use self::source::Source;
use self::tally::Plan;
use crate::diagnosis::{Diagnosis, diagnose};
use crate::engine::Engine;
use crate::error::Error;
use crate::model::filter::Level;
use crate::model::selection::Selection;
use crate::model::unmatched::Unmatched;
use crate::text::shell_word;
use crate::time::{self, Bins, Period};

const MAX_BYTES: usize = 5 << 20;
/// Of hosts, and of notes.
const MAX_NAMED: usize = 100;
/// Longer texts, which only hostile names make, are cut.
const MAX_TEXT_BYTES: usize = 4096;

const ONLY_EVENTS: &str = "over the thinned past, who waited for whom and the syncs are empty, and \
    the latencies lack any time for which io.max held an I/O";

/// For a page that travels: its commands have a placeholder for the recording.
pub async fn page(engine: &Engine, selection: &Selection) -> Result<String, Error> {
    page_of(engine, selection, None).await
}

/// `path` is what the page's commands call the recording.
pub async fn page_of(
    engine: &Engine,
    selection: &Selection,
    path: Option<&str>,
) -> Result<String, Error> {
    let above = engine.filter(selection, Level::Above)?;
    let sums = survey::sum_while_learning(engine)?;
    let mut diagnosis = diagnose(engine, selection).await?;
    let unmatched = Unmatched::find(&engine.recording, selection);
    diagnosis.warnings.splice(..0, unmatched.warnings());
    let (findings, period) =
        (&*diagnosis.findings, engine.recording.recorded_period_on(&selection.hosts));
    let (source, mut owners) =
        (Source::new(engine, selection, findings).await?, Owners::new(findings));
    let (senders, usual) = survey::read(&source, &owners, sums, findings.is_empty()).await?;
    let disks = Disks::choose(&senders, findings, &mut owners)?;
    let devices = Devices {
        source: &source,
        disks: &disks,
        owner: owners.number_sql(source.owner()),
        on_calls: (!selection.is_by_process()).then(|| above.every_layer()),
        period,
    };
    let (hosts, mut queries) = (Hosts::new(engine, selection, findings), Vec::new());

    let mut data = about(engine, selection, &diagnosis, period)?;
    data["health"]["usual"] = usual;
    data["path"] = path.map(shell_word).into();
    data["selects_nothing"] = unmatched.selects_nothing.into();
    (data["more_devices"], data["more_hosts"]) = (disks.left_out.into(), hosts.left_out.into());
    let (mut most_bins, mut most_listed, mut most_text) =
        (disks.most_bins(), slowest::MOST_LISTED, MAX_TEXT_BYTES);
    let waited = blame::likely_victims(&disks, &diagnosis);
    let (question, sql) =
        blame::question(engine, (selection, &above, period), (&disks, waited), &owners).await?;
    let plan = Plan::new(&source, (&disks, &devices.owner), Bins::over(period, most_bins))?;
    let (victims, mut tally) = pass::read(engine, &question, plan.as_ref())?;
    let victims = match victims {
        Some(victims) => victims,
        None => victims::read(engine, &sql).await?,
    };
    data["blame"] = blame::for_page(&victims, question.step_ns, period, &mut owners);
    queries.push(("Who waited for whom", sql));
    loop {
        let (bins, mut queries) = (Bins::over(period, most_bins), queries.clone());
        data["bins"] = json!({ "start_us": bins.start_ns / 1000, "bin_us": bins.bin_ns / 1000, "count": bins.count });
        data["devices"] =
            devices.read((bins, tally.take()), most_listed, &mut queries).await?.into();
        data["lanes"] =
            lanes::read(&source, (&disks, findings), bins, &mut owners, &mut queries).await?.into();
        data["host_charts"] = hosts.charts(bins, &mut queries).await?.into();
        data["queries"] =
            queries.iter().map(|(title, sql)| json!({ "title": title, "sql": sql })).collect();
        data["owners"] = owners.names(engine.recording.directory()).into();
        for (position, finding) in findings.iter().enumerate() {
            let ([culprits, victims], shown) =
                (owners.cast(finding), &mut data["findings"][position]);
            (shown["culprits"], shown["victims"]) = (culprits.into(), victims.into());
        }
        shorten(&mut data, most_text);
        let page = assemble(&data);
        if page.len() < MAX_BYTES {
            return Ok(page);
        }
        (most_bins, most_listed, most_text) = (most_bins / 2, most_listed / 2, most_text / 2);
    }
}

/// The recording and its diagnosis.
fn about(
    engine: &Engine,
    selection: &Selection,
    diagnosis: &Diagnosis,
    period: Period,
) -> Result<Value, Error> {
    let (recording, start) = (&*engine.recording, time::zoned(period.start_ns, engine.zone()));
    let findings = diagnosis.findings.iter().map(|one| finding::for_page(one, engine.zone()));
    let findings = findings.collect::<Result<Vec<_>, _>>()?;
    let hosts = Vec::from_iter(selection.hosts_in(recording).into_iter().take(MAX_NAMED));
    let thinned = hosts.iter().flat_map(|&host| {
        recording.filled.spans.get(host).into_iter().flatten().map(move |span| {
            json!({ "host": host, "since_us": span.start_ns / 1000, "until_us": span.end_ns / 1000 })
        })
    });
    let thinned = Vec::from_iter(thinned);
    let only_events = (!thinned.is_empty()).then(|| ONLY_EVENTS.to_owned());
    Ok(json!({
        "hosts": hosts,
        "filters": selection.within_hosts().join(" "),
        "since_us": period.start_ns / 1000,
        "until_us": period.end_ns.saturating_add(999) / 1000,
        "zone": engine.zone().arrow_name(),
        "zone_abbreviation": start.strftime("%Z").to_string(),
        "offset_minutes": start.offset().seconds() / 60,
        "notes": Vec::from_iter(diagnosis.caveats().into_iter().take(MAX_NAMED).chain(only_events)),
        "stage": recording.whole_stage().name().to_uppercase(),
        "thinned": thinned,
        "findings": findings,
        "health": health::summary(engine, diagnosis),
    }))
}

#[cfg(test)]
mod short_cut_tests;

#[cfg(test)]
mod tests {
    use crate::engine::Engine;
    use crate::environment::Environment;
    use crate::model::recording::Source;

    /// Its memory is shared out among the cores.
    pub fn small_engine() -> Engine {
        let cores = std::thread::available_parallelism().unwrap().get() as u64;
        let environment =
            Environment { memory_bytes: (32 << 20) * cores, ..Environment::for_tests() };
        let source = Source::whole(concat!(env!("CARGO_MANIFEST_DIR"), "/../samples/mixed"));
        Engine::open(&source, &environment).unwrap()
    }
}
