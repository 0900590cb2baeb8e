//! Tasks whose I/O was done, and that then waited for a CPU or for their cgroup's quota.

use std::collections::BTreeMap;

use iorec_schema::readings::Pressure;
use iorec_schema::subject;
use iorec_schema::waits::CpuWait;
use iorec_segment::ReadError;
use rustc_hash::{FxHashMap, FxHashSet};

use super::lock_wait::LockHeld;
use crate::diagnosis::advice::{Advice, text};
use crate::diagnosis::case::{Case, Phrases};
use crate::diagnosis::cause::Cause;
use crate::diagnosis::confidence::Confidence;
use crate::diagnosis::episode::Episode;
use crate::diagnosis::evidence::EvidenceQuery;
use crate::diagnosis::evidence::figures::time;
use crate::diagnosis::harm::{Harm, Harms};
use crate::diagnosis::inputs::{SHORT_SAMPLE_NS, SegmentData};
use crate::diagnosis::need::Need;
use crate::diagnosis::profile::{Blames, Class, Profile};
use crate::diagnosis::scope::Scope;
use crate::diagnosis::symptom::Symptom;
use crate::diagnosis::thresholds::{
    BYSTANDER_FACTOR, CPU_AROUND_NS, LEAST_DELAY_NS, LEAST_SHARE_OF_A_CPU, LEAST_SHARE_THROTTLED,
    LEAST_SPORADIC_NS, QUOTA_FACTOR, RIVAL_FACTOR,
};
use crate::model::owner::{Owner, Relation};
use crate::model::periods::Periods;
use crate::model::recording::names::NamedContext;
use crate::model::sampled::Sampled;
use crate::model::waits::{Sleep, Task};
use crate::sql::literal;

const WAITS: &str = "\
SELECT sum(blocked_ns) AS blocked_ns, max(dur_ns) AS longest_ns, CAST(median(sleep_ns) AS BIGINT) AS median_sleep_ns
FROM {thinned}cpu_waits
WHERE {host} AND {task} AND {during}
HAVING count(*) > 0";

const RIVALS: &str = "\
SELECT rival_cgroup, rival_comm, sum(blocked_ns) AS blocked_ns
FROM {thinned}cpu_waits
WHERE {host} AND {task} AND {during}
GROUP BY 1, 2 ORDER BY blocked_ns DESC, 1, 2 LIMIT 5";

const CPUS: &str = "\
SELECT cgroup, sum(dur_ns) AS dur_ns, sum(cpu_used_ns) AS used_ns, min(cpu_quota_ns) AS quota_per_s_ns,
       sum(cpu_throttled_ns) AS throttled_ns, sum(cpu_some_ns) AS waiting_ns
FROM {thinned}pressure
WHERE {host} AND (cgroup IS NULL OR cgroup = {blamed}) AND ts BETWEEN {since} - INTERVAL '1 second' AND {until}
GROUP BY 1 ORDER BY 1 NULLS LAST";

pub type CpuQuota = CpuStarved<true>;
pub type CpuRival = CpuStarved<false>;

#[derive(Default)]
pub struct CpuStarved<const BY_QUOTA: bool>;

impl<const BY_QUOTA: bool> Cause for CpuStarved<BY_QUOTA> {
    fn profile(&self) -> Profile {
        const NEEDS: &[Need] = &[Need::to_find(subject::WAITS, "cpu_starved")];
        Profile {
            name: "cpu_starved",
            class: Class::Throttle,
            blames: if BY_QUOTA { Blames::VictimsCgroup } else { Blames::HeaviestUser },
            needs: NEEDS,
            is_wait_for_io: false,
        }
    }

