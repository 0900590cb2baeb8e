//! A result file that appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use iorec_analysis::error::Error as AnalysisError;
use iorec_analysis::scratch::folder_of;
use tempfile::TempPath;

use crate::error::Error;

pub struct OutputFile {
    path: PathBuf,
    /// `None` for standard output, a pipe or a device, which cannot be replaced.
    unfinished: Option<TempPath>,
    writer: BufWriter<Box<dyn Write + Send>>,
}

impl OutputFile {
    /// `-` is standard output.
    pub fn create(path: &Path) -> Result<Self, Error> {
        let open = || -> io::Result<(Box<dyn Write + Send>, _)> {
            if path == Path::new("-") {
                return Ok((Box::new(io::stdout()), None));
            }
            if fs::symlink_metadata(path).is_ok_and(|found| !found.is_file()) {
                return Ok((Box::new(File::create(path)?), None));
            }
            let folder = folder_of(path);
            fs::metadata(folder)?;
            let mut builder = tempfile::Builder::new();
            builder.prefix(".ioquery-").permissions(fs::Permissions::from_mode(0o666));
            let (file, name) = builder.tempfile_in(folder)?.into_parts();
            Ok((Box::new(file), Some(name)))
        };
        let (writer, unfinished) = open().map_err(|cause| failed(path, cause))?;
        Ok(Self { path: path.to_owned(), unfinished, writer: BufWriter::new(writer) })
    }

    pub fn create_binary(path: &Path) -> Result<Self, Error> {
        if path == Path::new("-") && io::stdout().is_terminal() {
            return Err(Error::usage("that format is binary; send it to a file or a pipe"));
        }
        Self::create(path)
    }

    /// `written` is the outcome of writing its content.
    pub fn finish(mut self, written: Result<(), AnalysisError>) -> Result<(), Error> {
        written.map_err(|error| error.in_file(&self.path))?;
        let flushed = self.writer.flush();
        let persist = |name: TempPath| name.persist(&self.path).map_err(|error| error.error);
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
