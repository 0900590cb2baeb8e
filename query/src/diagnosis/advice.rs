//! What to do about an incident, with its own numbers. An indented line is a command.

use iorec_schema::rows::{major_minor, words};
use serde_json::Value;

use super::finding::Case;
use super::harm::Cause;
use crate::engine::Engine;
use crate::output::text::{duration, for_terminal, shell_word, size};

pub fn of(case: &Case, engine: &Engine) -> String {
    let disk = &case.incident.subject.disk;
    let queue = |file: &str| shell_word(&format!("/sys/block/{}/queue/{file}", disk.device));
    let file = case.file.as_deref().unwrap_or("the file");
    let lines = match case.cause() {
        Cause::IoErrors => {
            let sectors = case.figure("errors", "first_sector").zip(case.figure("errors", "last_sector"));
            let place = sectors.map(|(first, last)| format!(" between sectors {first} and {last}"));
            let what = format!("I/O to {} failed{}. Make sure that its data has a copy.", disk.device, place.unwrap_or_default());
            [vec![what], check_device(case)].concat()
        }
        Cause::StuckIo => {
            let place = case.figure("stuck", "sector").map(|sector| format!(" at sector {sector}"));
            let what = format!(
                "The oldest I/O to {} is{}. Look for timeouts, resets, a lost path or a suspended volume.",
                disk.device,
                place.unwrap_or(" a flush".into())
            );
            [vec![what], check_device(case)].concat()
        }
        Cause::Misaligned => vec![misaligned(case)],
        Cause::SlowDevice => check_device(case),
        Cause::SlowFlush => [
            vec!["Sync less often, as by group commit, or put the log on a disk with a power-safe cache. Do not switch flushes off: a power cut would lose data.".into()],
            check_device(case),
        ]
        .concat(),
        Cause::SlowJournal => vec![
            "A commit waits for every writer on its file system. Give the syncing workload a file system of its own, or use fdatasync on preallocated files. If the journal has its own device, record that too.".into(),
        ],
        Cause::CgroupLimit => cgroup_limit(case),
        Cause::HeldByQos => vec![
            "Raise this cgroup's io.weight, loosen its siblings' io.latency, or check that the cost model fits the disk:".into(),
            "  cat /sys/fs/cgroup/io.cost.qos /sys/fs/cgroup/io.cost.model".into(),
        ],
        Cause::NoisyNeighbour => {
            let limits = rows(case, "load").iter().flat_map(|row| {
                let letter = if row["op"] == "read" { 'r' } else { 'w' };
                let half = |column: &str| (row[column].as_i64().unwrap_or(0) / 2).max(2);
                [format!("{letter}bps={}", half("bytes_per_s")), format!("{letter}iops={}", half("iops"))]
            });
            limit(case, "Hold the neighbour to half of what it took", &limits.collect::<Vec<_>>().join(" "))
        }
        Cause::WritebackBurst => {
            let Some(rate) = case.figure("dirtiers", "disk_bytes_per_s") else { return "Lower vm.dirty_background_bytes, so that writeback starts earlier.".into() };
            let start = vec![
                format!("Start background writeback earlier. At the measured {}/s, this is a burst of a tenth of a second:", size(rate)),
                format!("  sysctl vm.dirty_background_bytes={}", whole_pages(rate / 10.0)),
            ];
            [start, limit(case, "If the writer never pauses, pace it too", &format!("wbps={}", whole_pages(rate / 2.0)))].concat()
        }
        Cause::FewRequests | Cause::QueueWait => {
            let (scheduler, requests) = (case.device.scheduler.as_deref().unwrap_or("unknown"), case.device.nr_requests.unwrap_or(0));
            let depth = case.figure("depth", "max_depth").unwrap_or(0.0);
            let state = format!("The scheduler is {scheduler}, nr_requests is {requests}, and the driver held at most {depth}.");
            match case.cause() {
                Cause::FewRequests => vec![
                    format!("{state} Allow more:"),
                    format!("  echo {} >{}", (requests * 4).max(256), queue("nr_requests")),
                ],
                _ if scheduler == "none" => vec![
                    format!("{state} Raise nr_requests if it was lowered. If the disk takes no more, spread the load, or let a scheduler decide who waits:"),
                    format!("  echo mq-deadline >{}", queue("scheduler")),
                ],
                _ => vec![
                    format!("{state} If that is all that the disk takes, spread the load. Otherwise the scheduler is holding I/O back; try:"),
                    format!("  echo none >{}", queue("scheduler")),
                ],
            }
        }
        Cause::DirtyThrottle => dirty_throttle(case, engine),
        Cause::CacheMiss => {
            let files: Vec<_> = rows(case, "calls").iter().filter_map(|row| row["file"].as_str()).take(3).collect();
            let files = if files.is_empty() { file.to_owned() } else { files.join(", ") };
            vec![
                format!("Leave room in memory for {files}: check the cgroup's memory.max, protect it with memory.low, and look for a scan that evicts it. To see how much is cached:"),
                format!("  fincore {}", shell_word(file)),
            ]
        }
        Cause::FilesystemWait => vec![
            format!("Look for a frozen file system (as during a snapshot), another holder of the lock on {file}, or a slow server behind NFS or FUSE. While it lasts, this shows where the task sleeps:"),
            format!("  cat /proc/{}/stack", case.incident.worst().iter().find_map(|harm| harm.victim.pid).map_or("PID".into(), |pid| pid.to_string())),
        ],
    };
    lines.iter().map(|line| for_terminal(line)).collect::<Vec<_>>().join("\n")
}

