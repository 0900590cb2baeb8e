//! A program that was written against a release keeps working.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixListener;
use std::path::Path;

use iorec_compat::{Listing, files_under, folders_in, list_commands};
use serde_json::json;

use crate::collector::{Collector, MAX_FILE_BYTES, TOKEN};
use crate::program::{program, run, stored, try_run};

/// The program names every key when it refuses one, before it does anything else.
fn config_keys(command: &str) -> Listing {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "no_such_key = 1").unwrap();
    let refusal = try_run(&[command, "--config", file.path().to_str().unwrap()]).stderr;
    let refusal = String::from_utf8(refusal).unwrap();
    let (_, keys) = refusal.split_once("the keys are: ").unwrap_or_else(|| panic!("{refusal}"));
    keys.trim().split(", ").map(|key| format!("iorec {command}: config key {key}")).collect()
}

/// A socket stands in for the recorder, with an answer that leaves out all that it can. So this is
/// also a newer `iorec status` asking an older recorder.
fn status(format: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let listener = UnixListener::bind(folder.path().join(".control")).unwrap();
    std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        BufReader::new(&stream).read_line(&mut String::new()).unwrap();
        let status = json!({ "write_error": "full", "upload": { "error": "refused" } });
        writeln!(stream, "{}", json!({ "Status": status })).unwrap();
    });
    run(&["status", "--out", folder.path().to_str().unwrap(), "--format", format])
}

fn status_outputs() -> Listing {
    let mut listing = Listing::default();
    listing.add_json("iorec status --format json", &serde_json::from_str(&status("json")).unwrap());
    for line in status("prometheus").lines() {
        match line.strip_prefix("# TYPE ").and_then(|rest| rest.split_once(' ')) {
            Some((name, kind)) => listing.add(format!("metric {name}: is a {kind}")),
            None if line.starts_with('#') => {}
            // With its labels, as one more would make it another series.
            None => listing.add(format!("metric {}: series", line.rsplit_once(' ').unwrap().0)),
        }
    }
    listing
}

fn routes() -> Listing {
    let out = tempfile::tempdir().unwrap();
    let collector = Collector::start(out.path());
    let files = files_under(&stored().join("recordings/format-2"));
    let [content, other] = [&files[0], &files[1]].map(|file| fs::read(file).unwrap());
    let route = format!("/v1/db-1/{}", files[0].file_name().unwrap().display());
    let with_length =
        |length: usize| format!("Authorization: Bearer {TOKEN}\r\nContent-Length: {length}");
    let chunked = format!("Authorization: Bearer {TOKEN}\r\nTransfer-Encoding: chunked");
    let exchanges = [
        ("HEAD of an absent file", collector.request("HEAD", &route, b"")),
        ("PUT of what is not Parquet", collector.request("PUT", &route, b"some other content")),
        ("PUT of a new file", collector.request("PUT", &route, &content)),
        ("PUT of the same file", collector.request("PUT", &route, &content)),
        ("PUT of another file by that name", collector.request("PUT", &route, &other)),
        ("HEAD of a stored file", collector.request("HEAD", &route, b"")),
        ("PUT by a name that is not iorec's", collector.request("PUT", "/v1/db-1/notes.txt", b"")),
        ("PUT without the token", collector.request_with("PUT", &route, "Content-Length: 0", b"")),
        ("PUT without a length", collector.request_with("PUT", &route, &chunked, b"0\r\n\r\n")),
        (
            "PUT of too large a file",
            collector.request_with("PUT", &route, &with_length(MAX_FILE_BYTES + 1), b""),
        ),
    ];
    let mut listing = Listing::default();
    for (request, response) in exchanges {
        let subject = format!("route /v1/HOST/FILE: {request}");
        listing.add(format!("{subject} gives {}", response.status));
        for header in response.headers.iter().filter(|header| header.starts_with("iorec-")) {
            listing.add(format!("{subject} gives {header}"));
        }
    }
    listing
}

#[test]
fn nothing_of_a_released_interface_is_gone_or_changed() {
    let mut listing = list_commands(&program(), &["iorec"]);
    let hidden = list_commands(&program(), &["iorec", "manual"]);
    listing.extend([hidden, config_keys("record"), config_keys("collect")]);
    listing.extend([status_outputs(), routes()]);
    listing.write(&Path::new(env!("CARGO_TARGET_TMPDIR")).join("iorec.txt"));
    for release in folders_in(&stored().join("releases")) {
        listing.assert_keeps(&release.join("iorec.txt"));
    }
}

#[test]
fn a_released_rings_snapshots_are_listed_with_what_fired() {
    for release in folders_in(&stored().join("releases")) {
        let ring = release.join("recording");
        let listed = run(&["snapshot", "list", "--out", ring.to_str().unwrap()]);
        for snapshot in folders_in(&ring.join("snapshots")) {
            let name = snapshot.file_name().unwrap().to_str().unwrap();
            let mut lines = listed.lines().skip_while(|line| !line.starts_with(name));
            assert!(lines.next().is_some_and(|line| line.contains(" from ")), "{listed}");
            assert!(lines.next().is_some_and(|line| line.starts_with("  20")), "{listed}");
        }
    }
}
