//! The names of pods, containers and disks, wherever a recording goes. tests/scenarios/names.sh made it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use iorec_compat::{SegmentEditor, Table, copy_folder, files_under};
use iorec_thin::age_folder;
use serde_json::Value;

const CULPRIT: &str = "nightly/dump-x2k4 (container snapshotter)";
const VICTIM: &str = "payments/api-7d9f (container storefront)";
/// By the kind that `--keep` takes, a part of each name that the scenario gave.
const NAMES: [(&str, &[&str]); 4] = [
    ("cgroup", &["payments", "api-7d9f", "storefront", "nightly", "dump-x2k4", "snapshotter"]),
    ("file", &["quarterly"]),
    ("volume", &["ledger", "wal-archive", "orders-disk", "vol-0feedc0ffee123456"]),
    ("serial", &["vol0feedc0ffee123456"]),
];

fn recording() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases/names")
}

fn run(command: &str, recording: &Path, options: &[&str]) -> Vec<u8> {
    let mut ioquery = Command::new(env!("CARGO_BIN_EXE_ioquery"));
    let output = ioquery.arg(command).arg(recording).args(options).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn json(command: &str, recording: &Path, options: &[&str]) -> Value {
    serde_json::from_slice(&run(command, recording, &[options, &["--format", "json"]].concat()))
        .unwrap()
}

fn write(command: &str, out: &Path, options: &[&str]) {
    run(command, &recording(), &[&["--out", out.to_str().unwrap()], options].concat());
}

fn first_finding(recording: &Path, options: &[&str]) -> Value {
    json("diagnose", recording, options)["findings"][0].take()
}

#[track_caller]
fn assert_names(finding: &Value, culprit: &str, victim: &str) {
    assert_eq!([&finding["culprit_workload"], &finding["victim_workload"]], [culprit, victim]);
    let summary = finding["summary"].as_str().unwrap();
    assert!(summary.contains(culprit) && summary.contains(victim), "{summary}");
    assert!(finding["culprit"].as_str().unwrap().ends_with(".scope"));
}

/// Every file's path and content, with Parquet decoded.
fn text_under(folder: &Path) -> String {
    let text = |path: PathBuf| {
        let content = fs::read(&path).unwrap();
        let mut text = format!("{} {}", path.display(), String::from_utf8_lossy(&content));
        if path.extension().is_some_and(|extension| extension == "parquet") {
            let table = Table::parse(content);
            let cells = table.names().flat_map(|name| table.cells(name));
            text.extend(cells.filter_map(Value::as_str));
        }
        text
    };
    files_under(folder).into_iter().map(text).collect()
}

#[test]
fn a_finding_and_the_report_have_the_names() {
    assert_names(&first_finding(&recording(), &[]), CULPRIT, VICTIM);
    let folder = tempfile::tempdir().unwrap();
    write("report", &folder.path().join("report.html"), &[]);
    let page = text_under(folder.path()).replace(r"\/", "/").replace(r"\u002f", "/");
    for name in [
        &format!(r#""culprit":"{CULPRIT}""#),
        &format!(r#""owners":["{CULPRIT}""#),
        &format!(r#""victim":"{VICTIM}""#),
        "ledger-vg/wal-archive",
    ] {
        assert!(page.contains(name), "{name}");
    }
}

#[test]
fn the_thinned_past_alone_has_them_however_old() {
    let copy = tempfile::tempdir().unwrap();
    copy_folder(&recording().join("thinned"), &copy.path().join("thinned"));
    assert_names(&first_finding(copy.path(), &["--pod", "api-7d9f"]), CULPRIT, VICTIM);
    age_folder(copy.path(), 32 << 20, 20 * 3_600_000_000_000).unwrap();
    let top = json("top", copy.path(), &["--by", "workload", "--namespace", "nightly"]);
    assert_eq!(top.as_array().unwrap().len(), 1);
    assert_eq!(top[0]["workload"], CULPRIT);
    let top = json("top", copy.path(), &["--by", "unit", "--device", "vol-0feedc0ffee123456"]);
    assert_eq!(
        (&top[0]["systemd_unit"], &top[0]["ios"]),
        (&"postgresql.service".into(), &5.into())
    );
}

#[test]
fn an_export_has_them_in_its_own_files_and_only_for_its_devices() {
    let folder = tempfile::tempdir().unwrap();
    let [whole, part] = ["whole", "part"].map(|name| folder.path().join(name));
    write("export", &whole, &[]);
    assert_names(&first_finding(&whole, &[]), CULPRIT, VICTIM);
    assert!(text_under(&whole.join("io")).contains(VICTIM));
    assert!(text_under(&whole.join("devices")).contains("orders-disk"));
    write("export", &part, &["--device", "orders-disk"]);
    let text = text_under(&part);
    assert!(text.contains("wal-archive") && !text.contains("storefront"));
}

#[test]
fn a_bundle_has_only_the_kinds_of_name_that_are_kept() {
    for kept in ["host", "cgroup", "file", "volume", "serial"] {
        let folder = tempfile::tempdir().unwrap();
        write("share", &folder.path().join("case"), &["--keep", kept]);
        let text = text_under(&folder.path().join("case"));
        for (kind, names) in NAMES {
            for name in names {
                assert_eq!(text.contains(name), kind == kept, "{name} with --keep {kept}");
            }
        }
    }
}

#[test]
fn the_map_leads_back_from_a_bundles_finding() {
    let folder = tempfile::tempdir().unwrap();
    write("share", &folder.path().join("case"), &[]);
    let map: Value =
        serde_json::from_slice(&fs::read(folder.path().join("case.names.json")).unwrap()).unwrap();
    let finding = first_finding(&folder.path().join("case"), &[]);
    let words = finding["culprit_workload"].as_str().unwrap().split(['/', ' ', ')']);
    let names = Vec::from_iter(words.filter_map(|word| map["names"][word].as_str()));
    assert_eq!(names, ["nightly", "dump-x2k4", "snapshotter"]);
}

#[test]
fn a_bundles_volume_is_chosen_by_the_name_that_it_shows() {
    let folder = tempfile::tempdir().unwrap();
    let bundle = folder.path().join("case");
    write("share", &bundle, &[]);
    let sql = "SELECT device, volume_group || '/' || logical_volume AS name FROM devices \
               WHERE logical_volume IS NOT NULL";
    let volume = &json("sql", &bundle, &[sql])[0];
    let top = |key: &str| json("top", &bundle, &["--device", volume[key].as_str().unwrap()]);
    assert_ne!(top("device").as_array().unwrap().len(), 0);
    assert_eq!(top("name"), top("device"));
}

/// The volumes are synthetic: another takes the disk's name in the last segment, after the incident.
#[test]
fn a_finding_has_the_volume_of_its_time() {
    let copy = tempfile::tempdir().unwrap();
    copy_folder(&recording(), copy.path());
    let mut segments = SegmentEditor::all_under(copy.path());
    segments.retain(|segment| segment.has("devices"));
    for (position, segment) in (1..).zip(&segments) {
        let volume = if position < segments.len() { "vol-1" } else { "vol-2" };
        segment.edit("devices", |devices| {
            let row = devices.cells("device").iter().position(|name| name == "nullb0");
            if let Some(row) = row {
                // The first is as an older recorder's, and no WWID or serial tells the others apart.
                devices.cells_mut("cloud_volume")[row] = (position > 1).then_some(volume).into();
            }
        });
    }
    let volumes = json("sql", copy.path(), &["SELECT 1 FROM devices WHERE device = 'nullb0'"]);
    assert_eq!(volumes.as_array().unwrap().len(), 2);
    assert_eq!(first_finding(copy.path(), &[])["place"], "nullb0 (vol-1)");
}

#[test]
fn text_for_people_names_a_plain_unit_and_json_has_its_path() {
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("../samples/incidents/noisy_neighbour");
    for command in ["incidents", "neighbours", "explain"] {
        let text = String::from_utf8(run(command, &sample, &["--format", "table"])).unwrap();
        assert!(text.contains(" backup.service") && !text.contains("/backup.service"), "{text}");
        assert!(json(command, &sample, &[]).to_string().contains("/backup.service"), "{command}");
    }
}

#[test]
fn the_names_come_after_the_columns_that_a_table_had() {
    let of_workloads = "pod_namespace,pod_name,container_name,workload";
    for (table, last, added) in [
        ("io", "parent_comm", of_workloads),
        ("vfs", "parent_comm", of_workloads),
        ("thinned.io_totals", "parent_comm", of_workloads),
        ("thinned.waits", "span_ns", of_workloads),
        ("devices", "minor", "mount_points,volume_group,logical_volume,cloud_volume,path_of"),
    ] {
        let sql = format!("SELECT * FROM {table} LIMIT 1");
        let csv = String::from_utf8(run("sql", &recording(), &[&sql, "--format", "csv"])).unwrap();
        assert!(csv.lines().next().unwrap().ends_with(&format!(",{last},{added}")), "{csv}");
    }
}

#[test]
fn a_statement_can_have_a_new_columns_name_for_its_own() {
    let answer = |sql: &str| json("sql", &recording(), &[sql]);
    for sql in [
        "SELECT coalesce(systemd_unit, comm) AS NAME, count(*) FROM io GROUP BY NAME ORDER BY 1",
        "SELECT comm AS NAME, sum(count) FROM thinned.io_totals GROUP BY NAME ORDER BY 1",
        "SELECT NAME, count(*) FROM io JOIN (VALUES ('read', 'y')) AS p(op, NAME) USING (op) GROUP BY 1",
        "CREATE TABLE p AS SELECT 'read' AS op, 'y' AS NAME;
         CREATE VIEW v AS SELECT NAME, io.bytes FROM io JOIN p USING (op); SELECT NAME, sum(bytes) FROM v GROUP BY 1",
    ] {
        let expected = answer(&sql.replace("NAME", "mine")).to_string();
        assert!(expected.contains("mine"), "{sql}");
        for name in ["workload", "pod_name"] {
            let expected: Value = serde_json::from_str(&expected.replace("mine", name)).unwrap();
            assert_eq!(answer(&sql.replace("NAME", name)), expected, "{sql}");
        }
    }
    let sql =
        "SELECT upper(pod_name) AS pod_name FROM io WHERE pod_name LIKE 'api%' GROUP BY pod_name";
    assert_eq!(answer(sql)[0]["pod_name"], "API-7D9F");
}
