//! Which columns a snooper prints.

use crate::tool::Tool;
use crate::trace::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// `TIME(s) COMM PID DISK T SECTOR BYTES [P] [QUE(ms)] LAT(ms)`, of bcc and libbpf-tools.
    Biosnoop { has_queue: bool, is_libbpf: bool },
    /// `TIME(ms) [DISK] COMM PID LAT(ms)`.
    Bpftrace(DiskColumn),
    /// `[STARTs] [ENDs] COMM PID TYPE DEV BLOCK BYTES LATms`.
    Iosnoop { has_start: bool, has_end: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiskColumn {
    Absent,
    Name,
    Numbers,
}

impl Layout {
    /// Those whose rows need no header.
    pub const UNMISTAKABLE: [Self; 3] = [
        Self::Biosnoop { has_queue: true, is_libbpf: false },
        Self::Biosnoop { has_queue: false, is_libbpf: false },
        Self::Iosnoop { has_start: true, has_end: true },
    ];

    pub fn of_header(line: &[u8]) -> Option<Self> {
        let text = str::from_utf8(line).ok().filter(|text| text.contains("LAT"))?;
        let words: Vec<_> = text.split_ascii_whitespace().collect();
        Some(match &words[..] {
            ["TIME(s)" | "TIMESTAMP", "COMM", "PID", "DISK", "T", "SECTOR", .., "LAT(ms)"] => {
                // Its column has room for flags.
                let is_libbpf = text.contains(" T    SECTOR");
                Self::Biosnoop { has_queue: text.contains("QUE(ms)"), is_libbpf }
            }
            ["TIME(ms)", disk @ .., "COMM", "PID", "LAT(ms)"] => Self::Bpftrace(match disk {
                [] => DiskColumn::Absent,
                ["DISK"] => DiskColumn::Name,
                ["DISK", "ID"] => DiskColumn::Numbers,
                _ => return None,
            }),
            [times @ .., "COMM", "PID", "TYPE", "DEV", "BLOCK", "BYTES", "LATms"] => {
                Self::Iosnoop {
                    has_start: times.contains(&"STARTs"),
                    has_end: times.contains(&"ENDs"),
                }
            }
            _ => return None,
        })
    }

    pub fn tool(self) -> Tool {
        if matches!(self, Self::Iosnoop { .. }) { Tool::Iosnoop } else { Tool::Biosnoop }
    }

    /// The event at which its latency starts. bpftrace's starts when the request is made.
    pub fn start(self) -> Kind {
        if matches!(self, Self::Bpftrace(_)) { Kind::Queue } else { Kind::Dispatch }
    }

    pub fn has_times(self) -> bool {
        self != Self::Iosnoop { has_start: false, has_end: false }
    }
}
