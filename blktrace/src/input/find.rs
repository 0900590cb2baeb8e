//! Which files a path stands for.

use std::ffi::OsStr;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::file::Input;
use crate::error::{Error, Place};
use crate::trace::Trace;

pub const EMPTY_FILE: &str = "it is an empty file; check that what wrote it succeeded, and if it is \
                              one CPU's file, give the capture's base name";

/// Whether `path` is `-`, a capture, the base name of one or a folder that holds one. It reads at
/// most the start of a file, and nothing from a pipe.
pub fn is_capture(path: &Path) -> bool {
    match find(path) {
        Ok(files) => files.iter().any(|file| {
            !file.is_file() || cpu_file_name(file).is_some() || begins_as_capture(file)
        }),
        // The import will say which they are.
        Err(Error::SeveralCaptures(_)) => true,
        Err(_) => false,
    }
}

/// What a regular file is, and what to do with it, for someone who wanted a recording.
pub fn describe_file(path: &Path) -> Result<String, Error> {
    match first_record(path) {
        Ok(Some(_)) => {
            Ok("it is another tool's trace; `ioquery import` makes a recording of it".into())
        }
        Ok(None) if path.metadata().is_ok_and(|file| file.len() == 0) => Ok(EMPTY_FILE.into()),
        Ok(None) => Ok("it is cut short before its first record, or holds only zeros".into()),
        Err(Error::Foreign { why, .. }) => Ok(why),
        Err(Error::Invalid { place, reason }) => {
            Ok(format!("at offset {}, {reason}", place.offset))
        }
        Err(error) => Err(error),
    }
}

fn begins_as_capture(path: &Path) -> bool {
    matches!(first_record(path), Ok(Some(_)))
}

fn first_record(path: &Path) -> Result<Option<Trace>, Error> {
    Input::of_file(path, path, &Rc::default())?.read()?.next()
}

/// The base name and CPU of `BASE.blktrace.CPU`, which may be compressed.
pub fn cpu_file_name(path: &Path) -> Option<(&[u8], u32)> {
    const INFIX: &[u8] = b".blktrace.";
    let name = path.file_name()?.as_encoded_bytes();
    let name = name.strip_suffix(b".gz").or(name.strip_suffix(b".zst")).unwrap_or(name);
    let base_length = memchr::memmem::rfind(name, INFIX)?;
    let cpu = str::from_utf8(&name[base_length + INFIX.len()..]).ok()?.parse().ok()?;
    // macOS leaves a ._ file beside each real one.
    (!name.starts_with(b"._")).then_some((&name[..base_length], cpu))
}

pub fn find(path: &Path) -> Result<Vec<PathBuf>, Error> {
    if path == Path::new("-") {
        return Ok(vec![path.to_owned()]);
    }
    match path.metadata() {
        Ok(found) if found.is_dir() => in_folder(path),
        Ok(found) if found.is_file() || found.file_type().is_fifo() => Ok(vec![path.to_owned()]),
        // Such as /dev/sda, which blktrace takes.
        Ok(_) => Err(Error::Invalid {
            place: Place { path: path.to_owned(), offset: 0 },
            reason: "this is a device or a socket, and not a capture".into(),
        }),
        Err(error) if error.kind() == ErrorKind::NotFound => by_base_name(path),
        Err(error) => Err(Error::reading(path)(error)),
    }
}

fn by_base_name(path: &Path) -> Result<Vec<PathBuf>, Error> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    let name = path.file_name().map_or(&[][..], OsStr::as_encoded_bytes);
    let name = name.strip_suffix(b".").unwrap_or(name);
    let wanted = name.strip_suffix(b".blktrace").unwrap_or(name);
    let mut files = files_in(folder.unwrap_or(Path::new("."))).unwrap_or_default();
    files.retain(|file| cpu_file_name(file).is_some_and(|(base, _)| base == wanted));
    if files.is_empty() { Err(Error::Missing { path: path.to_owned() }) } else { Ok(files) }
}

/// A dump or text beside per-CPU files was made from them, and would only repeat them.
fn in_folder(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let (per_cpu, mut others): (Vec<_>, Vec<_>) =
        files_in(folder)?.into_iter().partition(|file| cpu_file_name(file).is_some());
    if !per_cpu.is_empty() {
        return Ok(per_cpu);
    }
    // A recording that a capture was exported or copied into is still a recording.
    let is_recording = fs::read_dir(folder).into_iter().flatten().flatten().any(|entry| {
        let files = files_in(&entry.path()).unwrap_or_default();
        files.iter().any(|file| file.to_string_lossy().ends_with(".segment.parquet"))
    });
    others.retain(|file| {
        !is_recording && file.extension() != Some("parquet".as_ref()) && begins_as_capture(file)
    });
    match &others[..] {
        [] => Err(Error::NoCapture(folder.to_owned())),
        [_] => Ok(others),
        [first, second, ..] => Err(Error::SeveralCaptures(format!(
            "{} and {} are each one",
            first.display(),
            second.display()
        ))),
    }
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let list = || fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect();
    let listed: std::io::Result<Vec<_>> = list();
    let mut files = listed.map_err(Error::reading(folder))?;
    files.retain(|file| file.is_file());
    files.sort();
    Ok(files)
}
