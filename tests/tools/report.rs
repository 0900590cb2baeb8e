//! The samples' reports in a real browser. The scenes are in `tests/browser/report`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use iorec_tests::{Recording, check_in_browser, ioquery, output_of};
use tempfile::TempDir;

const NEIGHBOUR: &str = "samples/incidents/noisy_neighbour";
const HEALTHY: &str = "samples/incidents/healthy_busy";
const YESTERDAY: &str = "query/tests/cases/yesterday";

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

fn play(recording: impl AsRef<Path>, scenes: &[&str]) {
    play_with(recording, &[], scenes);
}

fn play_with(recording: impl AsRef<Path>, filters: &[&str], scenes: &[&str]) {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("report.html");
    let recording = Recording(in_repository("").join(recording.as_ref()));
    recording.run("report", &[&["--out", page.to_str().unwrap()], filters].concat());
    let programs = Path::new(ioquery().get_program()).parent().unwrap().display().to_string();
    let path = format!("{programs}:{}", std::env::var("PATH").unwrap());
    for scene in scenes {
        let script = in_repository("tests/browser/check-report.mjs");
        output_of(Command::new("node").arg(script).arg(&page).arg(scene).env("PATH", &path));
    }
}

/// A copy under a name that a shell would take apart, without the events of those sequences.
fn without(recording: &str, sequences: &[u32]) -> TempDir {
    let copy = tempfile::Builder::new().prefix("it's a $copy").tempdir().unwrap();
    output_of(
        Command::new("cp").arg("-r").arg(in_repository(recording).join(".")).arg(copy.path()),
    );
    let hours = copy.path().read_dir().unwrap().map(|entry| entry.unwrap().path());
    let hours = hours.filter(|path| path.is_dir() && !path.ends_with("thinned"));
    for file in hours.flat_map(|hour| hour.read_dir().unwrap()).map(|it| it.unwrap().path()) {
        if sequences.iter().any(|it| file.to_string_lossy().contains(&format!("_{it:08}."))) {
            fs::remove_file(file).unwrap();
        }
    }
    copy
}

#[test]
fn the_samples_draw_and_answer_the_pointer() {
    for sample in [
        "samples/incidents/writeback_burst",
        "samples/throttled",
        "samples/mixed",
        "query/tests/cases/frozen_filesystem",
        "query/tests/databases/commits",
    ] {
        check_in_browser(&Recording(in_repository(sample)));
    }
}

#[test]
fn the_thinned_past_draws_alone_and_between_events() {
    play(Path::new(YESTERDAY).join("thinned"), &["any"]);
    play(without(YESTERDAY, &[0, 1, 4, 5]), &["any", "copying"]);
}

#[test]
fn a_patch_names_its_senders_and_leads_to_one_io() {
    play(NEIGHBOUR, &["patch"]);
}

#[test]
fn a_page_that_cannot_hold_every_io_says_so_and_still_counts_them() {
    play("query/tests/cases/rocksdb_compaction", &["sample", "incomplete"]);
}

#[test]
fn the_slowest_ios_and_the_matrix_follow_the_zoom_and_show_the_victim() {
    play(NEIGHBOUR, &["zoom"]);
}

#[test]
fn the_charts_have_the_time_that_io_max_held_and_so_do_an_exports() {
    let (recording, out) = ("samples/incidents/cgroup_limit", tempfile::tempdir().unwrap());
    play(recording, &["felt", "copying"]);
    let export = out.path().join("export");
    Recording(in_repository(recording)).run("export", &["--out", export.to_str().unwrap()]);
    play(export, &["felt"]);
}

#[test]
fn an_io_that_never_completed_is_drawn_and_is_the_slowest() {
    play("samples/incidents/stuck_io", &["stuck", "any"]);
}

#[test]
fn the_matrix_stresses_harm_to_others_on_one_scale() {
    play(NEIGHBOUR, &["matrix"]);
    let hosts = tempfile::tempdir().unwrap();
    let both = [NEIGHBOUR, "query/tests/cases/rocksdb_compaction"].map(in_repository);
    output_of(Command::new("cp").arg("-r").args(both).arg(hosts.path()));
    play(hosts, &["scale", "any"]);
}

#[test]
fn the_finding_decides_what_is_large() {
    play("samples/incidents/dirty_throttle", &["stalls"]);
    play("samples/throttled", &["second"]);
}

#[test]
fn a_healthy_report_says_what_was_checked_what_is_usual_and_that_nothing_was_lost() {
    play(HEALTHY, &["healthy"]);
}

#[test]
fn a_filtered_report_does_not_pass_for_a_healthy_one() {
    play_with(NEIGHBOUR, &["--cgroup", "/backup.service"], &["filtered"]);
}

#[test]
fn a_missing_segment_and_an_imported_capture_are_not_called_whole() {
    let copy = without(YESTERDAY, &[1]);
    fs::remove_dir_all(copy.path().join("thinned")).unwrap();
    play(copy, &["incomplete"]);
    let out = tempfile::tempdir().unwrap();
    let capture = out.path().join("capture");
    let options = ["--format", "blktrace", "--out", capture.to_str().unwrap()];
    Recording(in_repository(HEALTHY)).run("export", &options);
    play(capture, &["incomplete", "any"]);
}

#[test]
fn commands_can_be_copied_terms_are_explained_and_keys_keep_working() {
    play(NEIGHBOUR, &["copying", "terms", "keys", "narrow"]);
}
