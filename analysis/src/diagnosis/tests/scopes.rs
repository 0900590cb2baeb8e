//! A cause that only this file knows, with a scope that has no disk. Its harms are synthetic, and
//! are laid over real recordings.

use iorec_segment::ReadError;

use crate::diagnosis::advice::{Advice, text};
use crate::diagnosis::case::Case;
use crate::diagnosis::cause::{Cause, Listed, listed};
use crate::diagnosis::causes::ALL;
use crate::diagnosis::evidence::EvidenceQuery;
use crate::diagnosis::finding::{Culprit, Finding};
use crate::diagnosis::focus::Focus;
use crate::diagnosis::harm::{Harm, Harms};
use crate::diagnosis::inputs::SegmentData;
use crate::diagnosis::need::Need;
use crate::diagnosis::note::Note;
use crate::diagnosis::profile::{Blames, Class, Profile};
use crate::diagnosis::run::{Diagnosis, diagnose_among};
use crate::diagnosis::scope::Scope;
use crate::diagnosis::symptom::Symptom;
use crate::engine::Engine;
use crate::environment::Environment;
use crate::model::owner::Owner;
use crate::model::recording::Source;
use crate::model::selection::Selection;

/// The victim in the recordings, a cgroup that is not in them, and the host.
const DATABASE: usize = 0;
const STRANGER: usize = 1;
const HOST: usize = 2;
const CGROUPS: [Option<&str>; 3] = [Some("/database.service"), Some("/stranger"), None];

const STALL_NS: i64 = 100_000_000;
const CALLS: &str = "SELECT count(*) AS calls FROM vfs WHERE {scope} AND {during}";

/// Stalls one of [`CGROUPS`] all the time.
#[derive(Default)]
struct Stall<const WHOM: usize> {
    segments: usize,
}

impl<const WHOM: usize> Cause for Stall<WHOM> {
    fn profile(&self) -> Profile {
        const NEEDS: &[Need] = &[Need::to_find("weather", "stall")];
        Profile {
            name: "stall",
            class: Class::CallDelay,
            blames: Blames::Scope,
            needs: NEEDS,
            is_wait_for_io: true,
        }
    }

    fn detect(&mut self, data: &SegmentData, harms: &mut Harms) -> Result<(), ReadError> {
        let (segment, cgroup) = (&data.unit.segment, CGROUPS[WHOM].map(str::to_owned));
        let (host, period) = (segment.host().to_owned(), segment.period());
        let scope = match cgroup.clone() {
            Some(path) => Scope::Cgroup { host, path },
            None => Scope::Host(host),
        };
        for since_ns in (period.start_ns..period.end_ns).step_by(STALL_NS as usize) {
            let victim = Owner { cgroup: cgroup.clone(), ..Owner::default() };
            harms.add(scope.clone(), None, Harm::of_wait(victim, since_ns, STALL_NS));
        }
        self.segments += 1;
        Ok(())
    }

    fn merge(&mut self, next: Self) {
        self.segments += next.segments;
    }

    fn explains(&self, symptom: &Symptom) -> bool {
        symptom.class == Class::CallDelay && !symptom.is::<Self>()
    }

    fn evidence(&self, _: &Case) -> Vec<EvidenceQuery> {
        vec![EvidenceQuery::new("Its calls", CALLS)]
    }

    fn summary(&self, case: &Case) -> String {
        format!("{} stalled in {} segments.", case.phrases().place, self.segments)
    }

    fn advice(&self, case: &Case) -> Vec<Advice> {
        vec![text(format!("Spare its {} calls.", case.figure(CALLS, "calls").unwrap()))]
    }
}

fn open(incident: &str) -> Engine {
    let path = format!("{}/../samples/incidents/{incident}", env!("CARGO_MANIFEST_DIR"));
    Engine::open(&Source::whole(path), &Environment::for_tests()).unwrap()
}

async fn diagnose_with_root(root: Listed, engine: &Engine, selection: &Selection) -> Diagnosis {
    diagnose_among(&[&[root], ALL].concat(), engine, selection, Focus::Within, &[0]).await.unwrap()
}

fn causes(findings: &[Finding]) -> Vec<&str> {
    findings.iter().map(|finding| finding.cause).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cause_in_a_cgroup_goes_from_harm_to_finding() {
    let (engine, all) = (open("cache_miss"), Selection::default());
    let Diagnosis { findings, notes, .. } =
        diagnose_with_root(listed::<Stall<DATABASE>>(), &engine, &all).await;
    assert_eq!(causes(&findings), ["stall"]);

    let (finding, host) = (&findings[0], engine.recording.units[0].segment.host().to_owned());
    let path = "/database.service".to_owned();
    assert_eq!(finding.scope, Scope::Cgroup { host: host.clone(), path: path.clone() });
    assert_eq!((&finding.culprit, finding.culprit_name()), (&Culprit::Scope, path));
    assert_eq!(finding.symptoms, ["cache_miss"]);
    assert_eq!(
        finding.summary,
        "database.service stalled in 2 segments. It also showed as cache_miss."
    );

    let count = "SELECT count(*) AS calls FROM vfs WHERE cgroup = '/database.service'";
    let rows = engine.answer(count).await.unwrap().rows().unwrap();
    assert_ne!(rows[0]["calls"], 0);
    assert_eq!(finding.evidence[0].answer.rows().unwrap(), rows);
    assert_eq!(finding.advice, [Advice::Text(format!("Spare its {} calls.", rows[0]["calls"]))]);

    let effect = "stall cannot be found".into();
    assert!(notes.contains(&Note::NotRecorded { host, subject: "weather", effect }), "{notes:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_host_explains_anyones_harm_and_a_cgroup_only_its_own() {
    let (engine, all) = (open("cache_miss"), Selection::default());
    let of_host = diagnose_with_root(listed::<Stall<HOST>>(), &engine, &all).await.findings;
    assert_eq!(causes(&of_host), ["stall"]);
    assert!(matches!(of_host[0].scope, Scope::Host(_)));
    assert_eq!(of_host[0].symptoms, ["cache_miss"]);

    let of_other = diagnose_with_root(listed::<Stall<STRANGER>>(), &engine, &all).await.findings;
    assert_eq!(causes(&of_other), ["stall", "cache_miss"]);
    assert!(of_other[0].symptoms.is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn choosing_a_device_keeps_what_explains_the_harm_on_it() {
    let engine = open("cache_miss");
    let disk = Selection { devices: vec!["nullb0".into()], ..Selection::default() };
    let related = diagnose_with_root(listed::<Stall<DATABASE>>(), &engine, &disk).await;
    assert_eq!(causes(&related.findings), ["stall"]);
    let unrelated = diagnose_with_root(listed::<Stall<STRANGER>>(), &engine, &disk).await;
    assert_eq!(causes(&unrelated.findings), ["cache_miss"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_disk_explains_harm_without_a_disk_only_for_its_own_victims() {
    let (engine, all) = (open("noisy_neighbour"), Selection::default());
    for (stall, is_explained) in
        [(listed::<Stall<DATABASE>>(), true), (listed::<Stall<STRANGER>>(), false)]
    {
        let diagnosis =
            diagnose_among(&[ALL, &[stall]].concat(), &engine, &all, Focus::Within, &[0])
                .await
                .unwrap();
        let mut findings = diagnosis.findings.iter();
        let root = findings.find(|finding| finding.cause == "noisy_neighbour").unwrap();
        assert_eq!(root.symptoms.contains(&"stall"), is_explained);
    }
}
