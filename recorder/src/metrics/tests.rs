//! The pieces here are synthetic. tests/suite/metrics.rs has real ones, and a real Prometheus.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Instant;

use iorec_schema::rows::{Context, Device, Segment};
use iorec_schema::thinned::{IoCount, IoTotal, SlowIo, bucket_around};
use iorec_schema::waits::{Stack, Wait};
use iorec_thin::{Kept, Piece};

use super::board::STATUS_LIFETIME;
use super::disks::MAX_DEVICES;
use super::listener::{MAX_CONNECTIONS, MAX_REQUEST_BYTES};
use super::{Board, Listener};
use crate::status::Status;

fn piece() -> Piece {
    let marker = Segment { recorded: Some("block waits".into()), ..Segment::default() };
    Piece { marker, ..Piece::default() }
}

/// Gives the number of their context. Each has 4 KiB.
fn add_ios(piece: &mut Piece, disk: i64, op: &str, count: i64, latency_ns: i64) -> i64 {
    let context = piece.contexts.len() as i64;
    piece.contexts.push(Context { context, disk, op: op.into(), ..Context::default() });
    piece.devices.push(Device { device: format!("d{disk}"), number: disk, ..Device::default() });
    let (bytes, total_ns, le_ns) = (count * 4096, count * latency_ns, bucket_around(latency_ns).1);
    piece.io_totals.push(IoTotal { context, count, bytes, total_ns, ..IoTotal::default() });
    piece.io_counts.push(IoCount { context, le_ns, count, ..IoCount::default() });
    context
}

fn page_after(pieces: &[&Piece]) -> String {
    let board = Board::new(&pieces[0].marker);
    pieces.iter().for_each(|piece| board.add_segment(piece, None));
    board.page(Instant::now(), |status| status)
}

#[track_caller]
fn assert_has(page: &str, lines: &[&str]) {
    for line in lines {
        assert!(page.contains(&format!("\niorec_{line}\n")), "no {line} in\n{page}");
    }
}

#[test]
fn a_bucket_has_the_ios_up_to_its_end_and_segments_add_up() {
    let mut piece = piece();
    add_ios(&mut piece, 1, "read", 1, 1 << 20);
    add_ios(&mut piece, 1, "read", 10, (1 << 20) + 1);
    add_ios(&mut piece, 1, "zone_reset", 1, 100_000_000_000);
    let own = add_ios(&mut piece, 1, "read", 1000, 1);
    piece.contexts[own as usize].owner_source = Some(Context::OF_RECORDER.into());
    assert_has(
        &page_after(&[&piece, &piece]),
        &[
            r#"io_latency_seconds_bucket{device="d1",op="read",le="0.000524288"} 0"#,
            r#"io_latency_seconds_bucket{device="d1",op="read",le="0.001048576"} 2"#,
            r#"io_latency_seconds_bucket{device="d1",op="read",le="0.002097152"} 22"#,
            r#"io_latency_seconds_count{device="d1",op="read"} 22"#,
            r#"io_bytes_total{device="d1",op="read"} 90112"#,
            r#"io_latency_seconds_bucket{device="d1",op="other",le="34.359738368"} 0"#,
            r#"io_latency_seconds_bucket{device="d1",op="other",le="+Inf"} 2"#,
            r#"io_latency_seconds_sum{device="d1",op="other"} 200"#,
        ],
    );
}

#[test]
fn devices_beyond_the_limit_are_counted_together_and_take_no_label_later() {
    let (mut first, mut second) = (piece(), piece());
    for disk in 1..=MAX_DEVICES as i64 + 3 {
        add_ios(&mut first, disk, "read", disk, 1000);
    }
    let unlabelled = r#"io_latency_seconds_count{device="other",op="read"}"#;
    let page = page_after(&[&first]);
    assert_has(&page, &[&format!("{unlabelled} 6"), "metrics_unlabelled_devices 3"]);

    add_ios(&mut second, 1, "read", 5000, 1000);
    add_ios(&mut second, 4, "read", 1, 1000);
    let page = page_after(&[&first, &second]);
    let kept = r#"io_latency_seconds_count{device="d4",op="read"} 5"#;
    assert_has(&page, &[&format!("{unlabelled} 5006"), "metrics_unlabelled_devices 1", kept]);
    assert_eq!(page.matches("_seconds_count{").count(), MAX_DEVICES + 1);
}

