//! `ioquery throttle`.

use super::filter::Level;
use super::{Analysis, fill, quote};
use crate::cli::ThrottleOptions;
use crate::error::Error;

const ONLY_SOMETIMES: [&str; 6] =
    ["open", "timing", "dirty_bytes", "background_bytes", "limit_bytes", "file"];

pub async fn run(options: &ThrottleOptions) -> Result<(), Error> {
    let mut analysis = Analysis::open_at(&options.scope, Level::Above)?;
    let mut filter = analysis.filter.every_layer();
    if !options.kinds.is_empty() {
        let kinds: Vec<_> = options.kinds.iter().map(|kind| quote(kind)).collect();
        filter += &format!(" AND kind IN ({})", kinds.join(", "));
    }
    let sql = match options.min_ns {
        Some(min_ns) => fill(
            include_str!("throttle_waits.sql"),
            &[("filter", &filter), ("min", &min_ns.to_string())],
        ),
        None => fill(include_str!("throttle.sql"), &[("filter", &filter)]),
    };
    if analysis.print_plainly(&sql).await? {
        return Ok(());
    }
    let mut table = analysis.table(&sql).await?;
    if Analysis::note_if_none(&table, "wait") {
        return Ok(());
    }
    ONLY_SOMETIMES.iter().for_each(|name| table.remove_if_all_null(name));
    ["planned", "unmeasured", "still_held"].iter().for_each(|name| table.remove_if_all_zero(name));
    analysis.output.lines(table.take_lines(true))
}
