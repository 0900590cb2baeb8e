//! Sorts a file that is out of order, such as the output of `blktrace -o -`, in bounded memory.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::reader::{Form, Reader};
use super::spill::{RECORD_BYTES, pack};
use super::window::{FilePart, Window};
use crate::error::Error;

const RUN_RECORDS: usize = 1 << 19;

/// A file of records, each range of which is sorted.
pub struct Runs {
    path: PathBuf,
    ranges: Vec<Range<u64>>,
}

impl Runs {
    pub fn write(reader: &mut Reader, path: &Path) -> Result<Self, Error> {
        let mut file = BufWriter::new(File::create(path).map_err(Error::writing(path))?);
        let (mut ranges, mut run) = (Vec::<Range<u64>>::new(), Vec::new());
        let mut has_ended = false;
        while !has_ended {
            while !has_ended && run.len() < RUN_RECORDS {
                let next = reader.next()?;
                has_ended = next.is_none();
                run.extend(next);
            }
            run.sort_by_key(|trace| trace.time_ns);
            let start = ranges.last().map_or(0, |last| last.end);
            ranges.push(start..start + (run.len() * RECORD_BYTES) as u64);
            for trace in run.drain(..) {
                let bytes = pack(&trace).map(u64::to_le_bytes);
                file.write_all(bytes.as_flattened()).map_err(Error::writing(path))?;
            }
        }
        file.flush().map_err(Error::writing(path))?;
        Ok(Self { path: path.to_owned(), ranges })
    }

    pub fn readers(&self, name: &Path) -> Vec<Reader> {
        let reader = |range: &Range<u64>| {
            let (path, unread) = (self.path.clone(), range.clone());
            let window = Window::new(FilePart { path, unread, bytes_read: Rc::default() });
            Reader::new(name, window, Form::Sorted)
        };
        self.ranges.iter().map(reader).collect()
    }
}
