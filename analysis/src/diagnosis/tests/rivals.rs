//! One culprit's delays at a disk and in the journal, as synthetic harms.

use crate::diagnosis::harm::{Harm, Suspect};
use crate::diagnosis::incident::Incident;
use crate::diagnosis::profile::{Blames, Class, Profile};
use crate::diagnosis::rivals::join;
use crate::diagnosis::scope::Scope;
use crate::model::owner::Owner;
use crate::model::recording::DiskName;
use crate::model::recording::stack::Stacks;

const MILLISECOND_NS: i64 = 1_000_000;

fn service(name: &str) -> Owner {
    Owner { cgroup: Some(format!("/{name}.service")), comm: None, pid: None }
}

/// Each wait is its victim, its start and its length, in milliseconds.
fn incident(name: &'static str, class: Class, waits: &[(&str, i64, i64)]) -> Incident {
    let harms = waits.iter().map(|&(victim, since, length)| {
        Harm::of_wait(service(victim), since * MILLISECOND_NS, length * MILLISECOND_NS)
    });
    let disk = DiskName { host: "host".into(), device: "sda".into() };
    Incident {
        cause: class as usize,
        profile: Profile {
            name,
            class,
            blames: Blames::Aggressor,
            needs: &[],
            is_wait_for_io: true,
        },
        suspect: Suspect { scope: Scope::Disk(disk), culprit: Some(service("backup")) },
        episodes: vec![harms.collect()],
        symptoms: Default::default(),
        symptom_devices: Default::default(),
        consequences: Vec::new(),
        joined: Vec::new(),
    }
}

/// The name of the one incident, and its milliseconds.
fn joined(asleep: &[(&str, i64, i64)], at_disk: &[(&str, i64, i64)]) -> (&'static str, i64) {
    let pair =
        [incident("journal", Class::Held, asleep), incident("disk", Class::DiskDelay, at_disk)];
    let all = join(pair.into(), &Stacks::default());
    assert_eq!(all.len(), 1);
    (all[0].profile.name, (all[0].blocked_ns() / MILLISECOND_NS as f64).round() as i64)
}

#[test]
fn a_wait_at_the_disk_during_a_sleep_counts_once() {
    assert_eq!(joined(&[("db", 0, 1000)], &[("db", 100, 800)]), ("journal", 1000));
    assert_eq!(joined(&[("db", 500, 400)], &[("db", 0, 2000)]), ("disk", 2000));
    assert_eq!(joined(&[("db", 0, 1000)], &[("db", 500, 1000)]), ("journal", 1500));
}

#[test]
fn waits_at_other_times_are_added_and_the_larger_part_names_the_incident() {
    let at_disk = [("db", 2000, 700), ("db", 4000, 700)];
    assert_eq!(joined(&[("db", 0, 450), ("db", 6000, 450)], &at_disk), ("disk", 2300));
    assert_eq!(joined(&[("db", 0, 750), ("db", 6000, 750)], &at_disk), ("journal", 2900));
}

#[test]
fn one_stall_names_a_longer_incident_only_if_little_was_lost_around_it() {
    let at_disk = [("db", 0, 700), ("db", 9000, 700)];
    assert_eq!(joined(&[("db", 2000, 3000)], &at_disk), ("disk", 4400));
    assert_eq!(joined(&[("db", 2000, 6000)], &at_disk), ("journal", 7400));
}

#[test]
fn another_victims_wait_at_the_same_time_is_added() {
    assert_eq!(joined(&[("db", 0, 1000)], &[("web", 0, 600)]), ("journal", 1600));
    assert_eq!(joined(&[("db", 0, 400)], &[("web", 0, 600)]), ("disk", 1000));
}