    fn detect(&mut self, segment: &SegmentData, harms: &mut Harms) -> Result<(), ReadError> {
        let host = || segment.traffic.names.host.clone();
        let starved = starved(segment, if BY_QUOTA { QUOTA_FACTOR } else { RIVAL_FACTOR })?;
        let mut suffered = BTreeMap::<Owner, f64>::new();
        for (_, harm) in &starved {
            *suffered.entry(harm.victim.group()).or_default() += harm.blocked_ns;
        }
        let rivals = rivals(&starved, segment);
        for ((_, harm), rival) in starved.into_iter().zip(rivals) {
            let quota = binding_quota(&harm, segment);
            if let (Some(path), true) = (&quota, BY_QUOTA) {
                let culprit = Owner { cgroup: Some(path.clone()), ..Owner::default() };
                harms.add(Scope::Cgroup { host: host(), path: path.clone() }, Some(culprit), harm);
            } else if let Some(rival) = rival.filter(|_| !BY_QUOTA && quota.is_none()) {
                // Those that starve each other alike are just a busy host.
                let [its_ns, own_ns] = [&rival, &harm.victim]
                    .map(|owner| suffered.get(&owner.group()).copied().unwrap_or(0.0));
                if rival.group() == harm.victim.group() || its_ns * BYSTANDER_FACTOR <= own_ns {
                    let culprit = Some(rival.group());
                    harms.add(Scope::Host(host()), culprit, Harm { process: Some(rival), ..harm });
                }
            }
        }
        Ok(())
    }

    /// Any program waits a little for a CPU as it is loaded.
    fn is_significant(&self, episode: &Episode) -> bool {
        episode.main_victim().1.lost_ns >= LEAST_SPORADIC_NS && episode.is_mostly_blocked()
    }

    fn counts_sleeps(&self) -> bool {
        true
    }

    /// A task that is kept from a CPU keeps its locks meanwhile.
    fn explains(&self, symptom: &Symptom) -> bool {
        symptom.is::<LockHeld>() && symptom.is_by_roots_victim
    }

    fn reaches_others(&self, _: &Symptom) -> bool {
        true
    }

    fn evidence(&self, case: &Case) -> Vec<EvidenceQuery> {
        let blamed =
            case.incident.suspect.culprit.as_ref().and_then(|owner| owner.cgroup.as_deref());
        vec![
            EvidenceQuery::new("The victim's waits for a CPU, and the sleeps before them", WAITS),
            EvidenceQuery::new("Who had the CPU", RIVALS),
            EvidenceQuery::new("The culprit's use of CPUs, and the host's", CPUS)
                .with("blamed", literal(blamed.unwrap_or_default())),
        ]
    }

    /// Whoever had the CPU last need not have had it all the while.
    fn confidence(&self, case: &Case) -> Confidence {
        let [first_ns, all_ns] =
            [RIVALS, WAITS].map(|query| case.figure(query, "blocked_ns").unwrap_or(0.0));
        let is_light = culprits_cpus(case).is_some_and(|row| {
            let both = row["used_ns"].as_f64().zip(row["dur_ns"].as_f64());
            both.is_some_and(|(used_ns, ns)| used_ns < LEAST_SHARE_OF_A_CPU * ns)
        });
        Confidence::high_if(BY_QUOTA || (first_ns * 2.0 > all_ns && !is_light))
    }

    fn blocked_ns(&self, case: &Case) -> Option<f64> {
        case.figure(WAITS, "blocked_ns")
    }

    fn summary(&self, case: &Case) -> String {
        let Phrases { victim, place, whole_culprit, .. } = case.phrases();
        let figures = case.rows(WAITS).first().and_then(|row| {
            let [all, longest, sleep] =
                ["blocked_ns", "longest_ns", "median_sleep_ns"].map(|name| time(row, name));
            Some(format!(
                " It waited {} in all, and up to {} at a time, after I/O that typically took {}.",
                all?, longest?, sleep?
            ))
        });
        let why = match case.rows(CPUS).first().and_then(|row| time(row, "quota_per_s_ns")) {
            _ if !BY_QUOTA => format!("a CPU, behind {whole_culprit}"),
            Some(quota) => format!("the CPU quota of {place}, which is {quota} a second"),
            None => format!("the CPU quota of {place}"),
        };
        format!(
            "Storage is not the cause: when its I/O was done, {victim} waited for {why}.{}",
            figures.unwrap_or_default()
        )
    }

