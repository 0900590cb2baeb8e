//! Imports bytes, and reads the recording back.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use iorec_blktrace::{Error, Options, Report, import};
use iorec_schema::event::{Action, Event};
use iorec_schema::layout::SegmentName;
use iorec_schema::rows::Context;
use iorec_segment::{Local, SegmentFiles, list_files};
use tempfile::TempDir;

pub struct Imported {
    pub report: Report,
    pub rows: Vec<Event>,
    pub contexts: Vec<Context>,
}

pub fn folder_of(files: &[(String, Vec<u8>)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
    folder
}

pub fn import_bytes(bytes: impl AsRef<[u8]>) -> Result<Imported, Error> {
    let folder = folder_of(&[("capture".into(), bytes.as_ref().to_vec())]);
    import_paths(&[folder.path().join("capture")])
}

/// Also checks the progress, and that a failure leaves nothing behind.
pub fn import_paths(inputs: &[PathBuf]) -> Result<Imported, Error> {
    let (folder, mut steps) = (TempDir::new().unwrap(), Vec::new());
    let out = folder.path().join("rec");
    let result = import(inputs, &out, &Options::default(), None, &mut |step| steps.push(step));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), usize::from(result.is_ok()));
    let report = result?;
    assert!(steps.is_sorted_by_key(|step| step.done));
    assert!(steps.last().is_some_and(|step| step.done == step.total));

    let mut segments = Vec::new();
    list_files(&out, |folder, file| {
        if let Some((name, "segment")) = SegmentName::parse(file) {
            segments.push(SegmentFiles::open(Arc::new(Local), folder, &name).unwrap());
        }
    })
    .unwrap();
    segments.sort_by_key(|segment| segment.marker.sequence);
    assert_eq!(segments.len() as u64, report.segments);
    let (mut rows, mut contexts, mut group) = (Vec::new(), Vec::new(), Vec::new());
    for segment in segments {
        contexts = segment.rows::<Context>().unwrap();
        let mut reader = segment.events(contexts.len()).unwrap();
        while reader.as_mut().is_some_and(|reader| reader.read_group(&mut group).unwrap()) {
            rows.extend(&group);
        }
    }
    Ok(Imported { report, rows, contexts })
}

impl Imported {
    pub fn warns(&self, words: &str) -> bool {
        self.report.warnings.iter().any(|warning| warning.contains(words))
    }

    /// The first sector and the Q2C of each I/O that completed, sorted.
    pub fn latencies(&self) -> Vec<(i64, i64)> {
        // Each I/O's sector, start and end. By id: each bio's I/O, and each request's I/Os.
        let mut ios = Vec::new();
        let (mut io_of, mut carried) = (HashMap::new(), HashMap::<_, Vec<usize>>::new());
        for row in &self.rows {
            match row.action {
                Action::Queue => {
                    io_of.insert(row.id, ios.len());
                    ios.push((row.extent.unwrap().sector, row.ts_ns, None));
                }
                Action::Split => drop(io_of.insert(row.id, io_of[&row.peer])),
                Action::Link => carried.entry(row.peer).or_default().extend(io_of.remove(&row.id)),
                Action::Complete | Action::UnsentComplete | Action::ForgetRequest => {
                    let linked = carried.remove(&row.id).unwrap_or_default();
                    for io in linked.into_iter().chain(io_of.remove(&row.id)) {
                        ios[io].2 = Some(row.ts_ns).filter(|_| row.action != Action::ForgetRequest);
                    }
                }
                _ => {}
            }
        }
        let ended = ios.into_iter().filter_map(|(sector, start, end)| Some((sector, end? - start)));
        let mut latencies: Vec<_> = ended.collect();
        latencies.sort_unstable();
        latencies
    }
}
