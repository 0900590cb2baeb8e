//! An incident in a sentence or two.

use super::finding::Case;
use super::harm::Cause;
use super::incidents::total;
use crate::output::text::{duration, for_terminal, size};

pub fn of(case: &Case) -> String {
    let (suffered, incident) = (&case.suffered, case.incident);
    let disk = &incident.subject.disk.device;
    let disk =
        case.device.mapper_name.as_ref().map_or(disk.clone(), |name| format!("{disk} ({name})"));
    let victim = if case.victim.is_known() { case.victim.to_string() } else { "the kernel".into() };
    let culprit = match (&case.culprit, &case.process) {
        (_, Some(process)) if process.is_known() => process.to_string(),
        (Some(culprit), _) if culprit.is_known() => culprit.to_string(),
        _ => "an unknown writer".into(),
    };
    let file = case.file.as_deref().unwrap_or("a file");
    let [mean, excess] =
        [suffered.total_ns, suffered.excess_ns].map(|ns| duration(ns / suffered.count));
    let (all, count) = (total(incident.episodes.iter().flatten()), suffered.count);
    let ios = format!("The I/Os of {victim} took {mean} on average");
    let what = match case.cause() {
        Cause::IoErrors => format!("{} of the I/Os to {disk} failed.", all.count),
        Cause::StuckIo => {
            let longest_ns =
                incident.worst().iter().map(|harm| harm.until_ns - harm.since_ns).max();
            format!(
                "I/O to {disk} was outstanding for {}, and no queue ahead of it explains that.",
                duration(longest_ns.unwrap_or(0) as f64)
            )
        }
        Cause::Misaligned => {
            let block = size(case.device.physical_block_size.unwrap_or(0) as f64);
            format!(
                "{} I/Os were off the {block} physical blocks of {disk}. To write part of a block, a disk must read it first.",
                all.count
            )
        }
        Cause::SlowDevice => {
            format!("{disk} was slower than its load explains. {ios}, of which that cost {excess}.")
        }
        Cause::SlowFlush => format!(
            "Cache flushes or durable writes were slow on {disk}, and its other I/O was not. {ios}, of which that cost {excess}."
        ),
        Cause::SlowJournal => format!(
            "The syncs of {victim} took {mean} on average, and waited {excess} of that for journal commits on {disk}, far longer than a commit's I/O usually takes."
        ),
        Cause::CgroupLimit if suffered.is_estimate => format!(
            "io.max held {} I/Os of {culprit} on {disk}. This kernel shows only their release, so the time is an estimate.",
            all.count
        ),
        Cause::CgroupLimit => format!(
            "io.max held {} I/Os of {culprit} on {disk}, for {excess} on average.",
            all.count
        ),
        Cause::HeldByQos => format!(
            "iocost or iolatency held {count} I/Os of {victim} on {disk}, for {excess} on average."
        ),
        Cause::NoisyNeighbour => {
            format!("{ios} on {disk}, and waited {excess} of that behind those of {culprit}.")
        }
        Cause::WritebackBurst => format!(
            "{ios} on {disk}, and waited {excess} of that behind a flusher that was writing the data of {culprit}."
        ),
        Cause::FewRequests => format!(
            "{ios} on {disk}, and waited {excess} of that for a request, as all of the scheduler's were in the driver."
        ),
        Cause::QueueWait => format!(
            "{ios} on {disk}, and waited {excess} of that before they reached the driver. No one neighbour stands out."
        ),
        Cause::DirtyThrottle => format!(
            "Pages were dirtied faster than {disk} wrote them, most of them by {culprit}. The kernel stalled {victim} {count} times, for {mean} on average."
        ),
        Cause::CacheMiss => format!(
            "{count} reads by {victim} missed the page cache and waited {excess} on average for {disk}, which was no slower than usual. Most were of {file}."
        ),
        Cause::FilesystemWait => format!(
            "Calls by {victim}, mostly on {file}, slept for {excess} on average with no I/O or throttle to explain it."
        ),
    };
    let mut sentences = vec![what];
    if !incident.symptoms.is_empty() {
        let names: Vec<_> = incident.symptoms.iter().map(|cause| cause.name()).collect();
        sentences.push(format!("It also showed as {}.", names.join(" and ")));
    }
    match case.other_victims {
        0 => {}
        1 => sentences.push("One other victim waited too.".into()),
        others => sentences.push(format!("{others} other victims waited too.")),
    }
    if incident.episodes.len() > 1 {
        sentences.push(format!("This is the worst of {} episodes.", incident.episodes.len()));
    }
    for_terminal(&sentences.join(" ")).into_owned()
}
