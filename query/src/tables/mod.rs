//! The SQL tables.

mod column;
pub mod describe;
mod events;
mod io;
mod paired;
mod requests;
mod small;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::prelude::SessionContext;

use self::column::ColumnDoc;
use self::paired::{Paired, PairedRow};
use self::small::SmallTable;
use crate::pair::rows::{EventRow, IoRow, RequestRow};
use crate::recording::Recording;

pub struct TableDoc {
    pub name: &'static str,
    pub meaning: &'static str,
    columns: Vec<ColumnDoc>,
}

pub fn register(session: &SessionContext, recording: &Recording) -> Result<()> {
    session.register_table(IoRow::TABLE, Arc::new(Paired::<IoRow>::new(recording)))?;
    session.register_table(RequestRow::TABLE, Arc::new(Paired::<RequestRow>::new(recording)))?;
    session.register_table(EventRow::TABLE, Arc::new(Paired::<EventRow>::new(recording)))?;
    for table in SmallTable::all() {
        session.register_batch(table.doc.name, table.batch(recording)?)?;
    }
    Ok(())
}

pub fn docs() -> Vec<TableDoc> {
    fn doc<R: PairedRow>() -> TableDoc {
        TableDoc { name: R::TABLE, meaning: R::MEANING, columns: R::COLUMNS.to_vec() }
    }
    let paired = [doc::<IoRow>(), doc::<RequestRow>(), doc::<EventRow>()];
    paired.into_iter().chain(SmallTable::all().map(|table| table.doc)).collect()
}
