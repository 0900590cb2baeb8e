//! The SQL tables.

mod activity;
mod column;
pub mod describe;
mod events;
mod io;
mod requests;
mod scan;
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
use self::column::ColumnDoc;
use self::scan::{Scan, TableRow};
use self::small::SmallTable;
use self::standalone::Standalone;
use crate::link::ExplainedCall;
use crate::pair::rows::{EventRow, IoRow, RequestRow};
use crate::recording::Recording;

pub struct TableDoc {
    pub name: &'static str,
    pub meaning: &'static str,
    columns: Vec<ColumnDoc>,
}

type Open = fn(&Recording) -> Arc<dyn TableProvider>;

fn scanned() -> [(TableDoc, Open); 10] {
    fn table<R: TableRow>() -> (TableDoc, Open) {
        let doc = TableDoc { name: R::TABLE, meaning: R::MEANING, columns: R::COLUMNS.to_vec() };
        (doc, |recording| Arc::new(Scan::<R>::new(recording)))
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
        (standalone::summaries(), |recording| {
            Standalone::<Summary>::open(&standalone::summaries(), &recording.summaries, recording)
        }),
        (standalone::triggers(), |recording| {
            Standalone::<Trigger>::open(&standalone::triggers(), &recording.triggers, recording)
        }),
    ]
}

pub fn register(session: &SessionContext, recording: &Recording) -> Result<()> {
    for (doc, open) in scanned() {
        session.register_table(doc.name, open(recording))?;
    }
    for table in SmallTable::all() {
        session.register_batch(table.doc.name, table.batch(recording)?)?;
    }
    Ok(())
}

pub fn docs() -> Vec<TableDoc> {
    let scanned = scanned().map(|(doc, _)| doc);
    scanned.into_iter().chain(SmallTable::all().map(|table| table.doc)).collect()
}
