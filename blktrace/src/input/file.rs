//! Opens one of a capture's files, as often as an import needs.

use std::cell::Cell;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::binary;
use super::problem::Flaws;
use super::reader::{Form, Reader, unreadable};
use super::sort::Runs;
use super::window::{FilePart, Window};
use crate::error::Error;

/// Opens what the input `-` stands for.
pub type StandardInput = fn() -> Box<dyn io::Read>;

/// A file that can be read more than once.
pub struct Input {
    /// What the user calls it.
    pub name: PathBuf,
    path: PathBuf,
    /// Its size when first seen. A capture that is still running is read up to there.
    pub bytes: u64,
    /// Its records, if they had to be sorted.
    sorted: Option<Runs>,
    bytes_read: Rc<Cell<u64>>,
}

impl Input {
    /// Standard input or a pipe is first copied to `copy`.
    pub fn new(
        path: &Path,
        copy: &Path,
        bytes_read: &Rc<Cell<u64>>,
        standard_input: Option<StandardInput>,
    ) -> Result<Self, Error> {
        let is_standard = path == Path::new("-");
        let name = if is_standard { Path::new("standard input") } else { path };
        if !is_standard && path.is_file() {
            return Self::of_file(name, path, bytes_read);
        }
        let mut source: Box<dyn io::Read> = match (is_standard, standard_input) {
            (true, Some(open)) => open(),
            (true, None) => return Err(Error::reading(name)(io::ErrorKind::Unsupported.into())),
            (false, _) => Box::new(File::open(path).map_err(Error::reading(path))?),
        };
        let mut file = File::create(copy).map_err(Error::writing(copy))?;
        io::copy(&mut source, &mut file).map_err(Error::writing(copy))?;
        Self::of_file(name, copy, bytes_read)
    }

    pub(super) fn of_file(
        name: &Path,
        path: &Path,
        bytes_read: &Rc<Cell<u64>>,
    ) -> Result<Self, Error> {
        Ok(Self {
            name: name.to_owned(),
            path: path.to_owned(),
            bytes: path.metadata().map_err(Error::reading(name))?.len(),
            sorted: None,
            bytes_read: Rc::clone(bytes_read),
        })
    }

    /// Reads the file as it is, sorted or not.
    pub fn read(&self) -> Result<Reader, Error> {
        let bytes_read = Rc::clone(&self.bytes_read);
        let file = FilePart { path: self.path.clone(), unread: 0..self.bytes, bytes_read };
        let open = || {
            let mut window = Window::new(file).decompressed()?;
            let head = window.peek(4)?;
            // An idle CPU's file is empty, or all padding.
            if binary::identify(head).is_some() || head.iter().take(4).all(|&byte| byte == 0) {
                return Ok((window, Form::Binary));
            }
            let mut decoder = DecodeReaderBytesBuilder::new();
            decoder.utf8_passthru(true).strip_bom(true);
            Ok((window.through(|rest| Ok(decoder.build(rest)))?, Form::Text(Box::default())))
        };
        let (window, form) = open().map_err(|cause| unreadable(&self.name, 0, cause))?;
        Ok(Reader::new(&self.name, window, form))
    }

    /// Sorts the records into the file `spill`, for [`Self::read_in_order`].
    pub fn sort(&mut self, spill: &Path) -> Result<Flaws, Error> {
        let mut reader = self.read()?;
        self.sorted = Some(Runs::write(&mut reader, spill)?);
        Ok(reader.flaws)
    }

    /// Streams that are each in order of time.
    pub fn read_in_order(&self) -> Result<Vec<Reader>, Error> {
        match &self.sorted {
            Some(runs) => Ok(runs.readers(&self.name)),
            None => Ok(vec![self.read()?]),
        }
    }
}
