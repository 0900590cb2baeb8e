//! The programs whose traces can be imported.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tool {
    #[default]
    Blktrace,
    /// The kernel's own text, trace-cmd's or atrace's.
    Ftrace,
    Perf,
    /// bcc's, libbpf-tools' or bpftrace's.
    Biosnoop,
    Iosnoop,
}

impl Tool {
    /// As a marker's `imported_from` has it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Blktrace => "blktrace",
            Self::Ftrace => "ftrace",
            Self::Perf => "perf",
            Self::Biosnoop => "biosnoop",
            Self::Iosnoop => "iosnoop",
        }
    }

    /// Whether it prints the kernel's tracepoints as they are.
    pub fn prints_tracepoints(self) -> bool {
        matches!(self, Self::Ftrace | Self::Perf)
    }

    /// Whether it pairs events itself, and prints a line for each request.
    pub fn is_snooper(self) -> bool {
        matches!(self, Self::Biosnoop | Self::Iosnoop)
    }
}

/// Where iosnoop's latencies start, which its output does not show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IosnoopStart {
    Issue,
    /// With -Q.
    Insert,
}
