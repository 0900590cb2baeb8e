//! What else the recording says about the sleep at a chain's root: states, limits and the disk.

use std::collections::BTreeSet;

use iorec_schema::subject;

use super::lookup::{Other, Span, Who};
use super::root_lookup::{self, Disk, Hold, Limit, Load, State};
use super::sleep_lookup::Wait;
use super::step::Step;
use super::steps::{MAX_LISTED, Steps};
use super::words;
use crate::analyses::waits::IS_UNUSUAL_STATE;
use crate::error::Error;
use crate::model::recording::stack::{Stacks, beneath};
use crate::model::waits::Kind;
use crate::sql::literal;

const MAX_OWNERS: usize = 6;

pub async fn describe(steps: &mut Steps<'_>, depth: usize, chain: &[Wait]) -> Result<(), Error> {
    let Some(root) = chain.last() else { return Ok(()) };
    let (kind, span) = (root.kind(), &root.span);
    if let Some(remote) = chain.iter().find(|wait| wait.kind().is_remote()) {
        mount(steps, depth, remote).await?;
    }
    if (kind.is_for_memory() || kind == Kind::Read) && steps.has(subject::PRESSURE) {
        // A limit is no reason for a read of what was never cached.
        let hits = match kind {
            Kind::Read => "CASE WHEN refaulted_bytes > 0 THEN limit_hits END",
            _ => "limit_hits",
        };
        let sql = root_lookup::limits(span, &root.who, hits, "memory_limit_bytes");
        for limit in steps.query::<Limit>(sql).await? {
            fact(steps, depth, "memory limit", span, words::memory(&limit)).owner =
                limit.cgroup.clone();
        }
    }
    let disk = disk(steps, chain).await?;
    let on_disks = disk.as_ref().map(|disk| on_stack(steps, &span.host, disk));
    states_and_log(steps, depth, span, kind, on_disks.as_deref()).await?;
    // A call's own I/O has been followed already, with what was in its way.
    let is_told = chain.len() == 1 && steps.all.iter().any(|step| step.io_id.is_some());
    match disk.zip(on_disks).filter(|_| is_for_a_disk(kind) && !is_told) {
        Some((disk, on_disks)) => traffic(steps, depth, span, &disk, &on_disks).await,
        None => Ok(()),
    }
}

/// For an I/O, or a call in which no thread slept, as with libaio.
pub async fn without_sleep(steps: &mut Steps<'_>, span: &Span) -> Result<(), Error> {
    let on_disks = span.device.as_ref().map(|disk| on_stack(steps, &span.host, disk));
    states_and_log(steps, 1, span, Kind::Io, on_disks.as_deref()).await
}

pub async fn quota(
    steps: &mut Steps<'_>,
    depth: usize,
    span: &Span,
    who: &Who,
) -> Result<(), Error> {
    if steps.has(subject::PRESSURE) {
        let sql = root_lookup::limits(span, who, "cpu_throttled_ns", "cpu_quota_ns");
        for limit in steps.query::<Limit>(sql).await? {
            fact(steps, depth, "CPU quota", span, words::quota(&limit)).owner =
                limit.cgroup.clone();
        }
    }
    Ok(())
}

fn is_for_a_disk(kind: Kind) -> bool {
    use Kind::*;
    matches!(kind, Io | Read | Writeback | Refault | SwapIn | Journal | Sync)
        || matches!(kind, Request | IoThrottle | DirtyThrottle | Raid)
}

fn fact<'s>(
    steps: &'s mut Steps,
    depth: usize,
    name: &str,
    span: &Span,
    sentence: String,
) -> &'s mut Step {
    let step = steps.add(depth, name, span);
    (step.detail, step.sentence, step.is_fact) = (Some(sentence.clone()), Some(sentence), true);
    step
}

/// That of the root's call, or else of its thread's I/O, or else of the journal that it kept waiting.
async fn disk(steps: &mut Steps<'_>, chain: &[Wait]) -> Result<Option<String>, Error> {
    let Some((root, earlier)) = chain.split_last() else { return Ok(None) };
    let is_elsewhere = matches!(root.kind(), Kind::SwapIn | Kind::Reclaim);
    if let Some(device) = root.span.device.as_ref().filter(|_| !is_elsewhere) {
        return Ok(Some(device.clone()));
    }
    let Some(tid) = root.tid.filter(|_| is_for_a_disk(root.kind())) else { return Ok(None) };
    let latency = steps.engine().recording.whole_stage().column();
    let own = steps.query::<Disk>(root_lookup::disk_of_thread(&root.span, latency, tid)).await?;
    let journal = earlier.last().filter(|wait| wait.kind() == Kind::Journal && !is_elsewhere);
    let disk = own.into_iter().next().map(|disk| disk.device);
    Ok(disk.or_else(|| journal?.span.device.clone()).or_else(|| disk_of_jbd2(steps, root)))
}

