//! The command line. The comments on its fields are the help text.

mod collect;
mod program;
mod record;
mod rule;
mod snapshot;
mod values;

pub use self::collect::CollectFlags;
pub use self::program::{Cli, Command, StatusFormat};
pub use self::record::RecordFlags;
pub use self::snapshot::{DEFAULT_LAST, SnapshotAction, SnapshotFlags};
