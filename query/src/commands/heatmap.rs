//! `ioquery heatmap`.

use iorec_analysis::analyses::heatmap::{self, Cell, Heatmap};
use iorec_analysis::text::{duration, for_terminal};
use iorec_analysis::time::{self, Bins, Moment};
use jiff::tz::TimeZone;
use serde_json::json;

use super::run::{MEASURED_IO, Run};
use crate::cli::{Format, HeatmapOptions};
use crate::error::Error;
use crate::output::{self, wrap};
use crate::program::Program;

/// The shade alone tells the level, so colour is never needed.
const LEVELS: [(char, u8); 5] = [('·', 33), ('░', 37), ('▒', 178), ('▓', 208), ('█', 196)];
/// The latency labels and the axis.
const MARGIN: usize = 9;
const FEWEST_COLUMNS: usize = 8;

pub async fn run(program: &Program, options: &HeatmapOptions) -> Result<(), Error> {
    let mut run = Run::on_timeline(program, &options.scope, None)?;
    let is_arrow = run.output.format == Format::Arrow;
    let width = if is_arrow { output::UNKNOWN_WIDTH } else { output::width() };
    let width = width.clamp(MARGIN + FEWEST_COLUMNS, 500);
    let wanted =
        heatmap::Options { stage: options.stage.map(Into::into), most_bins: width - MARGIN };
    let Heatmap { query, stage, bins } = heatmap::query(&run.engine, &run.selection, &wanted)?;
    if is_arrow && !options.scope.show_sql {
        let Bins { start_ns, bin_ns, count } = bins;
        let axes = json!({
            "stage": stage.name(), "start_ns": start_ns, "bin_ns": bin_ns, "bins": count,
        });
        run.output.line(&axes.to_string())?;
    }
    if !run.is_for_people() {
        return run.print(&query).await;
    }
    let cells: Vec<Cell> = query.answer().await?.parse()?;
    if cells.is_empty() {
        run.note_none(MEASURED_IO);
    }
    let zone = run.engine.zone();
    let devices = cells.chunk_by(|a, b| (&a.host, &a.device) == (&b.host, &b.device));
    for (index, cells) in devices.enumerate() {
        let title = format!(
            "{}: {} from {}, {} to a column",
            run.device_name(&cells[0].host, &cells[0].device),
            stage.name(),
            Moment::new(bins.start_ns, zone),
            duration(bins.bin_ns as f64),
        );
        run.output.lines((index > 0).then_some(""))?;
        run.output.lines(wrap(&for_terminal(&title), width))?;
        run.output.lines(draw(cells, bins, width, zone))?;
    }
    Ok(())
}

fn draw(cells: &[Cell], bins: Bins, width: usize, zone: &TimeZone) -> Vec<String> {
    let has_colour = output::has_colour();
    let buckets = cells.iter().map(|cell| cell.ge_ns.ilog2() as usize);
    let (low, high) = (buckets.clone().min().unwrap_or(0), buckets.max().unwrap_or(0));
    let mut grid = vec![vec![0; bins.count]; high - low + 1];
    for cell in cells {
        grid[cell.ge_ns.ilog2() as usize - low][cell.bin(bins)] += cell.count;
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
    lines.push(time_axis(bins, zone));
    let keys = (0..LEVELS.len()).filter(|&level| least(level) as f64 <= most);
    let keys: Vec<_> = keys.map(|level| format!("{} {}+", paint(level), least(level))).collect();
    let to_a_line = (width / (most.to_string().len() + 5)).max(1);
    lines.extend(keys.chunks(to_a_line).map(|keys| keys.join("  ")));
    lines
}

fn time_axis(bins: Bins, zone: &TimeZone) -> String {
    const SPACING: usize = 20;
    let pattern = match bins.bin_ns {
        ..50_000_000 => "%T%.3f",
        50_000_000..600_000_000_000 => "%T",
        _ => "%m-%d %H:%M",
    };
    let mut line = " ".repeat(MARGIN);
    for bin in (0..bins.count).step_by(SPACING) {
        let label = time::zoned(bins.start_ns + bin as i64 * bins.bin_ns, zone);
        let label = label.strftime(pattern).to_string();
        if bin + label.len() <= bins.count {
            line += &format!("{label:<SPACING$}");
        }
    }
    line.trim_end().to_owned()
}
