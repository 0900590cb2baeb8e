//! `ioquery tables`.

use iorec_analysis::engine::tables::{FUNCTIONS, all_docs, columns_of, doc_among, docs};

use crate::error::Error;
use crate::output::Output;

pub async fn print(only: Option<&str>, thinned: bool, output: &mut Output) -> Result<(), Error> {
    let tables = match only {
        Some(name) => vec![doc_among(all_docs(), name)?],
        None if thinned || output.is_for_people() => all_docs(),
        // Programs count on finding each of these in an export.
        None => docs(),
    };
    if !output.is_for_people() {
        return output.print_answer(columns_of(&tables)?).await;
    }
    let text: String = tables.iter().map(ToString::to_string).collect();
    output.line(&format!("{text}{FUNCTIONS}"))
}
