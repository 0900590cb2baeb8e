//! A command line for each shape of result. A new command or shape adds a line here.

use std::path::Path;

use crate::program::text;

/// These take `--format parquet`, which gives the columns' types even where there are no rows.
pub const TABULAR: &[&str] = &[
    "info REC",
    "diagnose REC",
    "incidents REC",
    "explain REC",
    "neighbours REC",
    "overlap REC",
    "overlap REC --latency",
    "overlap REC --each",
    "alignment REC",
    "compare REC --at 8s",
    "heatmap REC",
    "latency REC",
    "latency REC --histogram",
    "latency REC --interval 1s --by device,op,process,owner,file,cgroup,container,pod,unit",
    "breakdown REC",
    "top REC",
    "top REC --by device,op,owner,file,cgroup,container,pod,unit",
    "top REC --by dir,title --interval 1s",
    "vfs REC",
    "vfs REC --op sync --interval 1s",
    "vfs REC --op write --file /srv --interval 1s",
    "vfs REC --by file,process,cgroup",
    "vfs REC --histogram",
    "vfs REC --slowest 3",
    "writeback REC",
    "writeback REC --totals",
    "throttle REC",
    "throttle REC --min 0",
    "waits REC",
    "waits REC --by kind,site,cgroup,pid,op,file,device,container,pod,unit,root,stack",
    "waits REC --totals",
    "events REC",
];

/// These write a format of their own. The forms of `events` are not in its `--help`.
pub const OTHER: &[&str] = &[
    "report REC --out -",
    "export REC --format perfetto --device nullb2 --out -",
    "export REC --format blktrace --out -",
    "events REC -A complete",
    "events REC -f %T.%9t,%a,%d,%S,%n\\n",
];

pub fn arguments<'a>(line: &'a str, recording: &'a Path) -> Vec<&'a str> {
    line.split(' ').map(|word| if word == "REC" { text(recording) } else { word }).collect()
}
