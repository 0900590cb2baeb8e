//! The collector takes what older and newer recorders send.

use std::io::{BufReader, Write};
use std::net::TcpStream;
use std::path::Path;

use super::recordings::{Files, assert_same, has_table, newer, older, uploaded};
use super::wire::{RunningCollector, head_request, header, put_request, read_body, read_head};

/// Speaks as the uploader of release 0.1.0 does, on one connection.
struct OldUploader(BufReader<TcpStream>);

impl OldUploader {
    fn connect(collector: &RunningCollector) -> Self {
        Self(BufReader::new(TcpStream::connect(collector.address).unwrap()))
    }

    /// Sends a HEAD, or a PUT if there is content. Returns the status.
    fn request(&mut self, path: &Path, content: Option<&[u8]>) -> u16 {
        let address = self.0.get_ref().peer_addr().unwrap();
        let file = path.file_name().unwrap().to_str().unwrap();
        let request = match content {
            None => head_request(address, file).into_bytes(),
            Some(content) => {
                [put_request(address, file, content.len()).as_bytes(), content].concat()
            }
        };
        self.0.get_mut().write_all(&request).unwrap();
        let head = read_head(&mut self.0);
        if content.is_some() {
            read_body(&mut self.0, &head);
        }
        // Without it, that uploader takes the server for something other than a collector.
        assert!(header(&head, "iorec-max-file").unwrap().parse::<u64>().is_ok(), "{head}");
        head.split(' ').nth(1).unwrap().parse().unwrap()
    }

    /// Oldest first, with each marker after the rest of its segment.
    fn send_all(&mut self, files: &Files) {
        let mut files = Vec::from_iter(files);
        files.sort_by_key(|(path, _)| {
            (path.with_extension("").with_extension(""), has_table(path, "segment"))
        });
        for (path, content) in files {
            assert_eq!(self.request(path, None), 404, "{}", path.display());
            assert_eq!(self.request(path, Some(content)), 201, "{}", path.display());
        }
    }
}

#[test]
fn an_older_recorder_s_files_are_stored_as_they_are() {
    let (collector, files) = (RunningCollector::start(1 << 30), uploaded(&older()));
    let mut uploader = OldUploader::connect(&collector);
    uploader.send_all(&files);
    assert_same(&collector.files(), &files);

    // These are the other answers on which that uploader acts.
    let [(path, content), (_, other)] = files.iter().take(2).collect::<Vec<_>>()[..] else {
        panic!("the recordings have files");
    };
    assert_eq!(uploader.request(path, None), 200);
    assert_eq!(uploader.request(path, Some(content)), 200);
    assert_eq!(uploader.request(path, Some(other)), 409);
    assert_eq!(uploader.request(path, Some(&content[..100])), 422);
    assert_same(&collector.files(), &files);
}

#[test]
fn so_are_a_newer_recorder_s_tables_and_columns() {
    let (collector, files) = (RunningCollector::start(1 << 30), uploaded(&newer()));
    OldUploader::connect(&collector).send_all(&files);
    assert_same(&collector.files(), &files);
}

#[test]
fn an_unknown_table_is_deleted_with_its_segment() {
    let (collector, files) = (RunningCollector::start(256 << 10), uploaded(&newer()));
    OldUploader::connect(&collector).send_all(&files);
    let segments_with = |files: &Files, table| {
        let paths = files.keys().filter(|path| has_table(path, table));
        Vec::from_iter(paths.map(|path| path.with_extension("").with_extension("")))
    };
    let left = segments_with(&collector.files(), "segment");
    assert!((1..segments_with(&files, "segment").len()).contains(&left.len()), "{left:?}");
    assert_eq!(segments_with(&collector.files(), "unknown_to_this_release"), left);
}