#[test]
fn a_hidden_path_has_its_namespace() {
    let mut piece = piece();
    for (disk, name) in [(1, "nvme0c2n1"), (2, "nvme1n1")] {
        add_ios(&mut piece, disk, "read", 1, 1000);
        piece.devices.last_mut().unwrap().device = name.into();
    }
    let page = page_after(&[&piece]);
    assert_has(&page, &[r#"device_info{device="nvme0c2n1",path_of="nvme0n1"} 1"#]);
    assert_eq!(page.matches("device_info{").count(), 1);
}

#[test]
fn a_name_stays_within_its_label() {
    let mut piece = piece();
    add_ios(&mut piece, 1, "read", 1, 1000);
    piece.devices[0].mapper_name = Some("a\"} 2\nb\u{1b}".into());
    let line = r#"device_info{device="d1",mapper_name="a\"} 2\\nb\\u{1b}"} 1"#;
    assert_has(&page_after(&[&piece]), &[line]);
}

#[test]
fn what_has_not_ended_is_in_a_gauge_and_is_counted_once_it_has() {
    let mut open = piece();
    let context = add_ios(&mut open, 1, "write", 0, 0);
    open.stacks.push(Stack { stack: 0, functions: "jbd2_log_wait_commit ext4_sync_file".into() });
    let mut ended = open.clone();
    let (sleep, open_ns) =
        (Wait { context, stack: Some(0), ..Wait::default() }, Some(2_000_000_000));
    open.waits.push(Kept::new(Wait { open_ns, ..sleep.clone() }));
    open.slow_ios.push(Kept::new(SlowIo { context, open_ns, ..SlowIo::default() }));
    ended.waits.push(Kept::new(Wait { dur_ns: Some(3_000_000_000), ..sleep }));

    for (pieces, [blocked, tasks, age]) in
        [(&[&open, &open][..], [0, 1, 2]), (&[&open, &open, &ended], [3, 0, 0])]
    {
        let journal = r#"{kind="journal",task="process"}"#;
        assert_has(
            &page_after(pieces),
            &[
                &format!("blocked_seconds_total{journal} {blocked}"),
                &format!("blocked_tasks{journal} {tasks}"),
                &format!("blocked_oldest_open_seconds{journal} {age}"),
                &format!(r#"io_oldest_open_seconds{{device="d1"}} {age}"#),
            ],
        );
    }
}

#[test]
fn what_is_not_recorded_has_no_zeros() {
    let mut piece = piece();
    (piece.marker.recorded, piece.marker.not_recorded) =
        (Some("block".into()), Some("waits".into()));
    let page = page_after(&[&piece]);
    assert_has(&page, &[r#"subject_recorded{subject="waits"} 0"#]);
    assert!(!page.contains("blocked"), "{page}");
}

#[test]
fn a_record_loop_that_hangs_is_not_up() {
    let board = Board::new(&Segment::default());
    let before = Instant::now();
    board.post_status(&Status { events: 7, ..Status::default() });
    assert_has(&board.page(before, |status| status), &["up 1", "events_total 7"]);
    let later = board.page(Instant::now() + STATUS_LIFETIME, |status| status);
    assert_has(&later, &["up 0"]);
    assert!(!later.contains("events_total"), "{later}");
}

/// Its page is larger than a socket holds.
fn listen() -> SocketAddr {
    let listener = Listener::bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = listener.address;
    listener.start(0, || "#".repeat(16 << 20)).unwrap();
    address
}

fn send(address: SocketAddr, request: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    // The listener may refuse before it has read all.
    let _ = stream.write_all(request.as_bytes());
    stream
}

fn answer(mut stream: TcpStream) -> String {
    let mut bytes = Vec::new();
    // A refusal may be followed by a reset.
    let _ = stream.read_to_end(&mut bytes);
    String::from_utf8(bytes).unwrap()
}

#[test]
fn each_request_gets_its_status() {
    let (address, filler) = (listen(), "x".repeat(4 * MAX_REQUEST_BYTES));
    for (request, status) in [
        ("HEAD /metrics?any HTTP/1.1\r\n\r\n", "HTTP/1.1 200"),
        ("GET / HTTP/1.1\r\n\r\n", "HTTP/1.1 404"),
        ("POST /metrics HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n", "HTTP/1.1 405"),
        (&format!("GET /metrics HTTP/1.1\r\nFiller: {filler}"), "HTTP/1.1 431"),
        ("\x16\x03\x01 not HTTP\r\n\r\n", "HTTP/1.1 400"),
    ] {
        let answer = answer(send(address, request));
        assert!(answer.starts_with(status), "{status}: {answer}");
    }
}

#[test]
fn clients_that_neither_finish_nor_read_keep_nobody_out() {
    let (address, request) = (listen(), "GET /metrics HTTP/1.1\r\n\r\n");
    let oldest = send(address, "");
    let slow = ["GET /met", request].repeat(MAX_CONNECTIONS);
    let _slow = Vec::from_iter(slow.into_iter().map(|request| send(address, request)));
    let page = answer(send(address, request));
    assert_eq!(page.split_once("\r\n\r\n").unwrap().1.len(), 16 << 20);
    oldest.set_nonblocking(true).unwrap();
    assert_eq!((&oldest).read(&mut [0]).unwrap(), 0);
}
