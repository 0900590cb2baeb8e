//! Remote targets, through their outages.

use iorec_tests::{Check, HOST, Recording, Scenario, check};

pub fn checks() -> Vec<Check> {
    vec![
        check!(every_segment_arrives_once_or_is_counted, "uploads").on(&[HOST]),
        check!(a_collector_keeps_to_its_bounds, "collector").on(&[HOST]),
    ]
}

fn segments(recording: &Recording) -> Vec<String> {
    recording.rows("SELECT run, sequence, bytes FROM segments ORDER BY run, sequence")
}

fn every_segment_arrives_once_or_is_counted(scenario: &Scenario) {
    for (local, remote) in
        [("web", "collected/web"), ("snapshot", "collected/pinned"), ("copied", "target/copied")]
    {
        let (local, remote) = (scenario.recording(local), scenario.recording(remote));
        assert_eq!(segments(&remote), segments(&local));
        assert_eq!(remote.count("summaries"), local.count("summaries"));
        assert_eq!(remote.count("triggers"), local.count("triggers"));
    }
    assert!(
        segments(&scenario.recording("snapshot")).len()
            < segments(&scenario.recording("pinned")).len()
    );
    // A stalled target held up neither the drain nor the seals.
    for name in ["web", "one"] {
        assert_eq!(scenario.recording(name).count("loss WHERE source = 'ring_overflow'"), 0);
    }
    scenario.assert_outcome("wrong_token", 0, "does not accept the token");

    let [sealed, arrived, dropped] = scenario
        .recording("collected/small")
        .numbers("SELECT max(sequence) + 1, count(*), max(upload_dropped) FROM segments");
    assert!(dropped >= 3 && arrived + dropped == sealed, "{sealed} {arrived} {dropped}");
    assert_eq!(
        scenario.recording("collected").rows("SELECT DISTINCT host FROM io ORDER BY host"),
        ["pinned", "small", "web"]
    );

    assert_eq!(scenario.read("remote.csv"), scenario.read("local.csv"));
    assert_eq!(scenario.read("remote.csv").lines().count(), 3);
    assert_eq!(scenario.read("exported.csv"), scenario.read("local.csv"));
    scenario.assert_outcome("nothing_new", 0, "wrote 0 files");
    scenario.assert_outcome("occupied", 1, "is not an export");
    for name in ["other_host", "only_markers"] {
        scenario.assert_outcome(name, 0, "count");
        assert!(!scenario.read(&format!("{name}.txt")).contains("skipping"));
    }
    scenario.assert_outcome("deleted", 0, "skipping a segment");
    scenario.assert_outcome("no_bucket", 1, "s3://absent");
}

fn a_collector_keeps_to_its_bounds(scenario: &Scenario) {
    scenario.assert_outcome("exposed", 1, "needs TLS and a token");
    let names = [
        "new",
        "again",
        "replacing",
        "no_token",
        "large",
        "not_parquet",
        "outside",
        "other_name",
        "crowded",
    ];
    assert_eq!(
        names.map(|name| scenario.fact(name)),
        ["201", "200", "409", "401", "413", "422", "400", "400", "000"]
    );
    assert_eq!([scenario.fact("after_deletion"), scenario.fact("small_disk")], ["201", "201"]);
    assert!((600 << 10..=1 << 20).contains(&scenario.fact("bytes").parse::<i64>().unwrap()));
}
