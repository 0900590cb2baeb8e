//! Writes the thinned past of a synthetic host with two planted incidents, and says what was kept.
//! It fails if an I/O or an incident's own windows were lost.

use std::error::Error;
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use iorec_schema::layout::THINNED;
use iorec_thin::synthetic::{BACKUP_CGROUP, DISKS, FLOODED_DISK, Plan, SLOW_DISK, START_NS, ts_ns};
use iorec_thin::{Change, Past, Piece, Watch, WatchLimits};

const USAGE: &str = "usage: synthetic_day OUT [HOURS] [HOST] [SEED]";
/// A quarter of the recorder's default `--keep`.
const BUDGET_BYTES: u64 = 64 << 20;

type Outcome<T> = Result<T, Box<dyn Error>>;

fn main() -> Outcome<()> {
    let mut arguments = std::env::args().skip(1);
    let (out, usual) = (arguments.next().ok_or(USAGE)?, Plan::default());
    let hours = arguments.next().map_or(Ok(24.0), |hours| hours.parse::<f64>())?;
    let host = arguments.next().unwrap_or(usual.host.clone());
    let seed = arguments.next().map_or(Ok(usual.seed), |seed| seed.parse())?;
    let plan = Plan { host, seed, seconds: 0..(hours * 3600.0) as i64, ..usual };
    let root = Path::new(&out);
    if plan.seconds.is_empty() || root.join(THINNED).exists() {
        return Err(format!("{USAGE}, with a new OUT and HOURS above 0").into());
    }
    std::fs::create_dir_all(root)?;

    let (past, fed, cpu) = feed(&plan, root)?;
    let (mut kept, mut edges_ns) = (0, Vec::new());
    for file in past.files() {
        let piece = Piece::read(root, &file.name)?;
        kept += ios(&piece);
        edges_ns.extend(piece.windows.iter().flat_map(|window| [window.ts_ns, window.end_ns()]));
    }
    let held_ns = past.files().map(|file| file.name.end_ns - file.name.start_ns).sum::<i64>();
    println!("synthetic host {}: {} IOPS, {} cgroups", plan.host, plan.iops, plan.cgroups);
    let (mib, pieces) = (past.bytes() as f64 / f64::from(1 << 20), past.files().count());
    println!("size kept: {mib:.1} MiB of {}, in {pieces} pieces", BUDGET_BYTES >> 20);
    println!("hours held: {:.2}, in {} windows", held_ns as f64 / 3600e9, edges_ns.len() / 2);
    println!("I/Os fed: {fed}\nI/Os kept: {kept}");
    println!("CPU time to watch and thin each second: {:.2?}", cpu / plan.seconds.end as u32);

    let incidents = [
        (&plan.slow_disk, format!("{} is 20 times slower", DISKS[SLOW_DISK])),
        (&plan.flood, format!("{BACKUP_CGROUP} floods {}", DISKS[FLOODED_DISK])),
    ];
    for (seconds, what) in incidents.iter().filter(|(it, _)| it.end <= plan.seconds.end) {
        println!("planted: {}, {what}", clock(seconds));
        if ![seconds.start, seconds.end].iter().all(|&edge| edges_ns.contains(&ts_ns(edge))) {
            return Err("it has lost its own windows".into());
        }
    }
    if fed == kept { Ok(()) } else { Err("I/Os were lost".into()) }
}

/// Also gives the I/Os that it was fed, and the CPU time that it took for them.
fn feed(plan: &Plan, root: &Path) -> Outcome<(Past, i64, Duration)> {
    let mut past = Past::new(root, BUDGET_BYTES, i64::MAX, Vec::new());
    let mut watch =
        Watch::new(WatchLimits { stall_ns: 1_000_000_000, on_full: true, on_departure: true });
    let (mut fed, mut cpu) = (0, Duration::ZERO);
    for piece in plan.pieces() {
        fed += ios(&piece);
        let (now_ns, before) = (piece.marker.end_ts_ns, cpu_time()?);
        for sign in watch.look(&piece) {
            let seconds = [sign.start_ns, now_ns].map(|ns| (ns - START_NS) / 1_000_000_000);
            println!("seen: {}, {}", clock(&(seconds[0]..seconds[1])), sign.detail);
        }
        past.add(piece);
        past.age(now_ns);
        cpu += cpu_time()? - before;
        for change in past.take_changes() {
            if let Change::Failed(problem) = change {
                return Err(format!("{problem:?}").into());
            }
        }
    }
    Ok((past, fed, cpu))
}

fn ios(piece: &Piece) -> i64 {
    piece.io_totals.iter().map(|total| total.count).sum()
}

fn cpu_time() -> Outcome<Duration> {
    let figures = std::fs::read_to_string("/proc/thread-self/schedstat")?;
    Ok(Duration::from_nanos(figures.split(' ').next().unwrap_or_default().parse()?))
}

fn clock(seconds: &Range<i64>) -> String {
    let [start, end] = [seconds.start, seconds.end]
        .map(|at| format!("{:02}:{:02}:{:02}", at / 3600, at / 60 % 60, at % 60));
    format!("2026-01-01 {start} to {end} UTC")
}
