//! One stream of [`Trace`]s, in whichever form its file has.

use std::io;
use std::path::{Path, PathBuf};

use super::foreign::with_file;
use super::problem::{Flaws, Problem};
use super::remap_devices::RemapDevices;
use super::text::Text;
use super::window::Window;
use super::{binary, spill};
use crate::error::{Error, Place};
use crate::trace::Trace;

/// An error that is not the system's is a decoder's.
pub fn unreadable(path: &Path, offset: u64, cause: io::Error) -> Error {
    if cause.raw_os_error().is_some() {
        return Error::reading(path)(cause);
    }
    let reason = format!("it cannot be decompressed beyond here: {cause}");
    Error::Invalid { place: Place { path: path.to_owned(), offset }, reason }
}

pub enum Form {
    Binary,
    Text(Box<Text>),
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
    pub(super) fn new(name: &Path, window: Window, form: Form) -> Self {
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
            Form::Sorted => spill::next(window),
        };
        next.map_err(|problem| self.explain(problem))
    }

    #[cold]
    fn explain(&self, problem: Problem) -> Error {
        let place = Place { path: self.name.clone(), offset: self.window.offset };
        let reason = match problem {
            Problem::Io(cause) => return unreadable(&self.name, place.offset, cause),
            Problem::Invalid(reason) => reason,
            Problem::NoCapture(why) => {
                return Error::Foreign { why: with_file(&why, &place.path), path: place.path };
            }
        };
        Error::Invalid { place, reason }
    }
}
