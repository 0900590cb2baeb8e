//! All that the page has of each disk.

use iorec_schema::subject;
use serde_json::{Value, json};

use super::cells::{OfDisk, of_disk};
use super::charts::Charts;
use super::disks::{Disk, Disks};
use super::listed::Listed;
use super::source::{Queries, Source};
use super::syncs;
use super::tally::Tally;
use crate::diagnosis::{Place, Scope};
use crate::error::Error;
use crate::model::recording::stack::Stacks;
use crate::sql::fill;
use crate::time::{Bins, Period};

pub struct Devices<'a> {
    pub source: &'a Source<'a>,
    pub disks: &'a Disks,
    /// SQL for the number of an I/O's owner.
    pub owner: String,
    /// The condition on calls, unless they are chosen by process, which short ones cannot be.
    pub on_calls: Option<String>,
    pub period: Period,
}

impl Devices<'_> {
    /// `tally` is that for those bins, if it has been made.
    pub async fn read(
        &self,
        (bins, tally): (Bins, Option<Tally>),
        most_listed: usize,
        queries: &mut Queries,
    ) -> Result<Vec<Value>, Error> {
        let (Self { source, disks, owner, .. }, shown) = (self, self.disks.condition());
        let (charts, slowest) =
            Charts::read(source, (disks, owner), (bins, tally), queries).await?;
        let listed =
            Listed::read(source, (disks, &charts, owner), (bins, most_listed), slowest, queries)
                .await?;
        let mut synced: Vec<OfDisk<_>> = Vec::new();
        let events = source.engine.events_only()?;
        if let Some(on_calls) =
            self.on_calls.as_ref().filter(|_| events.recording.has_any(subject::VFS))
        {
            let query = syncs::query(&events, &format!("{shown} AND {on_calls}"), bins)?;
            synced = query.answer().await?.parse()?;
            queries.push(("Syncs", query.sql().to_owned()));
        }
        let stacks = Stacks::of(&source.engine.recording);
        let directory = source.engine.recording.directory();
        let chart = |Disk { name, mapper_name, ios }: &Disk| {
            let described = stacks.device(name).cloned().unwrap_or_default();
            let (scope, all) = (Scope::Disk(name.clone()), stacks.on(&name.host));
            // One chart has all the volumes that have had the name.
            let is_one = all.iter().filter(|other| other.device == name.device).count() == 1;
            let names = is_one.then(|| Place::of(&scope, &described, all, directory).other_names());
            let terms = [
                ("comm", source.owner()[1]),
                ("felt", &source.felt.latency_ns()),
                ("io", &source.felt.table()),
                ("filter", &format!("{} AND {}", name.condition(), source.filter.every_layer())),
            ];
            json!({
                "host": name.host,
                "device": name.device,
                "label": names.flatten().or(mapper_name.clone()).or(described.model),
                "ios": ios,
                "heat": charts.heat(name),
                "series": charts.series(name),
                "throughput": charts.throughput(name),
                "syncs": syncs::series(of_disk(&synced, name), bins, self.period),
                "listed": listed.columns(name, bins, directory),
                "ios_sql": fill(include_str!("ios.sql"), &terms),
                "thinned_ios_sql": source.timeline.is_some().then(|| fill(include_str!("thinned_ios.sql"), &terms)),
            })
        };
        Ok(disks.shown.iter().map(chart).collect())
    }
}