/// ext4's commit thread is named after its volume, as in jbd2/sda1-8.
fn disk_of_jbd2(steps: &Steps, wait: &Wait) -> Option<String> {
    let (volume, _) = wait.who.comm.as_deref()?.strip_prefix("jbd2/")?.rsplit_once('-')?;
    let stacks = Stacks::of(&steps.engine().recording);
    let device = stacks.on(&wait.span.host).iter().find(|device| device.device == volume)?;
    Some(device.parent.as_ref().unwrap_or(&device.device).clone())
}

/// Matches the disk, its partitions and what lies beneath it.
fn on_stack(steps: &Steps, host: &str, disk: &str) -> String {
    let stacks = Stacks::of(&steps.engine().recording);
    let partitions = stacks.on(host).iter().filter(|device| device.parent.as_deref() == Some(disk));
    let mut names: BTreeSet<_> = partitions.map(|device| device.device.as_str()).collect();
    names.extend(beneath(disk, stacks.on(host)));
    format!("device IN ({})", Vec::from_iter(names.into_iter().map(literal)).join(", "))
}

fn add_state(steps: &mut Steps, depth: usize, state: &State) {
    fact(steps, depth, "state", &state.span, words::state(state)).owner = state.who.name();
}

/// A sleep outside any call names no mount, so it is told only if no other is of that kind.
async fn mount(steps: &mut Steps<'_>, depth: usize, wait: &Wait) -> Result<(), Error> {
    if !steps.has(subject::DEVICE_STATE) {
        return Ok(());
    }
    let mut mounts: Vec<State> =
        steps.query(root_lookup::states(&wait.span, "name = 'mount'")).await?;
    mounts.retain(|mount| {
        Kind::of_mount(&mount.value) == Some(wait.kind())
            && (wait.span.device.is_none() || mount.span.device == wait.span.device)
    });
    if let [first, rest @ ..] = &mounts[..]
        && rest.iter().all(|other| other.span.device == first.span.device)
    {
        add_state(steps, depth, first);
    }
    Ok(())
}

/// If a sleep for a freeze names no disk, any frozen one is told.
async fn states_and_log(
    steps: &mut Steps<'_>,
    depth: usize,
    span: &Span,
    kind: Kind,
    on_disks: Option<&str>,
) -> Result<(), Error> {
    let place = on_disks.or(kind.is_frozen().then_some("true"));
    if let Some(place) = place.filter(|_| steps.has(subject::DEVICE_STATE)) {
        let which = match kind.is_frozen() {
            true => "name IN ('frozen', 'suspended', 'state')",
            false => "name <> 'frozen'",
        };
        let condition = format!("{place} AND {which} AND {IS_UNUSUAL_STATE}");
        let states: Vec<State> = steps.query(root_lookup::states(span, &condition)).await?;
        states.iter().take(MAX_LISTED).for_each(|state| add_state(steps, depth, state));
    }
    if steps.has(subject::KERNEL_LOG) {
        let server = if kind.is_remote() { " OR kind = 'not_responding'" } else { "" };
        let about = format!("({}{server})", on_disks.unwrap_or("false"));
        for line in steps.query::<Span>(root_lookup::log(span, &about, MAX_LISTED)).await? {
            fact(steps, depth, "log", &line, format!("The kernel logged: {}", line.what));
        }
    }
    Ok(())
}

async fn traffic(
    steps: &mut Steps<'_>,
    depth: usize,
    span: &Span,
    disk: &str,
    on_disks: &str,
) -> Result<(), Error> {
    let latency = steps.engine().recording.whole_stage().column();
    let on = |device: &str| Span { device: Some(device.to_owned()), ..span.clone() };
    if steps.has(subject::IO_MAX) {
        for hold in steps.query::<Hold>(root_lookup::holds(span, on_disks, MAX_LISTED)).await? {
            let step = fact(steps, depth, "io.max", &on(&hold.device), words::hold(&hold));
            (step.owner, step.ios) = (hold.cgroup, Some(hold.ios));
        }
    }
    let ios = root_lookup::loads(span, "io", latency, &format!("device = {}", literal(disk)), 1);
    let requests = root_lookup::loads(span, "requests", "d2c_ns", on_disks, MAX_LISTED);
    let tell: fn(&Load, i64) -> String = words::ios;
    for (name, sql, tell) in [("disk", ios, tell), ("driver", requests, words::requests)] {
        for load in steps.query::<Load>(sql).await? {
            let sentence = tell(&load, span.length_ns.unwrap_or(0));
            let step = fact(steps, depth, name, &on(&load.device), sentence);
            (step.ios, step.bytes) = (Some(load.ios), Some(load.bytes));
        }
    }
    let owners: Vec<Other> =
        steps.query(root_lookup::owners(span, latency, disk, MAX_OWNERS)).await?;
    steps.add_others(depth, &on(disk), owners);
    Ok(())
}
