//! Reads the kernel's log from /dev/kmsg, without ever waiting.

mod record;
#[cfg(test)]
mod tests;
mod topic;

use std::fs::{File, OpenOptions};
use std::io::{ErrorKind, Read, Seek, SeekFrom};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use iorec_schema::readings::LogLine;

use self::record::Record;
use self::topic::Topic;
use super::inventory::Inventory;
use crate::host::clock::Clock;
use crate::host::selection::Selection;

/// Records that one turn of the record loop reads, of any topic.
const MAX_READS: usize = 512;
/// Lines that are kept in a second.
const MAX_LINES: usize = 200;
/// Of those, the reports of single failed I/Os, which come in floods and must not crowd out the cause.
/// The kernel's own rate limits let a failing SCSI disk write about 60.
const MAX_ERROR_LINES: usize = 150;
const SECOND_NS: i64 = 1_000_000_000;
/// A read into less than the longest record fails.
const RECORD_BYTES: usize = 8192;
/// The log's clock is not steered, and NTP steers ours by at most one part in this many.
const SLEW: i64 = 2000;

/// Lines that were lost.
pub struct Dropped {
    pub during: (i64, i64),
    pub lines: i64,
}

pub struct KernelLog {
    file: File,
    clock: Clock,
    sequence: Option<u64>,
    /// When the log was last found to have no more.
    emptied_ns: i64,
    /// Whether the last look found nothing, and no error.
    is_quiet: bool,
    /// What led from the log's clock to ours at the last record, and that record's time.
    offset: Option<(i64, i64)>,
    /// When the present second began, and the lines that it has had.
    allowance: (i64, usize),
}

impl KernelLog {
    pub fn open(root: &Path, clock: Clock) -> Result<Self, String> {
        let mut options = OpenOptions::new();
        let opened = options.read(true).custom_flags(libc::O_NONBLOCK).open(root.join("dev/kmsg"));
        let opened = opened.and_then(|mut file| file.seek(SeekFrom::End(0)).map(|_| file));
        let file = opened.map_err(|error| match error.kind() {
            ErrorKind::PermissionDenied => {
                "/dev/kmsg may not be read: that takes CAP_SYSLOG, and access to the device".into()
            }
            _ => format!("/dev/kmsg cannot be read: {error}"),
        })?;
        Ok(Self {
            file,
            clock,
            sequence: None,
            emptied_ns: clock.now_ns(),
            is_quiet: true,
            offset: None,
            allowance: (0, 0),
        })
    }

    /// The first line after a pause is read at once, which tells its time. A flood wakes nobody.
    pub fn file_to_watch(&self) -> Option<BorrowedFd<'_>> {
        self.is_quiet.then(|| self.file.as_fd())
    }

    /// The new lines about storage that the selection covers.
    pub fn read(
        &mut self,
        inventory: &mut Inventory,
        selection: &Selection,
    ) -> (Vec<LogLine>, Option<Dropped>) {
        let (since_ns, began_ns) = (self.emptied_ns, self.clock.now_ns());
        let (mut lines, mut dropped, mut buffer) = (Vec::new(), 0, [0; RECORD_BYTES]);
        self.is_quiet = false;
        for reads in 0..MAX_READS {
            let length = match self.file.read(&mut buffer) {
                Ok(length @ 1..) => length,
                // Records were overwritten. The next one's number says how many.
                Err(error) if error.kind() == ErrorKind::BrokenPipe => continue,
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    (self.emptied_ns, self.is_quiet) = (began_ns, reads == 0);
                    break;
                }
                _ => break,
            };
            let text = String::from_utf8_lossy(&buffer[..length]);
            let Some(record) = Record::parse(&text) else { continue };
            let last = self.sequence.replace(record.sequence);
            dropped += last.map_or(0, |last| record.sequence.saturating_sub(last + 1)) as i64;
            let ts_ns = self.place(record.logged_ns, self.clock.now_ns());
            let Some(topic) = Topic::of(&record) else { continue };
            if lines.is_empty() {
                inventory.refresh();
            }
            let Some(device) = topic.device(&record, inventory, selection) else { continue };
            if self.admits(ts_ns, topic::is_about_one_io(record.message)) {
                let (level, message) = (record.level.to_owned(), record.safe_message());
                lines.push(LogLine { ts_ns, level, device, message });
            } else {
                dropped += 1;
            }
        }
        let during = (since_ns, self.clock.now_ns());
        (lines, (dropped > 0).then_some(Dropped { during, lines: dropped }))
    }

    /// The log's clock is the scheduler's, which no system call reads. But a record was written
    /// since the log was last empty, and the one that was read soonest shows the offset best.
    fn place(&mut self, logged_ns: i64, now_ns: i64) -> i64 {
        let expected_ns = self.offset.map_or(now_ns, |(offset_ns, last_ns)| {
            logged_ns + offset_ns + (logged_ns - last_ns).max(0) / SLEW
        });
        let ts_ns = expected_ns.max(self.emptied_ns).min(now_ns);
        self.offset = Some((ts_ns - logged_ns, logged_ns));
        ts_ns
    }

    fn admits(&mut self, ts_ns: i64, is_about_one_io: bool) -> bool {
        if ts_ns - self.allowance.0 >= SECOND_NS {
            self.allowance = (ts_ns, 0);
        }
        let has_room = self.allowance.1 < if is_about_one_io { MAX_ERROR_LINES } else { MAX_LINES };
        self.allowance.1 += usize::from(has_room);
        has_room
    }
}
