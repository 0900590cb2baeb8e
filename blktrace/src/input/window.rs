//! Buffered bytes from a file, decompressed if need be.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Cursor, ErrorKind, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::rc::Rc;

const BUFFER_BYTES: usize = 32 << 10;

/// Part of a file. It is opened for each read, as a capture can have more files than a process.
pub struct FilePart {
    pub path: PathBuf,
    pub unread: Range<u64>,
    /// A running total, for progress.
    pub bytes_read: Rc<Cell<u64>>,
}

impl Read for FilePart {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = (self.unread.end - self.unread.start).min(buffer.len() as u64) as usize;
        let read = File::open(&self.path)?.read_at(&mut buffer[..wanted], self.unread.start)?;
        self.unread.start += read as u64;
        self.bytes_read.set(self.bytes_read.get() + read as u64);
        Ok(read)
    }
}

pub struct Window {
    source: Box<dyn Read>,
    buffer: Vec<u8>,
    unread: Range<usize>,
    has_ended: bool,
    /// Bytes consumed so far.
    pub offset: u64,
    /// A compressed stream ended early.
    pub is_cut: bool,
}

impl Window {
    pub fn new(source: impl Read + 'static) -> Self {
        Self {
            source: Box::new(source),
            buffer: vec![0; BUFFER_BYTES],
            unread: 0..0,
            has_ended: false,
            offset: 0,
            is_cut: false,
        }
    }

    pub fn decompressed(mut self) -> io::Result<Self> {
        match self.peek(4)? {
            [0x1f, 0x8b, ..] => self.through(|rest| Ok(flate2::read::MultiGzDecoder::new(rest))),
            // pzstd begins with a skippable frame.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                self.through(zstd::Decoder::new)
            }
            _ => self.without_atrace_packing(),
        }
    }

    /// `atrace -z` prints a line or two, and then a zlib stream.
    fn without_atrace_packing(mut self) -> io::Result<Self> {
        const MARK: &[u8] = b"TRACE:\n\x78";
        const MAX_LEAD_BYTES: usize = 256;
        let head = self.peek(MAX_LEAD_BYTES)?;
        let Some(start) = memchr::memmem::find(&head[..head.len().min(MAX_LEAD_BYTES)], MARK)
        else {
            return Ok(self);
        };
        self.consume(start + MARK.len() - 1);
        self.through(|rest| Ok(flate2::read::ZlibDecoder::new(rest)))
    }

    /// Passes what is unread through a decoder.
    pub fn through<R: Read + 'static>(
        self,
        decoder: impl FnOnce(Box<dyn Read>) -> io::Result<R>,
    ) -> io::Result<Self> {
        let buffered = Cursor::new(self.buffer[self.unread].to_vec());
        let rest = if self.has_ended { Box::new(io::empty()) } else { self.source };
        Ok(Self { is_cut: self.is_cut, ..Self::new(decoder(Box::new(buffered.chain(rest)))?) })
    }

    /// What is buffered, which is less than `wanted` only at the end.
    #[inline]
    pub fn peek(&mut self, wanted: usize) -> io::Result<&[u8]> {
        if self.unread.len() < wanted {
            self.fill(wanted)?;
        }
        Ok(&self.buffer[self.unread.clone()])
    }

    #[inline]
    pub fn consume(&mut self, bytes: usize) {
        self.unread.start += bytes;
        self.offset += bytes as u64;
    }

    #[cold]
    fn fill(&mut self, wanted: usize) -> io::Result<()> {
        if self.has_ended {
            return Ok(());
        }
        self.buffer.copy_within(self.unread.clone(), 0);
        self.unread = 0..self.unread.len();
        self.buffer.resize(self.buffer.len().max(wanted), 0);
        while self.unread.end < wanted && !self.has_ended {
            match self.source.read(&mut self.buffer[self.unread.end..]) {
                Ok(0) => self.has_ended = true,
                Ok(read) => self.unread.end += read,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                    (self.has_ended, self.is_cut) = (true, true);
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}
