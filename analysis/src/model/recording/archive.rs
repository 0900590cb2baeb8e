//! A bundle as one tar file.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use iorec_schema::layout::SegmentName;
use iorec_segment::ReadError;

use super::export_layout::MANIFEST;
use crate::error::Error;
use crate::scratch::{ScratchFolder, folder_of};
use crate::text::size;

/// An archive may unpack to so many times its size. An idle disk's segments are nearly all alike,
/// and pack over a hundred to one.
const MOST_GROWTH: u64 = 1000;
/// The same for any one file, whose content is compressed already.
const MOST_FILE_GROWTH: u64 = 10;
/// Either may be this much, if that is more.
const ALWAYS_ALLOWED_BYTES: u64 = 64 << 20;
/// What the smallest file takes on disk.
const BLOCK_BYTES: u64 = 4096;
/// An entry's headers, with its long names, are read into memory.
const MOST_HEADER_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub enum Archive {
    Uncompressed,
    Gzip,
    Zstd,
}

impl Archive {
    /// With the name that is left without the extension.
    pub fn named(path: &Path) -> Option<(Self, &str)> {
        let kinds = [
            (".tar", Self::Uncompressed),
            (".tar.gz", Self::Gzip),
            (".tgz", Self::Gzip),
            (".tar.zst", Self::Zstd),
        ];
        let name = path.file_name()?.to_str()?;
        kinds.into_iter().find_map(|(extension, kind)| Some((kind, name.strip_suffix(extension)?)))
    }

    /// Puts the files, named from `root`, into the folder `top`. No owner's name goes with them.
    pub fn pack(self, root: &Path, files: &[PathBuf], top: &str, out: &Path) -> io::Result<()> {
        let pack = |writer: &mut dyn Write| {
            let mut tar = tar::Builder::new(writer);
            tar.mode(tar::HeaderMode::Deterministic);
            files.iter().try_for_each(|file| {
                tar.append_path_with_name(root.join(file), Path::new(top).join(file))
            })?;
            tar.finish()
        };
        let mut file = File::create(out)?;
        match self {
            Self::Uncompressed => pack(&mut file),
            Self::Gzip => {
                let mut encoder = GzEncoder::new(file, Compression::fast());
                pack(&mut encoder).and_then(|()| encoder.try_finish())
            }
            Self::Zstd => {
                let mut encoder = zstd::Encoder::new(file, 1)?;
                pack(&mut encoder).and_then(|()| encoder.do_finish())
            }
        }
    }

    /// Takes out what makes it a recording. An entry that is too large is refused unread.
    pub fn unpack(self, path: &Path, folder: &ScratchFolder) -> Result<(), Error> {
        folder.stand_for(path);
        let unreadable = |cause| Error::from(ReadError::Io { path: path.to_owned(), cause });
        let file = File::open(path).map_err(unreadable)?;
        let packed_bytes = file.metadata().map_err(unreadable)?.len();
        let allow = |bytes: u64, growth: u64| {
            let most_bytes = packed_bytes.saturating_mul(growth).max(ALWAYS_ALLOWED_BYTES);
            let refusal = || Error::OversizedBundle { path: path.to_owned(), most_bytes };
            (bytes <= most_bytes).then_some(()).ok_or_else(refusal)
        };
        let end = Cell::new(MOST_HEADER_BYTES);
        let stream = self.decoder(BufReader::new(file)).map_err(unreadable)?;
        let mut tar = tar::Archive::new(Bounded { stream, position: 0, end: &end });
        let mut written_bytes = 0_u64;
        for entry in tar.entries().map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?;
            let name = needed_name(&entry);
            // A sparse file's size counts its holes, which are not in the archive.
            let stored_bytes = match entry.header().entry_type().is_gnu_sparse() {
                true => entry.header().entry_size().map_err(unreadable)?,
                false => entry.size(),
            };
            let entry_end = entry.raw_file_position().saturating_add(stored_bytes);
            if name.is_some() {
                allow(entry.size(), MOST_FILE_GROWTH)?;
                written_bytes = written_bytes.saturating_add(entry.size().max(BLOCK_BYTES));
            }
            allow(entry_end.max(written_bytes), MOST_GROWTH)?;
            end.set(entry_end.saturating_add(MOST_HEADER_BYTES));
            let Some(name) = name else { continue };
            let unwritable = |cause| Error::writing(folder_of(folder))(cause);
            let mut copy = File::create(folder.join(name)).map_err(unwritable)?;
            let mut content = BufReader::with_capacity(1 << 16, entry);
            while let piece @ [_, ..] = content.fill_buf().map_err(unreadable)? {
                let length = piece.len();
                copy.write_all(piece).map_err(unwritable)?;
                content.consume(length);
            }
        }
        if written_bytes == 0 {
            let why = "it is a tar archive with none of a recording's files; if it holds a capture, \
                       unpack it first with `tar -xf`";
            return Err(Error::Empty { path: path.to_owned(), why: why.into() });
        }
        Ok(())
    }

    fn decoder(self, file: BufReader<File>) -> io::Result<Box<dyn Read>> {
        Ok(match self {
            Self::Uncompressed => Box::new(file),
            Self::Gzip => Box::new(MultiGzDecoder::new(file)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(file)?),
        })
    }
}

/// Only files, and by their own names: no path or link in the archive is followed.
fn needed_name(entry: &tar::Entry<impl Read>) -> Option<String> {
    let (kind, path) = (entry.header().entry_type(), entry.path().ok()?);
    let name = path.file_name()?.to_string_lossy();
    let is_needed = SegmentName::parse(&name).is_some() || name == MANIFEST;
    (is_needed && (kind.is_file() || kind.is_gnu_sparse())).then(|| name.into_owned())
}

/// Fails past an end, which moves on with each entry that is accepted.
struct Bounded<'a> {
    stream: Box<dyn Read>,
    position: u64,
    end: &'a Cell<u64>,
}

impl Read for Bounded<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.end.get().saturating_sub(self.position);
        if left == 0 {
            let most = size(MOST_HEADER_BYTES as f64);
            return Err(io::Error::other(format!("an entry's name or header is over {most}")));
        }
        let read = (&mut self.stream).take(left).read(buffer)?;
        self.position += read as u64;
        Ok(read)
    }
}
