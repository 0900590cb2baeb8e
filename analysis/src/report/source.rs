//! Where the page's I/Os come from: the events and, where those are gone, the thinned past.

use super::felt::Felt;
use super::owners::Owners;
use super::unfinished;
use crate::analyses::timeline::Timeline;
use crate::diagnosis::Finding;
use crate::engine::{Answer, Engine};
use crate::error::Error;
use crate::model::filter::{Filter, Level};
use crate::model::owner::sql::{self as owner, Field};
use crate::model::selection::Selection;
use crate::time::Bins;

/// Titles and SQL.
pub type Queries = Vec<(&'static str, String)>;

pub struct Source<'a> {
    pub engine: &'a Engine,
    /// On I/Os.
    pub filter: Filter,
    pub felt: Felt,
    pub timeline: Option<Timeline<'a>>,
    /// SQL for how long an I/O that is stuck has lasted, if a finding has any.
    pub lasted_ns: Option<String>,
    comm: String,
    pid: String,
}

impl<'a> Source<'a> {
    pub async fn new(
        engine: &'a Engine,
        selection: &Selection,
        findings: &[Finding],
    ) -> Result<Self, Error> {
        Ok(Self {
            engine,
            filter: Filter::lenient(selection, &engine.recording, Level::Block).0,
            felt: Felt::of(engine).await?,
            timeline: Timeline::of(&engine.recording),
            lasted_ns: unfinished::lasted_ns(&engine.recording, findings),
            comm: owner::label(Field::Comm),
            pid: owner::label(Field::Pid),
        })
    }

    /// The cgroup, name and pid of an I/O's owner.
    pub fn owner(&self) -> [&str; 3] {
        ["cgroup", &self.comm, &self.pid]
    }

    /// The selected rows of `io` that the thinned past does not count.
    pub fn on_events(&self) -> String {
        let (filter, stage) = (self.filter.every_layer(), self.engine.recording.whole_stage());
        self.timeline.as_ref().map_or(filter.clone(), |all| {
            let is_thinned = all.holds(&format!("ts_ns + coalesce({}, 1) - 1", stage.column()));
            format!("{filter} AND state <> 'in_flight' AND NOT {is_thinned}")
        })
    }

    /// A query for rows that add up to each owner's I/O. Without a timeline, it may be `from_sums`.
    pub fn senders(&self, owners: &Owners, from_sums: bool) -> String {
        let ([cgroup, comm, pid], filter) =
            (owners.columns(self.owner()), self.filter.every_layer());
        let keys = ["host", "device", "mapper_name", &cgroup, &comm, &pid];
        let (keys_sql, stage) = (keys.join(", "), self.engine.recording.whole_stage().column());
        match &self.timeline {
            Some(all) => all.ios(&keys, &filter, None),
            None if from_sums => format!(
                "SELECT {keys_sql}, ios, total_{stage} AS total_ns, max_{stage} AS max_ns FROM io_sums WHERE {filter}"
            ),
            None => format!(
                "SELECT {keys_sql}, 1 AS ios, {stage} AS total_ns, {stage} AS max_ns FROM io WHERE {filter}"
            ),
        }
    }

    /// In one pass over `io`, if that is all that they read.
    pub async fn answer_both(&self, first: &str, second: &str) -> Result<(Answer, Answer), Error> {
        match self.felt.has_holds {
            false => self.engine.events_only()?.answer_both(first, second).await,
            true => Ok((self.engine.answer(first).await?, self.engine.answer(second).await?)),
        }
    }
}

/// SQL for the bin of a row's `ts`.
pub fn bin(Bins { start_ns, bin_ns, count }: Bins) -> String {
    format!(
        "least(greatest((CAST(ts AS BIGINT) * 1000 - {start_ns}) / {bin_ns}, 0), {})",
        count - 1
    )
}