fn rows<'a>(case: &'a Case, query: &str) -> &'a [Value] {
    case.results.get(query).map_or(&[], Vec::as_slice)
}

fn whole_pages(bytes: f64) -> i64 {
    (bytes as i64 / 4096).max(16) * 4096
}

fn check_device(case: &Case) -> Vec<String> {
    let (device, name) = (&case.device, &case.incident.subject.disk.device);
    let node = shell_word(&format!("/dev/{name}"));
    let log = format!("  dmesg -T | grep -w {}", shell_word(name));
    if let Some(lower) = &device.lower {
        let show =
            device.mapper_name.as_deref().map_or(format!("  mdadm --detail {node}"), |name| {
                format!("  dmsetup table {}", shell_word(name))
            });
        return vec![
            format!(
                "This is a volume, and the recording shows no such trouble beneath it ({lower}). Check its own driver:"
            ),
            show,
            log,
        ];
    }
    let details =
        [("model", &device.model), ("firmware", &device.firmware), ("serial", &device.serial)];
    let details: String = details
        .iter()
        .filter_map(|(what, value)| Some(format!(", {what} {}", value.as_ref()?)))
        .collect();
    let health = if name.starts_with("nvme") { "nvme smart-log" } else { "smartctl -x" };
    vec![
        format!(
            "Send the vendor or provider this recording and period, naming {name}{details}. Check its errors, temperature, wear and link or, for a cloud volume, its limits:"
        ),
        format!("  {health} {node}"),
        log,
    ]
}

fn misaligned(case: &Case) -> String {
    let block = case.device.physical_block_size.unwrap_or(512);
    let offset = case.device.alignment_offset_bytes.unwrap_or(0);
    let partition = rows(case, "offsets")
        .first()
        .and_then(|row| row["partition"].as_str().zip(row["start_sector"].as_i64()));
    match partition.map(|(name, start)| (name, start, (start * 512 - offset).rem_euclid(block))) {
        Some((name, start, into @ 1..)) => format!(
            "{name} starts at sector {start}, which is {into} bytes into a physical block. Copy its data off, and make it again at sector {}.",
            (start / 2048 + 1) * 2048 + offset / 512
        ),
        _ => format!(
            "No partition's offset is to blame. Make the file system's blocks, any volume's data offset and the application's direct I/O multiples of {block} bytes."
        ),
    }
}

