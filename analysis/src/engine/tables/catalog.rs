//! The list of tables.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::Result;
use datafusion::datasource::MemTable;
use datafusion::prelude::SessionContext;
use iorec_schema::activity::{CallCount, Commit, Pass, Throttle};
use iorec_schema::rows::{Summary, Trigger};
use iorec_schema::waits::{CpuWait, WaitTotal};

use super::activity::Stored;
use super::added;
use super::blame::BlameRow;
use super::built_in::BuiltIn;
use super::doc::TableDoc;
use super::kernel_log::LogRow;
use super::readings::{PressureRow, StateRow};
use super::scan::{Scan, TableRow};
use super::small::SmallTable;
use super::standalone::{self, Standalone};
use super::thinned;
use super::waits::WaitRow;
use crate::contention::LazyBaselines;
use crate::error::Error;
use crate::model::link::ExplainedCall;
use crate::model::pair::rows::{EventRow, IoRow, RequestRow};
use crate::model::recording::Recording;

type Open = fn(&Arc<Recording>, &Arc<LazyBaselines>) -> Arc<dyn TableProvider>;

fn scanned() -> Vec<(TableDoc, Open)> {
    fn table<R: TableRow>() -> (TableDoc, Open) {
        let doc = TableDoc {
            name: R::TABLE,
            meaning: R::MEANING,
            columns: added::put_last(R::COLUMNS.iter().copied()),
            subjects: R::SUBJECTS,
        };
        (doc, |recording, baselines| Arc::new(Scan::<R>::new(recording, baselines)))
    }
    vec![
        table::<IoRow>(),
        table::<RequestRow>(),
        table::<EventRow>(),
        table::<ExplainedCall>(),
        table::<Stored<CallCount>>(),
        table::<Stored<Throttle>>(),
        table::<Stored<Pass>>(),
        table::<Stored<Commit>>(),
        table::<WaitRow<false>>(),
        table::<WaitRow<true>>(),
        table::<Stored<WaitTotal>>(),
        table::<Stored<CpuWait>>(),
        table::<PressureRow>(),
        table::<StateRow>(),
        table::<LogRow>(),
        table::<BlameRow>(),
        (standalone::summaries(), |recording, _| {
            Standalone::<Summary>::open(&standalone::summaries(), &recording.summaries, recording)
        }),
        (standalone::triggers(), |recording, _| {
            Standalone::<Trigger>::open(&standalone::triggers(), &recording.triggers, recording)
        }),
    ]
}

pub fn register(
    session: &SessionContext,
    recording: &Arc<Recording>,
    baselines: &Arc<LazyBaselines>,
) -> Result<BuiltIn> {
    let opened = |(doc, open): (TableDoc, Open)| (doc.name, open(recording, baselines));
    let mut tables: Vec<_> = scanned().into_iter().map(opened).collect();
    for table in SmallTable::all() {
        let batch = table.batch(recording)?;
        let in_memory = MemTable::try_new(batch.schema(), vec![vec![batch]])?;
        tables.push((table.doc.name, Arc::new(in_memory)));
    }
    for (name, table) in &tables {
        session.register_table(*name, Arc::clone(table))?;
    }
    for catalog in session.catalog_names().iter().filter_map(|name| session.catalog(name)) {
        catalog.register_schema(thinned::SCHEMA, thinned::schema(recording, baselines)?)?;
    }
    Ok(BuiltIn(tables.into_iter().map(|(_, table)| table).collect()))
}

pub fn doc(name: &str) -> Result<TableDoc, Error> {
    doc_among(docs(), name)
}

pub fn doc_among(tables: Vec<TableDoc>, name: &str) -> Result<TableDoc, Error> {
    let known = tables.iter().map(|table| table.name).collect();
    let found = tables.into_iter().find(|table| table.name.eq_ignore_ascii_case(name));
    found.ok_or(Error::UnknownTable { given: name.to_owned(), known })
}

/// The tables that lack something without that subject.
pub fn needing(subject: &str) -> Vec<&'static str> {
    docs()
        .iter()
        .filter(|table| table.subjects.contains(&subject))
        .map(|table| table.name)
        .collect()
}

/// With the thinned past's own.
pub fn all_docs() -> Vec<TableDoc> {
    docs().into_iter().chain(thinned::docs()).collect()
}

/// Those that an export has.
pub fn docs() -> Vec<TableDoc> {
    let scanned = scanned().into_iter().map(|(doc, _)| doc);
    scanned.chain(SmallTable::all().map(|table| table.doc)).collect()
}
