//! The SQL tables.

mod activity;
mod blame;
mod blame_shares;
mod column;
pub mod describe;
mod events;
mod exported;
mod io;
mod pruning;
mod requests;
mod scan;
mod shared_scan;
mod sieve;
mod small;
mod standalone;
mod throttle;
mod vfs;

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::Result;
use datafusion::prelude::SessionContext;
use iorec_schema::activity::{CallCount, Commit, Pass, Throttle};
use iorec_schema::rows::{Summary, Trigger};

use self::activity::Stored;
use self::blame::BlameRow;
use self::column::ColumnDoc;
use self::scan::{Scan, TableRow};
pub use self::shared_scan::SharedScan;
use self::small::SmallTable;
use self::standalone::Standalone;
use crate::contention::LazyNorms;
use crate::error::Error;
use crate::link::ExplainedCall;
use crate::pair::rows::{EventRow, IoRow, RequestRow};
use crate::recording::Recording;

/// The table whose exported files are read in place of their segments.
pub const READ_FROM_EXPORTS: &str = IoRow::TABLE;

pub struct TableDoc {
    pub name: &'static str,
    pub meaning: &'static str,
    columns: Vec<ColumnDoc>,
}

impl TableDoc {
    pub fn has_column(&self, name: &str) -> bool {
        self.columns.iter().any(|column| column.name == name)
    }
}

type Open = fn(&Recording, &Arc<LazyNorms>) -> Arc<dyn TableProvider>;

fn scanned() -> [(TableDoc, Open); 11] {
    fn table<R: TableRow>() -> (TableDoc, Open) {
        let doc = TableDoc { name: R::TABLE, meaning: R::MEANING, columns: R::COLUMNS.to_vec() };
        (doc, |recording, norms| Arc::new(Scan::<R>::new(recording, norms)))
    }
    [
        table::<IoRow>(),
        table::<RequestRow>(),
        table::<EventRow>(),
        table::<ExplainedCall>(),
        table::<Stored<CallCount>>(),
        table::<Stored<Throttle>>(),
        table::<Stored<Pass>>(),
        table::<Stored<Commit>>(),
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
    recording: &Recording,
    norms: &Arc<LazyNorms>,
) -> Result<()> {
    for (doc, open) in scanned() {
        session.register_table(doc.name, open(recording, norms))?;
    }
    for table in SmallTable::all() {
        session.register_batch(table.doc.name, table.batch(recording)?)?;
    }
    Ok(())
}

pub fn doc(name: &str) -> Result<TableDoc, Error> {
    docs().into_iter().find(|table| table.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
        let known = docs().iter().map(|table| table.name).collect::<Vec<_>>().join(", ");
        Error::Usage(format!("there is no table {name:?}; the tables are: {known}"))
    })
}

pub fn docs() -> Vec<TableDoc> {
    let scanned = scanned().map(|(doc, _)| doc);
    scanned.into_iter().chain(SmallTable::all().map(|table| table.doc)).collect()
}
