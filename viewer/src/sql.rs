//! The SQL editor's side: the tables' documentation, a result's first rows, and all of it as a file.

use std::io::{self, Write};

use axum::extract::State;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::IntoResponse;
use iorec_analysis::engine::tables::{self, FUNCTIONS};
use iorec_analysis::formats::{self, Header, table, with_distinct_names};
use iorec_analysis::text::size;
use serde_json::json;

use crate::failure::Failure;
use crate::parameters::Parameters;
use crate::pictures::{Answer, Shared, answer, json};
use crate::work;

const MOST_ROWS: usize = 1000;
/// The server and the browser each hold a download whole, so that a query that fails leaves no half file.
const MOST_BYTES: usize = 512 << 20;

pub async fn documentation() -> Answer {
    let each = tables::all_docs().into_iter().map(|table| {
        let columns = Vec::from_iter(table.columns());
        json!({ "name": table.name, "meaning": table.meaning, "columns": columns })
    });
    json(&json!({ "tables": Vec::from_iter(each), "functions": FUNCTIONS }))
}

pub async fn first_rows(State(live): Shared, sql: String) -> Answer {
    answer(&live, async move |explorer, _| {
        let (engine, warnings) = explorer.engine_for_sql()?;
        let reply = engine.ask_read_only(&sql).await?;
        let (table, is_cut) = table::first_rows(reply, MOST_ROWS, engine.zone()).await?;
        let shown = json!({
            "columns": Vec::from_iter(table.names()),
            "numeric": Vec::from_iter(table.are_numbers()),
            "cells": table.rows,
            "is_cut": is_cut,
        });
        Ok((shown, warnings.take()))
    })
    .await
}

pub async fn download(State(live): Shared, asked: Parameters, sql: String) -> Answer {
    let (format, now) = (asked.required::<String>("format")?, live.current());
    let content_type = match &*format {
        "csv" => "text/csv; charset=utf-8",
        "parquet" => "application/vnd.apache.parquet",
        _ => return Err(Failure::bad_request("the formats are csv and parquet")),
    };
    work::run(async move |_| {
        let (engine, _) = now.explorer.engine_for_sql()?;
        let batches = with_distinct_names(engine.ask_read_only(&sql).await?.batches);
        let mut file = Limited(Vec::new());
        match &*format {
            "csv" => formats::write_csv(batches, Header::With, &mut file).await?,
            _ => formats::write_parquet(batches, &mut file).await?,
        }
        let disposition = format!("attachment; filename=\"result.{format}\"");
        let headers = [(CONTENT_TYPE, content_type), (CONTENT_DISPOSITION, &disposition)];
        Ok((headers, file.0).into_response())
    })
    .await
}

struct Limited(Vec<u8>);

impl Write for Limited {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MOST_BYTES {
            let most = size(MOST_BYTES as f64);
            let problem = format!("it is over {most}; `ioquery sql --format parquet` has no limit");
            return Err(io::Error::other(problem));
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
