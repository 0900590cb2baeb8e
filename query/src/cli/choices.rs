//! The words that flags take, with their help, and what each is in the library.

use clap::ValueEnum;
use iorec_analysis::analyses::{group, neighbours, top, waits};
use iorec_analysis::model::stage;
use iorec_analysis::pseudonyms;

/// Declares enums whose variants have the names of those in the library's.
macro_rules! choices {
    ($($name:ident for $library:ty { $($(#[$help:meta])* $variant:ident,)+ })+) => {$(
        #[derive(Clone, Copy, ValueEnum)]
        pub enum $name {
            $($(#[$help])* $variant,)+
        }

        impl From<$name> for $library {
            fn from(choice: $name) -> Self {
                match choice {
                    $($name::$variant => Self::$variant,)+
                }
            }
        }
    )+};
}

choices! {
    Group for group::Group {
        Device,
        Op,
        /// The submitter or caller
        Process,
        /// The process that caused the I/O
        Owner,
        /// The name of the owner's or caller's process
        Program,
        /// That, with the title that it gave itself, such as postgres: checkpointer
        Title,
        File,
        /// The folder that holds the file
        Dir,
        Cgroup,
        Container,
        Pod,
        /// The systemd unit
        Unit,
        /// The Kubernetes namespace
        Namespace,
        /// The pod and container, or the unit, by name
        Workload,
    }

    Stage for stage::Stage {
        /// Queued to completed
        Q2c,
        /// Queued to dispatched
        Q2d,
        /// Dispatched to completed
        D2c,
        /// Below the lowest driver, followed down through stacked devices
        Device,
    }

    Ranking for top::Ranking {
        Iops,
        Bytes,
        Latency,
        Depth,
    }

    WaitKey for waits::Key {
        Kind,
        /// The function that best says where it slept
        Site,
        Cgroup,
        /// The thread's name
        Comm,
        Pid,
        /// The same as pid
        Process,
        /// The operation of the call that it is part of
        Op,
        File,
        Device,
        Container,
        Pod,
        /// The systemd unit
        Unit,
        /// The Kubernetes namespace
        Namespace,
        /// The pod and container, or the unit, by name
        Workload,
        /// The sleep at the end of its chain
        Root,
        Stack,
    }

    PartyKind for neighbours::PartyKind {
        Cgroup,
        Process,
    }

    NameKind for pseudonyms::NameKind {
        Host,
        Process,
        /// With the containers, pods and units that they name
        Cgroup,
        /// Paths, with their mount points
        File,
        /// Device-mapper, LVM and RAID names, and clouds' names for volumes
        Volume,
        /// Serial numbers and WWIDs
        Serial,
    }
}

/// Each of a repeated flag's words, for the library.
pub fn each<C: Copy + Into<T>, T>(choices: &[C]) -> Vec<T> {
    choices.iter().map(|&choice| choice.into()).collect()
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Table,
    Csv,
    Json,
    Parquet,
    /// What a session gives, whatever was asked for.
    #[value(skip)]
    Arrow,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum ExportFormat {
    /// The tables, partitioned by host and date
    Parquet,
    /// The same as CSV
    Csv,
    /// The same as Arrow IPC files
    Arrow,
    /// A trace for the Perfetto UI, in the Trace Event Format
    Perfetto,
    /// A version 7 stream for blkparse, btt, iowatcher and fio
    Blktrace,
}
