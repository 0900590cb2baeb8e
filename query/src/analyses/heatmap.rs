//! `ioquery heatmap`.

use std::io::IsTerminal;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Deserialize;

use super::{Analysis, fill};
use crate::cli::HeatmapOptions;
use crate::error::Error;
use crate::output::text::{duration, for_terminal, wrap};
use crate::output::{self};
use crate::sql::timestamp;
use crate::time::{self, Bins};

/// The shade alone tells the level, so colour is never needed.
const LEVELS: [(char, u8); 5] = [('·', 33), ('░', 37), ('▒', 178), ('▓', 208), ('█', 196)];
/// The latency labels and the axis.
const MARGIN: usize = 9;
const FEWEST_COLUMNS: usize = 8;

#[derive(Deserialize)]
struct Cell {
    host: String,
    device: String,
    ts: String,
    ge_ns: i64,
    count: i64,
}

pub async fn run(options: &HeatmapOptions) -> Result<(), Error> {
    let mut analysis = Analysis::open(&options.scope)?;
    let stage = options.stage.unwrap_or(analysis.engine.recording.whole_stage());
    let width = output::width().clamp(MARGIN + FEWEST_COLUMNS, 500);
    let bins = Bins::over(
        analysis.engine.recording.recorded_period_on(&options.scope.selection.hosts),
        width - MARGIN,
    );
    let sql = fill(
        include_str!("heatmap.sql"),
        &[
            ("bin", &(bins.bin_ns / 1000).to_string()),
            ("start", &timestamp(bins.start_ns)),
            ("stage", stage.column()),
            ("filter", &analysis.filter.every_layer()),
        ],
    );
    if analysis.print_plainly(&sql).await? {
        return Ok(());
    }
    let cells: Vec<Cell> = analysis.engine.answer(&sql).await?.parse()?;
    if cells.is_empty() {
        output::report("note", "no I/O with that measurement matches");
    }
    let has_colour = std::io::stdout().is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && std::env::var_os("TERM").is_some_and(|name| name != "dumb");
    let devices = cells.chunk_by(|a, b| (&a.host, &a.device) == (&b.host, &b.device));
    for (index, cells) in devices.enumerate() {
        let Cell { host, device, .. } = &cells[0];
        let host =
            if analysis.filter.has_several_hosts { format!(" of {host}") } else { String::new() };
        let title = format!(
            "{device}{host}: {} from {}, {} to a column",
            stage.column().trim_end_matches("_ns"),
            time::display(bins.start_ns, &TimeZone::system()),
            duration(bins.bin_ns as f64),
        );
        analysis.output.lines((index > 0).then_some(""))?;
        analysis.output.lines(wrap(&for_terminal(&title), width))?;
        analysis.output.lines(draw(cells, bins, width, has_colour))?;
    }
    Ok(())
}

fn draw(cells: &[Cell], bins: Bins, width: usize, has_colour: bool) -> Vec<String> {
    let buckets = cells.iter().map(|cell| cell.ge_ns.ilog2() as usize);
    let (low, high) = (buckets.clone().min().unwrap_or(0), buckets.max().unwrap_or(0));
    let mut grid = vec![vec![0; bins.count]; high - low + 1];
    for cell in cells {
        let ts_ns = cell.ts.parse::<Timestamp>().map_or(bins.start_ns, time::nanoseconds);
        grid[cell.ge_ns.ilog2() as usize - low][bins.index(ts_ns)] += cell.count;
    }
    // The levels are evenly spaced in the logarithm, so that one slow I/O shows beside millions.
    let most = grid.iter().flatten().copied().max().unwrap_or(1) as f64;
    let least = |level: usize| {
        (most.powf(level as f64 / LEVELS.len() as f64).ceil() as i64).max(level as i64 + 1)
    };
    let paint = |level: usize| match LEVELS[level] {
        (shade, colour) if has_colour => format!("\x1b[38;5;{colour}m{shade}\x1b[0m"),
        (shade, _) => shade.to_string(),
    };
    let mark = |&count: &i64| {
        (0..LEVELS.len()).rfind(|&level| count >= least(level)).map_or(" ".into(), paint)
    };
    let rows = grid.iter().enumerate().rev().map(|(row, counts)| {
        let label = duration(2f64.powi((low + row) as i32));
        format!("{label:>7} │{}", counts.iter().map(mark).collect::<String>()).trim_end().to_owned()
    });
    let mut lines: Vec<_> = rows.collect();
    lines.push(format!("{:>MARGIN$}{}", "└", "─".repeat(bins.count)));
    lines.push(time_axis(bins));
    let keys = (0..LEVELS.len()).filter(|&level| least(level) as f64 <= most);
    let keys: Vec<_> = keys.map(|level| format!("{} {}+", paint(level), least(level))).collect();
    let to_a_line = (width / (most.to_string().len() + 5)).max(1);
    lines.extend(keys.chunks(to_a_line).map(|keys| keys.join("  ")));
    lines
}

fn time_axis(bins: Bins) -> String {
    const SPACING: usize = 20;
    let pattern = match bins.bin_ns {
        ..50_000_000 => "%T%.3f",
        50_000_000..600_000_000_000 => "%T",
        _ => "%m-%d %H:%M",
    };
    let mut line = " ".repeat(MARGIN);
    for bin in (0..bins.count).step_by(SPACING) {
        let label = time::zoned(bins.start_ns + bin as i64 * bins.bin_ns, &TimeZone::system());
        let label = label.strftime(pattern).to_string();
        if bin + label.len() <= bins.count {
            line += &format!("{label:<SPACING$}");
        }
    }
    line.trim_end().to_owned()
}
