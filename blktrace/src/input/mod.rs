//! Turns the files that a user names into streams of [`Trace`]s.

mod binary;
mod find;
mod line;
mod merge;
mod remap_devices;
mod sort;
mod text;
mod window;

use std::cell::Cell;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use encoding_rs_io::DecodeReaderBytesBuilder;

pub use self::find::{cpu_file_name, find, is_capture};
pub use self::merge::Merge;
use self::remap_devices::RemapDevices;
use self::sort::Runs;
use self::text::Text;
use self::window::{FilePart, Window};
use crate::error::{Error, Place};
use crate::trace::Trace;

/// What was wrong with a file that could be read all the same.
#[derive(Clone, Debug, Default)]
pub struct Flaws {
    /// The offset at which its whole records or lines end, if something else follows.
    pub cut_at: Option<u64>,
    pub unknown_lines: u64,
    /// Its number and text.
    pub first_unknown: Option<(u64, String)>,
    /// As blktrace's pasted summary says.
    pub dropped: u64,
}

enum Problem {
    Io(io::Error),
    Invalid(String),
    NoCapture,
}

impl From<io::Error> for Problem {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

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
    pub fn new(path: &Path, copy: &Path, bytes_read: &Rc<Cell<u64>>) -> Result<Self, Error> {
        let is_standard = path == Path::new("-");
        let name = if is_standard { Path::new("standard input") } else { path };
        if !is_standard && path.is_file() {
            return Self::of_file(name, path, bytes_read);
        }
        let mut source: Box<dyn io::Read> = match is_standard {
            true => Box::new(io::stdin()),
            false => Box::new(File::open(path).map_err(Error::reading(path))?),
        };
        let mut file = File::create(copy).map_err(Error::writing(copy))?;
        io::copy(&mut source, &mut file).map_err(Error::writing(copy))?;
        Self::of_file(name, copy, bytes_read)
    }

    fn of_file(name: &Path, path: &Path, bytes_read: &Rc<Cell<u64>>) -> Result<Self, Error> {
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
            Ok((window.through(|rest| Ok(decoder.build(rest)))?, Form::Text(Text::default())))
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

/// An error that is not the system's is a decoder's.
fn unreadable(path: &Path, offset: u64, cause: io::Error) -> Error {
    if cause.raw_os_error().is_some() {
        return Error::reading(path)(cause);
    }
    let reason = format!("it cannot be decompressed beyond here: {cause}");
    Error::Invalid { place: Place { path: path.to_owned(), offset }, reason }
}

enum Form {
    Binary,
    Text(Text),
    Sorted,
}

pub struct Reader {
    name: PathBuf,
    window: Window,
    form: Form,
    remaps: RemapDevices,
    pub flaws: Flaws,
}

impl Reader {
    fn new(name: &Path, window: Window, form: Form) -> Self {
        Self {
            name: name.to_owned(),
            window,
            form,
            remaps: RemapDevices::default(),
            flaws: Flaws::default(),
        }
    }

    pub fn is_text(&self) -> bool {
        matches!(self.form, Form::Text(_))
    }

    /// Not to be called again after it has returned `None`.
    #[inline]
    pub fn next(&mut self) -> Result<Option<Trace>, Error> {
        let Self { window, remaps, flaws, .. } = self;
        let next = match &mut self.form {
            Form::Binary => remaps.next(|| binary::next(window, flaws)),
            Form::Text(text) => remaps.next(|| text.next(window, flaws)),
            Form::Sorted => sort::next(window),
        };
        next.map_err(|problem| self.explain(problem))
    }

    #[cold]
    fn explain(&self, problem: Problem) -> Error {
        let mut place = Place { path: self.name.clone(), offset: self.window.offset };
        let reason = match problem {
            Problem::Io(cause) => return unreadable(&self.name, place.offset, cause),
            Problem::Invalid(reason) => reason,
            Problem::NoCapture => {
                place.offset = 0;
                let reason = "this is neither a blktrace capture nor blkparse's default output";
                match &self.flaws.first_unknown {
                    Some((line, text)) if !text.contains(char::REPLACEMENT_CHARACTER) => {
                        format!("{reason}; line {line} is \"{text}\"")
                    }
                    _ => reason.to_owned(),
                }
            }
        };
        Error::Invalid { place, reason }
    }
}
