//! Writers that waited for a file system to be thawed.

use iorec_schema::readings::state;
use iorec_schema::subject;

use super::cache_miss::CacheMiss;
use crate::diagnosis::advice::{Advice, text};
use crate::diagnosis::case::{Case, Phrases};
use crate::diagnosis::cause::Cause;
use crate::diagnosis::confidence::Confidence;
use crate::diagnosis::evidence::figures::time;
use crate::diagnosis::evidence::{EvidenceQuery, sleeps};
use crate::diagnosis::harm::{Harm, Harms};
use crate::diagnosis::inputs::Stall;
use crate::diagnosis::need::Need;
use crate::diagnosis::profile::{Blames, Class, Profile};
use crate::diagnosis::scope::Scope;
use crate::diagnosis::symptom::Symptom;
use crate::model::owner::Owner;
use crate::model::readings::setter;
use crate::model::waits::Kind;

#[derive(Default)]
pub struct FrozenFileSystem;

impl Cause for FrozenFileSystem {
    fn profile(&self) -> Profile {
        const NEEDS: &[Need] = &[Need::to_find(subject::WAITS, "frozen")];
        Profile {
            name: "frozen",
            class: Class::Throttle,
            blames: Blames::Aggressor,
            needs: NEEDS,
            is_wait_for_io: false,
        }
    }

    fn claim_stall(&mut self, stall: &Stall, harms: &mut Harms) -> bool {
        let Some(sleep) = stall.find(|kind| kind == Kind::FrozenFileSystem) else { return false };
        let volume = sleep.call.as_ref().and_then(|call| call.volume.as_ref());
        let freezes = stall.segment.readings.states_during(state::FROZEN, sleep.period());
        let freezes =
            freezes.filter(|one| one.value == "1" && volume.is_none_or(|it| *it == one.device));
        let freeze = match Vec::from_iter(freezes)[..] {
            [first, ref rest @ ..] if rest.iter().all(|one| one.device == first.device) => {
                Some(first)
            }
            _ => None,
        };
        let on_disk = freeze.and_then(|freeze| {
            let device = stall.segment.stacks.device(&stall.disk(&freeze.device))?;
            Some(Scope::Disk(stall.disk(device.parent.as_ref().unwrap_or(&device.device))))
        });
        // If the freeze itself was not seen, whoever thaws is the next best.
        let thawer = sleep.waker.as_ref().filter(|waker| !waker.is_kernel_thread);
        let process = freeze.and_then(setter).or(thawer.map(|waker| waker.owner.clone()));
        let scope = stall.scope_of(sleep).or(on_disk).unwrap_or(stall.host_scope());
        harms.add(scope, process.as_ref().map(Owner::group), Harm { process, ..stall.harm() });
        true
    }

    fn counts_sleeps(&self) -> bool {
        true
    }

    fn explains(&self, symptom: &Symptom) -> bool {
        symptom.class == Class::CallDelay && !symptom.is::<CacheMiss>()
    }

    fn evidence(&self, case: &Case) -> Vec<EvidenceQuery> {
        let freezes = sleeps::states(case, "The freeze", "name = 'frozen' AND value = '1'");
        [freezes]
            .into_iter()
            .chain(sleeps::sleeps(&sleeps::of_kinds(&[Kind::FrozenFileSystem])))
            .collect()
    }

    fn confidence(&self, case: &Case) -> Confidence {
        Confidence::high_if(sleeps::longest_state(case).is_some())
    }

    fn culprit_place(&self, case: &Case) -> Option<String> {
        case.scope.device().is_none().then(|| "unknown".into())
    }

    fn summary(&self, case: &Case) -> String {
        let Phrases { place, victim, culprit, .. } = case.phrases();
        let freeze = sleeps::longest_state(case);
        let what = match (freeze.and_then(|row| row["mount_point"].as_str()), case.scope) {
            (Some(mount), _) => format!("{mount} on {}", case.place.without_mounts()),
            (None, Scope::Host(_)) => "A file system".into(),
            (None, _) => format!("The file system on {place}"),
        };
        let length = freeze.and_then(|row| time(row, "dur_ns")).map(|time| format!(" for {time}"));
        let who = match case.culprit {
            Some(_) if freeze.is_some() => format!(" by {culprit}"),
            Some(_) => format!(" until {culprit} thawed it"),
            None => String::new(),
        };
        format!(
            "{what} was frozen{}{who}. To write to it, {victim} {}.{}",
            length.unwrap_or_default(),
            sleeps::waited(case),
            sleeps::still_waiting(case)
        )
    }

    fn advice(&self, case: &Case) -> Vec<Advice> {
        let freeze = sleeps::longest_state(case);
        let length = freeze.and_then(|row| time(row, "dur_ns"));
        let held = length.map(|time| format!("This freeze lasted {time}. ")).unwrap_or_default();
        let mut advice = vec![text(format!(
            "{held}A snapshot needs a freeze only for the moment in which it is taken: thaw before copying, \
             and sync beforehand so that the freeze has little to write."
        ))];
        if !sleeps::still_waiting(case).is_empty() {
            let mount =
                freeze.and_then(|row| row["mount_point"].as_str()).unwrap_or("its mount point");
            advice.push(text(format!(
                "If it is still frozen and no snapshot is being taken, run fsfreeze --unfreeze on {mount}."
            )));
        }
        advice
    }
}