fn io_max(case: &Case, cgroup: &str, limits: &str) -> String {
    let (major, minor) = major_minor(case.device.number as u32);
    format!(
        "  echo '{major}:{minor} {limits}' >{}",
        shell_word(&format!("/sys/fs/cgroup{cgroup}/io.max"))
    )
}

fn limit(case: &Case, intro: &str, limits: &str) -> Vec<String> {
    let culprit = case.culprit.clone().unwrap_or_default();
    match culprit
        .cgroup
        .as_deref()
        .filter(|_| culprit.has_own_cgroup() && culprit.process().is_none())
    {
        _ if limits.is_empty() => {
            vec!["Give the neighbour a lower io.weight, or run it at another time.".into()]
        }
        Some(cgroup) => vec![format!("{intro} (cgroup v2):"), io_max(case, cgroup, limits)],
        None => vec![
            format!("{intro}, after moving it to a cgroup of its own (cgroup v2):"),
            io_max(case, "/NAME", limits),
        ],
    }
}

fn cgroup_limit(case: &Case) -> Vec<String> {
    let cgroup =
        case.culprit.as_ref().and_then(|owner| owner.cgroup.as_deref()).unwrap_or_default();
    let rates = rows(case, "load").iter().filter_map(|row| {
        Some(format!(
            "{} {}s and {}/s",
            row["iops"],
            row["op"].as_str()?,
            size(row["bytes_per_s"].as_f64()?)
        ))
    });
    let rates = rates.collect::<Vec<_>>().join(", ");
    let mut text = if rates.is_empty() {
        "The limit let nothing through.".into()
    } else {
        format!("Each second the limit let through {rates}.")
    };
    let (held_ns, unheld_ns) = (case.worst.total_ns, case.worst.total_ns - case.worst.excess_ns);
    if !case.worst.is_estimate && unheld_ns > 0.0 && case.worst.blocked_ns > 0.0 {
        let [held, unheld] = [held_ns, unheld_ns].map(|ns| duration(ns / case.worst.count));
        text += &format!(
            " An I/O took {held} where the disk needed {unheld}, so the demand is up to {:.0} times the limit.",
            held_ns / unheld_ns
        );
    }
    vec![
        text + " Raise it, here or on a parent, unless it is meant to bind. This lifts it (cgroup v2):",
        io_max(case, cgroup, "rbps=max wbps=max riops=max wiops=max"),
    ]
}

fn dirty_throttle(case: &Case, engine: &Engine) -> Vec<String> {
    let Some(rate) = case.figure("dirtiers", "disk_bytes_per_s") else {
        return vec![
            "No writeback was seen to end. Check the disk or server that it goes to.".into(),
        ];
    };
    let segment = engine
        .recording
        .segments()
        .filter(|segment| segment.host() == case.incident.subject.disk.host)
        .last();
    let settings = segment.iter().flat_map(|segment| words(&segment.files.marker.dirty_settings));
    let settings: Vec<_> = settings
        .filter(|word| (word.contains("bytes") || word.contains("ratio")) && !word.ends_with("=0"))
        .collect();
    let limit = case
        .figure("throttles", "limit_bytes")
        .map(|bytes| format!(" The limit of {} is {:.1} s of that.", size(bytes), bytes / rate));
    vec![
        format!(
            "The disk wrote {}/s.{} The settings were {}. These start writeback after half a second's worth, and absorb a burst of five:",
            size(rate),
            limit.unwrap_or_default(),
            settings.join(" ")
        ),
        format!("  sysctl vm.dirty_background_bytes={} vm.dirty_bytes={}", whole_pages(rate / 2.0), whole_pages(rate * 5.0)),
        "A writer that outruns the disk for longer stalls whatever the limit. A memory.high on its cgroup keeps that from the others.".into(),
    ]
}
