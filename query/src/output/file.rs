//! A result file that appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use iorec_analysis::error::Error as AnalysisError;
use iorec_analysis::scratch::{Scratch, ScratchFolder, folder_of};

use crate::error::Error;

/// Its name in the scratch folder.
const UNFINISHED: &str = "result";

pub struct OutputFile {
    path: PathBuf,
    /// `None` for standard output, a pipe or a device, which cannot be replaced.
    unfinished: Option<ScratchFolder>,
    writer: BufWriter<Box<dyn Write + Send>>,
}

impl OutputFile {
    /// `-` is standard output.
    pub fn create(path: &Path, scratch: &Scratch) -> Result<Self, Error> {
        let open = || -> io::Result<(Box<dyn Write + Send>, _)> {
            if path == Path::new("-") {
                return Ok((Box::new(io::stdout()), None));
            }
            if fs::symlink_metadata(path).is_ok_and(|found| !found.is_file()) {
                return Ok((Box::new(File::create(path)?), None));
            }
            let folder = scratch.folder_in(folder_of(path)).map_err(|error| error.cause)?;
            Ok((Box::new(File::create(folder.join(UNFINISHED))?), Some(folder)))
        };
        let (writer, unfinished) = open().map_err(|cause| failed(path, cause))?;
        Ok(Self { path: path.to_owned(), unfinished, writer: BufWriter::new(writer) })
    }

    pub fn create_binary(path: &Path, scratch: &Scratch) -> Result<Self, Error> {
        if path == Path::new("-") && io::stdout().is_terminal() {
            return Err(Error::usage("that format is binary; send it to a file or a pipe"));
        }
        Self::create(path, scratch)
    }

    /// `written` is the outcome of writing its content.
    pub fn finish(mut self, written: Result<(), AnalysisError>) -> Result<(), Error> {
        written.map_err(|error| error.in_file(&self.path))?;
        let flushed = self.writer.flush();
        let persist = |folder: ScratchFolder| {
            folder.publish(|| fs::rename(folder.join(UNFINISHED), &self.path))
        };
        let result = flushed.and_then(|()| self.unfinished.map_or(Ok(()), persist));
        result.map_err(|cause| failed(&self.path, cause))
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

fn failed(path: &Path, cause: io::Error) -> Error {
    AnalysisError::Output(cause).in_file(path).into()
}
