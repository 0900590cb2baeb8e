//! A recorder starts in the folder of another release, after an upgrade or a downgrade.

use std::io::{BufReader, Write};
use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use iorec_schema::rows::{Segment, Trigger};
use tempfile::TempDir;

use super::recordings::{self, Files, HOST, assert_same, has_table, newer, older, uploaded};
use super::wire::{RunningCollector, head_request, put_request, read_body, read_head, token};
use crate::host::feedback::FeedbackGuard;
use crate::notice::Notifier;
use crate::store::snapshots::{self, MANUAL};
use crate::store::{self, SnapshotRequest, Store, test_options as options};
use crate::upload::{self, Target};

/// 2027-01-01, a week after the recordings were made.
const NOW_NS: i64 = 1_798_761_600_000_000_000;
/// Five of format 1 and nine of format 2.
const SEGMENTS: u64 = 14;
/// It only keeps a failing test from hanging.
const GIVE_UP_AFTER: Duration = Duration::from_secs(300);

fn folder_with(files: &Files) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    recordings::write(folder.path(), files);
    folder
}

fn open(options: &store::Options, host: &str, collector: Option<SocketAddr>) -> Store {
    let guard = FeedbackGuard { asked: Vec::new(), allows_feedback: true };
    let is_stranger = host != HOST;
    let notifier = Notifier::new(move |notice| {
        assert!(is_stranger && matches!(notice, store::Notice::OtherHosts { .. }), "{notice:?}");
    });
    let target = collector.map(|address| {
        let upload = upload::Options {
            url: format!("http://{address}"),
            token: token(),
            tls_ca: None,
            aws: Default::default(),
        };
        let notifier = notifier.wrapping(store::Notice::Upload);
        Target::new(&upload, &options.folder, &guard, &notifier).unwrap()
    });
    let host = store::Host { name: host.into(), boot_id: None };
    Store::open(options, guard, target, host, NOW_NS, notifier).unwrap()
}

/// Returns how many segments were sent.
fn upload_all(folder: &Path, collector: SocketAddr) -> u64 {
    let mut store = open(&options(folder), HOST, Some(collector));
    store.start_uploads(0).unwrap();
    let began = Instant::now();
    loop {
        store.finish_uploads();
        let state = store.upload_state().unwrap();
        assert!(state.error.is_none() && state.dropped == 0 && began.elapsed() < GIVE_UP_AFTER);
        if state.backlog_bytes == 0 {
            return state.sent;
        }
    }
}

#[test]
fn what_another_release_left_is_kept_and_uploaded_whole_and_only_once() {
    for files in [older(), newer()] {
        let (folder, collector) = (folder_with(&files), RunningCollector::start(1 << 30));
        assert_eq!(upload_all(folder.path(), collector.address), SEGMENTS);
        assert_eq!(upload_all(folder.path(), collector.address), 0);
        assert_same(&collector.files(), &uploaded(&files));
        assert_same(&recordings::read(folder.path()), &files);
    }
}

#[test]
fn it_ages_out_of_the_ring_with_no_file_left_behind() {
    for mut files in [older(), newer()] {
        let folder = folder_with(&files);
        let options =
            store::Options { keep_for: Some(Duration::from_secs(1)), ..options(folder.path()) };
        // Each format's marker is understood well enough to tell whose segment it is.
        open(&options, "another", None);
        assert_same(&recordings::read(folder.path()), &files);

        open(&options, HOST, None);
        // The newest segment always stays.
        files.retain(|path, _| {
            path.starts_with("snapshots")
                || path.starts_with("summaries")
                || path.to_str().unwrap().contains("_ec713164aaec64ba_00000008.")
        });
        assert_same(&recordings::read(folder.path()), &files);
    }
}

#[test]
fn a_snapshot_takes_all_its_tables_and_can_be_deleted_again() {
    for mut files in [older(), newer()] {
        let folder = folder_with(&files);
        let (start_ts_ns, end_ts_ns) = (NOW_NS, NOW_NS);
        let trigger = Trigger { start_ts_ns, end_ts_ns, rule: MANUAL.into(), ..Trigger::default() };
        let request = SnapshotRequest { trigger, since_ns: 0, until_ns: NOW_NS };
        let marker = Segment { host: HOST.into(), run: "next".into(), ..Segment::default() };
        let mut store = open(&options(folder.path()), HOST, None);
        let mut taken = recordings::read(&store.take_snapshot(request, &marker).unwrap());
        taken.retain(|path, _| !has_table(path, "trigger"));
        files.retain(|path, _| !path.starts_with("snapshots"));
        assert_same(&taken, &files);

        let all = snapshots::list(folder.path());
        let rules = all.iter().flat_map(|snapshot| snapshot.triggers()).map(|trigger| trigger.rule);
        assert_eq!(Vec::from_iter(rules), [MANUAL; 2]);
        all.iter().for_each(|snapshot| snapshot.remove().unwrap());
        assert_same(&recordings::read(folder.path()), &files);
    }
}

/// Answers as the collector of release 0.1.0 does to files that are new to it, and passes on each
/// request.
fn mock_old_collector() -> (SocketAddr, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, (sender, requests)) = (listener.local_addr().unwrap(), mpsc::channel());
    thread::spawn(move || {
        for stream in listener.incoming() {
            let mut stream = BufReader::new(stream.unwrap());
            let head = read_head(&mut stream);
            read_body(&mut stream, &head);
            let status = if head.starts_with("HEAD") { "404 Not Found" } else { "201 Created" };
            sender.send(head).unwrap();
            let headers = "iorec-max-file: 67108864\r\ncontent-length: 0\r\nconnection: close";
            let answer = format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n");
            stream.get_mut().write_all(answer.as_bytes()).unwrap();
        }
    });
    (address, requests)
}

#[test]
fn an_older_collector_gets_the_requests_that_it_knows_with_the_marker_last() {
    const SEGMENT: &str = "20261225T074700.341Z_20261225T074702.406Z_3518e042f7bf9196_00000000";
    let mut files = newer();
    files.retain(|path, _| path.to_str().unwrap().contains(SEGMENT));
    let (address, requests) = mock_old_collector();
    assert_eq!(upload_all(folder_with(&files).path(), address), 1);

    let name = |table| format!("{SEGMENT}.{table}.parquet");
    let put = |table| {
        let length = files[&Path::new("2026-12-25T07").join(name(table))].len();
        put_request(address, &name(table), length)
    };
    let mut requests = Vec::from_iter(requests.try_iter());
    assert_eq!(requests.first(), Some(&head_request(address, &name("segment"))));
    assert_eq!(requests.pop(), Some(put("segment")));
    // A slow transfer has more HEADs beside it.
    requests.retain(|request| !request.starts_with("HEAD"));
    requests.sort();
    assert_eq!(requests, ["block", "contexts", "devices", "unknown_to_this_release"].map(put));
}
