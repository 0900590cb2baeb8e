//! A bundle as one tar file.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use iorec_segment::ReadError;

use super::export_layout::MANIFEST;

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

    /// Takes out what makes it a recording.
    pub fn unpack(self, path: &Path, folder: &Path) -> Result<(), ReadError> {
        let unpack = || {
            let file = BufReader::new(File::open(path)?);
            let reader: Box<dyn Read> = match self {
                Self::Uncompressed => Box::new(file),
                Self::Gzip => Box::new(MultiGzDecoder::new(file)),
                Self::Zstd => Box::new(zstd::Decoder::with_buffer(file)?),
            };
            for entry in tar::Archive::new(reader).entries()? {
                let mut entry = entry?;
                let name =
                    entry.path()?.file_name().unwrap_or_default().to_string_lossy().into_owned();
                // Only regular files, and by their own names: no path or link in the archive is followed.
                let is_needed =
                    iorec_schema::layout::SegmentName::parse(&name).is_some() || name == MANIFEST;
                if is_needed && entry.header().entry_type().is_file() {
                    io::copy(&mut entry, &mut File::create(folder.join(name))?)?;
                }
            }
            Ok(())
        };
        unpack().map_err(|cause| ReadError::Io { path: path.to_owned(), cause })
    }
}
