//! `ioquery sql`.

use std::io::Read;

use iorec_analysis::engine::statements::MAX_BYTES;
use iorec_analysis::error::{Error as AnalysisError, SqlLimit};

use crate::cli::Source;
use crate::error::Error;
use crate::program::Program;

pub async fn run(program: &Program, source: &Source, query: String) -> Result<(), Error> {
    let query = if query == "-" { read_standard_input()? } else { query };
    let engine = program.open_for_sql(&source.recorded)?;
    program.output(source.format)?.print_reply(engine.ask_script(&query).await?).await
}

fn read_standard_input() -> Result<String, Error> {
    let mut bytes = Vec::new();
    let mut input = std::io::stdin().take(MAX_BYTES as u64 + 1);
    input.read_to_end(&mut bytes).map_err(|cause| Error::Input(cause.to_string()))?;
    if bytes.len() > MAX_BYTES {
        return Err(AnalysisError::from(SqlLimit::Text(MAX_BYTES)).into());
    }
    String::from_utf8(bytes)
        .map_err(|_| Error::Input("it is not UTF-8 text; save it as UTF-8".into()))
}
