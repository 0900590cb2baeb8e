//! What is left of an incident by the next morning: its snapshot, and the thinned past.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;

use iorec_compat::assert_summary_is_in_evidence;
use iorec_tests::{Recording, assert_on_time, note};
use serde_json::Value;

/// A quarter of the default `--keep`.
const BUDGET_BYTES: u64 = 64 << 20;
const NIGHT_NS: i64 = 12 * 3600 * 1_000_000_000;
/// A bulk writer gets in a commit's way at the disk, through the flusher and in the journal.
pub const CONTENTION: [&str; 3] = ["noisy_neighbour", "writeback_burst", "journal_wait"];

/// By recording, whether its thinned past gave the first finding when fresh, and after a night.
static FOUND: Mutex<BTreeMap<String, [bool; 2]>> = Mutex::new(BTreeMap::new());

fn diagnosis(folder: &Path) -> Value {
    let output = Recording(folder.to_owned()).run("diagnose", &["--format", "json"]);
    let diagnosis: Value = serde_json::from_slice(&output.stdout).unwrap();
    diagnosis["findings"].as_array().unwrap().iter().for_each(assert_summary_is_in_evidence);
    diagnosis
}

/// Which of a job's many processes was the heaviest is chance.
fn verdict(finding: &Value) -> (Option<&str>, Option<&str>) {
    (finding["cause"].as_str(), finding["culprit"].as_str().and_then(|it| it.split(" (pid").next()))
}

/// `expected` are the findings of the whole recording of which any may come first.
pub fn assert_pinned(recording: &Recording, expected: &[Value]) {
    let worst = recording.rows("SELECT snapshot FROM triggers ORDER BY severity_ns DESC LIMIT 1");
    let snapshot = worst.first().unwrap_or_else(|| panic!("not pinned: {expected:#?}"));
    let found = diagnosis(&recording.0.join("snapshots").join(snapshot));
    let is_same = expected.iter().any(|one| verdict(one) == verdict(&found["findings"][0]));
    assert!(is_same, "from the snapshot alone: {found:#}");
}

pub fn assert_not_pinned(recording: &Recording) {
    // A guest that is kept off the CPU does lose time.
    let [severity_ns] = recording.numbers("SELECT coalesce(max(severity_ns + 1), 0) FROM triggers");
    let reasons = recording.rows("SELECT rule, detail FROM triggers");
    assert_on_time(severity_ns, &format!("pinned: {reasons:?}"));
}

/// The diagnoses of the thinned past alone: as the recorder left it, and after a night.
fn from_thinned_past(recording: &Recording) -> [Value; 2] {
    let copy = tempfile::tempdir().unwrap();
    let pieces = copy.path().join("thinned");
    std::fs::create_dir(&pieces).unwrap();
    for piece in recording.0.join("thinned").read_dir().unwrap().map(Result::unwrap) {
        std::fs::copy(piece.path(), pieces.join(piece.file_name())).unwrap();
    }
    let fresh = diagnosis(copy.path());
    iorec_thin::age_folder(copy.path(), BUDGET_BYTES, NIGHT_NS).unwrap();
    [fresh, diagnosis(copy.path())]
}

/// It names the same, or contention that the events show too, or else nothing, and then says what it lacks.
pub fn assert_no_wrong_cause_once_thinned(recording: &Recording, expected: &[Value]) {
    let of_journal = expected.iter().filter(|one| one["cause"] == "journal_wait");
    let symptoms = of_journal.flat_map(|one| one["symptoms"].as_array().unwrap());
    let also_true = symptoms.filter_map(Value::as_str).filter(|it| CONTENTION.contains(it));
    assert_only_true_causes_once_thinned(recording, expected, &Vec::from_iter(also_true));
}

/// For a culprit that gets in the way in several ways at once. Another of them is not wrong, but nor
/// does it count as the same finding.
pub fn assert_only_true_causes_once_thinned(
    recording: &Recording,
    expected: &[Value],
    also_true: &[&str],
) {
    let found = from_thinned_past(recording).map(|found| {
        let first = &found["findings"][0];
        let is_same = expected.iter().any(|one| verdict(one) == verdict(first));
        let is_silent = first.is_null() || first["cause"] == "unexplained_stall";
        let is_true = also_true.iter().any(|&cause| first["cause"] == cause)
            && expected.iter().any(|one| verdict(one).1 == verdict(first).1);
        // The sleep that shows who did it may not be among the samples.
        let names_nobody = first["culprit"] == first["device"]
            && expected
                .iter()
                .any(|one| ["cause", "device"].iter().all(|&key| one[key] == first[key]));
        assert!(
            is_same || is_silent || is_true || names_nobody,
            "from the thinned past alone: {found:#}"
        );
        assert!(found["notes"].to_string().contains("the thinned past lacks"), "{found:#}");
        is_same
    });
    if found != [true; 2] {
        note(&format!("found from the thinned past, fresh and aged: {found:?}"));
    }
    let name = recording.0.file_name().unwrap().to_string_lossy().into_owned();
    let mut all = FOUND.lock().unwrap();
    let known = all.entry(name).or_insert(found);
    *known = [known[0] && found[0], known[1] && found[1]];
}

pub fn assert_healthy_once_thinned(recording: &Recording) {
    for found in from_thinned_past(recording) {
        let findings = found["findings"].as_array().unwrap().iter();
        let blocked_ns = findings.map(|one| one["blocked_ns"].as_i64().unwrap() + 1).max();
        assert_on_time(blocked_ns.unwrap_or(0), &format!("from the thinned past: {found:#}"));
    }
}

/// Of the incidents that were staged, if they are enough to have a share.
pub fn assert_four_in_five_were_found() {
    let all = FOUND.lock().unwrap();
    for (age, which) in ["fresh", "after a night"].into_iter().zip(0..) {
        let found = all.values().filter(|found| found[which]).count();
        println!("from the thinned past alone, {age}: {found} of {} incidents", all.len());
        assert!(all.len() < 5 || 5 * found >= 4 * all.len(), "{all:?}");
    }
}