    fn advice(&self, case: &Case) -> Vec<Advice> {
        let own = culprits_cpus(case);
        let figure = |column| own.and_then(|row| Some((time(row, column)?, time(row, "dur_ns")?)));
        vec![text(match (BY_QUOTA, figure(if BY_QUOTA { "throttled_ns" } else { "used_ns" })) {
            (true, held) => format!(
                "{}Raise or lift the quota (cpu.max, CPUQuota or the container's CPU limit), or move what uses it \
                 up to a cgroup of its own.",
                held.map(|(held, of)| format!(
                    "In {of} the quota held it for {held}, summed over CPUs. "
                ))
                .unwrap_or_default()
            ),
            (false, used) => format!(
                "{}Give the victim a higher priority or the culprit a lower one: cpu.weight between cgroups, and \
                 nice within one. Or keep them to different CPUs.",
                used.map(|(used, of)| format!("The culprit used {used} of CPU time in {of}. "))
                    .unwrap_or_default()
            ),
        })]
    }
}

fn culprits_cpus<'a>(case: &'a Case) -> Option<&'a serde_json::Value> {
    case.rows(CPUS).iter().find(|row| row["cgroup"].is_string())
}

/// The other program that each wait was behind. Only the last to have the CPU is recorded. Where that
/// was the kernel or a sibling, it is the program that ended half of the thread's waiting, if any did.
fn rivals(starved: &[(CpuWait, Harm)], segment: &SegmentData) -> Vec<Option<Owner>> {
    let task = |context: i64| segment.traffic.names.contexts.get(context as usize).map(Task::of);
    let last = |(wait, harm): &(CpuWait, Harm)| {
        let Task { owner, is_kernel_thread, .. } = task(wait.rival?)?;
        let is_worker =
            |comm: &String| comm.starts_with("kworker") || comm.starts_with("ksoftirqd");
        let is_kernel = is_kernel_thread || owner.comm.as_ref().is_some_and(is_worker);
        let is_sibling = owner.at(Relation::Name) == harm.victim.at(Relation::Name);
        (!is_kernel && !is_sibling).then_some(owner)
    };
    let tid = |wait: &CpuWait| task(wait.context).map(|task| task.tid);
    let mut behind = FxHashMap::<_, BTreeMap<Option<Owner>, (f64, Option<Owner>)>>::default();
    for one @ (wait, harm) in starved {
        let (of_thread, rival) = (behind.entry(tid(wait)).or_default(), last(one));
        let program = rival.as_ref().map(|rival| rival.at(Relation::Name));
        of_thread.entry(program).or_insert((0.0, rival)).0 += harm.blocked_ns;
    }
    let usual = FxHashMap::from_iter(behind.into_iter().filter_map(|(tid, programs)| {
        let all_ns: f64 = programs.values().map(|(ns, _)| ns).sum();
        Some((tid, programs.into_values().find(|(ns, _)| 2.0 * ns > all_ns)?.1?))
    }));
    starved.iter().map(|one| last(one).or_else(|| usual.get(&tid(&one.0)).cloned())).collect()
}

/// The waits of threads that do I/O and that, around then, waited `factor` times as long for a CPU as
/// they slept.
fn starved(segment: &SegmentData, factor: f64) -> Result<Vec<(CpuWait, Harm)>, ReadError> {
    if segment.is_thinned() {
        return starved_by_samples(segment, factor);
    }
    let names = &segment.traffic.names;
    let with_io = names.contexts.iter().filter(|context| moves_data(context));
    let with_io = FxHashSet::from_iter(with_io.filter_map(|context| context.row.tid));
    let mut waits: Vec<CpuWait> = segment.unit.activity(names)?;
    let tid = |wait: &CpuWait| names.context(wait.context as u32).row.tid.unwrap_or_default();
    waits.retain(|wait| wait.dur_ns as f64 >= LEAST_DELAY_NS && with_io.contains(&tid(wait)));
    let span = |wait: &CpuWait| {
        let until_ns = (wait.ts_ns + names.wall_drift_ns).saturating_add(wait.dur_ns);
        (until_ns.saturating_sub(wait.blocked_ns().min(SHORT_SAMPLE_NS).max(wait.dur_ns)), until_ns)
    };
    let mut threads = FxHashMap::<i64, [Vec<(i64, i64)>; 2]>::default();
    waits.iter().for_each(|wait| threads.entry(tid(wait)).or_default()[0].push(span(wait)));
    for sleep in segment.sleeps.own() {
        if let Some([_, asleep]) = threads.get_mut(&sleep.task.tid) {
            asleep.push((sleep.until_ns.saturating_sub(sleep.row.blocked_ns()), sleep.until_ns));
        }
    }
    let threads = FxHashMap::from_iter(
        threads.into_iter().map(|(tid, both)| (tid, both.map(Periods::from_iter))),
    );
    let harm = |wait: CpuWait| {
        let ((since_ns, until_ns), ns) = (span(&wait), wait.blocked_ns() as f64);
        // The time on one side of an episode's first or last waits is good time.
        let is_starved = [(1, 1), (0, 2), (2, 0)].into_iter().any(|(before, after)| {
            let around = (since_ns - before * CPU_AROUND_NS, until_ns + after * CPU_AROUND_NS);
            let [starved_ns, asleep_ns] =
                threads[&tid(&wait)].each_ref().map(|all| all.within(around.0, around.1) as f64);
            // Up to a sample's worth of its sleeps has no row yet.
            starved_ns >= factor * (asleep_ns + SHORT_SAMPLE_NS as f64)
        });
        let victim = Task::of(names.context(wait.context as u32)).owner;
        let harm = Harm {
            blocked_ns: ns,
            total_ns: ns,
            excess_ns: ns,
            ..Harm::of_wait(victim, since_ns, until_ns - since_ns)
        };
        (is_starved && segment.period.touches(since_ns, until_ns)).then_some((wait, harm))
    };
    Ok(waits.into_iter().filter_map(harm).collect())
}

