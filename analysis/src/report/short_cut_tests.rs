//! The passes that spare a query give what that query does.

use std::collections::BTreeSet;

use super::cells::OfDisk;
use super::charts::Charts;
use super::listed::Listed;
use super::percentiles::Point;
use super::*;
use crate::environment::Environment;
use crate::model::recording;

const RECORDINGS: [&str; 7] = [
    "samples/mixed",
    "samples/owners",
    "samples/incidents/stuck_io",
    "samples/incidents/io_errors",
    "samples/incidents/noisy_neighbour",
    "samples/incidents/writeback_burst",
    "query/tests/cases/overtaken",
];

/// Each whole by process, and in part by cgroup.
fn cases() -> impl Iterator<Item = (&'static str, Engine, Selection, Owners)> {
    let by_name = Selection { comms: vec!["database".into()], ..Selection::default() };
    let all = RECORDINGS.map(|path| (path, Selection::default())).into_iter();
    let all = all.chain([("samples/mixed", by_name)]);
    all.flat_map(|it| [(it.clone(), true), (it, false)]).map(|((path, selection), is_whole)| {
        let source = recording::Source::whole(format!("{}/../{path}", env!("CARGO_MANIFEST_DIR")));
        let mut engine = Engine::open(&source, &Environment::for_tests()).unwrap();
        if !is_whole {
            let whole = engine.recording.recorded_period_on(&[]);
            let period = Period { end_ns: whole.end_ns - whole.length_ns() / 3, ..whole };
            engine = Engine::over_copy(engine.recording.part(period)).unwrap();
        }
        let mut owners = Owners::new(&[]);
        owners.is_by_process = is_whole;
        (path, engine, selection, owners)
    })
}

#[tokio::test(flavor = "multi_thread")]
async fn the_sums_and_the_tally_give_what_the_queries_on_io_do() {
    for (path, engine, selection, mut owners) in cases() {
        let source = Source::new(&engine, &selection, &[]).await.unwrap();
        let senders = engine.answer(&Disks::query(&source, &owners, false)).await.unwrap();
        for sums in [Some(survey::sum_while_learning(&engine).unwrap().expect(path)), None] {
            let summed = survey::read(&source, &owners, sums, false).await.unwrap().0;
            assert_eq!(summed.rows().unwrap(), senders.rows().unwrap(), "{path}");
        }

        let disks = Disks::choose(&senders, &[], &mut owners).unwrap();
        let bins = Bins::over(engine.recording.recorded_period_on(&[]), 7);
        let (owner, queries) = (owners.number_sql(source.owner()), &mut Vec::new());
        let [cells, points] = Charts::event_queries(&source, &disks, &owner, bins);
        let (cells, points) = source.answer_both(&cells, &points).await.unwrap();
        let plan = Plan::new(&source, (&disks, &owner), bins).unwrap().expect(path);
        let tallied = plan.read().unwrap().into_rows(&disks);
        assert!(!tallied.1.is_empty(), "{path}");
        assert_eq!(tallied.0, cells.parse().unwrap(), "{path}");
        // Fractions lose their last digit on their way through text.
        let shown = |points: &[OfDisk<Point>]| format!("{points:.2?}");
        assert_eq!(shown(&tallied.1), shown(&points.parse().unwrap()), "{path}");

        let charts = Charts::read(&source, (&disks, &owner), (bins, None), queries).await;
        let ((charts, kept), mut lists) = (charts.unwrap(), Vec::new());
        for slowest in [Some(kept.expect(path)), None] {
            let listed =
                Listed::read(&source, (&disks, &charts, &owner), (bins, 500), slowest, queries);
            let (listed, directory) = (listed.await.unwrap(), engine.recording.directory());
            lists.push(Vec::from_iter(
                disks.shown.iter().map(|disk| listed.columns(&disk.name, bins, directory)),
            ));
        }
        assert_eq!(lists[0], lists[1], "{path}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_pass_gives_what_the_query_on_blame_does() {
    let mut neighbours = 0;
    for (path, engine, selection, mut owners) in cases() {
        let source = Source::new(&engine, &selection, &[]).await.unwrap();
        let senders = survey::read(&source, &owners, None, false).await.unwrap().0;
        let disks = Disks::choose(&senders, &[], &mut owners).unwrap();
        let (filter, period) = (
            engine.filter(&selection, Level::Above).unwrap(),
            engine.recording.recorded_period_on(&[]),
        );
        let (owner, bins) = (owners.number_sql(source.owner()), Bins::over(period, 7));
        let plan = Plan::new(&source, (&disks, &owner), bins).unwrap().expect(path);
        let cells = plan.read().unwrap().into_rows(&disks).0;
        let all = engine.recording.cgroup_paths().iter().map(|path| Some(path.as_str()));
        let all = BTreeSet::from_iter(all.chain([None]));
        // With one victim, the others' I/Os are left out.
        let single = all.iter().flatten().take(3).map(|&path| BTreeSet::from([Some(path)]));
        for waited in single.filter(|_| !owners.is_by_process).chain([all.clone()]) {
            let asked = (&selection, &filter, period);
            let question = blame::question(&engine, asked, (&disks, waited), &owners).await;
            let (question, sql) = question.unwrap();
            let (victims, tally) = pass::read(&engine, &question, Some(&plan)).unwrap();
            let expected = victims::read(&engine, &sql).await.unwrap();
            let shares = expected.iter().flat_map(|victim| victim.shares.keys());
            neighbours += shares.filter(|(_, who)| who.is_some()).count();
            assert_eq!(victims, Some(expected), "{path}");
            assert_eq!(tally.unwrap().into_rows(&disks).0, cells, "{path}");
        }
    }
    assert!(neighbours > 20, "{neighbours}");
}