fn moves_data(NamedContext { row, .. }: &NamedContext) -> bool {
    row.disk != 0 && (matches!(&*row.op, "read" | "write" | "copy") || row.op.contains("sync"))
}

/// The same in the thinned past, where a row stands for a program's waits over some time.
fn starved_by_samples(
    segment: &SegmentData,
    factor: f64,
) -> Result<Vec<(CpuWait, Harm)>, ReadError> {
    let names = &segment.traffic.names;
    let with_io = names.contexts.iter().filter(|context| moves_data(context));
    let with_io =
        FxHashSet::from_iter(with_io.map(|context| Task::of(context).owner.at(Relation::Name)));
    let mut waits = Vec::new();
    for Sampled { row, sample } in segment.unit.sampled::<CpuWait>(names)? {
        let victim = Task::of(names.context(row.context as u32)).owner;
        if row.dur_ns as f64 >= LEAST_DELAY_NS && with_io.contains(&victim.at(Relation::Name)) {
            let own = Harm::of_wait(victim, row.ts_ns + names.wall_drift_ns, row.dur_ns);
            waits.push((row, own.standing_for(sample.as_deref())));
        }
    }
    let mut programs = FxHashMap::<Owner, [Vec<Harm>; 2]>::default();
    for (_, harm) in &waits {
        programs.entry(harm.victim.at(Relation::Name)).or_default()[0].push(harm.clone());
    }
    for Sleep { task, since_ns, row, sample, .. } in segment.sleeps.own() {
        if let Some([_, asleep]) = programs.get_mut(&task.owner.at(Relation::Name)) {
            let own = Harm::of_wait(Owner::default(), *since_ns, row.length_ns());
            asleep.push(own.standing_for(sample.as_deref()));
        }
    }
    waits.retain(|(_, harm)| {
        let around = harm.period().widened(CPU_AROUND_NS);
        let inside_ns = |all: &Vec<Harm>| all.iter().map(|one| one.blocked_in(around)).sum::<f64>();
        let [starved_ns, asleep_ns] =
            programs[&harm.victim.at(Relation::Name)].each_ref().map(inside_ns);
        starved_ns >= factor * (asleep_ns + SHORT_SAMPLE_NS as f64)
    });
    Ok(waits)
}

/// The cgroup over the victim whose quota held it longest then, if any did.
fn binding_quota(harm: &Harm, segment: &SegmentData) -> Option<String> {
    let rows = segment.readings.pressure_on(&harm.victim, (harm.since_ns, harm.until_ns));
    let share = |row: &&Pressure| row.cpu_throttled_ns.unwrap_or(0) as f64 / row.dur_ns as f64;
    let held = rows.filter(|row| row.cpu_quota_ns.is_some() && share(row) >= LEAST_SHARE_THROTTLED);
    held.max_by(|one, other| share(one).total_cmp(&share(other)))?.cgroup.clone()
}
